import importlib

import pytest

from tests.platforms.recorder import Recorder, running

FAKES = {"slack": "FakeSlack", "discord": "FakeDiscord"}


@pytest.fixture(params=FAKES)
async def chat(request):
    module = importlib.import_module(f"tests.fakes.{request.param}")
    async with getattr(module, FAKES[request.param])() as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def garden(chat):
    return chat.add_channel("garden")


@pytest.fixture
def ada(chat):
    return chat.add_person("Ada")


@pytest.fixture
def bob(chat):
    return chat.add_person("Bob")


@pytest.fixture
def receiver(chat):
    return Recorder(chat)


@pytest.fixture
async def platform(chat, receiver, garden, ada, bob):
    platform = chat.platform()
    async with running(platform, receiver):
        yield platform
