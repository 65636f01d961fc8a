"""How a run looks in chat: its wait, its reply, its cards and its ending."""

from collections.abc import Collection

from bot.base.wording import counted, excerpt, fenced, linked, literal
from bot.kernel.call import action
from bot.kernel.posts import Mark, mark_on
from bot.kernel.roost import Roost
from bot.runs import fairness, open_work, queue, remarks
from platforms.content import Button, Post, Upload
from platforms.ids import on_platform
from platforms.parts import shorten
from store import conversations, messages, outbox, runs
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Conversation, Delivery, Run

WORKING = "Working…"
CARD_ERASED = "This request is closed, and its text has been erased."
MAX_PREVIEW = 6_000
MAX_CARD_TEXT = 1_200
"""Little enough that a card is one post on every platform, with its title and mentions."""
MAX_TOOL_TEXT = 24_000
"""How much of a tool call's input, and of its output, is kept for Details."""
POSTSCRIPTS_WITH_BUTTONS = 5
"""A post takes only so many buttons. Earlier lines stay, without theirs."""
DETAILS_FROM = 50
"""Once the context is this full, in percent, a preview says so and any reply has Details."""


def reply(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    """A preview with Stop while the run is under way, and afterwards its answer."""
    run = runs.get(tx, delivery.subject_id)
    text = messages.get(tx, run.reply_id).text if run.reply_id else ""
    work = open_work.tool_calls(roost, tx, run)
    if run.is_under_way:
        doing = _doing(run)
        stop = Button("Stop", action("stop", run.id), "danger")
        so_far = "\n\n".join(filter(None, [work, shorten(text, MAX_PREVIEW)]))
        if run.context_percent > DETAILS_FROM:
            doing += f" · {meter(run)}"
        return Post(so_far, footer=doing, buttons=(stop,))

    if run.state == "queued" or not (text.strip() or run.postscripts):
        return None
    footer = [] if run.state == "completed" else ["Partial answer"]
    if run.restarted and run.state == "completed":
        footer.append("Went on after a restart")
    groups = [postscript["buttons"] for postscript in run.postscripts if postscript["buttons"]]
    buttons = [Button(*button) for group in groups[-POSTSCRIPTS_WITH_BUTTONS:] for button in group]
    if run.tool_calls or run.context_percent > DETAILS_FROM:
        buttons.append(Button("Details", action("details", run.id)))
    lines = [work, text, *remarks.lines_under(text, run)]
    mentions = tuple(delivery.payload.get("mentions", ()))
    text = "\n\n".join(filter(None, lines))
    return Post(text, " · ".join(footer), tuple(buttons), mentions=mentions)


def meter(run: Run) -> str:
    return f"Context {run.context_percent}% full"


def _doing(run: Run) -> str:
    if run.state == "waiting" or run.not_before:
        return "Waiting for a decision"
    if run.state == "parked":
        return "Waiting for its turn" if run.safe_point.get("cards") else "Paused for a restart"
    return run.activity or WORKING


def ending(roost: Roost, tx: Transaction, delivery: Delivery) -> Post:
    """The notice of a run that did not finish, or a mention that a slow answer is ready."""
    run = runs.get(tx, delivery.subject_id)
    platform = conversations.get(tx, run.conversation_id).platform
    mentions = on_platform([run.requester], platform) if run.state != "cancelled" else ()
    if run.state == "completed":
        link = messages.get(tx, run.reply_id).link if run.reply_id else ""
        return Post(f"{linked('The answer', link)} is ready.", mentions=mentions)
    if run.retried or run.agent_id not in roost.agents:
        return Post(run.cause, footer="Retried" if run.retried else "", mentions=mentions)
    buttons = []
    if run.kind != CHAT or runs.messages(tx, run.id):
        buttons.append(Button("Retry", action("retry", run.id), "primary"))
    if run.tool_calls or run.detail:
        buttons.append(Button("Details", action("details", run.id)))
    return Post(run.cause, buttons=tuple(buttons), mentions=mentions)


def card(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    if not (card := runs.card(tx, delivery.subject_id)):
        return Post(CARD_ERASED) if outbox.parts(tx, delivery.id) else None
    run = runs.get(tx, card.run_id)
    conversation = conversations.get(tx, run.conversation_id)
    # Redact first: once it is shortened or escaped, a secret can no longer be recognised.
    redact = roost.redact
    if card.kind == "question":
        options = [f"{n}. {literal(redact(option))}" for n, option in enumerate(card.options, 1)]
        lines = [card.title, "\n".join(options)]
        file = None
        buttons = [Button(o, action("choose", card.id, n)) for n, o in enumerate(card.options)]
        footer = "Your next message here answers this."
        people = card.deciders[:1]
    else:
        details, file = _details(redact(card.details), card.kind == "plan")
        lines = [f"**{excerpt(redact(card.title), 200)}**", details]
        buttons = [
            Button("Approve", action("approve", card.id), "primary"),
            Button("Decline", action("decline", card.id), "danger"),
        ]
        if card.state == "open":
            lines.append(card.note)
        if card.step:
            buttons[0] = Button(card.step[0], card.step[1], "primary")
        if card.always:
            buttons.insert(1, Button("Always allow", action(card.always, card.id)))
        footer = ""
        people = card.deciders
    if card.state != "open":
        lines.append(f"{card.verdict} {excerpt(redact(card.answer), 200)}".strip())
        footer = ""
        buttons = []
    if conversation.setting == "private_thread":
        # Discord adds whoever is mentioned to the thread.
        present = messages.authors(tx, conversation.id)
        people = [person for person in people if person in present]
    text = "\n\n".join(filter(None, lines))
    mentions = on_platform(people, conversation.platform)
    return Post(text, footer, tuple(buttons), mentions=mentions, file=file)


def _details(text: str, is_markdown: bool) -> tuple[str, Upload | None]:
    if is_markdown or not text:
        return text, None
    if len(text) <= MAX_CARD_TEXT:
        return fenced(text), None
    shown = (
        f"{fenced(shorten(text, MAX_CARD_TEXT))}\n\nThis is only the start. The rest is attached."
    )
    return shown, Upload("request.txt", text.encode(errors="replace"))


def hourglass(roost: Roost, tx: Transaction, delivery: Delivery) -> Mark | None:
    message = messages.get(tx, int(delivery.subject_id))
    return mark_on(tx, message.id, "⏳", message.queued)


def queue_card(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    run = runs.get(tx, delivery.subject_id)
    if run.state != "queued":
        return None
    conversation = conversations.get(tx, run.conversation_id)
    return wait(roost, tx, run, conversation, (conversation.audience,))


def wait(
    roost: Roost, tx: Transaction, run: Run, conversation: Conversation, audiences: Collection[str]
) -> Post:
    """A queued run's position, what blocks it, and what can be done about it."""
    open_runs = runs.open_runs(tx, run.agent_id)
    places = fairness.positions(tx, open_runs)
    position = queue.in_order(roost, tx.now, open_runs, places).index(run) + 1
    place = position if position <= queue.POSITIONS_SHOWN else f"{queue.POSITIONS_SHOWN}+"
    active = [other for other in open_runs if other.is_active]
    here = next((other for other in active if other.conversation_id == conversation.id), None)
    if run.held_by:
        why = run.held_by
    elif here:
        why = "Waiting for the run in this conversation."
    else:
        why = f"Waiting for {describe(tx, active[0], audiences)}." if active else ""
    if run.kind != CHAT:
        return Post(f"⏳ A {run.kind} is queued. {why}")
    buttons = [
        Button(word.title(), action(f"{word}_queued", run.id)) for word in ("edit", "delete")
    ]
    if here and here.steerable:
        buttons.insert(0, Button("Steer", action("steer", run.id, here.id), "primary"))
    waiting = counted(len(runs.messages(tx, run.id)), "message")
    return Post(f"⏳ {waiting} queued, position {place}. {why}".strip(), buttons=tuple(buttons))


def describe(tx: Transaction, run: Run, audiences: Collection[str]) -> str:
    """Name an active run, saying no more than these audiences may know."""
    if conversations.get(tx, run.conversation_id).audience not in audiences:
        return "work elsewhere"
    if run.kind != CHAT:
        return f"the current {run.kind}"
    link = next((message.link for message in runs.messages(tx, run.id)), "")
    doing = "a decision on" if run.state == "waiting" else "the answer to"
    return f"{doing} {linked(f'a message from {literal(run.requester_name)}', link)}"
