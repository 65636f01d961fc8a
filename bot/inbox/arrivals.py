"""What becomes of a message: a run, a command, context for later, or a refusal."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from bot.base.wording import linked
from bot.inbox import changes, refusals, screening, text_commands
from bot.inbox.refusals import RefuseAuthor
from bot.inbox.routing import NO_DMS, Destination
from bot.inbox.text_commands import FinishCommand
from bot.kernel import attachments, dispatch, posts
from bot.kernel.access import refusing
from bot.kernel.agents import Agent, Caller
from bot.kernel.call import Call
from bot.kernel.roost import Roost
from bot.runs import cards, fairness, queue, quiet
from bot.runs.endings import close_card
from platforms import events
from platforms.ids import PersonId
from platforms.registry import spec_of
from store import conversations, messages, runs, taking_back
from store.engine.transaction import Transaction
from store.features import triggers
from store.messages import PostKey
from store.tables import Conversation, Message, Role, Run

LATE_MENTION = timedelta(hours=1)
"""How long after a message is sent an edit that adds a mention still gets it answered."""

Route = Literal["live", "missed", "import"]
"""How a message came: as an event, from history to be answered, or from history as context."""


FollowUp = RefuseAuthor | FinishCommand
"""What is left to do about a message after its commit."""


def arrive(
    tx: Transaction,
    roost: Roost,
    destination: Destination,
    incoming: events.ChatMessage,
    route: Route,
) -> FollowUp | None:
    """Store a message and act on it. One that is already known can only be an edit."""
    key = PostKey(destination.platform, incoming.place.channel, incoming.id)
    if known := messages.part(tx, key):
        if incoming.edited_at:
            changes.keep_files(tx, key, incoming.files)
        if incoming.edited_at and screening.is_from_blocked(tx, destination, incoming):
            return None
        edited = changes.edit(tx, known, incoming)
        if edited and incoming.to_me and route != "import":
            _answer_late_mention(tx, roost, destination, incoming, edited)
        return None
    # An edit may overtake its message. An edit of an old message must not get it answered.
    if (
        route == "live"
        and incoming.edited_at
        and not screening.is_answerable(tx, destination, incoming)
    ):
        return None
    follow_up = None
    if route == "live" or not screening.was_purged(tx, destination, incoming):
        follow_up = _take_in(tx, roost, destination, incoming, route, key)
    # A post that became no message, such as a command, must be known too if it comes again.
    if not messages.part(tx, key):
        messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
    return follow_up


def set_aside(
    tx: Transaction,
    roost: Roost,
    destination: Destination,
    incoming: events.ChatMessage,
    route: Route,
    cause: str = "Roost failed on that message, and its log says where.",
) -> None:
    """Set aside a message that `arrive` fails on, and say so if something was to follow."""
    key = PostKey(destination.platform, incoming.place.channel, incoming.id)
    if messages.part(tx, key):
        return
    messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
    if route == "import" or not destination.agents or destination.only_reads:
        return
    agent = destination.agent(tx)
    conversation = destination.open_conversation(tx, agent)
    if asks_for_answer(tx, destination, incoming):
        refusals.tell_not_accepted(tx, roost, conversation, incoming, cause)
    elif conversation.setting == "channel" and triggers.listening(tx, conversation):
        # The owners hear of it by DM, since a bot might answer a notice in the channel for ever.
        link = roost.platforms[conversation.platform].link(incoming.place, incoming.id)
        missed = "No automation that watches its channel has seen it."
        posts.tell_owners(tx, agent, f"{linked('Not accepted', link)}. {cause} {missed}")


def was_missed(tx: Transaction, destination: Destination, incoming: events.ChatMessage) -> bool:
    """Whether catch-up has yet to reach this message, and would then answer it."""
    known = messages.part(tx, PostKey(destination.platform, incoming.place.channel, incoming.id))
    return (
        not known
        and screening.is_answerable(tx, destination, incoming)
        and asks_for_answer(tx, destination, incoming)
    )


def asks_for_answer(
    tx: Transaction, destination: Destination, incoming: events.ChatMessage
) -> bool:
    if incoming.author.is_bot or not destination.agents or destination.only_reads:
        return False
    agent = destination.agent(tx)
    caller = agent.caller(destination.platform, incoming.author)
    if destination.refusal(agent, caller) or refusing.why_blocked(tx, agent, caller.id):
        return False
    return _is_addressed(agent, destination.open_conversation(tx, agent), incoming)


def _take_in(
    tx: Transaction,
    roost: Roost,
    destination: Destination,
    incoming: events.ChatMessage,
    route: Route,
    key: PostKey,
) -> FollowUp | None:
    listens = route != "import" and not incoming.author.is_bot and not destination.only_reads
    if not destination.agents:
        person = PersonId.of(destination.platform, incoming.author.id)
        return refusals.refuse_once(tx, person, NO_DMS) if listens else None

    agent = destination.agent(tx)
    caller = agent.caller(destination.platform, incoming.author)
    conversation = destination.open_conversation(tx, agent)
    if conversation.deleted_at:
        return None
    addressed = listens and _is_addressed(agent, conversation, incoming)
    if not incoming.author.is_bot and (refusal := destination.refusal(agent, caller)):
        return refusals.refuse_once(tx, caller.id, refusal) if addressed else None
    if blocked := refusing.why_blocked(tx, agent, caller.id):
        return refusals.refuse_once(tx, caller.id, blocked) if addressed else None
    heard_at = destination.heard_at(tx)
    at = (
        min(heard_at, incoming.sent_at + screening.CLOCK_SKEW)
        if route == "live"
        else incoming.sent_at
    )
    link = roost.platforms[destination.platform].link(incoming.place, incoming.id)
    if typed := dispatch.parse(roost.features, roost.config.command_prefix, incoming.text):
        if not addressed:
            return None
        group, name, argument = typed
        call = Call(
            roost,
            tx,
            agent,
            conversation,
            caller,
            at,
            argument,
            public=True,
            files=incoming.files,
            mentioned=incoming.mentioned,
            link=link,
            reachable=tuple(destination.agents),
        )
        return text_commands.run(call, group, name, incoming.id)

    runs_here = runs.open_in(tx, conversation.id) if listens else ()
    active = next((run for run in runs_here if run.is_active), None)
    # Of several runs that may wait for this person's words, the newest has them.
    theirs = [run for run in runs_here if run.is_under_way and run.requester == caller.id]
    theirs.sort(key=lambda run: run.queued_at, reverse=True)
    if not incoming.to_other and any(_was_asked(tx, run, caller, incoming, at) for run in theirs):
        addressed = True
    if addressed and not refusals.finds_room(tx, roost, agent, conversation, incoming):
        return None
    answers = next(
        (run for run in theirs if addressed and _answers_card(tx, run.id, caller, incoming, at)),
        None,
    )
    addressed = addressed and not refusals.is_spent(tx, agent, caller)
    if addressed and not answers and _opens_thread(roost, agent, conversation):
        conversation = _thread_for(tx, conversation, incoming)
        runs_here = runs.open_in(tx, conversation.id)
        active = None

    message = remember(tx, conversation, caller, incoming, link)
    part = messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
    part.message_id = message.id
    taking_back.adopt_title(tx, conversation, incoming.thread_title)
    if conversation.thread == incoming.id:
        conversation.parent_message_id = message.id
    taken = False
    if route != "import" and not answers:
        hooks = roost.features.on_message
        taken = True in [hook(roost, tx, conversation, message) for hook in hooks]
    if answers:
        message.run_id = answers.id
        # A run keeps an owner's rights only while every word in it is an owner's.
        answers.by_owner = answers.by_owner and caller.owner
    elif addressed and (incoming.to_me or not taken):
        message.optional = not incoming.to_me and _is_among_people(conversation, incoming)
        _enqueue(tx, agent, conversation, message, heard_at, runs_here)
        if active and active.steerable and agent.config.follow_ups == "steer":
            # Joining someone else's run would leave both without their own accounts.
            is_apart = caller.id != active.requester and fairness.has_personal_accounts(agent)
            if not is_apart:
                queue.ask_to_steer(tx, active, [message])
    return None


def _is_among_people(conversation: Conversation, incoming: events.ChatMessage) -> bool:
    """Whether a message is a reply in a channel's thread, where it may be meant for anyone."""
    is_reply = incoming.place.thread not in (None, incoming.id)
    is_shared = conversation.setting != "dm" and spec_of(conversation.platform).sole_user is None
    return is_reply and is_shared


