"""Canvases, which do not give back exactly what they were given."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from tests.fakes.slack.blocks import Refusal, require
from tests.fakes.slack.state import BOT_USER

MENTION = re.compile(r"!\[[^\]]*\]\(@(\w+)\)|<@(\w+)>|<!(?:here|channel|everyone)>")
CODE = re.compile(r"^ *(`{3,}).*?^ *\1|`+[^`\n]*`+", re.MULTILINE | re.DOTALL)
DATE = re.compile(r"(?<![\w:/])\d{4}-\d\d-\d\d\b")
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
LIST_MARK = re.compile(r"^([ \t]*)[-+] ", re.MULTILINE)
TICK = re.compile(r"^([ \t]*[-*+] )\[[xX]\]", re.MULTILINE)
# Only characters that cannot be markup where they stand, and none inside a link's address.
PUNCTUATION = re.compile(r"(\]\([^)]*\)|\w+://\S+|\\.)|(?<=[^\W\d])[.!_-](?=\w|\s|$)(?<!_(?!\w))")


@dataclass
class Canvas:
    channel: str
    title: str
    markdown: str
    writable: bool = True
    writes: int = 0
    """Edits through the API. Creating it is not one."""
    owner: str = BOT_USER
    pinged: set[str] = field(default_factory=set)
    stale: list[str] = field(default_factory=list)
    """What the next reads give in place of the truth."""


@dataclass
class Rewrites:
    bullets: bool = False
    escapes: bool = False
    blank_lines: bool = False
    title: bool = False
    drop_ticks: bool = False
    dates: bool = False
    """An ISO date becomes a chip, which reads back as `![](slack_date:2027-06-01)`."""
    adopt_heading: bool = False
    """A new canvas takes its opening H1 for its title, which no later write changes."""
    stale_reads: int = 0
    """How many reads after each write still give the earlier text."""

    def on_write(self, markdown):
        return TICK.sub(r"\1[ ]", markdown) if self.drop_ticks else markdown

    def on_read(self, title, markdown):
        markdown = outside_code(markdown, self._respell)
        return f"# {title}\n\n{markdown}" if self.title or self.adopt_heading else markdown

    def _respell(self, markdown):
        if self.dates:
            markdown = DATE.sub(r"![](slack_date:\g<0>)", markdown)
        if self.bullets:
            markdown = LIST_MARK.sub(r"\1* ", markdown)
        if self.escapes:
            markdown = PUNCTUATION.sub(lambda found: found[1] or "\\" + found[0], markdown)
        if self.blank_lines:
            markdown = re.sub(r"\n+(?=[-*+] |#|\d+\. )|\n{2,}", "\n\n\n", markdown) + "\n\n"
        return markdown


def outside_code(markdown, change):
    codes = [found[0] for found in CODE.finditer(markdown)]
    return re.sub("\0", lambda _: codes.pop(0), change(CODE.sub("\0", markdown)))


def check_markdown(markdown):
    """Refuse what a canvas is known to refuse, and whatever it is not known to take."""

    def valid(condition, what):
        require(condition, f"a canvas with {what}", "canvas_editing_failed")

    for node in SyntaxTreeNode(PARSER.parse(markdown)).walk(include_self=False):
        valid(not node.type.startswith("html"), "HTML")
        valid(node.info != "entity", "an HTML entity")
        valid(node.type != "heading" or node.tag <= "h3", "a heading below h3")
        if node.type == "table":
            valid(sum(each.type in ("th", "td") for each in node.walk()) <= 300, "over 300 cells")
        if node.type.endswith("_list"):
            kinds = {kind_of(each) for each in node.walk() if each.type == "list_item"}
            valid(len(kinds) == 1, "a list of mixed kinds")


def kind_of(item):
    opening = next((node.content for node in item.walk() if node.type == "inline"), "")
    return "checklist" if re.match(r"\[[ xX]\]", opening) else item.parent.type


class CanvasMethods:
    def canvases_create(self, args):
        if self.fake.canvas_refusal:
            raise Refusal(self.fake.canvas_refusal)
        channel = self.state.channel(args["channel_id"])
        if self.fake.free_plan and any(tab in self.fake.canvases for tab in channel.tabs):
            raise Refusal("free_team_canvas_tab_already_exists")
        canvas = Canvas(channel.id, args.get("title", ""), "")
        self._write(canvas, args["document_content"])
        if self.fake.canvas_rewrites.adopt_heading and canvas.markdown.startswith("# "):
            heading, _, canvas.markdown = canvas.markdown.partition("\n")
            canvas.title = heading.removeprefix("# ")
        id = self.state.new_id("F")
        self.fake.canvases[id] = canvas
        channel.tabs.append(id)
        return {"canvas_id": id}

    def canvases_edit(self, args):
        canvas = self._canvas(args)
        require(len(args["changes"]) == 1, "several canvas changes at once", "invalid_arguments")
        [change] = args["changes"]
        whole = change["operation"] == "replace" and "section_id" not in change
        require(whole, "a canvas change that this fake does not model", "invalid_arguments")
        before = canvas.markdown
        self._write(canvas, change["document_content"])
        canvas.stale = [before] * self.fake.canvas_rewrites.stale_reads
        canvas.writes += 1
        return {}

    def canvases_getcontent(self, args):
        canvas = self._canvas(args)
        markdown = canvas.stale.pop() if canvas.stale else canvas.markdown
        return {"content": self.fake.canvas_rewrites.on_read(canvas.title, markdown)}

    def canvases_access_set(self, args):
        canvas = self._canvas(args)
        if self.fake.free_plan:
            raise Refusal("free_teams_cannot_edit_standalone_canvases")
        one_kind = ("channel_ids" in args) != ("user_ids" in args)
        require(one_kind, "access for both channels and users", "invalid_arguments")
        canvas.writable = args["access_level"] != "read"
        return {}

    def canvases_delete(self, args):
        self._canvas(args)
        del self.fake.canvases[args["canvas_id"]]  # Its tab stays.
        return {}

    def _canvas(self, args):
        if self.fake.canvas_refusal == "canvas_disabled_user_team":
            raise Refusal(self.fake.canvas_refusal)
        if args["canvas_id"] not in self.fake.canvases:
            raise Refusal("canvas_not_found")
        return self.fake.canvases[args["canvas_id"]]

    def _write(self, canvas, content):
        markdown = content["markdown"]
        require(content["type"] == "markdown" and markdown, "no Markdown", "invalid_arguments")
        require(len(markdown.encode()) <= 1024**2, "a canvas over 1 MiB", "canvas_too_large")
        check_markdown(markdown)
        canvas.markdown = self.fake.canvas_rewrites.on_write(markdown)
        canvas.pinged |= {a or b or "everyone" for a, b in MENTION.findall(CODE.sub("", markdown))}
