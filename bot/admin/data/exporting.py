"""Everything that people made, as Markdown to read and JSON to process."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import migrations
from bot.app import backups
from bot.base.clock import Clock
from bot.base.progress import tracked
from bot.base.refusal import Refusal
from bot.base.wording import linked, literal, quoted
from bot.config import AgentConfig, Config
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import to_data
from bot.features.notes.todos import todos
from bot.features.soul import changes
from bot.kernel.agents import Agent
from bot.runs.prompt import message_id, reactor, speaker
from platforms.ids import ChannelId
from store import erasure, messages, reactions
from store.engine import scratch, snapshots
from store.engine.database import Database
from store.engine.sqlite import open_sqlite
from store.engine.transaction import Transaction
from store.fates import Pages, Records
from store.features import blocks, notes, skills
from store.features.automations import Automation
from store.features.feedback import Comment
from store.features.memories import Memory
from store.features.reminders import Reminder
from store.features.souls import SoulChange
from store.overflow import OverflowMessage
from store.tables import AgentIdentity, Attachment, Conversation, Message

Record = dict[str, Any]

ABOUT_CONVERSATION = {"id", "platform", "channel", "thread", "audience", "person", "parent_id"}
ABOUT_MESSAGE = {"role", "author", "text", "link", "sent_at", "edited_at"}
ABOUT_AUTOMATION = {"id", "name", "prompt", "when", "schedule", "quiet", "paused", "author_name"}
ABOUT_AUTOMATION |= {"to_id", "notify", "trigger", "words", "sender_name"}
ABOUT_AUTOMATION |= {"is_follow_up", "hosts", "adds_to_note"}


def export(database: Database, config: Config, folder: Path) -> int:
    """Export into a new or empty folder, and return how many conversations were written.

    The files appear only once all are written.
    """
    scratch.sweep(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} is in the way. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    with scratch.folder(folder, config.data_dir) as unfinished:
        with _in_newest_format(database, unfinished) as current, current.reading() as tx:
            written = _agents(tx, config, unfinished)
        for path in list(unfinished.iterdir()):
            if path.is_dir() or path.suffix in (".md", ".json"):
                path.rename(folder / path.name)
    return written


@contextmanager
def _in_newest_format(database: Database, folder: Path) -> Iterator[Database]:
    """Yield the database, or for older data an upgraded copy in `folder`."""
    if migrations.is_current(database):
        yield database
        return
    with snapshots.failing_as("The database cannot be copied"):
        backups.copy_database(database, folder)
    with open_sqlite(folder, Clock().now) as copy:
        migrations.upgrade(copy)
        yield copy


def _agents(tx: Transaction, config: Config, folder: Path) -> int:
    written = 0
    declared = [fate.export for _, fate in erasure.declared()]
    _held(tx, folder)
    _records(tx, folder)
    for known in snapshots.every(tx, AgentIdentity):
        settings = config.agents.get(known.key) or AgentConfig(name=known.key)
        agent = Agent(known.id, known.key, settings, tx.now)
        own = folder / _file_name(known.key)
        for name in dict.fromkeys(each.writer for each in declared if isinstance(each, Pages)):
            if name not in WRITTEN_APART:
                WRITERS[name](tx, agent, own)
        _records(tx, own, agent_id=agent.id)
        standing = snapshots.every(tx, Conversation, agent_id=agent.id, deleted_at=None)
        for conversation in tracked(standing, f"Exporting {known.key}"):
            if _conversation(tx, config, agent, conversation, own / conversation.scope):
                written += 1
    return written


def _records(tx: Transaction, folder: Path, **owner: str) -> None:
    """Write the tables that are exported as they are: one agent's, or those of no agent."""
    for model, fate in erasure.declared():
        if isinstance(fate.export, Records) and ("agent_id" in model.model_fields) == bool(owner):
            columns = set(fate.export.columns.split())
            if rows := snapshots.every(tx, model, **owner):
                _write(
                    folder / fate.export.name, None, [r.model_dump(include=columns) for r in rows]
                )


