import pytest

from bot.config.providers import ANTHROPIC, OPENAI

GPT = {"OPENAI_API_KEY": "o"}
CLAUDE = {"ANTHROPIC_API_KEY": "a"}
LOCAL = "http://localhost:11434/v1"
QWEN = f'base_url = "{LOCAL}"\nmodel = "qwen3"'


@pytest.mark.parametrize(
    ("lines", "environ", "expected"),
    [
        ("", GPT, ("openai", OPENAI.model, None, "o")),
        ("", CLAUDE, ("anthropic", ANTHROPIC.model, None, "a")),
        ("", GPT | CLAUDE, ("openai", OPENAI.model, None, "o")),
        ("", GPT | {"OPENAI_BASE_URL": LOCAL}, ("openai-compatible", OPENAI.model, LOCAL, "o")),
        ("", CLAUDE | {"ANTHROPIC_BASE_URL": LOCAL}, ("anthropic", ANTHROPIC.model, LOCAL, "a")),
        ("", CLAUDE | {"OPENAI_BASE_URL": LOCAL}, ("anthropic", ANTHROPIC.model, None, "a")),
        ('provider = "Anthropic"', GPT | CLAUDE, ("anthropic", ANTHROPIC.model, None, "a")),
        ('provider = "openai"', {"OPENAI_BASE_URL": LOCAL}, ("openai", OPENAI.model, LOCAL, None)),
        ('model = "claude-x"', GPT | CLAUDE, ("anthropic", "claude-x", None, "a")),
        ('api_key_env = "K"', {"K": "sk-ant-1"}, ("anthropic", ANTHROPIC.model, None, "sk-ant-1")),
        (QWEN, {}, ("openai-compatible", "qwen3", LOCAL, None)),
        (QWEN, CLAUDE, ("openai-compatible", "qwen3", LOCAL, None)),
        (f'{QWEN}\napi_key_env = ""', GPT, ("openai-compatible", "qwen3", LOCAL, None)),
    ],
)
def test_an_api_agent_is_completed_from_what_is_given(read, lines, environ, expected):
    config = read(f"[agents.moss]\n{lines}", environ)
    agent = config.agents["moss"]
    assert agent.runtime == "api"
    assert (agent.provider, agent.model, agent.base_url, config.api_key(agent)) == expected


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "192.168.1.5", "ollama", "gpu.local"])
def test_a_local_server_needs_no_key(moss, host):
    assert moss(f'base_url = "http://{host}:1/v1"\nmodel = "m"', {}).runtime == "api"


@pytest.mark.parametrize(
    "lines",
    [
        'home = "discord:123456789012345678"',
        'owners = "discord:123456789012345678"',
        'runtime = "api"',
        'model = "gpt-x"',
        'base_url = "https://models.example.com/v1"\nmodel = "m"',
    ],
)
def test_the_demo_never_stands_in_for_a_missing_key(refusal, lines):
    (problem,) = refusal(f"[agents.moss]\n{lines}", {"DISCORD_TOKEN": "token"}).problems
    assert problem.key == "agents.moss.api_key_env"
    assert "Set OPENAI_API_KEY" in problem.message


def test_the_demo_can_be_chosen_for_a_channel(moss):
    lines = 'runtime = "demo"\nhome = "discord:123456789012345678"'
    assert moss(lines, {"DISCORD_TOKEN": "token"}).runtime == "demo"


@pytest.mark.parametrize(
    ("lines", "environ", "variable"),
    [
        ('runtime = "codex"', CLAUDE, "OPENAI_API_KEY"),
        ('runtime = "claude"', GPT, "ANTHROPIC_API_KEY"),
        ('runtime = "opencode"', {}, "OPENAI_API_KEY"),
        ('runtime = "opencode"\nprovider = "anthropic"', {}, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_coding_runtime_keeps_its_own_model_and_may_lack_its_key(moss, lines, environ, variable):
    agent = moss(lines, environ)
    assert (agent.api_key_env, agent.model) == (variable, None)


@pytest.mark.parametrize(
    ("lines", "environ", "provider"),
    [("", GPT, "openai"), ("", CLAUDE, "anthropic"), (QWEN, {}, "openai-compatible")],
)
def test_opencode_gets_its_provider_the_same_way(moss, lines, environ, provider):
    assert moss(f'runtime = "opencode"\n{lines}', environ).provider == provider
