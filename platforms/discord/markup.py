"""Rewrites Markdown for Discord, which has no tables, images, rules or deep headings.

Discord's own markup, such as a mention or a spoiler, is escaped so that it stays text.
"""

import re
from collections.abc import Iterator

from markdown_it.tree import SyntaxTreeNode as Node
from rich.cells import cell_len, set_cell_size

from platforms.markdown_parser import is_too_deep, new_parser, table_rows

# A reference's definition would vanish from the part that holds it, so references stay text.
PARSER = new_parser().disable("reference")
INVISIBLE = "\u200b"
RULE = "─" * 20
TABLE_WIDTH = 72
WRAPPERS = {"strong": "**", "em": "*", "s": "~~"}
TICKS = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}

SPECIAL = re.compile(
    r"""
    (?P<url>https?://[^\s<>`*|\]\\]+)      # A backslash would become part of the link.
    | \\(?![^\W_]) | `
    | (?<!\ )\* | \*(?!\ )
    | (?<![^\W_])_ | _(?![^\W_])
    | ~(?=~) | (?<=~)~ | \|(?=\|) | (?<=\|)\|
    | (?<=\])\(
    | <(?=[@\#:/]|\w+:)                    # Mentions, emoji, commands and timestamps.
    """,
    re.VERBOSE,
)
LINE_START = re.compile(r"^( *)(?=#{1,3} |-# |>+ |[-*] )", re.MULTILINE)
EVERYONE = re.compile("@(?=everyone|here)")


def escape(text: str) -> str:
    """Make plain text show as it is."""
    text = SPECIAL.sub(lambda found: found["url"] or "\\" + found[0], text)
    return EVERYONE.sub("@" + INVISIBLE, text)


def render(markdown: str) -> str:
    """Rewrite Markdown as a message's content. What is nested too deeply shows as its source."""
    tokens = PARSER.parse(markdown)
    if any(map(is_too_deep, tokens)):
        return _fenced(markdown)
    shown = "\n\n".join(_blocks(Node(tokens), quoted=False))
    return shown if shown.strip() else escape(markdown.strip())


def _blocks(parent: Node, quoted: bool) -> Iterator[str]:
    return (text for node in parent.children if (text := _block(node, quoted)))


def _block(node: Node, quoted: bool) -> str:
    match node.type:
        case "heading":
            return _heading(node)
        case "fence" | "code_block":
            return _fenced(node.content.removesuffix("\n"), node.info)
        case "blockquote":
            # Discord has one level of quotation.
            text = "\n\n".join(_blocks(node, quoted=True))
            return text if quoted else "\n".join(f"> {line}" for line in text.split("\n"))
        case "bullet_list" | "ordered_list":
            return "\n".join(_item(item, quoted) for item in node.children)
        case "table":
            return _table(node.content)
        case "hr":
            return RULE
        case _:
            return LINE_START.sub(r"\1\\", _inline(node))


def _heading(node: Node) -> str:
    """Discord has three levels of heading, so deeper ones become bold lines."""
    level = int(node.tag[1])
    is_deep = level > 3
    text = _inline(node, frozenset({"strong"} if is_deep else ())).replace("\n", " ")
    if not text:
        return ""
    return f"**{text}**" if is_deep else f"{'#' * level} {text}"


def _item(item: Node, quoted: bool) -> str:
    marker = f"{item.info}. " if item.info else "- "
    text = "\n".join(_blocks(item, quoted))
    if tick := TICKS.get(text[:4]):
        text = tick + text[4:]
    lines = []
    in_code = False
    for line in text.split("\n"):
        # Discord would keep an indent as part of the code.
        is_fence = line.lstrip("> ").startswith("```")
        lines.append(line if in_code or is_fence else " " * len(marker) + line)
        if is_fence:
            in_code = not in_code
    return marker + ("\n" if text.startswith("```") else "") + "\n".join(lines).lstrip(" ")


def _fenced(code: str, info: str = "") -> str:
    """Make a code block that no run of backticks inside it can close."""
    language = info.strip()
    if not re.fullmatch(r"[\w+#.-]*", language):
        language, code = "", f"{language}\n{code}"
    return f"```{language}\n{re.sub('`(?=``)', '`' + INVISIBLE, code)}\n```"


def _table(source: str) -> str:
    """Align a table in a code block if that fits a screen and hides no link, else list its rows."""
    written = table_rows(source)
    columns = len(written[0])
    if any(cell for row in written for cell in row[columns:]):
        # Cells past the last column have no place, so the table is shown as it was written.
        return _fenced(source)
    rows = [[_parse_cell(cell) for cell in row[:columns]] for row in written]
    texts = [[_plain(cell) for cell in row] for row in rows]
    widths = [0] * columns
    for row in texts:
        for column, text in enumerate(row):
            widths[column] = max(widths[column], cell_len(text))
    if sum(widths) + 2 * columns <= TABLE_WIDTH and not any(map(_has_link, rows)):
        texts.insert(1, ["─" * width for width in widths])
        lines = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in texts)
        return _fenced("\n".join(lines))
    if len(rows) == 1:
        return " · ".join(map(_inline, rows[0]))
    titles = [f"**{escape(title)}:** " if title else "" for title in texts[0]]
    return "\n".join(
        "- " + "\n  ".join(title + _inline(cell) for title, cell in zip(titles, row, strict=False))
        for row in rows[1:]
    )


def _parse_cell(cell: str) -> Node:
    return Node(PARSER.parseInline(cell), create_root=False)


def _has_link(row: list[Node]) -> bool:
    return any(node.type in ("link", "image") for cell in row for node in cell.walk())


def _plain(node: Node) -> str:
    """A node's text without any markup."""
    if node.children:
        return "".join(map(_plain, node.children))
    if node.type.endswith("break"):
        return " "
    return node.content if node.token else ""


def _inline(node: Node, within: frozenset[str] = frozenset()) -> str:
    """Render a node's text. The styles in `within` are open already, and are not marked again."""
    match node.type:
        case "text":
            return escape(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            if "`" not in node.content:
                return f"`{node.content}`"
            return f"`` {re.sub('`(?=`)', '`' + INVISIBLE, node.content)} ``"
        case "link" | "image":
            return _link(_plain(node), str(node.attrs.get("href", node.attrs.get("src", ""))))
    mark = "" if node.type in within else WRAPPERS.get(node.type, "")
    return mark + "".join(_inline(child, within | {node.type}) for child in node.children) + mark


def _link(label: str, url: str) -> str:
    if not url or url == f"mailto:{label}":
        return escape(label)
    if label in ("", url):
        return escape(url)
    # Discord masks only web links, and none whose label looks like a link itself.
    if not url.startswith(("http://", "https://")) or re.search(r"://|[\[\]]", label):
        return f"{escape(label)} ({escape(url)})"
    return f"[{escape(label)}]({url.replace('(', '%28').replace(')', '%29')})"
