"""One session of the api runtime, on any provider's real SDK."""

import asyncio
from dataclasses import replace

import pytest

from bot.runtimes.api import ApiRuntime
from bot.runtimes.protocol import Notice, RuntimeFailure
from tests.fakes.model import Call
from tests.runtimes.host import RecordingHost, tool, turn

THINKERS = {
    "openai-compatible": "qwen3",
    "openai": "gpt-6.1-sol",
    "anthropic": "claude-sonnet-5-5",
    "azure": "gpt-6.1-sol",
    "openrouter": "google/gemini-3.8-flash",
    "google": "gemini-3.8-flash",
    "bedrock": "global.anthropic.claude-sonnet-5-5",
    "ollama": "qwen3",
}
READ = Call("roost_read_note")


def on_providers(*providers):
    return pytest.mark.parametrize("api", providers, indirect=True)


everywhere = on_providers(*THINKERS)
on_the_first_three = on_providers(*list(THINKERS)[:3])


class Chat:
    """One session. `host` recorded its latest turn, however that ended."""

    def __init__(self, model, setup):
        self.model, self.setup = model, setup
        self.runtime = ApiRuntime(setup)
        self.host = RecordingHost()
        self.turn = turn(tools=(tool("roost_read_note"),), model=THINKERS[setup.provider])

    async def reconfigure(self, **changes):
        await self.runtime.close()
        self.runtime = ApiRuntime(replace(self.setup, **changes))

    def say(self, text, *replies, host=None, **fields):
        self.model.on(text, *replies)
        self.turn = self.host.resume(self.turn, text, **fields)
        self.host = host or RecordingHost(tools={"roost_read_note": {"text": "Peas."}})
        return asyncio.create_task(self.runtime.run(self.turn, self.host))

    async def failure(self, *replies, **fields):
        with pytest.raises(RuntimeFailure) as failure:
            await self.say("Try.", *replies, **fields)
        return failure.value

    @property
    def last(self):
        return self.model.requests[-1]

    def notices(self, lasting=True):
        return [notice.text for notice in self.host.of(Notice) if notice.lasting == lasting]
