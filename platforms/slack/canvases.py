"""Keeps documents as Slack canvases, which show as a channel's tabs."""

import re

from platforms.slack.api import Api, Json
from platforms.slack.directory import Directory
from platforms.slack.mrkdwn import unescape

OPENS_TOKEN = re.compile(r"<(?=[@!#])")
IMAGE = re.compile(r"!\[[^\]]*(?P<of_mention>\]\([@#])?")
MENTION = re.compile(r"!\[\]\(([@#]\w+)\)")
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
        canvas = await self._api.call("canvases.getContent", canvas_id=document)
        return MENTION.sub(r"\1", canvas["content"])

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


def _content(markdown: str) -> Json:
    """Wrap Markdown for a canvas, with a backslash in each `<@U…>` or `![](@U…)` that would ping.

    The escaped text reads the same.
    """
    markdown = OPENS_TOKEN.sub(r"<\\", markdown)
    markdown = IMAGE.sub(_escape_mention, markdown)
    return {"type": "markdown", "markdown": markdown or "\n"}


def _escape_mention(image: re.Match[str]) -> str:
    return image[0].replace("![", "!\\[") if image["of_mention"] else image[0]
