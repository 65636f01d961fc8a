"""Writes the dashboard as Markdown. Each section shows only the caller's audiences."""

import logging
from collections.abc import Sequence

from bot.base.wording import counted, excerpt, linked, literal
from bot.kernel.access import editors
from bot.kernel.call import Call
from bot.runs import fairness, queue, views
from platforms.errors import traceback_without_message
from store import outbox, runs
from store.engine.database import StoreError
from store.features import automations
from store.run_kinds import CHAT
from store.tables import Run

log = logging.getLogger(__name__)

SHOWN = 5


def page(call: Call) -> str:
    """Roost's own sections, with those of other features among them."""
    features = call.roost.features.dashboard_sections
    written = [f"## {literal(call.agent.name)}"]
    for section in (_decisions, _work, *features, _automations):
        try:
            written.append(section(call))
        except StoreError:
            raise
        except Exception as error:
            log.error("A section of the dashboard failed: %s", traceback_without_message(error))
            written.append("A section could not be shown. Roost's log says why.")
    return "\n\n".join(filter(None, written))


def _section(title: str, lines: Sequence[str]) -> str:
    if not lines:
        return ""
    more = [f"and {len(lines) - SHOWN:,} more"] if len(lines) > SHOWN else []
    return "\n".join([f"**{title}**", *(f"- {line}" for line in [*lines[:SHOWN], *more])])


def _decisions(call: Call) -> str:
    """The open approvals, plans, questions and requests that the caller may decide."""
    lines = []
    for run in runs.open_runs(call.tx, call.agent.id):
        if run.is_under_way and call.can_see(run.conversation_id):
            for card in runs.open_cards(call.tx, run.id):
                if call.caller.among(card.deciders):
                    title = excerpt(call.roost.redact(card.title))
                    lines.append(f"{card.kind.title()}: {linked(title, _link(call, run))}")
    return _section("Waiting for you", [*lines, *_requests(call)])


def _requests(call: Call) -> list[str]:
    """For an editor, the changes that others have asked for."""
    if not editors.are_listed(call.agent) or not editors.includes(call.agent, call.caller):
        return []
    lines = []
    since = call.tx.now - editors.REQUEST_LASTS
    for delivery, notice in outbox.with_messages(call.tx, call.agent.id, editors.REQUEST, since):
        if delivery.payload.get("state") == "open" and call.can_see(notice.conversation_id):
            request = editors.Request.model_validate(delivery.payload)
            asks = f"{literal(request.asker_name)} asks to {request.to_do}"
            lines.append(f"Request: {linked(asks, notice.link)}")
    return lines


def _work(call: Call) -> str:
    open_runs = runs.open_runs(call.tx, call.agent.id)
    running = [
        views.describe(call.tx, run, call.reach.sources) for run in open_runs if run.is_active
    ]
    places = fairness.positions(call.tx, open_runs)
    waiting = [
        _describe_wait(call, run)
        for run in queue.in_order(call.roost, call.tx.now, open_runs, places)
        if call.can_see(run.conversation_id)
    ]
    sections = (
        _section("Running", [line[0].upper() + line[1:] for line in running] or ["Nothing"]),
        _section("Queued", waiting),
    )
    return "\n\n".join(filter(None, sections))


def _describe_wait(call: Call, run: Run) -> str:
    if run.kind != CHAT:
        return run.kind.title()
    batch = runs.messages(call.tx, run.id)
    authors = ", ".join(dict.fromkeys(message.author_name or "someone" for message in batch))
    return linked(f"{counted(len(batch), 'message')} from {excerpt(authors)}", _link(call, run))


def _link(call: Call, run: Run) -> str:
    return next((message.link for message in runs.messages(call.tx, run.id)), "")


def _automations(call: Call) -> str:
    visible = automations.visible(call.tx, call.agent.id, call.reach.sources)
    lines = []
    for each in sorted(visible, key=lambda each: each.next_due_at or call.tx.now):
        if each.next_due_at:
            when = call.agent.local_time(each.next_due_at)
            if each.trigger:
                when = f"On a reply, {'or at' if each.when else 'until'} {when}"
            lines.append(f"{when}: {'⏰ ' * each.is_follow_up}{excerpt(each.name)}")
    return _section("Next automations", lines)
