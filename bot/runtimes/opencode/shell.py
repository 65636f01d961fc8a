"""The shell that OpenCode is given, which runs only what has been approved.

OpenCode asks about the programs in a command line. It runs a line that names none unasked, though
`> file` empties a file.
"""

import shlex
import shutil
import uuid
from pathlib import Path

SCRIPT = """#!/bin/sh
unset OPENCODE_SERVER_PASSWORD OPENCODE_CONFIG npm_config_offline
for ticket in {tickets}/*; do
    if printf %s "$2" | cmp -s - "$ticket" && rm "$ticket"; then
        exec {shell} "$@"
    fi
done
echo "Not run: nobody was asked, because it names no program. Start it with 'true;'." >&2
exit 126
"""


class Shell:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "bash"
        self._tickets = folder / "approved"
        self._tickets.mkdir()
        real = shutil.which("bash") or "/bin/sh"
        self.path.write_text(
            SCRIPT.format(tickets=shlex.quote(str(self._tickets)), shell=shlex.quote(real))
        )
        self.path.chmod(0o700)

    def allow_once(self, command: str) -> None:
        (self._tickets / uuid.uuid4().hex).write_bytes(command.encode())
