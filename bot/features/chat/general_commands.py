"""Commands about the agent and this conversation."""

from collections import Counter
from datetime import timedelta

from bot.base.refusal import Refusal
from bot.base.version import roost_version
from bot.base.wording import counted, excerpt, literal
from bot.kernel import dispatch
from bot.kernel.access import editors
from bot.kernel.call import Call, action, answer, command
from bot.kernel.choices import choices_for
from bot.kernel.needs import Need
from bot.runs import endings, views
from platforms.content import MAX_OPTIONS, Menu, Option, Post, Private, Response
from store import conversations, messages, outbox, runs, sessions, summaries

FAILURES_SHOWN_FOR = timedelta(days=7)
MUTED = Need(lambda call: call.conversation.muted, "This conversation is not muted.")
UNMUTED = Need(lambda call: not call.conversation.muted, "This conversation is muted already.")
AGENTS_TO_CHOOSE = Need(
    lambda call: call.conversation.setting == "dm" and len(call.reachable) > 1,
    "It is for a DM, where several agents take yours.",
    is_set_up=lambda config: len(config.agents) > 1,
)


@command("status", "Show health, the model and what is running")
def status(call: Call) -> Response:
    tx, agent = call.tx, call.agent
    choices = choices_for(agent, call.conversation)
    open_runs = runs.open_runs(tx, agent.id)
    setup = [choices.runtime, choices.model, choices.effort, f"{choices.mode} mode"]
    if choices.machine:
        setup.append(f"on {choices.machine}")
    if call.conversation.muted:
        setup.append("muted")
    problems = call.roost.health.problems(tx)
    for find in call.roost.features.problems:
        problems += find(tx, agent)
    lines = [
        f"Health: {'; '.join(problems) or 'all well'}",
        f"Here: {literal(', '.join(filter(None, setup)))}",
        *(
            f"Busy with {views.describe(tx, run, call.reach.sources)}"
            for run in open_runs
            if run.is_active
        ),
        f"Version: {roost_version()}",
    ]
    if queued := sum(runs.queued_counts(tx, agent.id).values()):
        lines.append(f"Queued: {counted(queued, 'message')}")
    last, live = runs.last_chat(tx, call.conversation.id), sessions.live(tx, call.conversation.id)
    if last and live and last.session_id == live.id and last.context_percent:
        lines.append(views.meter(last))
    for more in call.roost.features.status_lines:
        lines += more(call)
    failed = outbox.failed(tx, agent.id, call.reach.sources, tx.now - FAILURES_SHOWN_FOR)
    for error, times in Counter(delivery.error for delivery in failed).most_common(5):
        lines.append(f"Not delivered this week: {counted(times, 'post')}. {error}")
    text = "\n".join([f"**{literal(agent.name)}**", *(f"- {line}" for line in lines)])
    return answer(
        text, *(each for more in call.roost.features.status_buttons for each in more(call))
    )


@command("new", "Start this conversation afresh", everyday=True)
def new(call: Call) -> Response:
    call.require_alone("new")
    editors.require_unless_own(call, "start this conversation afresh")
    tx, conversation = call.tx, call.conversation
    if runs.active(tx, conversation.id):
        raise Refusal(f"A run is active here. Wait for it, or send {call.typed('stop')} first.")
    for run in runs.parked_in(tx, conversation.id):
        endings.stop(tx, call.roost, run, call.caller.label)
    if session := sessions.live(tx, conversation.id):
        sessions.archive(tx, session)
    if summary := summaries.find(tx, conversation.id):
        summaries.discard(summary)
    conversation.context_after = messages.newest_id(tx, conversation.id)
    conversation.heard_at = tx.now
    return answer("The next message starts a new session. Earlier ones can still be searched.")


@command("mute", "Answer here only when mentioned", needs=(UNMUTED,))
def mute(call: Call) -> Response:
    call.require_alone("mute")
    editors.require_unless_own(call, "mute this conversation")
    call.conversation.muted = True
    return answer(
        f"{literal(call.agent.name)} now answers here only when mentioned. "
        f"Mention it with {call.typed('unmute')} to undo that."
    )


@command("unmute", "Answer here as usual again", needs=(MUTED,))
def unmute(call: Call) -> Response:
    editors.require_unless_own(call, "unmute this conversation")
    call.conversation.muted = False
    return answer(f"{literal(call.agent.name)} answers here as usual again.")


def _reachable(call: Call) -> list[Option]:
    return [Option(each.name, each.key) for each in call.reachable]


@command(
    "agent",
    "Choose which agent gets your direct messages",
    "name",
    suggest=_reachable,
    needs=(AGENTS_TO_CHOOSE,),
)
def agent(call: Call) -> Response:
    here = call.conversation
    if here.setting != "dm":
        return answer(f"This channel is {literal(call.agent.name)}'s. You can switch only in a DM.")
    if not call.text:
        key = action(dispatch.COMMAND_ACTION, "roost", "agent")
        menu = Menu("Switch to", key, tuple(_reachable(call)[:MAX_OPTIONS]))
        return Private(Post(f"You are talking to {literal(call.agent.name)}.", menus=(menu,)))
    chosen = call.roost.agents.named(call.text)
    if chosen is None or chosen not in call.reachable:
        names = ", ".join(literal(each.name) for each in call.reachable)
        raise Refusal(f"No agent “{excerpt(call.text)}” takes your DMs. Choose from: {names}.")
    dm = conversations.open_top_level(
        call.tx, chosen.id, here.platform, here.channel, person=here.person
    )
    dm.chosen_at = call.tx.now
    return answer(f"Your direct messages now go to {literal(chosen.name)}.")
