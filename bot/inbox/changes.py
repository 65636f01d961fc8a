"""Applies edits, deletions and reactions. The newest wins, and a deletion is final."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bot.inbox.routing import deleted_thread_receipt
from bot.kernel.access import refusing
from bot.kernel.roost import Roost
from bot.runs import endings, queue
from platforms import events
from platforms.ids import ChannelId, PersonId
from platforms.parts import shorten
from store import conversations, messages, outbox, overflow, reactions, receipts, runs, taking_back
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.tables import Attachment, Conversation, Message, Part

MAX_STORED = queue.MAX_MESSAGE + 1_000
_FILE_NAMES = re.compile(r"\A\(Attached: .*\)(\n|\Z)")


def text_of(incoming: events.ChatMessage) -> str:
    """A message's text as it is stored: never empty, of bounded length, and naming its files."""
    return _naming_files(incoming.text, incoming.files)


def _naming_files(text: str, files: Sequence[events.File | Attachment]) -> str:
    if files:
        names = ", ".join(shorten(" ".join(file.name.splitlines()), 100) for file in files)
        text = f"(Attached: {names})\n{text}".rstrip()
    # A bare mention still asks for an answer, and empty text would hide it from history.
    return shorten(text, MAX_STORED) if text.strip() else "(No text.)"


def title_from(text: str) -> str:
    """The title of a thread that Roost opens under a message with this text."""
    return shorten(" ".join(text.split()), 80) or "Thread"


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
    if (text := with_speech(text_of(incoming), files)) != message.text:
        _retitle(tx, message, text)
        messages.correct(tx, message, text)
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


def _retitle(tx: Transaction, message: Message, text: str) -> None:
    """Have the titles that were taken from a message follow its new text. Chosen ones stay."""
    said = [" ".join(each.split()) for each in (message.text, _FILE_NAMES.sub("", message.text))]
    for thread in conversations.under(tx, message.id):
        start = thread.title.removesuffix("…").rstrip()
        if start and any(each.startswith(start) for each in said):
            taking_back.retire_title(tx, thread)
            thread.title = title_from(_FILE_NAMES.sub("", text))


def keep_files(tx: Transaction, key: PostKey, files: Sequence[events.File]) -> None:
    """Take back the files that a post had, other than these."""
    if message := messages.behind(tx, key):
        ids, names = {file.id for file in files}, {file.name for file in files}
        # A file that was stored without its ID is known only by its name.
        gone = [
            file
            for file in messages.attachments(tx, [message.id])
            if not (file.native_id in ids if file.native_id else file.name in names)
        ]
        if gone:
            _remove_files(tx, message, gone)


def keep_files_of(tx: Transaction, platform: str, history: Iterable[events.ChatMessage]) -> None:
    for message in history:
        keep_files(tx, PostKey(platform, message.place.channel, message.id), message.files)


def delete_file(tx: Transaction, platform: str, id: str) -> None:
    """Take a file back from every message that shares it."""
    for file in messages.copies_of_file(tx, id):
        message = messages.get(tx, file.message_id)
        if conversations.get(tx, message.conversation_id).platform == platform:
            _remove_files(tx, message, [file])


def _remove_files(tx: Transaction, message: Message, gone: Sequence[Attachment]) -> None:
    """Erase files, and take their names and their speech out of their message."""
    text = _FILE_NAMES.sub("", message.text)
    for file in gone:
        if file.spoken and file.text:
            text = "".join(text.rsplit(file.text, 1)).rstrip()
    left = [file for file in messages.attachments(tx, [message.id]) if file not in gone]
    taking_back.erase_files(tx, message, gone)
    if not message.deleted_at:
        text = _naming_files(text, left)
        _retitle(tx, message, text)
        messages.rewrite(tx, message, text)


def delete(tx: Transaction, key: PostKey, *, for_good: bool = False) -> None:
    """Take back the message behind a deleted post. An unknown post is remembered as deleted.

    With `for_good`, its channel is gone, so nothing is posted in its place.
    """
    part = messages.part(tx, key) or messages.add_part(tx, key, "", tx.now)
    if part.deleted:
        return
    part.deleted = True
    overflow.blank(tx, *key)
    if part.delivery_id:
        delivery = outbox.get(tx, part.delivery_id)
        run = runs.find(tx, delivery.subject_id) if delivery.subject == endings.REPLY else None
        is_wanted = delivery.pinned or (run and (run.is_under_way or delivery.state == "due"))
        if is_wanted and not for_good:
            # A mirror is made again, and an answer whose preview is gone must still arrive.
            outbox.want_again(tx, delivery, urgent=delivery.pinned)
            return
        outbox.close(tx, delivery)
    if part.message_id:
        message = messages.get(tx, part.message_id)
        queue.remove(tx, message)
        take_back(tx, message)
        if message.run_id and runs.get(tx, message.run_id).state in runs.UNFINISHED:
            endings.refresh(tx, endings.ENDING, message.run_id)


def take_back(tx: Transaction, message: Message) -> None:
    """Erase every copy of a withdrawn message."""
    for run in taking_back.erase_message(tx, message):
        queue.dissolve(tx, run)


def delete_channel(tx: Transaction, roost: Roost, platform: str, channel: str) -> None:
    """Close a deleted channel's threads, and have all its messages taken back."""
    for conversation in conversations.in_channel(tx, platform, channel):
        if conversation.parent_id and not conversation.deleted_at:
            endings.close_deleted_thread(tx, roost, conversation)
            conversation.title = ""
    overflow.blank(tx, platform, channel)
    taking_back.leave(tx, "channel", ChannelId.of(platform, channel))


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
