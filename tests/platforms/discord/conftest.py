import time

import pytest

from tests.fakes.discord import FakeDiscord


class Time:
    ahead = 0

    def __call__(self):
        return time.time() + self.ahead


@pytest.fixture
async def chat():
    async with FakeDiscord(now=Time()) as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def ada(chat):
    return chat.add_person("Ada", roles=[chat.add_role("Gardeners", "700")])


@pytest.fixture
async def thread(chat, garden, ada):
    root = await chat.say(ada, garden, "root", deliver=False)
    return await chat.thread(root, deliver=False)
