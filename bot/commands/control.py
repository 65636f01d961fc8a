"""Commands and buttons that direct runs: stop, retry, approve, answer and look inside."""

from bot.commands.call import EXPIRED, Call, Handler, answer, command
from bot.refusal import FORBIDDEN, Refusal
from bot.runs import cards, endings, queue
from bot.runs.stream import MAX_TOOL_TEXT
from bot.wording import fenced, literal
from platforms.content import Response
from platforms.parts import shorten
from store import runs
from store.tables import Card, CardState, Run


def require_control(call: Call, run: Run) -> None:
    authors = {run.requester, *(message.author for message in runs.messages(call.tx, run.id))}
    if not call.caller.owner and call.caller.id not in authors:
        raise Refusal("Only the person who asked, or an owner, can do that.", FORBIDDEN)


@command("stop", "Stop the run in this conversation")
def stop(call: Call) -> Response:
    here = [
        runs.active(call.tx, call.conversation.id),
        *runs.queued_in(call.tx, call.conversation.id),
    ]
    run = next((run for run in here if run and run.queued_at <= call.at), None)
    if run is None:
        return answer(f"Nothing is running here. In a thread, send {call.typed('stop')} there.")
    _stop(call, run)
    return None if call.public else answer("Stopping. A notice follows once it has stopped.")


def stop_button(call: Call) -> Response:
    run = call.run(call.text)
    if run.ended_at:
        raise Refusal("That run has already ended, so this button has expired.")
    _stop(call, run)
    return None


def _stop(call: Call, run: Run) -> None:
    require_control(call, run)
    endings.stop(call.tx, call.roost, run, call.caller.name or call.caller.id)


@command("retry", "Run the last failed messages here again")
def retry(call: Call) -> Response:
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
    queue.retry(call.tx, call.agent, run, call.caller.owner)
    endings.refresh(call.tx, endings.ENDING, run.id)


def _decide_here(call: Call, state: CardState) -> Response:
    run = runs.active(call.tx, call.conversation.id)
    waiting = runs.open_cards(call.tx, run.id) if run else []
    asked = [card for card in waiting if card.kind != "question" and card.created_at <= call.at]
    if len(asked) != 1:
        many = "Several requests are waiting here. Use their buttons."
        raise Refusal(many if asked else "Nothing is waiting for approval here.")
    cards.decide(call.tx, asked[0], call.caller, state)
    return None if call.public else answer(f"{state.title()}.")


@command("approve", "Approve the request waiting here")
def approve(call: Call) -> Response:
    return _decide_here(call, "approved")


@command("decline", "Decline the request waiting here")
def decline(call: Call) -> Response:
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
    uses = runs.tool_uses(call.tx, run.id)
    share = max(200, MAX_TOOL_TEXT // max(1, len(uses)))
    sections = [f"Tokens: {run.input_tokens:,} in, {run.output_tokens:,} out."]
    for use in uses:
        given = shorten(use.input, share // 2)
        sections.append(f"**{literal(use.name)}**{' (failed)' * use.failed}")
        sections += map(fenced, filter(None, [given, shorten(use.output, share - len(given))]))
    return answer("\n\n".join(sections))
