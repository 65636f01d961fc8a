"""Keeps documents as Slack canvases, which show as a channel's tabs."""

import asyncio
import re

from platforms.markdown_parser import outside_code
from platforms.slack.api import Api, Json
from platforms.slack.directory import Directory
from platforms.slack.mrkdwn import unescape

CODE_SPAN = r"\\.|`+[^`]*`+"
LIVE_MARKUP = re.compile(rf"(?P<token>\\?<(?=[@!#]))|(?P<image>\\?!(?=\[))|{CODE_SPAN}")
CHIP = re.compile(
    rf"""
    {CODE_SPAN}
    | !\[[^\[\]]*\]\((?P<sign>[@\#])(?P<id>\w+)\)
    | <(?P<token_sign>[@\#])(?P<token_id>\w+)(?:\|[^<>]*)?>
    | !\[[^\[\]]*\]\(slack_date:(?P<date>[^()]+)\)
    """,
    re.VERBOSE,
)
"""What a canvas shows as a chip: a person, a channel or a date."""
CALLOUT_BORDER = re.compile(r"\s*:::+\s*(\{[^{}]*\}|[\w.-]*)")
MISSING = ("canvas_deleted", "canvas_not_found", "file_deleted", "file_not_found")


class Canvases:
    """The `Documents` protocol on Slack."""

    def __init__(self, api: Api, directory: Directory, *, two_way: bool) -> None:
        self.two_way = two_way
        self._api = api
        self._directory = directory

    async def create(self, channel: str, title: str, markdown: str) -> str:
        created = await self._api.call(
            "canvases.create", channel_id=channel, title=title, document_content=_content(markdown)
        )
        return str(created["canvas_id"])

    async def find(self, channel: str, title: str) -> str | None:
        """Look through the channel's tabs, newest first, for the bot's canvas of this title."""
        properties = (await self._directory.channel(channel)).get("properties", {})
        tabs = [tab.get("data", {}) for tab in properties.get("tabs", ())]
        ids = (tab.get("file_id") for tab in [*reversed(tabs), properties.get("canvas", {})])
        for id in dict.fromkeys(filter(None, ids)):
            # A tab outlives its canvas, and may show one that the bot cannot open.
            info = await self._api.call(
                "files.info", file=id, tolerate=(*MISSING, "access_denied", "not_visible")
            )
            file = info.get("file", {})
            titles = (file.get("title"), unescape(file.get("title", "")))
            if file.get("user") == self._directory.bot_user and title in titles:
                return str(id)
        return None

    async def read(self, document: str) -> str:
        return await read_canvas(self._api, self._directory, document)

    async def replace(self, document: str, markdown: str) -> None:
        change = {"operation": "replace", "document_content": _content(markdown)}
        await self._api.call("canvases.edit", canvas_id=document, changes=[change])

    async def set_writable(self, document: str, channel: str, writable: bool) -> None:
        await self._api.call(
            "canvases.access.set",
            canvas_id=document,
            channel_ids=[channel],
            access_level="write" if writable else "read",
        )

    async def delete(self, document: str) -> None:
        await self._api.call("canvases.delete", canvas_id=document, tolerate=MISSING)


async def read_canvas(api: Api, directory: Directory, id: str) -> str:
    """Read a canvas as Markdown, with its chips as text and without its callouts' borders.

    Markup that is not known here, such as an embedded file's, stays as Slack gave it.
    """
    content: str = (await api.call("canvases.getContent", canvas_id=id))["content"]
    ids = {chip["id"] or chip["token_id"] for chip in CHIP.finditer(content)}
    names = {id: await directory.name_of(id) for id in filter(None, ids)}

    def spell(chip: re.Match[str]) -> str:
        if id := chip["id"] or chip["token_id"]:
            name = re.sub(r"[\\`*_~\[\]<>|&]", r"\\\g<0>", names.get(id, id))
            return (chip["sign"] or chip["token_sign"]) + name
        return chip["date"] or chip[0]

    def read_line(line: str) -> str:
        return "" if CALLOUT_BORDER.fullmatch(line.rstrip()) else CHIP.sub(spell, line)

    return await asyncio.to_thread(outside_code, content, read_line)


def _content(markdown: str) -> Json:
    """Wrap Markdown for a canvas, with a backslash in each `<@U…>` or `![](@U…)` that would ping.

    The escaped text reads the same. Code is left alone, since the backslash would show there.
    """
    return {"type": "markdown", "markdown": outside_code(markdown, _escaped) or "\n"}


def _escaped(line: str) -> str:
    has_mention = "](@" in line or "](#" in line

    def escape(found: re.Match[str]) -> str:
        is_live = found["token"] or (found["image"] and has_mention)
        return found[0] + "\\" if is_live else found[0]

    return LIVE_MARKUP.sub(escape, line)
