"""Applies edits, deletions and reactions. The newest wins, and a deletion is final."""

import re
from collections.abc import Iterable, Mapping

from bot.inbox.routing import deleted_thread_receipt
from bot.kernel.access import refusing
from bot.kernel.roost import Roost
from bot.runs import endings, queue
from platforms import events
from platforms.ids import PersonId
from platforms.parts import shorten
from store import conversations, messages, outbox, reactions, receipts, runs
from store.engine.database import Transaction
from store.messages import PostKey
from store.tables import Attachment, Conversation, Message, Part

MAX_STORED = queue.MAX_MESSAGE + 1_000


def text_of(incoming: events.ChatMessage) -> str:
    """A message's text as it is stored: never empty, of bounded length, and naming its files."""
    text = incoming.text
    if incoming.files:
        names = ", ".join(shorten(file.name, 100) for file in incoming.files)
        text = f"(Attached: {names})\n{text}".rstrip()
    # A bare mention still asks for an answer, and empty text would hide it from history.
    return shorten(text, MAX_STORED) if text.strip() else "(No text.)"


def with_speech(text: str, files: Iterable[Attachment]) -> str:
    """A message's text, followed by what its sender says in these files."""
    speech = [file.text for file in files if file.spoken and file.text]
    return shorten("\n".join([text, *speech]), MAX_STORED)


def with_names(text: str, names: Mapping[str, str]) -> str:
    """The text with a name in place of each of these IDs, where it follows "@" or "#"."""
    if not names:
        return text
    ids = "|".join(map(re.escape, names))
    return re.sub(rf"(?<=[@#])({ids})\b", lambda found: names[found[0]], text)


def cites_of(incoming: events.ChatMessage) -> list[list[str]]:
    """What a message replies to and links, as `Message.cites` holds it."""
    threads = dict(incoming.linked_threads)
    cites = [[channel, id, threads.get(id, "")] for channel, id in incoming.linked]
    if incoming.reply_to:
        cites.insert(0, [incoming.place.channel, incoming.reply_to, incoming.place.thread or ""])
    return cites


def fetch_cited(tx: Transaction, conversation: Conversation, message: Message) -> None:
    """Hold a message back if it cites one that Roost does not have, or not with its files."""
    for channel, native_id, *_ in message.cites:
        part = messages.part(tx, PostKey(conversation.platform, channel, native_id))
        files = messages.attachments(tx, [part.message_id]) if part and part.message_id else ()
        if not part or any(file.handle for file in files):
            message.pending = True
            conversations.mark_pending(tx, conversation)
            return


def edit(tx: Transaction, part: Part, incoming: events.ChatMessage) -> Message | None:
    """Store a message's new text and return it, unless a later edit or its deletion came first."""
    if not incoming.edited_at or not part.message_id or part.delivery_id or part.deleted:
        return None
    message = messages.get(tx, part.message_id)
    if message.deleted_at or (message.edited_at and message.edited_at >= incoming.edited_at):
        return None
    message.edited_at = incoming.edited_at
    files = messages.attachments(tx, [message.id])
    messages.rewrite(tx, message, with_speech(text_of(incoming), files))
    message.mentioned = list(incoming.mentioned)
    cited = {native_id for _, native_id, *_ in message.cites}
    if added := [cite for cite in cites_of(incoming) if cite[1] not in cited]:
        message.cites = [*message.cites, *added]
        if message.queued:
            fetch_cited(tx, conversations.get(tx, message.conversation_id), message)
    if incoming.unnamed:
        message.unnamed = list(incoming.unnamed)
        message.pending = True
        conversations.mark_pending(tx, conversations.get(tx, message.conversation_id))
    return message


def delete(tx: Transaction, key: PostKey) -> None:
    """Withdraw the message behind a deleted post. An unknown post is remembered as deleted."""
    part = messages.part(tx, key) or messages.add_part(tx, key, "", tx.now)
    if part.deleted:
        return
    part.deleted = True
    if part.delivery_id:
        delivery = outbox.get(tx, part.delivery_id)
        run = runs.find(tx, delivery.subject_id) if delivery.subject == endings.REPLY else None
        if delivery.pinned or (run and (run.is_active or delivery.state == "due")):
            # A mirror is made again, and an answer whose preview is gone must still arrive.
            outbox.want_again(tx, delivery, urgent=delivery.pinned)
            return
        outbox.close(tx, delivery)
    if part.message_id:
        message = messages.get(tx, part.message_id)
        queue.remove(tx, message)
        if message.run_id and runs.get(tx, message.run_id).state in runs.UNFINISHED:
            endings.refresh(tx, endings.ENDING, message.run_id)


def delete_thread(tx: Transaction, roost: Roost, platform: str, place: events.Place) -> None:
    receipts.first_time(tx, deleted_thread_receipt(platform, place))
    for conversation in conversations.at_place(tx, platform, place.channel, place.thread or ""):
        if conversation.parent_id and not conversation.deleted_at:
            endings.close_deleted_thread(tx, roost, conversation)


def react(
    tx: Transaction, roost: Roost, platform: str, event: events.Reacted, *, live: bool = True
) -> None:
    """Store a member's reaction. A removal always counts, as it may not say who has which role."""
    reaction = event.reaction
    agent = roost.agents.in_channel(platform, event.channel)
    stranger = agent and not agent.has_member(agent.caller(platform, reaction.person))
    blocked = agent and refusing.why_blocked(tx, agent, PersonId.of(platform, reaction.person.id))
    if reaction.person.is_bot or ((stranger or blocked) and event.active):
        return
    post = PostKey(platform, event.channel, event.message)
    added = reactions.set_reaction(
        tx,
        post,
        reaction.emoji,
        PersonId.of(platform, reaction.person.id),
        active=event.active,
        actor_name=reaction.person.name,
        variant=reaction.variant,
        at=event.at,
    )
    if added and live and (message := messages.behind(tx, post)):
        for hook in roost.features.on_reaction:
            hook(roost, tx, message, added)


def clear_reactions(tx: Transaction, platform: str, event: events.ReactionsCleared) -> None:
    for reaction in reactions.on_posts(tx, platform, event.channel, [event.message]):
        if reaction.active and event.emoji in (None, reaction.emoji):
            reactions.set_active(tx, reaction, False)
