"""Fetches and stores each runtime's list of models, which is too slow to do in a transaction."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from datetime import timedelta

from bot.features.settings.picking import current
from bot.kernel.agents import Agent
from bot.kernel.call import Call
from bot.kernel.choices import Choices, choices_for
from bot.kernel.roost import Roost
from bot.runtimes.protocol import RuntimeFailure
from platforms.content import Later, Private
from store import conversations
from store.engine.transaction import Transaction
from store.features import choices

NAME = "listing models"
WANTED = "catalogue"
"""The topic for conversations in which someone is about to choose from a catalogue."""
FRESH_FOR = timedelta(hours=1)
TIMEOUT_SECONDS = 45


def known(call: Call) -> dict[str, list[str]]:
    """Each model and its efforts, as this conversation's runtime last listed them."""
    stored = _stored(call.tx, call.agent, current(call))
    return stored.models if stored else {}


def refresh_if_stale(call: Call) -> None:
    """Have a stale list fetched in the background, for the suggestions after these."""
    call.tx.notify(WANTED, call.conversation.id)


def fetch_then(call: Call, then: Callable[[Call, str], Private]) -> Later:
    """Fetch the list, then answer with `then` in a new transaction.

    Its second argument says why the list could not be fetched, and is empty if it was.
    """
    chosen = current(call)

    def resume(tx: Transaction, trouble: str) -> Private:
        conversation = conversations.get(tx, call.conversation.id)
        return then(replace(call, tx=tx, conversation=conversation), trouble)

    async def later() -> Private:
        return await call.roost.db.write(resume, await _fetch(call.roost, call.agent, chosen))

    return Later(later)


async def fetch_wanted(roost: Roost) -> None:
    """Refresh stale lists in the background, as `refresh_if_stale` asks."""

    def stale(tx: Transaction, conversation_id: str) -> tuple[Agent, Choices] | None:
        conversation = conversations.get(tx, conversation_id)
        agent = roost.agents[conversation.agent_id]
        chosen = choices_for(agent, conversation)
        stored = _stored(tx, agent, chosen)
        return None if stored and abs(tx.now - stored.asked_at) < FRESH_FOR else (agent, chosen)

    async def step(conversation_id: str) -> None:
        if wanted := await roost.db.read(stale, conversation_id):
            await _fetch(roost, *wanted)

    async with aclosing(roost.lanes(NAME, step)) as lanes:
        with roost.db.listen(WANTED, lanes.wake):
            await asyncio.Future()


def _stored(tx: Transaction, agent: Agent, chosen: Choices) -> choices.Catalogue | None:
    return choices.catalogue(tx, agent.id, chosen.runtime, chosen.machine)


async def _fetch(roost: Roost, agent: Agent, chosen: Choices) -> str:
    """Fetch and store a list. Returns what went wrong, or an empty string."""
    models, trouble = None, ""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            listed = await roost.runtimes.get(agent.key, chosen.runtime, chosen.machine).catalogue()
        models = {model.id: list(model.efforts) for model in listed}
    except RuntimeFailure as error:
        trouble = f"The runtime's list could not be read. {error}"
    except TimeoutError:
        trouble = "The runtime did not give its list in time."
    await roost.db.write(choices.save_catalogue, agent.id, chosen.runtime, chosen.machine, models)
    return trouble
