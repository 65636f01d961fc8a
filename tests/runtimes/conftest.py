import pytest
import pytest_asyncio

from bot.runtimes.setup import Setup
from tests.fakes.model import FakeModel
from tests.features.machines.bench import machine_bench
from tests.runtimes.api_chat import THINKERS, Chat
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


@pytest.fixture
def no_aws(tmp_path, monkeypatch):
    """Keep boto3 away from this user's AWS files, and from the instance metadata service."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(variable, str(tmp_path / "none"))


@pytest.fixture
async def api(request, tmp_path, no_aws):
    provider = getattr(request, "param", "openai-compatible")
    async with FakeModel() as model:
        model.models = set(THINKERS.values())
        url = model.url_for(provider)
        api = Chat(model, Setup(tmp_path, "moss", provider, url, model.key, "MODEL_KEY"))
        yield api
        await api.runtime.close()
