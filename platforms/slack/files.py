"""Uploads files to Slack, and downloads them."""

import asyncio
import io
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

from platforms.content import Upload
from platforms.errors import Denied, Gone, PlatformError, Rejected, Uncertain, Unsent
from platforms.events import File, Place
from platforms.protocol import MAX_DOWNLOAD
from platforms.slack.api import ROOT_DELETED, Api, Json, http_failure, network_errors
from platforms.slack.canvases import read_canvas
from platforms.slack.directory import Directory

FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")
CANVAS_TYPE = "application/vnd.slack-docs"
SHARE_PAUSES = (0, 0.1, 0.3, 0.6, 1, 2)
TRANSFER = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)


async def upload(api: Api, place: Place, file: Upload, comment: str | None = None) -> str:
    """Share a file, and return its message's ID, or its own if Slack is slow to show it."""
    if not file.data:
        raise Rejected("Slack does not take an empty file.")
    try:
        slot = await api.call(
            "files.getUploadURLExternal", filename=file.name, length=len(file.data)
        )
        with network_errors("an upload"):
            async with api.session.post(
                slot["upload_url"], data=io.BytesIO(file.data), timeout=TRANSFER
            ) as response:
                if response.status != 200:
                    raise http_failure("an upload", response.status, response.headers)
    except Uncertain as error:
        raise Unsent(str(error)) from None  # Nobody sees a file until the last step.
    await api.call(
        "files.completeUploadExternal",
        files=[{"id": slot["file_id"], "title": file.name}],
        channel_id=place.channel,
        thread_ts=place.thread,
        initial_comment=comment,
    )
    share = await _share_of(api, slot["file_id"], place.channel)
    if share is None:
        return str(slot["file_id"])
    if place.thread and not share.get("thread_ts"):
        with suppress(PlatformError):  # To try the upload again would only add another.
            await api.call("files.delete", file=slot["file_id"])
        raise Gone(ROOT_DELETED)
    return str(share["ts"])


def is_file_id(id: str) -> bool:
    return id.startswith("F")


async def download(api: Api, directory: Directory, file: File) -> bytes:
    """Fetch a file, or a canvas as Markdown."""
    url = file.handle
    size = file.size
    media_type = file.media_type
    if is_file_id(file.handle):
        info = (await api.call("files.info", file=file.handle))["file"]
        if info.get("mimetype") == CANVAS_TYPE:
            return (await read_canvas(api, directory, file.handle)).encode(errors="replace")
        url = info.get("url_private", "")
        media_type = info.get("mimetype", "")
        size = info.get("size", 0)
    data, content_type = await fetch(api, url)
    if content_type == "text/html" and (media_type != "text/html" or len(data) != size):
        raise Denied("Slack sent its sign-in page for a file. The app needs the files:read scope.")
    return data


async def fetch(api: Api, url: str) -> tuple[bytes, str]:
    """Read a private address and its content type. The token goes only to Slack's own hosts."""
    host = urlsplit(url)[:2]
    if host != api.url[:2] and host not in [("https", name) for name in FILE_HOSTS]:
        raise Rejected("The file is kept outside Slack. Upload a copy instead of linking it.")
    headers = {"Authorization": f"Bearer {api.client.token}"}
    with network_errors("a download"):
        # aiohttp drops the token when a redirect leaves the host.
        async with api.session.get(url, headers=headers, timeout=TRANSFER) as response:
            if response.status != 200:
                raise http_failure("a download", response.status, response.headers)
            data = bytearray()
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > MAX_DOWNLOAD:
                    raise Rejected(f"The file is over {MAX_DOWNLOAD // 1_000_000} MB.")
    return bytes(data), response.content_type


async def _share_of(api: Api, file: str, channel: str) -> Json | None:
    """Find the message that shares a file. It appears a moment after the upload returns."""
    for pause in SHARE_PAUSES:
        await asyncio.sleep(pause)
        try:
            info = await api.call("files.info", file=file)
        except PlatformError:
            return None  # The file is shared all the same.
        for shares in info.get("file", {}).get("shares", {}).values():
            if shares.get(channel):
                return dict(shares[channel][0])
    return None