def _answer_late_mention(
    tx: Transaction,
    roost: Roost,
    destination: Destination,
    incoming: events.ChatMessage,
    message: Message,
) -> None:
    """Answer a recent message whose edit mentions the agent, unless it has had an answer."""
    if tx.now - incoming.sent_at > LATE_MENTION or not asks_for_answer(tx, destination, incoming):
        return
    agent = destination.agent(tx)
    conversation = conversations.get(tx, message.conversation_id)
    is_command = dispatch.parse(roost.features, roost.config.command_prefix, incoming.text)
    if is_command or conversation.deleted_at or conversation.agent_id != agent.id:
        return
    is_unanswered = message.run_id is None or quiet.was_passed_over(tx, message)
    message.optional = False
    if not is_unanswered:
        return
    if refusals.is_spent(tx, agent, agent.caller(destination.platform, incoming.author)):
        return
    if not refusals.finds_room(tx, roost, agent, conversation, incoming):
        return
    if _opens_thread(roost, agent, conversation):
        conversation = _thread_for(tx, conversation, incoming)
        conversation.parent_message_id = message.id
        message.conversation_id = conversation.id
        if message.pending:
            conversations.mark_pending(tx, conversation)
    _enqueue(tx, agent, conversation, message, destination.heard_at(tx))


