"""Files that the person attaches, and files that the bot hands back."""

import io
import mimetypes
import re
import shlex
import tempfile
from pathlib import Path

from platforms.content import Upload
from platforms.errors import Gone, Rejected, Unsent
from platforms.events import File
from platforms.terminal.transcript import Mistake


def attach(typed: str) -> tuple[File, str]:
    """The file that `PATH text` names, and the text. A path with spaces is quoted as in a shell."""
    rest = io.StringIO(typed)
    words = shlex.shlex(rest, posix=True)
    words.whitespace_split = True
    words.commenters = ""
    try:
        name = words.get_token() or ""
    except ValueError:
        raise Mistake("The path has a quotation mark that is not closed.") from None
    try:
        path = Path(name).expanduser().resolve()
        if not path.is_file():
            raise Mistake(f"There is no file at {path}. Put a path with spaces in quotes.")
        size = path.stat().st_size
    except (OSError, RuntimeError, ValueError):
        raise Mistake(f"{name} cannot be read. Check the path and its permissions.") from None
    media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return File(path.name, media_type, size, str(path)), rest.read().strip()


def read(file: File) -> bytes:
    try:
        with Path(file.handle).open("rb") as stream:
            data = stream.read(file.size + 1)
    except OSError as error:
        raise Gone(f"The file cannot be read: {error.strerror}.") from error
    if len(data) > file.size:
        raise Rejected("The file grew after it was attached. Attach it again.")
    return data


def save(upload: Upload) -> Path:
    """Save a file in a new private folder, so that it overwrites no other."""
    name = re.sub(r"[^\w.-]+", "_", upload.name)[-60:].lstrip(".") or "file"
    try:
        path = Path(tempfile.mkdtemp(prefix="roost-"), name)
        path.write_bytes(upload.data)
    except OSError as error:
        raise Unsent(f"The file cannot be saved: {error.strerror}.") from error
    return path
