import pytest_asyncio

from tests.features.machines.bench import machine_bench
from tests.runtimes.bench import MACHINE, local_bench


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bench(request, tmp_path_factory, empty_data):
    """Shared by a module's tests, because OpenCode takes seconds to start. See `on`."""
    folder = tmp_path_factory.mktemp("bench").resolve()
    if request.param == MACHINE:
        opening = machine_bench(folder, empty_data)
    else:
        opening = local_bench(request.param, folder)
    async with opening as bench:
        yield bench
