"""What Slack keeps of a `markdown` block, and gives back: rich text, headers, tables and rules."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
STYLES = {"strong": "bold", "em": "italic", "s": "strike"}


def stored(blocks):
    return [kept for block in blocks for kept in convert(block)]


def convert(block):
    if block["type"] != "markdown":
        yield block
        return
    tokens = parser.parse(block["text"])
    for token in tokens:
        # Inline tokens are read in a row, however deeply they nest.
        token.meta["spans"], token.children = list(spans(token.children or ())), None
    for node in SyntaxTreeNode(tokens).children:
        if node.type == "hr":
            yield {"type": "divider"}
        elif node.type == "heading":
            title = "".join(span["text"] for span in spans_in(node))
            text = {"type": "plain_text", "text": title}
            yield {"type": "header", "level": int(node.tag[1]), "text": text}
        elif node.type == "table":
            rows = [row for part in node.children for row in part.children]
            cells = [[rich_text([section(cell)]) for cell in row.children] for row in rows]
            yield {"type": "table", "rows": cells}
        else:
            yield rich_text(list(elements(node)))


def rich_text(elements):
    return {"type": "rich_text", "elements": elements}


def section(node, kind="rich_text_section"):
    return {"type": kind, "elements": spans_in(node)}


def elements(node, indent=0):
    if node.type in ("fence", "code_block"):
        code = [{"type": "text", "text": node.content.removesuffix("\n")}]
        yield {"type": "rich_text_preformatted", "language": node.info, "elements": code}
    elif node.type.endswith("_list"):
        first = node.attrs.get("start", 1)
        for offset, item in enumerate(node.children, first - 1):
            style = {"style": node.type.removesuffix("_list"), "indent": indent, "offset": offset}
            yield {
                "type": "rich_text_list",
                **style,
                "elements": [*map(section, item.children[:1])],
            }
            for child in item.children[1:]:
                yield from elements(child, indent + 1)
    else:
        yield section(node, "rich_text_quote" if node.type == "blockquote" else "rich_text_section")


def spans_in(node):
    return [span for each in node.walk() if each.type == "inline" for span in each.meta["spans"]]


def spans(tokens):
    style, link = {}, {}
    for token in tokens:
        if token.tag in STYLES:
            style = style | {STYLES[token.tag]: token.nesting == 1}
        elif token.tag == "a":
            link = {"type": "link", "url": token.attrs["href"]} if token.nesting == 1 else {}
        elif text := "\n" if token.type.endswith("break") else token.content:
            code = {"code": True} if token.type == "code_inline" else {}
            yield {"type": "text", "text": text, "style": style | code} | link
