"""Markdown as Discord shows it: no tables, images, rules or deep headings, and its own markup."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.cells import cell_len, set_cell_size

# A reference's definition would vanish from the part that holds it, so references stay text.
# Parsing unclosed brackets takes time in proportion to the nesting that is allowed.
PARSER = MarkdownIt("js-default", {"maxNesting": 20}).disable("reference")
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
    text = SPECIAL.sub(lambda found: found["url"] or "\\" + found[0], text)
    return EVERYONE.sub("@" + INVISIBLE, text)


def render(markdown: str) -> str:
    tokens = PARSER.parse(markdown)
    if any(token.level >= PARSER.options["maxNesting"] - 1 for token in tokens):
        # The parser drops whatever is nested deeper.
        return _fenced(markdown)
    root = Node(tokens)
    for table in (node for node in root.walk() if node.type == "table"):
        _keep_if_ragged(table, markdown)
    shown = "\n\n".join(_blocks(root, quoted=False))
    return shown if shown.strip() else escape(markdown.strip())


def _keep_if_ragged(table: Node, markdown: str) -> None:
    """The parser drops cells past the last column, so such a table is shown as it was written."""
    assert table.map
    source = "\n".join(re.split(r"\r\n?|\n", markdown)[slice(*table.map)])
    cells = "".join(node.content for node in table.walk() if node.type == "inline")
    if sum(map(str.isalnum, source)) > sum(map(str.isalnum, cells)):
        table.meta["source"] = source


def _blocks(parent: Node, quoted: bool) -> Iterator[str]:
    return (text for node in parent.children if (text := _block(node, quoted)))


def _block(node: Node, quoted: bool) -> str:
    match node.type:
        case "heading":
            level = int(node.tag[1])
            text = _inline(node, frozenset({"strong"} if level > 3 else ())).replace("\n", " ")
            return text and (f"**{text}**" if level > 3 else f"{'#' * level} {text}")
        case "fence" | "code_block":
            return _fenced(node.content.removesuffix("\n"), node.info)
        case "blockquote":
            # Discord has one level of quotation.
            text = "\n\n".join(_blocks(node, quoted=True))
            return text if quoted else "\n".join(f"> {line}" for line in text.split("\n"))
        case "bullet_list" | "ordered_list":
            return "\n".join(_item(item, quoted) for item in node.children)
        case "table" if "source" in node.meta:
            return _fenced(node.meta["source"])
        case "table":
            return _table([row.children for section in node.children for row in section.children])
        case "hr":
            return RULE
        case _:
            return LINE_START.sub(r"\1\\", _inline(node))


def _item(item: Node, quoted: bool) -> str:
    marker = f"{item.info}. " if item.info else "- "
    text = "\n".join(_blocks(item, quoted))
    if tick := TICKS.get(text[:4]):
        text = tick + text[4:]
    lines, in_code = [], False
    for line in text.split("\n"):
        # Discord would keep an indent as part of the code.
        is_fence = line.lstrip("> ").startswith("```")
        lines.append(line if in_code or is_fence else " " * len(marker) + line)
        in_code ^= is_fence
    return marker + ("\n" if text.startswith("```") else "") + "\n".join(lines).lstrip(" ")


def _fenced(code: str, info: str = "") -> str:
    language = info.strip()
    if not re.fullmatch(r"[\w+#.-]*", language):
        language, code = "", f"{language}\n{code}"
    return f"```{language}\n{re.sub('`(?=``)', '`' + INVISIBLE, code)}\n```"


def _table(rows: list[list[Node]]) -> str:
    """Aligned in a code block when that fits a screen and hides no link, else a list of rows."""
    cells = [[_plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    has_links = any(n.type in ("link", "image") for row in rows for c in row for n in c.walk())
    if sum(widths) + 2 * len(widths) <= TABLE_WIDTH and not has_links:
        cells.insert(1, ["─" * width for width in widths])
        lines = ("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)
        return _fenced("\n".join(lines))
    titles = [f"**{escape(title)}:** " if title else "" for title in cells[0]]
    if len(rows) == 1:
        return " · ".join(map(_inline, rows[0]))
    return "\n".join(
        "- " + "\n  ".join(title + _inline(cell) for title, cell in zip(titles, row, strict=True))
        for row in rows[1:]
    )


def _plain(node: Node) -> str:
    if node.children:
        return "".join(map(_plain, node.children))
    return " " if node.type.endswith("break") else node.content if node.token else ""


def _inline(node: Node, within: frozenset[str] = frozenset()) -> str:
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
