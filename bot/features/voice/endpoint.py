"""Calls the transcription endpoint that `[speech]` names."""

import asyncio
import io
from collections.abc import Mapping

import aiohttp

from bot.base.refusal import Refusal
from bot.config.models import SpeechConfig

OPENAI_URL = "https://api.openai.com/v1"
TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=10)
RETRY_SECONDS = 1
ADVICE = {
    400: "It may not take this format, or the model in `speech.model`",
    401: "An owner should check the key that `speech.api_key_env` names",
    403: "An owner should check the key that `speech.api_key_env` names",
    404: "An owner should check `speech.base_url` and `speech.model`",
    413: "Send a shorter clip",
}


async def transcribe(speech: SpeechConfig, env: Mapping[str, str], name: str, data: bytes) -> str:
    """Return a clip's words. A busy server is asked once more, and any failure is a `Refusal`."""
    key = env.get(speech.key_variable)
    if speech.key_variable and not key:
        raise Refusal(f"`[speech]` needs a key in {speech.key_variable}, which is not set")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with aiohttp.ClientSession(headers=headers, timeout=TIMEOUT, trust_env=True) as http:
            status, text = await _post(http, speech, name, data)
            if status == 429 or status >= 500:
                await asyncio.sleep(RETRY_SECONDS)
                status, text = await _post(http, speech, name, data)
    except TimeoutError:
        raise Refusal("the speech server did not answer in time. Try a shorter clip") from None
    except aiohttp.ClientError:
        raise Refusal("the speech server cannot be reached. Try again later") from None
    if status != 200:
        advice = ADVICE.get(status, "Try again later")
        raise Refusal(f"the speech server answered with HTTP {status}. {advice}")
    return text


async def _post(
    http: aiohttp.ClientSession, speech: SpeechConfig, name: str, data: bytes
) -> tuple[int, str]:
    form = aiohttp.FormData({"model": speech.model_name, "response_format": "json"})
    form.add_field("file", io.BytesIO(data), filename=name)
    url = f"{(speech.base_url or OPENAI_URL).rstrip('/')}/audio/transcriptions"
    async with http.post(url, data=form, allow_redirects=False) as response:
        if response.status != 200:
            return response.status, ""
        try:
            return 200, (await response.json(content_type=None))["text"].strip()
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Refusal(f"the speech server sent no transcript. {ADVICE[404]}") from None
