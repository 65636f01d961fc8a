"""Reads mrkdwn, Slack's own markup, as Markdown, and escapes text so that it is not mrkdwn."""

import re
from collections.abc import Callable

from platforms import emoji

CODE = re.compile(r"(```.+?```|`[^`\n]+`)", re.DOTALL)
TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
EMOJI = re.compile(r"(?<![A-Za-z0-9]):([a-z0-9_+-]+(?:::skin-tone-[2-6](?:-[2-6])?)?):(?![0-9])")
BULLET = re.compile(r"^([ \t]*)[•◦▪]\ufe0e? ", re.MULTILINE)

_BEFORE_OPENER = r"(?<![^\W_])(?<![*~\\])"
_AFTER_OPENER = r"(?![\s*~])"
EMPHASIS = re.compile(
    rf"""
    {_BEFORE_OPENER} ([*~]) {_AFTER_OPENER}
    # The text stops at the next opener, so marks that never close cost one pass in all.
    ( (?: (?! {_BEFORE_OPENER} \1 {_AFTER_OPENER} ) [^\n] )+? )
    (?<![\s*~]) \1 (?![^\W_]|\1)
    """,
    re.VERBOSE,
)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


class Reader:
    """Turns mrkdwn into Markdown, and collects the IDs that it could not name."""

    def __init__(self, known_name: Callable[[str], str]) -> None:
        self._known_name = known_name
        self._labels: dict[str, str] = {}
        self._unnamed: dict[str, None] = {}

    @property
    def unnamed(self) -> tuple[str, ...]:
        return tuple(self._unnamed)

    def name(self, id: str) -> str:
        """A person's or channel's name, or else its ID, which is then noted as unnamed."""
        name = self._known_name(id) or self.label(id)
        if not name:
            self._unnamed[id] = None
        return name or id

    def label(self, id: str) -> str:
        """The name that came with an ID in the text read so far, if any."""
        return self._labels.get(id, "")

    def read(self, text: str) -> str:
        pieces = CODE.split(text)  # Prose and code in turn, with prose at both ends.
        markdown = [self._prose(pieces[0])]
        for code, prose in zip(pieces[1::2], pieces[2::2], strict=True):
            code = TOKEN.sub(lambda token: self._token(token, in_code=True), code)
            if code.startswith("```"):
                # Slack's fences need no lines of their own. Markdown's do.
                starts_line = markdown == [""] or markdown[-1].endswith("\n")
                before = "" if starts_line else "\n"
                after = "" if prose[:1] in ("", "\n") else "\n"
                body = code[3:-3].strip("\n")
                code = f"{before}```\n{body}\n```{after}"
            markdown += [code, self._prose(prose)]
        return unescape("".join(markdown)).strip()

    def _prose(self, text: str) -> str:
        # Tokens are set aside meanwhile, so that an address is never read as emphasis or emoji.
        text = text.replace("\0", "")
        tokens = iter([self._token(token, in_code=False) for token in TOKEN.finditer(text)])
        text = TOKEN.sub("\0", text)
        text = BULLET.sub(r"\1- ", text)
        text = EMPHASIS.sub(r"\1\1\2\1\1", text)
        text = EMOJI.sub(lambda name: emoji.from_name(name[1]), text)
        return re.sub("\0", lambda _: next(tokens), text)

    def _token(self, token: re.Match[str], *, in_code: bool) -> str:
        """Spell out a `<…>` token: a person, a channel, a group, a date or a link."""
        target, label = token[1], token[2] or ""
        sign, id = target[0], target[1:]
        if sign in "@#":
            if label:
                self._labels[id] = unescape(label)
            return sign + escape(self.name(id))
        if sign == "!":
            if label and "^" in id:
                self._labels[id.removeprefix("subteam^")] = unescape(label)
                return label
            return "@" + id.removeprefix("subteam^")
        if not label:
            return target
        # Slack makes a link of a bare domain or address, and keeps what was typed as its label.
        if in_code or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
            return label
        return f"[{label}]({target})"