def _enqueue(
    tx: Transaction,
    agent: Agent,
    conversation: Conversation,
    message: Message,
    since: datetime,
    runs_here: Sequence[Run] | None = None,
) -> None:
    conversation.engaged = True
    _fetch_context(tx, conversation, message)
    queue.add(tx, agent, conversation, [message], since=since, runs_here=runs_here)


def _fetch_context(tx: Transaction, conversation: Conversation, message: Message) -> None:
    """Have the resolver fetch what a question needs: its thread, and the messages that it cites."""
    if not spec_of(conversation.platform).has_history:
        return
    if conversation.thread and conversation.backlog == "unread":
        conversation.backlog = "wanted"
        conversations.mark_pending(tx, conversation)
    changes.fetch_cited(tx, conversation, message)


def remember(
    tx: Transaction,
    conversation: Conversation,
    author: Caller,
    incoming: events.ChatMessage,
    link: str,
    *,
    imported: bool = False,
) -> Message:
    """Add a message to a conversation's history, and note the names and files to fetch for it.

    Nothing is fetched for an `imported` one until it is asked for.
    """
    is_incomplete = bool(incoming.files or incoming.unnamed or not author.name)
    message = Message(
        role=_role_of(incoming),
        author=author.id,
        author_name=author.name,
        author_keys=sorted(author.keys),
        author_zone=incoming.author.time_zone,
        by_owner=author.owner,
        imported=imported,
        text=changes.text_of(incoming),
        link=link,
        sent_at=incoming.sent_at,
        edited_at=incoming.edited_at,
        pending=is_incomplete and not imported,
        unnamed=list(incoming.unnamed),
        mentioned=list(incoming.mentioned),
        cites=changes.cites_of(incoming),
    )
    messages.add(tx, conversation, message)
    attachments.expect(tx, message.id, incoming.files)
    if message.pending:
        conversations.mark_pending(tx, conversation)
    return message


def _role_of(incoming: events.ChatMessage) -> Role:
    if incoming.own:
        return "agent"
    return "bot" if incoming.author.is_bot else "person"


def _is_addressed(agent: Agent, conversation: Conversation, incoming: events.ChatMessage) -> bool:
    if incoming.to_me:
        return True
    if conversation.muted:
        return False
    if conversation.setting == "dm" or spec_of(conversation.platform).sole_user is not None:
        return True
    listens_to_all = agent.config.respond_to == "all" and conversation.scope != "guest"
    in_own_thread = bool(conversation.thread) and conversation.engaged
    return (listens_to_all or in_own_thread) and not incoming.to_other


def _opens_thread(roost: Roost, agent: Agent, conversation: Conversation) -> bool:
    if conversation.thread != "" or not spec_of(conversation.platform).replies_in_threads:
        return False
    platform = roost.platforms[conversation.platform]
    if conversation.setting == "dm":
        # A status shows in the thread under the message, so the answer belongs there too.
        return platform.thread_status is not None
    if not platform.takes_posts(conversation.channel):
        return True
    reply_in = agent.config.reply_in
    return reply_in == "thread" or (reply_in == "thread-as-guest" and conversation.scope == "guest")


def _thread_for(tx: Transaction, top: Conversation, incoming: events.ChatMessage) -> Conversation:
    if raced := conversations.find(tx, top.agent_id, top.platform, top.channel, incoming.id):
        return raced
    thread = conversations.open_thread(tx, top, incoming.id)
    thread.unopened = True
    thread.backlog = "whole"
    thread.title = changes.title_from(incoming.text)
    return thread


def _was_asked(
    tx: Transaction, run: Run, caller: Caller, incoming: events.ChatMessage, at: datetime
) -> bool:
    """Whether the run has asked this person a question, whose answer needs no mention."""
    if caller.id != run.requester or not incoming.text.strip():
        return False
    return any(c.kind == "question" and c.created_at <= at for c in runs.open_cards(tx, run.id))


def _answers_card(
    tx: Transaction, run_id: str, caller: Caller, incoming: events.ChatMessage, at: datetime
) -> bool:
    """Let the requester's message answer an open question, or set a proposed plan aside.

    Returns True if it answered a question.
    """
    for card in runs.open_cards(tx, run_id):
        if card.created_at > at or caller.id != runs.get(tx, run_id).requester:
            continue
        if card.kind == "question" and incoming.text.strip():
            cards.decide(tx, card, caller, "answered", incoming.text)
            return True
        if card.kind == "plan":
            close_card(tx, card, "declined", "Set aside for a newer message.")
    return False
