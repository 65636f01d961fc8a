"""Slack's own markup, which is not Markdown: reading it, and keeping text out of it."""

import re
from collections.abc import Callable

from platforms import emoji

CODE = re.compile(r"(```.+?```|`[^`\n]+`)", re.DOTALL)
TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
EMOJI = re.compile(r"(?<![A-Za-z0-9]):([a-z0-9_+-]+(?:::skin-tone-[2-6](?:-[2-6])?)?):(?![0-9])")
EMPHASIS = re.compile(r"(?<![^\W_])(?<![*~\\])([*~])(?![\s*~])([^\n]+?)(?<![\s*~])\1(?![^\W_]|\1)")
BULLET = re.compile(r"^([ \t]*)[•◦▪]\ufe0e? ", re.MULTILINE)
MAX_EMPHASIS_LINE = 4000


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


class Reader:
    """Turns mrkdwn into Markdown, and collects the IDs that it could not name."""

    def __init__(self, known_name: Callable[[str], str]) -> None:
        self._known_name = known_name
        self.unnamed: list[str] = []

    def read(self, text: str) -> str:
        pieces = CODE.split(text)
        markdown = ""
        for index, piece in enumerate(pieces):
            if index % 2 == 0:
                markdown += self._prose(piece)
                continue
            code = TOKEN.sub(lambda token: self._token(token, in_code=True), piece)
            if code.startswith("```"):
                # Slack's fences need no lines of their own. Markdown's do.
                before = "\n" if markdown and not markdown.endswith("\n") else ""
                after = "\n" if pieces[index + 1][:1] not in ("", "\n") else ""
                body = code[3:-3].strip("\n")
                code = f"{before}```\n{body}\n```{after}"
            markdown += code
        return unescape(markdown).strip()

    def _prose(self, text: str) -> str:
        # Tokens are set aside meanwhile, so that an address is never read as emphasis or emoji.
        tokens = [self._token(token, in_code=False) for token in TOKEN.finditer(text)][::-1]
        text = TOKEN.sub("\0", text.replace("\0", ""))
        text = "\n".join(
            EMPHASIS.sub(r"\1\1\2\1\1", line) if len(line) < MAX_EMPHASIS_LINE else line
            for line in BULLET.sub(r"\1- ", text).split("\n")
        )
        text = EMOJI.sub(lambda name: emoji.from_name(name[1]), text)
        return re.sub("\0", lambda _: tokens.pop(), text)

    def _token(self, token: re.Match[str], *, in_code: bool) -> str:
        target, label = token[1], token[2] or ""
        sign, id = target[0], target[1:]
        if sign in "@#":
            name = escape(self._known_name(id)) or label
            if not name and id not in self.unnamed:
                self.unnamed.append(id)
            return sign + (name or id)
        if sign == "!":
            return label if label and "^" in id else "@" + id.removeprefix("subteam^")
        if not label:
            return target
        # Slack makes a link of a bare domain or address, and keeps what was typed as its label.
        if in_code or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
            return label
        return f"[{label}]({target})"