def _held(tx: Transaction, folder: Path) -> None:
    """Write the messages of a flood that have yet to be taken in, each as last edited."""
    records = {}
    for row in sorted(snapshots.every(tx, OverflowMessage), key=lambda row: row.id):
        if not row.event:
            continue
        event = json.loads(row.event)
        about = row.model_dump(include={"platform", "channel", "native_id", "author", "sent_at"})
        text = event["text"].encode(errors="replace").decode()
        records[row.platform, row.channel, row.native_id] = about | {"text": text}
    if held := list(records.values()):
        sections = [f"`{r['author']}` in `{r['channel']}`\n\n{quoted(r['text'])}" for r in held]
        _write(folder / "held", "\n\n".join(["# Not yet taken in", *sections]), held)


def _soul(tx: Transaction, agent: Agent, folder: Path) -> None:
    history = sorted(snapshots.every(tx, SoulChange, agent_id=agent.id), key=lambda c: c.revision)
    text = changes.current(tx, agent).text
    records = [change.model_dump(exclude={"agent_id", "run_id", "purpose"}) for change in history]
    _write(folder / "SOUL", text, {"text": text, "history": records})


def _note(tx: Transaction, agent: Agent, folder: Path) -> None:
    records = []
    for saved in notes.history(tx, agent.id, None, notes.newest_number(tx, agent.id))[::-1]:
        note = revisions.at(tx, agent.id, saved.number)
        content = {"instructions": note.instructions, "blocks": to_data(note.blocks)}
        records.append(saved.model_dump(exclude={"agent_id"}) | content)
    _write(folder / "note", revisions.note_markdown(tx, agent.id), {"revisions": records})
    if listed := todos.items(tx, revisions.current(tx, agent.id)):
        lines = "\n".join(f"- {item.line}" for item in listed)
        _write(folder / "todos", f"# To-dos\n\n{lines}", [item.described() for item in listed])


def _feedback(tx: Transaction, agent: Agent, folder: Path) -> None:
    asked = snapshots.every(tx, Comment, agent_id=agent.id)
    if given := sorted((c for c in asked if c.text or c.shared), key=lambda c: c.changed_at):
        lines = [
            f"- {literal(c.person_name)} on {message_id(c.answer_id)}: {literal(c.text)}"
            for c in given
        ]
        records = [c.model_dump(exclude={"agent_id", "exchange"}) for c in given]
        _write(folder / "feedback", "\n".join(["# Feedback", "", *lines]), records)


def _skills(tx: Transaction, agent: Agent, folder: Path) -> None:
    if saved := skills.history(tx, agent.id, None):
        texts = [quoted(change.text) for change in skills.current(tx, agent.id)]
        records = [change.model_dump(exclude={"agent_id"}) for change in reversed(saved)]
        _write(folder / "skills", "\n\n".join(["# Skills", *texts]), {"history": records})


def _memory(tx: Transaction, agent: Agent, folder: Path) -> None:
    facts = snapshots.every(tx, Memory, agent_id=agent.id, forgotten=False)
    facts = sorted(facts, key=lambda fact: (fact.audience, fact.id))
    lines = [f"- {literal(fact.text)} ({fact.audience})" for fact in facts]
    records = [fact.model_dump(include={"id", "audience", "text", "saved_at"}) for fact in facts]
    _write(folder / "memory", "\n".join(["# Memory", "", *lines]), records)


def _automations(tx: Transaction, agent: Agent, folder: Path) -> None:
    found = snapshots.every(tx, Automation, agent_id=agent.id, deleted_at=None)
    found = sorted(found, key=lambda each: each.created_at)
    sections = [f"## {literal(a.name)}\n\n{literal(a.when)}\n\n{quoted(a.prompt)}" for a in found]
    records = [each.model_dump(include={*ABOUT_AUTOMATION, "conversation_id"}) for each in found]
    _write(folder / "automations", "\n\n".join(["# Automations", *sections]), records)


def _reminders(tx: Transaction, agent: Agent, folder: Path) -> None:
    found = sorted(snapshots.every(tx, Reminder, agent_id=agent.id), key=lambda each: each.id)
    lines = [f"- {agent.local_time(each.due_at)}: {literal(each.text)}" for each in found]
    records = [each.model_dump(exclude={"agent_id", "planned_at"}) for each in found]
    if found:
        _write(folder / "reminders", "\n".join(["# Reminders", "", *lines]), records)


