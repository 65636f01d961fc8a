import pytest

from bot.config import ConfigError, load
from tests.config.samples import TOKENS


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home and an empty current folder."""
    (tmp_path / "current").mkdir()
    monkeypatch.chdir(tmp_path / "current")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setattr("bot.config.values.get_localzone_name", lambda: "Asia/Tokyo")
    return tmp_path / "home"


@pytest.fixture
def read(tmp_path):
    def read(text, environ=TOKENS, *, dotenv=None, **options):
        for name, content in (("config.toml", text), (".env", dotenv)):
            if content is not None:
                data = content if isinstance(content, bytes) else content.encode()
                (tmp_path / name).write_bytes(data)
        return load(tmp_path / "config.toml", environ, **options)

    return read


@pytest.fixture
def moss(read):
    """The agent that these lines describe."""

    def moss(lines, *args, **options):
        return read(f"[agents.moss]\n{lines}", *args, **options).agents["moss"]

    return moss


@pytest.fixture
def refusal(read):
    def refusal(*args, **options):
        with pytest.raises(ConfigError) as caught:
            read(*args, **options)
        return caught.value

    return refusal
