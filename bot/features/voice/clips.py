"""Recognises a voice clip, and gets its words from `[speech]` or from the platform."""

import asyncio
import re

from bot.base.refusal import Refusal
from bot.features.voice import endpoint
from bot.kernel.agents import Agent
from bot.kernel.attachments import Reading, SavedFile
from bot.kernel.roost import Roost
from platforms.errors import PlatformError

ALWAYS_SOUND = {
    "ogg": rb"OggS.{24,60}(OpusHead|\x01vorbis)",
    "wav": rb"RIFF....WAVE",
    "flac": rb"fLaC",
    "mp3": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "m4a": rb"....ftypM4A",
}
SOUND_OR_VIDEO = {"ogg": rb"OggS", "m4a": rb"....ftyp", "webm": rb"\x1a\x45\xdf\xa3"}
NO_TRANSCRIPT = "it came with no transcript. Type what you said, or ask an owner to set `[speech]`"


async def read(roost: Roost, agent: Agent, file: SavedFile) -> Reading | None:
    data = await asyncio.to_thread(file.path.read_bytes)
    if not (suffix := _suffix_of(data, file.media_type)):
        return None
    speech = roost.config.speech
    if speech is None:
        if words := await _platforms_transcript(roost, file):
            return Reading(words, spoken=True)
        if agent.config.runtime != "api":
            return None  # A coding agent can work on the file itself.
        raise Refusal(NO_TRANSCRIPT)
    try:
        words = await endpoint.transcribe(speech, roost.config.env, f"clip.{suffix}", data)
    except Refusal:
        if not (words := await _platforms_transcript(roost, file)):
            raise
    if not words:
        raise Refusal("no speech was heard in it")
    return Reading(words, spoken=True)


def _suffix_of(data: bytes, media_type: str) -> str | None:
    """The suffix for a sound file's format, by which an endpoint decodes it. None for any other."""
    formats = [*ALWAYS_SOUND.items()]
    if media_type.startswith("audio/"):
        formats += SOUND_OR_VIDEO.items()
    return next((suffix for suffix, start in formats if re.match(start, data, re.DOTALL)), None)


async def _platforms_transcript(roost: Roost, file: SavedFile) -> str:
    transcripts = roost.platforms[file.platform].transcripts
    try:
        return await transcripts.of_clip(file.handle) if transcripts else ""
    except PlatformError as error:
        raise Refusal(f"its transcript could not be fetched ({error})") from None
