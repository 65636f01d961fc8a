"""Commands and buttons that direct runs: stop, retry, approve, answer and look inside."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import fenced, literal
from bot.kernel.access.askers import behind
from bot.kernel.call import EXPIRED, Call, Handler, answer, command
from bot.runs import allowance, cards, endings, queue
from bot.runs.views import MAX_TOOL_TEXT, meter
from platforms.content import Response
from platforms.parts import shorten
from store import conversations, runs, sessions
from store.tables import Card, CardState, Run

USES_SHOWN = 100


def require_control(call: Call, run: Run) -> None:
    if not call.caller.owner and call.caller.id not in behind(call.tx, run).ids:
        raise Refusal("Only the person who asked, or an owner, can do that.", FORBIDDEN)


@command("stop", "Stop the run in this conversation", everyday=True)
def stop(call: Call) -> Response:
    here = [
        runs.active(call.tx, call.conversation.id),
        runs.batch_of(call.tx, call.conversation.id),
        *runs.queued_in(call.tx, call.conversation.id),
        *runs.parked_in(call.tx, call.conversation.id),
    ]
    run = next((run for run in here if run and not _came_after(call, run)), None)
    if run is None:
        return answer(f"Nothing is running here. In a thread, send {call.typed('stop')} there.")
    _stop(call, run)
    return None if call.public else answer("Stopping.")


def _came_after(call: Call, run: Run) -> bool:
    """Whether the run is newer than the command. One from the future was timed by a fast clock."""
    return call.at < run.queued_at <= call.tx.now


def stop_button(call: Call) -> Response:
    run = call.run(call.text)
    if run.ended_at:
        raise Refusal("That run has already ended, so this button has expired.")
    _stop(call, run)
    return None


def _stop(call: Call, run: Run) -> None:
    """Stop a run. A member's stop leaves other people's queued messages in their place."""
    require_control(call, run)
    tx, caller = call.tx, call.caller
    batch = [] if caller.owner else runs.messages(tx, run.id)
    others = [message for message in batch if message.queued and message.author != caller.id]
    for message in others:
        message.run_id = None
    endings.stop(tx, call.roost, run, caller.label)
    if others:
        there = conversations.get(tx, run.conversation_id)
        queue.add(tx, call.agent, there, others, since=run.queued_at)


@command("retry", "Run the last failed messages here again")
def retry(call: Call) -> Response:
    call.require_alone("retry")
    run = runs.last_retryable(call.tx, call.conversation.id, call.at)
    if run is None:
        return answer("There is nothing to retry here.")
    _retry(call, run)
    return None if call.public else answer("Queued again.")


def retry_button(call: Call) -> Response:
    _retry(call, call.run(call.text))
    return None


def _retry(call: Call, run: Run) -> None:
    require_control(call, run)
    if not call.caller.owner and allowance.has_been_refused(call.tx, call.agent, call.caller.id):
        raise Refusal("Today's allowance is still used up. Retry after midnight.", FORBIDDEN)
    queue.retry(call.tx, call.agent, run, call.caller.owner)
    endings.refresh(call.tx, endings.ENDING, run.id)


def _decide_here(call: Call, state: CardState) -> Response:
    here = runs.open_in(call.tx, call.conversation.id)
    waiting = [card for run in here for card in runs.open_cards(call.tx, run.id)]
    asked = [
        card
        for card in waiting
        if card.kind != "question" and card.created_at <= call.at and cards.is_shown(call.tx, card)
    ]
    if len(asked) != 1:
        many = "Several requests are waiting here. Use their buttons."
        raise Refusal(many if asked else "Nothing is waiting for approval here.")
    cards.decide(call.tx, asked[0], call.caller, state)
    return None if call.public else answer(f"{state.title()}.")


@command("approve", "Approve the request waiting here", secondary=True)
def approve(call: Call) -> Response:
    call.require_alone("approve")
    return _decide_here(call, "approved")


@command("decline", "Decline the request waiting here", secondary=True)
def decline(call: Call) -> Response:
    call.require_alone("decline")
    return _decide_here(call, "declined")


def _card(call: Call, id: str) -> Card:
    if not (card := runs.card(call.tx, id)):
        raise Refusal(EXPIRED)
    call.run(card.run_id)
    return card


def decision_button(state: CardState) -> Handler:
    def click(call: Call) -> Response:
        cards.decide(call.tx, _card(call, call.text), call.caller, state)
        return None

    return click


def choose_button(call: Call) -> Response:
    id, _, index = call.text.partition(":")
    card = _card(call, id)
    cards.decide(call.tx, card, call.caller, "answered", card.options[int(index)])
    return None


def details_button(call: Call) -> Response:
    run = call.run(call.text)
    uses = runs.tool_uses(call.tx, run.id)[-USES_SHOWN:]
    has_read = sessions.get(call.tx, run.session_id).has_read if run.session_id else ()
    here = conversations.get(call.tx, run.conversation_id).audience
    if uses and call.reach.including(here).lacks(has_read):
        return answer("Its details draw on something that you cannot read, so they stay hidden.")
    share = MAX_TOOL_TEXT // max(1, len(uses))
    sections = ["Only the person who asked, or an owner, can see its tokens."]
    if call.caller.owner or call.caller.id == run.requester:
        sections = [f"Tokens: {run.input_tokens:,} in, {run.output_tokens:,} out."]
    if run.context_percent:
        sections.append(f"{meter(run)}.")
    if run.detail and call.caller.owner and not call.public:
        sections += ["The provider said:", fenced(run.detail)]
    elif run.detail:
        sections.append("Only an owner can see what the provider said.")
    if run.tool_calls > len(uses):
        sections.append(f"These are the last {len(uses)} of {run.tool_calls:,} tool calls.")
    for use in uses:
        given = shorten(use.input, share // 2)
        sections.append(f"**{literal(use.name)}**{' (failed)' * use.failed}")
        sections += map(fenced, filter(None, [given, shorten(use.output, share - len(given))]))
    return answer("\n\n".join(sections))
