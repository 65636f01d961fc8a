"""What Slack accepts in a message or a modal, what it shows, and whom it notifies."""

import re

from markdown_it import MarkdownIt

parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
PING = re.compile(r"<(?:@(\w+)|!subteam\^(\w+)|!(?:here|channel|everyone))(?:\|[^>]*)?>")
BARE_PING = re.compile(r"(?<!\w)@(?:here|channel|everyone)\b")


class Refusal(Exception):
    """An `ok: false` answer. With `violation`, no correct client would have asked."""

    def __init__(self, code, violation=None, **details):
        self.code, self.violation, self.details = code, violation, details


def require(condition, what, code="invalid_blocks"):
    if not condition:
        raise Refusal(code, what)


def size(text):
    return len(text.encode("utf-16-le", "replace")) // 2


def check_text(text, limit, what):
    require(0 < len(text["text"]) <= limit, f"{what} of {len(text['text'])} characters")
    return size(text["text"])


def check_options(options):
    require(1 <= len(options) <= 100, f"{len(options)} options")
    require(all(0 < len(option["value"]) <= 75 for option in options), "an option's value")
    return sum(check_text(option["text"], 75, "an option") for option in options)


def check_control(control):
    require(0 < len(control["action_id"]) <= 255, "an action_id's length")
    if control["type"] == "button":
        require(control.get("style") in (None, "primary", "danger"), "a button's style")
        return check_text(control["text"], 75, "a button")
    require(control["type"] == "static_select", f"a {control['type']} among actions")
    return check_text(control["placeholder"], 150, "a menu") + check_options(control["options"])


def check_message(text, blocks):
    require(text or blocks, "an empty message", "no_text")
    count = total = markdown = tables = 0
    for block in blocks:
        count += 1
        match block["type"]:
            case "markdown":
                require(block["text"].strip(), "an empty markdown block")
                markdown += size(block["text"])
                expanded, found = expand(block["text"])
                count, tables = count + expanded - 1, tables + found
            case "section":
                total += check_text(block["text"], 3000, "a section")
            case "context":
                require(1 <= len(block["elements"]) <= 10, "a context's elements")
                total += sum(check_text(each, 3000, "a context") for each in block["elements"])
            case "rich_text":
                require(block["elements"], "empty rich text")
                for part in block["elements"]:
                    require(part["elements"], f"an empty {part['type']}")
                    total += sum(check_text(span, 12_000, "a span") for span in part["elements"])
            case "actions":
                ids = [control["action_id"] for control in block["elements"]]
                require(1 <= len(ids) <= 25, f"{len(ids)} controls in a block")
                require(len(set(ids)) == len(ids), "a repeated action_id")
                total += sum(map(check_control, block["elements"]))
            case unknown:
                require(False, f"a {unknown} block")
    require(markdown <= 12_000, f"{markdown} characters of Markdown", "msg_too_long")
    require(total + markdown <= 13_200, f"{total + markdown} in blocks", "msg_blocks_too_long")
    require(count <= 50, f"{count} blocks after expansion")
    require(tables <= 1, f"{tables} tables in a message")


def expand(markdown):
    """How many blocks Slack makes of Markdown, and how many of them are tables."""
    count = tables = rows = cells = 0
    in_prose = False
    for token in parser.parse(markdown):
        if token.type in ("heading_open", "hr", "table_open"):
            count, in_prose = count + 1, False
        elif token.type in ("paragraph_open", "fence", "code_block") and not in_prose:
            count, in_prose = count + 1, True
        if token.type == "table_open":
            tables, rows = tables + 1, 0
        elif token.type == "tr_open":
            rows, cells = rows + 1, 0
        elif token.type in ("th_open", "td_open"):
            cells += 1
        require(rows <= 100 and cells <= 20, "a table over 100 rows or 20 columns")
    return max(count, 1), tables


def check_view(view):
    def valid(condition, what):
        require(condition, what, "invalid_arguments")

    valid(0 < len(view["title"]["text"]) <= 24, "a modal's title")
    valid("submit" in view, "a modal with inputs and no submit")
    valid(len(view.get("private_metadata", "")) <= 3000, "a modal's private_metadata")
    valid(len(view["callback_id"]) <= 255, "a modal's callback_id")
    ids = [block["block_id"] for block in view["blocks"]]
    valid(len(set(ids)) == len(ids) <= 100, "a modal's blocks")
    for block in view["blocks"]:
        element = block["element"]
        check_text(block["label"], 2000, "a label")
        valid(0 < len(element.get("initial_value", "-")) <= 3000, "a field's initial value")
        if element["type"] == "static_select":
            check_options(element["options"])
            valid(element.get("initial_option") in [None, *element["options"]], "initial_option")


def visible(text, blocks):
    """Blocks take the place of a message's plain text."""
    if not blocks:
        return text
    lines = []
    for block in blocks:
        match block["type"]:
            case "markdown":
                lines.append(block["text"])
            case "section":
                lines.append(block["text"]["text"])
            case "context":
                lines += [element["text"] for element in block["elements"]]
            case "rich_text":
                lines += map(as_markdown, block["elements"])
    return "\n".join(lines)


def as_markdown(part):
    """Rich text in Markdown's spelling, so that a test can see its styles and links."""
    text = ""
    for span in part["elements"]:
        piece = span.get("text", "")
        for style, mark in {"code": "`", "strike": "~~", "italic": "*", "bold": "**"}.items():
            if span.get("style", {}).get(style):
                piece = mark + piece + mark
        text += piece if span.get("url", piece) == piece else f"[{piece}]({span['url']})"
    if part["type"] == "rich_text_preformatted":
        return f"```\n{text}\n```"
    text = re.sub(r"(?m)^( *)• ", r"\1- ", text)
    return re.sub(r"(?m)^", "> ", text) if part["type"] == "rich_text_quote" else text


def pinged(text, blocks=(), link_names=False):
    """Tokens are live in plain text, Markdown and mrkdwn, and are not trusted to code either."""
    sources = [(text, link_names)]
    for block in blocks:
        if block["type"] == "markdown":
            sources.append((block["text"], False))
        elif block["type"] in ("section", "context"):
            for each in block.get("elements") or [block["text"]]:
                if each["type"] == "mrkdwn":
                    sources.append((each["text"], not each.get("verbatim")))
    found = set()
    for source, parses_names in sources:
        for person, group in PING.findall(source):
            found.add(person or (f"role:{group}" if group else "everyone"))
        if parses_names and BARE_PING.search(source):
            found.add("everyone")
    return found


def controls(blocks):
    return [
        {**control, "block_id": block.get("block_id", "auto")}
        for block in blocks
        if block["type"] == "actions"
        for control in block["elements"]
    ]
