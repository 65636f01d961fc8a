import os
from unittest import mock

import pytest_asyncio

from tests.fakes.model import FakeModel
from tests.runtimes.bench import BENCHES, BOT_TOKEN
from tests.runtimes.binaries import KEY_VARIABLE, PATH


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bench(request, tmp_path_factory):
    """Shared by a module's tests, because OpenCode takes seconds to start. See `on`."""
    folder = tmp_path_factory.mktemp("bench").resolve()
    environment = {"PATH": PATH, "HOME": str(folder), "SLACK_BOT_TOKEN": BOT_TOKEN}
    async with FakeModel() as model:
        bench = BENCHES[request.param](request.param, model, folder)
        if bench.binary:
            bench.binary.require()
        with mock.patch.dict(os.environ, environment | {KEY_VARIABLE: model.key}, clear=True):
            async with bench.build() as bench.runtime:
                yield bench
