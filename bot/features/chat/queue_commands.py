"""The visible queue: seeing it, and steering with, editing or deleting what waits in it."""

from dataclasses import replace

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import counted, excerpt
from bot.kernel.call import Call, Handler, action, answer, command
from bot.runs import fairness, queue, views
from platforms.content import (
    MAX_OPTIONS,
    Field,
    FieldErrors,
    Form,
    Menu,
    Option,
    Post,
    Private,
    Response,
)
from platforms.parts import length, shorten
from store import conversations, messages, runs
from store.tables import Message

TOO_LATE = "That is no longer queued, so this has expired."
LISTED = 10


@command("queue", "Show what is waiting, with Steer, Edit and Delete")
def show(call: Call) -> Response:
    tx = call.tx
    if not (run := runs.batch_of(tx, call.conversation.id)):
        elsewhere = sum(runs.queued_counts(tx, call.agent.id).values())
        return answer(f"Nothing is queued here. Elsewhere: {counted(elsewhere, 'message')}.")
    card = views.wait(call.roost, tx, run, call.conversation, call.reach.sources)
    waiting = runs.messages(tx, run.id)[:LISTED]
    lines = [f"- {excerpt(each.author_name)}: {excerpt(each.text)}" for each in waiting]
    return Private(replace(card, text="\n".join([card.text, "", *lines])))


def _controlled(call: Call, run_id: str) -> list[Message]:
    """The run's queued messages that the caller may act on."""
    waiting = [each for each in runs.messages(call.tx, call.run(run_id).id) if each.queued]
    if not waiting:
        raise Refusal(TOO_LATE)
    mine = [each for each in waiting if call.caller.owner or each.author == call.caller.id]
    if not mine:
        raise Refusal("Only a message's author, or an owner, can do that.", FORBIDDEN)
    return mine


def _why_barred(call: Call, message: Message, person: str) -> str | None:
    """Why this person's words cannot run where the message waits, if they cannot."""
    there = conversations.get(call.tx, message.conversation_id)
    causes = (check(call.tx, call.agent, there, person) for check in call.roost.features.checks)
    return next(filter(None, causes), None)


def steer_button(call: Call) -> Response:
    run_id, _, active_id = call.text.partition(":")
    mine, active = _controlled(call, run_id), call.run(active_id)
    if not active.is_active or not active.steerable:
        raise Refusal("It is too late to steer that run. Your message stays queued.")
    if cause := next(filter(None, (_why_barred(call, each, each.author) for each in mine)), None):
        raise Refusal(cause, FORBIDDEN)
    if not all(fairness.may_join(call.agent, active, m) for m in mine):
        raise Refusal("A member can steer only their own run. The message stays queued.", FORBIDDEN)
    queue.ask_to_steer(call.tx, active, mine)
    return None


def _for_one(verb: str, then: Handler) -> Handler:
    """Act on the only message that the caller controls, or ask which."""

    def click(call: Call) -> Response:
        mine = _controlled(call, call.text)
        if call.value or len(mine) == 1:
            return then(replace(call, text=f"{call.text}:{call.value or mine[0].id}"))
        options = tuple(
            Option(shorten(each.text, 70), str(each.id)) for each in mine[-MAX_OPTIONS:]
        )
        menu = Menu(f"Message to {verb}", action(f"{verb}_queued", call.text), options)
        return Private(Post("Which message?", menus=(menu,)))

    return click


def _named(call: Call) -> Message:
    run_id, _, id = call.text.partition(":")
    if found := next((each for each in _controlled(call, run_id) if str(each.id) == id), None):
        return found
    raise Refusal(TOO_LATE)


def _delete(call: Call) -> Response:
    message = _named(call)
    shown = excerpt(message.text)
    queue.remove(call.tx, message)
    return answer(f"Taken out of the queue: {shown}")


def _edit(call: Call) -> Response:
    text = _named(call).text
    if length(text) > call.platform.limits.form_text:
        raise Refusal("That message is too long for a form. Edit the message itself instead.")
    field = Field("text", "Message", "text", text)
    return Form("Edit queued message", action("save_queued", call.text), (field,))


def save_form(call: Call) -> Response:
    text = call.values.get("text", "").strip()
    try:
        message = _named(call)
    except Refusal as refusal:
        return FieldErrors({"text": f"{refusal.message} Send this as a new message."})
    if not text:
        return FieldErrors({"text": "Write something, or use Delete."})
    if message.author != call.caller.id:
        if cause := _why_barred(call, message, call.caller.id):
            return FieldErrors({"text": cause})
        text += f"\n(Edited by {call.caller.name}.)"
    messages.rewrite(call.tx, message, text)
    return answer(f"Queued as: {excerpt(text)}")


edit_button = _for_one("edit", _edit)
delete_button = _for_one("delete", _delete)
