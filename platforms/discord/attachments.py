"""Downloads attachments, whose signed links expire after about a day."""

import aiohttp
from yarl import URL

from platforms.discord.api import Api, proxy_for
from platforms.discord.history import MESSAGE
from platforms.discord.incoming import attachments_of
from platforms.errors import Gone, Rejected, Unsent
from platforms.events import File
from platforms.protocol import MAX_DOWNLOAD


async def download(api: Api, file: File) -> bytes:
    """Fetch a file. If its link has expired, get a new one from its message."""
    channel, message, id, url = file.handle.split("/", 3)
    try:
        return await _read(url)
    except Gone:
        if not message:
            raise
        for attachment in attachments_of(
            await api.get(MESSAGE, channel_id=channel, message=message)
        ):
            if attachment["id"] == id:
                return await _read(attachment["url"])
        raise


async def _read(url: str) -> bytes:
    """Read at most `MAX_DOWNLOAD` bytes, in an HTTP session that never holds the token.

    An attachment's stated size is no limit: Discord may serve an image encoded anew, and larger.
    """
    data = bytearray()
    try:
        async with aiohttp.request("GET", URL(url, encoded=True), proxy=proxy_for(url)) as response:
            if response.status in (403, 404):
                raise Gone("Discord no longer has the file.")
            if response.status != 200:
                raise Unsent(f"Discord failed to send the file (HTTP {response.status}).")
            async for chunk in response.content.iter_chunked(1 << 16):
                data += chunk
                if len(data) > MAX_DOWNLOAD:
                    raise Rejected(f"The file is over {MAX_DOWNLOAD // 10**6} MB.")
    except (aiohttp.ClientError, OSError) as error:
        raise Unsent(f"The download from Discord broke off ({type(error).__name__}).") from error
    return bytes(data)
