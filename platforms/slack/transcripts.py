"""Fetches Slack's own transcript of a voice clip."""

import asyncio
import html
import re

from platforms.slack.api import Api, Json
from platforms.slack.files import fetch, is_file_id

PAUSES = (0, 0.5, 1, 2, 2, 4, 5, 5, 10)
"""Slack transcribes a clip after it is posted. These are the waits for that, in seconds."""


class SlackTranscripts:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def of_clip(self, handle: str) -> str:
        file = await self._transcribed(handle) if is_file_id(handle) else {}
        if not file:
            return ""
        preview = file["transcription"].get("preview", {})
        text: str = preview.get("content", "").strip()
        if text and not preview.get("has_more"):
            return text
        if file.get("vtt"):
            captions, _ = await fetch(self._api, file["vtt"])
            if whole := _words_in(captions.decode(errors="replace")):
                return whole
        return f"{text}… (Slack gave only the start of this clip.)" if text else ""

    async def _transcribed(self, id: str) -> Json:
        """A file once its transcript is complete. Empty if it gets none, or not soon."""
        for pause in PAUSES:
            await asyncio.sleep(pause)
            file: Json = (await self._api.call("files.info", file=id))["file"]
            status = file.get("transcription", {}).get("status")
            if status != "processing":
                return file if status == "complete" else {}
        return {}


def _words_in(captions: str) -> str:
    """The text of WebVTT captions: what follows each line of times, without its tags."""
    cues = re.findall(r"(?m)^[\d:.]+ --> .*\n((?:.+\n?)+)", captions.replace("\r\n", "\n"))
    return " ".join(html.unescape(re.sub(r"(?m)<[^<>]*>|^- ", "", " \n".join(cues))).split())
