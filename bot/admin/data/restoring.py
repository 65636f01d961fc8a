"""Bringing a backup back. It is made ready in a folder of its own, and then put in place.

The chat has gone on since the backup, so whatever the backup was about to do may have been done.
"""

import dataclasses
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import migrations
from bot.admin.data import reapplying
from bot.admin.data.reapplying import Standing
from bot.app import backups, wiring
from bot.app.storage import make_private, open_database
from bot.base.clock import Clock
from bot.base.progress import tracked
from bot.base.refusal import Refusal
from bot.config import Config
from bot.features.schedules.automations import schedule_of
from bot.kernel import attachments, own_backups, posts
from bot.kernel.roost import Roost
from bot.runs import endings, queue
from store import outbox, overflow, runs, sessions
from store.engine import schema, scratch, snapshots
from store.engine.database import Database, StoreError
from store.engine.snapshots import LeftOut
from store.engine.sqlite import FILE_NAME, open_sqlite
from store.engine.transaction import Transaction
from store.features import automations
from store.features.automations import Automation
from store.features.mcp import McpSignIn
from store.search import indexes
from store.tables import AgentIdentity, Conversation, Cursor, Delivery, Session

RESTORED = endings.Ending(
    "interrupted",
    "Roost was restored from a backup made before this finished, and has not run it again.",
    roll_over=True,
)
IN_THE_WAY = (
    "There is already data here, and nothing was changed. Add --replace to replace it: a copy is "
    "kept in the data folder."
)


@dataclass(frozen=True)
class Restored:
    interrupted: int
    """How many runs were unfinished in the backup."""
    to_renew: list[LeftOut]
    """The MCP sign-ins that the backup left out, and the replaced data did not have."""
    applied_again: list[str]
    """What had been taken back since the backup, and still is."""
    earlier: Path | None = None
    """Where the data that it replaced is kept."""
    earlier_unread: bool = False
    """That data could not be read, so whatever it had taken back has returned."""


async def restore(config: Config, clock: Clock, file: Path, replace: bool) -> Restored:
    """Put a backup in place of the configured data, which it replaces only if told to."""
    with _destination(config, clock) as database:
        occupied = await _occupied(config, database)
        if occupied and not replace:
            raise Refusal(IN_THE_WAY)
        with scratch.folder(config.data_dir, config.data_dir) as staged:
            left_out = backups.unpack(file, staged)
            with snapshots.failing_as("The backup cannot be restored"):
                standing = None
                if occupied:
                    standing = await reapplying.read_standing(database, clock, staged / "replaced")
                done = await _make_ready(config, clock, staged, standing, left_out)
                earlier = _keep_earlier(config, database) if occupied else None
                _move_files(staged, config.data_dir)
                if config.database_url:
                    await _copy_in(clock, staged, database)
                else:
                    _swap_in(staged, config.data_dir, database)
    return dataclasses.replace(done, earlier=earlier, earlier_unread=occupied and not standing)


@contextmanager
def _destination(config: Config, clock: Clock) -> Iterator[Database]:
    """Open the database to restore into, as its only writer.

    A SQLite file is locked but not read, since it may be damaged or from a newer Roost.
    """
    if config.database_url:
        opened = open_database(config, clock)
    else:
        make_private(config.data_dir)
        opened = open_sqlite(config.data_dir, clock.now)
    with opened as database:
        yield database


async def _occupied(config: Config, database: Database) -> bool:
    if config.database_url:
        return bool(await database.read(snapshots.every, AgentIdentity))
    return (config.data_dir / FILE_NAME).stat().st_size > 0


async def _make_ready(
    config: Config, clock: Clock, staged: Path, standing: Standing | None, left_out: list[LeftOut]
) -> Restored:
    """Upgrade the unpacked backup, and take out of it what must not happen or come back."""
    with open_sqlite(staged, clock.now) as database:
        if schema.version(database) is None:
            raise Refusal("That backup holds no Roost data. Nothing was changed.")
        migrations.upgrade(database)
        if not config.database_url:
            await database.write(_rebuild_index)
        async with wiring.assemble(config, clock, database, ()) as roost:
            interrupted = await database.write(_cancel_pending_work, roost)
        applied = await reapplying.apply(config, database, staged, standing) if standing else []
        to_renew = await database.read(_not_signed_in, left_out)
        snapshots.checkpoint(database)
    return Restored(interrupted, to_renew, applied)


