"""Asks an agent's runtime one short question, which alone proves its key, model and tools."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from bot.app.wiring import features
from bot.config import AgentConfig, Config
from bot.kernel import runtime_pool
from bot.runtimes.mcp.listing import REFUSALS, Unavailable, describe_problem
from bot.runtimes.mcp.servers import Servers
from bot.runtimes.protocol import (
    SEE_DETAILS,
    Approval,
    Event,
    McpServer,
    Notice,
    Prompt,
    Question,
    Runtime,
    RuntimeFailure,
    ToolCall,
    ToolSpec,
    Turn,
    Workspace,
)
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from platforms.setup import Finding

SECONDS = 90
LISTING_SECONDS = 10
MODELS_SHOWN = 12
PROBE = ToolSpec(
    name="roost_check_connection",
    description="Confirm that the connection works.",
    parameters={"type": "object", "properties": {}},
)


@dataclass
class _DenyingHost:
    """A host that allows nothing but the probe."""

    notices: list[Notice] = field(default_factory=list)
    was_probed: bool = False

    async def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(event)

    async def call_tool(self, call: ToolCall) -> str:
        if call.name == PROBE.name:
            self.was_probed = True
            return '{"works": true}'
        return '{"error": "FORBIDDEN", "message": "Just answer."}'

    async def approve(self, approval: Approval) -> bool:
        return False

    async def ask(self, question: Question) -> str | None:
        return None


async def check_model(config: Config, key: str, *, live: bool = False) -> Finding:
    """Check the agent's model, and its fallback. With `live`, each must also call a tool."""
    agent = config.agents[key]
    subject = f"{agent.name}'s model"
    if agent.runtime == "demo":
        return Finding(subject, True, "None: a scripted guide answers.", "Run `roost init` again.")
    setup = runtime_pool.setup_for(config, key, agent.runtime)
    turn = _turn(config, key, live=live)
    # Each is asked alone, or the fallback would hide a fault of the first.
    finding = await _ask(replace(setup, fallback=None), agent, turn, subject)
    if finding.ok and (warnings := await _check_servers(setup, agent)):
        finding = replace(finding, fix=" ".join([finding.fix, *warnings]).strip())
    if not (finding.ok and setup.fallback):
        return finding
    changes = {"model": setup.fallback.model, "effort": setup.fallback.effort}
    other = await _ask(setup.fallback.setup, agent, turn.model_copy(update=changes), subject)
    detail = f"{finding.detail} Its fallback: {other.detail}"
    return Finding(subject, other.ok, detail, f"{finding.fix} {other.fix}".strip())


async def _check_servers(setup: Setup, agent: AgentConfig) -> list[str]:
    """A warning for each MCP server that does not list its tools, or has a shared account."""
    directory = str(agent.workdir) if agent.workdir and agent.workdir.is_dir() else None
    workspace = Workspace(agent=setup.agent, audience="(doctor)", directory=directory)
    warnings = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        pool = Servers(Folders(replace(setup, root=Path(scratch))))
        for server in agent.mcp_servers:
            has_account = bool(server.headers or server.env or server.client_id)
            try:
                async with pool.connect(server, workspace, keep=False):
                    has_account = has_account or await _challenges_calls(server)
            except Unavailable as error:
                if server.is_personal and error.problem in REFUSALS:
                    continue
                has_account |= error.problem in REFUSALS
                warning = describe_problem(server, error.problem)
                # The stored sign-in is not tried: refreshing it would disturb a running bot.
                if error.problem == "unauthorized" and not server.headers:
                    warning += " If one already has, `!tools` shows that it works."
                if error.last_words:
                    warning += f" It printed: {' '.join(error.last_words.split())}"
                warnings.append(warning)
            if has_account and not server.is_personal:
                warnings.append(
                    f"Everyone who may use the tools of {server.name} acts as one shared account."
                    + ' For one each, set account = "personal".' * bool(server.url)
                )
    return warnings


async def _challenges_calls(server: McpServer) -> bool:
    """Whether a server that lists its tools for anyone wants a shared sign-in for a call."""
    import httpx2

    from bot.runtimes.mcp import oauth

    with suppress(httpx2.HTTPError):
        return bool(server.url) and not server.is_personal and await oauth.probe(server) is not None
    return False


def _turn(config: Config, key: str, *, live: bool) -> Turn:
    """A turn with the tools that a real one has, since a server may refuse only those."""
    agent = config.agents[key]
    tools = tuple(tool.spec for tool in features(config).tools if tool.listed is True)
    return Turn(
        run_id=str(uuid4()),
        session_id=str(uuid4()),
        instructions="This is a check of the connection. Use no tool unless you are asked to.",
        prompt=Prompt(text=f"Call {PROBE.name}. Then: Say OK." if live else "Say OK."),
        tools=(*tools, PROBE) if live else tools,
        workspace=Workspace(agent=key, audience="(doctor)"),
        model=agent.model,
        effort=agent.effort,
        own_tools=False,
    )


async def _ask(setup: Setup, agent: AgentConfig, turn: Turn, subject: str) -> Finding:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Without a key there may be a saved login, which only works where it was saved.
        if setup.api_key or not setup.root.exists():
            setup = replace(setup, root=Path(scratch))
        runtime = runtime_pool.build(agent.runtime, setup)
        try:
            return await _run(runtime, agent, turn, subject)
        finally:
            await runtime.close()


async def _run(runtime: Runtime, agent: AgentConfig, turn: Turn, subject: str) -> Finding:
    host = _DenyingHost()
    try:
        async with asyncio.timeout(SECONDS):
            await runtime.run(turn, host)
    except TimeoutError:
        causes = [f"No answer in {SECONDS} seconds.", *(n.text for n in host.notices[-1:])]
        return Finding(subject, False, " ".join(causes), "Check the network and base_url.")
    except RuntimeFailure as error:
        cause = str(error).removesuffix(SEE_DETAILS).strip()
        if error.detail:
            cause += f" The provider said: {' '.join(error.detail.split())}"
        fix = f"Check the model's settings under [agents.{turn.workspace.agent}], and its key."
        return Finding(subject, False, cause, await _other_models(runtime, turn.model) or fix)
    warnings = list(dict.fromkeys(notice.text for notice in host.notices if notice.lasting))
    if PROBE in turn.tools and not host.was_probed:
        warnings.append(
            "It did not call a tool when asked to, so the note, memory and schedules may not "
            "work. Choose a model that can call tools."
        )
    does = "answers and calls tools" if host.was_probed else "answers"
    detail = f"{turn.model or 'Its default model'} {does}, on the {agent.runtime} runtime."
    return Finding(subject, True, detail, " ".join(warnings))


async def _other_models(runtime: Runtime, model: str | None) -> str | None:
    with suppress(RuntimeFailure, TimeoutError):
        async with asyncio.timeout(LISTING_SECONDS):
            offered = [choice.id for choice in await runtime.catalogue()]
        if offered and model and model not in offered:
            return f"The models on offer include {', '.join(offered[:MODELS_SHOWN])}."
    return None