def _blocked(tx: Transaction, agent: Agent, folder: Path) -> None:
    if found := blocks.of_agent(tx, agent.id):
        lines = [f"- {literal(each.label)} (`{each.person}`)" for each in found]
        records = [each.model_dump(exclude={"agent_id"}) for each in found]
        _write(folder / "blocked", "\n".join(["# Blocked", "", *lines]), records)


WRITERS: dict[str, Callable[[Transaction, Agent, Path], None]] = {
    "soul": _soul,
    "note": _note,
    "memory": _memory,
    "skills": _skills,
    "feedback": _feedback,
    "automations": _automations,
    "reminders": _reminders,
    "blocked": _blocked,
}
"""What writes an agent's pages, by the name that a table's fate gives."""
WRITTEN_APART = ("conversations", "held")


def _conversation(
    tx: Transaction, config: Config, agent: Agent, conversation: Conversation, folder: Path
) -> bool:
    """Write a conversation's two files, and return False if it has no messages to write."""
    stored = snapshots.every(tx, Message, conversation_id=conversation.id, deleted_at=None)
    said = sorted((each for each in stored if each.text), key=lambda each: (each.sent_at, each.id))
    if not said:
        return False
    records = [
        record
        for batch in erasure.batches(said)
        for record in _messages(tx, config, agent, batch, folder)
    ]
    root = conversation.parent_message_id
    about = conversation.model_dump(include=ABOUT_CONVERSATION)
    about["parent_message"] = message_id(root) if root else None
    heading = f"# {ChannelId.of(conversation.platform, conversation.channel)}"
    if conversation.parent_id:
        heading += f", thread under {about['parent_message'] or 'a message'}"
    sections = [_as_markdown(agent, record) for record in records]
    name = f"{said[0].sent_at.astimezone(agent.zone):%F}-{conversation.id}"
    _write(folder / name, "\n\n".join([heading, *sections]), about | {"messages": records})
    return True


def _messages(
    tx: Transaction, config: Config, agent: Agent, batch: Sequence[Message], folder: Path
) -> list[Record]:
    records: dict[int, Record] = {
        each.id: {"id": message_id(each.id), "name": speaker(agent, each)}
        | each.model_dump(include=ABOUT_MESSAGE)
        | {"reactions": [], "files": []}
        for each in batch
    }
    for id, standing in reactions.on_messages(tx, records).items():
        records[id]["reactions"] = [
            {"emoji": each.emoji, "by": reactor(each) if each.actor else agent.name}
            for each in standing
        ]
    for file in messages.attachments(tx, records):
        copy = {"name": file.name, "path": _copy(config.data_dir, file, folder)}
        records[file.message_id]["files"].append(copy)
    return list(records.values())


def _copy(data_dir: Path, file: Attachment, folder: Path) -> str | None:
    """Copy an attachment, and return its path within `folder`, or None if Roost lacks it."""
    if not file.path or not (data_dir / file.path).is_file():
        return None
    path = f"files/{message_id(file.message_id)}-{file.position + 1}-{_file_name(file.name)}"
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(data_dir / file.path, folder / path)
    return path


def _as_markdown(agent: Agent, message: Record) -> str:
    when = linked(agent.local_time(message["sent_at"]), message["link"])
    files = (f"- [{literal(f['name'])}]({f['path']})" for f in message["files"] if f["path"])
    reacted = (f"- {each['emoji']} by {literal(each['by'])}" for each in message["reactions"])
    heading = f"**{literal(message['name'])}** · {when} · {message['id']}"
    parts = [heading, quoted(message["text"]), "\n".join([*files, *reacted])]
    return "\n\n".join(filter(None, parts))


def _write(stem: Path, markdown: str | None, data: object) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    as_json = json.dumps(
        data, ensure_ascii=False, indent=2, sort_keys=True, default=lambda when: when.isoformat()
    )
    for suffix, text in ((".md", markdown), (".json", as_json)):
        if text is not None:
            stem.with_suffix(suffix).write_text(f"{text.rstrip()}\n", encoding="utf-8")


def _file_name(name: str) -> str:
    """Make a name safe as one part of a path. A long one keeps its end, with the extension."""
    return re.sub(r"[^\w.-]+", "_", name)[-50:].lstrip(".") or "_"