def _not_signed_in(tx: Transaction, left_out: list[LeftOut]) -> list[LeftOut]:
    keys = {agent.id: agent.key for agent in snapshots.every(tx, AgentIdentity)}
    signed_in = {(keys[each.agent_id], each.server) for each in snapshots.every(tx, McpSignIn)}
    return [each for each in left_out if (each.agent_key, each.server) not in signed_in]


def _cancel_pending_work(tx: Transaction, roost: Roost) -> int:
    """Make sure that nothing which the backup was about to do is done a second time."""
    interrupted = _interrupt_runs(tx, roost)
    for thread in snapshots.every(tx, Conversation, thread=None, deleted_at=None):
        endings.close_deleted_thread(tx, roost, thread)
    for delivery in snapshots.every(tx, Delivery, state="due"):
        if delivery.pinned or delivery.subject in (queue.HOURGLASS, queue.QUEUE_CARD):
            continue
        if delivery.subject == endings.ENDING and delivery.subject_id in interrupted:
            continue
        if delivery.subject == posts.FIXED:
            outbox.close(tx, delivery)
        else:
            outbox.skip(tx, delivery)
    for mirror in snapshots.every(tx, Delivery, pinned=True):
        # Forget what the posts show: the platform may have a later note than the backup.
        for part in outbox.parts(tx, mirror.id):
            part.digest = ""
        outbox.want_again(tx, mirror)
    overflow.clear(tx)
    for cursor in snapshots.every(tx, Cursor):
        cursor.answer_from = tx.now
    for automation in snapshots.every(tx, Automation):
        if automation.next_due_at and automation.next_due_at <= tx.now:
            automations.set_due(tx, automation, schedule_of(automation).next_after(tx.now))
        if automation.is_follow_up and not automation.next_due_at:
            automation.deleted_at = automation.deleted_at or tx.now
    for session in snapshots.every(tx, Session, archived_at=None):
        # A coding runtime's own files for this session are missing, or newer than the backup.
        if session.native_id:
            sessions.archive(tx, session)
    return len(interrupted)


def _interrupt_runs(tx: Transaction, roost: Roost) -> set[str]:
    """End every open run, and those that an ending queues in turn, such as a task's handoff."""
    interrupted: set[str] = set()
    agents = snapshots.every(tx, AgentIdentity)
    while unfinished := [run for agent in agents for run in runs.open_runs(tx, agent.id)]:
        interrupted.add(unfinished[0].id)
        endings.end(tx, roost, unfinished[0], RESTORED)
    return interrupted


def _rebuild_index(tx: Transaction) -> None:
    total = snapshots.unindex_all(tx)
    for message in tracked(snapshots.searchable(tx), "Indexing messages", total):
        indexes.index(tx, message)


def _keep_earlier(config: Config, database: Database) -> Path:
    """Save the data that is about to be replaced: as a backup, or as it is if it is damaged."""
    kept = own_backups.unused_name(config.data_dir, "replaced.zip")
    try:
        backups.write(config, database, kept, files=False)
    except StoreError:
        if config.database_url:
            raise
        kept = own_backups.unused_name(config.data_dir, "damaged")
        kept.mkdir()
        for path in config.data_dir.glob(f"{FILE_NAME}*"):
            shutil.copy2(path, kept)
    return kept


def _move_files(staged: Path, data_dir: Path) -> None:
    for path in [path for path in (staged / attachments.FOLDER).rglob("*") if path.is_file()]:
        place = data_dir / path.relative_to(staged)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, place)


def _swap_in(staged: Path, data_dir: Path, database: Database) -> None:
    """Replace the SQLite file with the unpacked one."""
    database.close()
    for journal in data_dir.glob(f"{FILE_NAME}-*"):
        journal.unlink()
    (staged / FILE_NAME).replace(data_dir / FILE_NAME)


async def _copy_in(clock: Clock, staged: Path, database: Database) -> None:
    """Replace PostgreSQL's rows with the unpacked backup's, in one transaction."""
    tables = schema.metadata().sorted_tables

    def copy(tx: Transaction, backup: Database) -> None:
        with backup.reading() as source:
            snapshots.clear(tx, tables)
            total = snapshots.count(source, tables)
            snapshots.add(tx, tracked(snapshots.rows(source, tables), "Copying rows", total))
        schema.continue_ids(tx)
        _rebuild_index(tx)

    with open_sqlite(staged, clock.now, read_only=True) as backup:
        await database.write(copy, backup)
