"""Reads all that a person sees in a Slack message as Markdown: text, blocks and attachments."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby

from platforms import emoji
from platforms.slack.api import Json
from platforms.slack.mrkdwn import Reader, unescape

MARKS = {"strike": "~~", "italic": "*", "bold": "**"}
"""From the innermost to the outermost."""
TEXT_KEYS = ("title", "text", "label", "description", "alt_text", "caption")
"""Where a block that is not known here may keep words for people."""
OWN_TRIMMINGS = ("actions", "context", "section")
"""The blocks that hold the controls, footer and pings of Roost's own posts."""


class MessageReader(Reader):
    """Reads a message's parts, and collects the IDs that it could not name."""

    def body(self, message: Json, *, own: bool = False) -> str:
        """Read a message's blocks, or its text where there are none."""
        text = self.read(message.get("text") or "")
        blocks = message.get("blocks") or []
        if own:
            blocks = [block for block in blocks if block.get("type") not in OWN_TRIMMINGS]
        shown = self._blocks(blocks)
        # Beside rich text, `text` is a rough or shortened copy. An app may say more in it.
        is_copy = own or any(block.get("type") in ("rich_text", "markdown") for block in blocks)
        if shown and (is_copy or _words(text) in _words(shown)):
            return shown
        return _paragraphs([text, shown])

    def attachment(self, attachment: Json) -> str:
        """Read a forward, a pasted table or an app's card. A link's preview gives nothing."""
        if attachment.get("is_share"):
            return self._forward(attachment)
        if any(attachment.get(key) for key in ("from_url", "is_msg_unfurl", "is_app_unfurl")):
            return ""
        title = self.read(attachment.get("title") or "")
        if title and (link := attachment.get("title_link")):
            title = f"[{title}]({link})"
        lines = [
            *(self.read(attachment.get(key) or "") for key in ("pretext", "author_name")),
            title,
            self.read(attachment.get("text") or ""),
            *map(self._field, attachment.get("fields") or ()),
            self._blocks(attachment.get("blocks") or ()),
            self.read(attachment.get("footer") or ""),
        ]
        return "\n".join(filter(None, lines)) or self.read(attachment.get("fallback") or "")

    def _forward(self, attachment: Json) -> str:
        author = attachment.get("author_name") or attachment.get("author_subname")
        originals = [each.get("message", {}) for each in attachment.get("message_blocks", ())]
        text = self.body(attachment | (originals[0] if originals else {}))
        heading = f"Forwarded from {author}:" if author else "Forwarded:"
        return _quoted(f"{heading}\n{text}".rstrip())

    def _field(self, field: Json) -> str:
        pieces = (self.read(str(field.get(key) or "")) for key in ("title", "value"))
        return ": ".join(filter(None, pieces))

    def _blocks(self, blocks: Iterable[Json]) -> str:
        return _paragraphs(map(self._block, blocks))

    def _block(self, block: Json) -> str:
        match block.get("type"):
            case "rich_text":
                return self._rich_text(block)
            case "markdown":
                return unescape(block.get("text", ""))
            case "header":
                return f"{'#' * block.get('level', 1)} {self._text_object(block['text'])}"
            case "divider":
                return "---"
            case "table" | "data_table":
                return self._table(block.get("rows", []))
            case "context" | "actions":
                return " · ".join(self._texts_in(block))
            case _:
                return "\n".join(self._texts_in(block))

    def _texts_in(self, value: object) -> Iterator[str]:
        """Yield the words in any block or element, in order, whether or not its kind is known."""
        if isinstance(value, list):
            for item in value:
                yield from self._texts_in(item)
        elif isinstance(value, dict):
            match value.get("type"):
                case "mrkdwn" | "plain_text":
                    yield self._text_object(value)
                case "rich_text":
                    yield self._rich_text(value)
                case "button":
                    label = " ".join(self._texts_in(value.get("text")))
                    yield f"[{label}]({value['url']})" if "url" in value else f"(button: {label})"
                case _:
                    for key, inner in value.items():
                        if key in TEXT_KEYS and isinstance(inner, str):
                            yield inner
                        elif key not in ("confirm", "options", "option_groups"):
                            yield from self._texts_in(inner)

    def _text_object(self, text: Json) -> str:
        content: str = text.get("text", "")
        return self.read(content) if text.get("type") == "mrkdwn" else unescape(content)

    def _table(self, rows: list[list[Json | None]]) -> str:
        if not rows:
            return ""
        header, *body = [[self._cell(cell or {}) for cell in row] for row in rows]
        columns = max(map(len, rows))
        header += [""] * (columns - len(header))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * columns, *body))

    def _cell(self, cell: Json) -> str:
        if cell.get("type") == "rich_text":
            text = self._rich_text(cell)
        else:
            text = str(cell.get("text", cell.get("value", "")))
        return " ".join(text.split()).replace("|", "\\|")

    def _rich_text(self, block: Json) -> str:
        pieces = []
        previous = None
        for element in block.get("elements", ()):
            kind = element.get("type")
            # Without a blank line, Markdown would take what follows for more of a list or quote.
            if previous in ("rich_text_list", "rich_text_quote") and kind != previous:
                pieces.append("")
            pieces.append(self._rich_element(element))
            previous = kind
        return "\n".join(pieces).strip("\n")

    def _rich_element(self, element: Json) -> str:
        spans = element.get("elements", [])
        match element.get("type"):
            case "rich_text_list":
                return "\n".join(self._list_items(element))
            case "rich_text_quote":
                return _quoted(self._line(spans).rstrip("\n"))
            case "rich_text_preformatted":
                code = "".join(map(self._span_text, spans)).strip("\n")
                fence = _backticks_around(code, least=3)
                return f"{fence}{element.get('language', '')}\n{code}\n{fence}"
            case _:
                return self._line(spans).removesuffix("\n")

    def _list_items(self, element: Json) -> Iterator[str]:
        margin = "    " * element.get("indent", 0)
        for number, item in enumerate(element.get("elements", ()), element.get("offset", 0) + 1):
            marker = f"{number}. " if element.get("style") == "ordered" else "- "
            text = self._line(item.get("elements", ())).strip("\n")
            yield margin + marker + text.replace("\n", "\n" + margin + " " * len(marker))

    def _line(self, spans: Iterable[Json], styles: tuple[str, ...] = tuple(MARKS)) -> str:
        """Read a run of spans. Neighbours that share a style share its marks."""
        if not styles:
            return "".join(map(self._span, spans))
        *inner, style = styles
        pieces = []
        for is_styled, run in groupby(spans, lambda span: bool(span.get("style", {}).get(style))):
            text = self._line(run, tuple(inner))
            if is_styled:
                text = "\n".join(_marked(line, MARKS[style]) for line in text.split("\n"))
            pieces.append(text)
        return "".join(pieces)

    def _span(self, span: Json) -> str:
        text = self._span_text(span)
        url = span.get("url")
        if span.get("style", {}).get("code") and text.strip():
            ticks = _backticks_around(text, least=1)
            return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"
        # Slack makes a link of a bare domain or address, and keeps what was typed as its label.
        if url and url not in (text, f"http://{text}", f"mailto:{text}", f"tel:{text}"):
            return f"[{text}]({url})"
        return text

    def _span_text(self, span: Json) -> str:
        match span.get("type"):
            case "user":
                return "@" + self.name(span["user_id"])
            case "channel":
                return "#" + self.name(span["channel_id"])
            case "usergroup":
                return self.label(span["usergroup_id"]) or f"@{span['usergroup_id']}"
            case "broadcast":
                return f"@{span['range']}"
            case "emoji":
                tone = f"::skin-tone-{span['skin_tone']}" if span.get("skin_tone") else ""
                return emoji.from_name(span["name"] + tone)
            case "date" if not span.get("fallback"):
                return f"{datetime.fromtimestamp(span['timestamp'], UTC):%Y-%m-%d %H:%M} UTC"
        keys = ("text", "fallback", "url", "value")
        return next((str(span[key]) for key in keys if span.get(key)), "")


def _paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def _marked(text: str, mark: str) -> str:
    """Put marks around text, inside any space at its ends."""
    core = text.strip()
    return text.replace(core, f"{mark}{core}{mark}", 1) if core else text


def _backticks_around(code: str, least: int) -> str:
    longest = max(map(len, re.findall("`+", code)), default=0)
    return "`" * max(least, longest + 1)
