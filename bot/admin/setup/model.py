"""Asks an agent's runtime one short question, which alone proves its key, model and tools."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from bot.config import AgentConfig, Config
from bot.kernel import runtime_pool
from bot.runtimes.protocol import (
    Approval,
    Event,
    Notice,
    Prompt,
    Question,
    Runtime,
    RuntimeFailure,
    ToolCall,
    Turn,
    Workspace,
)
from platforms.setup import Finding

SECONDS = 90
LISTING_SECONDS = 10
MODELS_SHOWN = 12


@dataclass
class _DenyingHost:
    """A host that allows nothing."""

    notices: list[Notice] = field(default_factory=list)

    async def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(event)

    async def call_tool(self, call: ToolCall) -> str:
        return '{"error": "FORBIDDEN", "message": "Just answer."}'

    async def approve(self, approval: Approval) -> bool:
        return False

    async def ask(self, question: Question) -> str | None:
        return None


async def check_model(config: Config, key: str) -> Finding:
    agent = config.agents[key]
    subject = f"{agent.name}'s model"
    if agent.runtime == "demo":
        return Finding(subject, True, "None: a scripted guide answers.", "Run `roost init` again.")
    setup = runtime_pool.setup_for(config, key, agent.runtime)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Without a key there may be a saved login, which only works where it was saved.
        if setup.api_key or not setup.root.exists():
            setup = replace(setup, root=Path(scratch))
        runtime = runtime_pool.build(agent.runtime, setup)
        try:
            return await _ask(runtime, key, agent, subject)
        finally:
            await runtime.close()


async def _ask(runtime: Runtime, key: str, agent: AgentConfig, subject: str) -> Finding:
    host = _DenyingHost()
    name = agent.model or "Its default model"
    turn = Turn(
        run_id=str(uuid4()),
        session_id=str(uuid4()),
        instructions="This is a check of the connection. Use no tool.",
        prompt=Prompt(text="Say OK."),
        workspace=Workspace(agent=key, audience="(doctor)"),
        model=agent.model,
        effort=agent.effort,
        own_tools=False,
        mcp_servers=agent.mcp_servers,
    )
    try:
        async with asyncio.timeout(SECONDS):
            await runtime.run(turn, host)
    except TimeoutError:
        causes = [f"No answer in {SECONDS} seconds.", *(n.text for n in host.notices[-1:])]
        return Finding(subject, False, " ".join(causes), "Check the network and base_url.")
    except RuntimeFailure as error:
        fix = f"Check the model's settings under [agents.{key}], and its key."
        return Finding(subject, False, str(error), await _other_models(runtime, agent) or fix)
    warnings = " ".join(notice.text for notice in host.notices if notice.lasting)
    return Finding(subject, True, f"{name} answers, on the {agent.runtime} runtime.", warnings)


async def _other_models(runtime: Runtime, agent: AgentConfig) -> str | None:
    with suppress(RuntimeFailure, TimeoutError):
        async with asyncio.timeout(LISTING_SECONDS):
            offered = [choice.id for choice in await runtime.catalogue()]
        if offered and agent.model and agent.model not in offered:
            return f"The models on offer include {', '.join(offered[:MODELS_SHOWN])}."
    return None
