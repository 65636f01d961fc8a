"""Erasing for good: from the rows, from the files beside them, and from the database's pages."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bot.admin.data.targets import Target
from bot.base.progress import busy, tracked
from bot.base.wording import counted
from bot.config import Config
from bot.kernel import attachments, own_backups, posts, runtime_pool
from bot.runs import queue, session_files
from bot.runtimes.worktrees import folder_name
from store import erasure, messages, outbox, purges, runs, sessions, taking_back
from store.engine import scratch, snapshots
from store.engine.database import Database, StoreError
from store.engine.transaction import Transaction
from store.erasure import Selection, batches
from store.features import notes
from store.tables import AgentIdentity, Conversation, Message


@dataclass(frozen=True)
class OutOfReach:
    """Where a purge could not erase."""

    machines: list[str]
    """Connected machines, which keep session files of their own."""
    copies: list[Path]
    """Unfinished copies of the data that this user may not remove."""


async def purge(
    config: Config, database: Database, target: Target, agree: Callable[[str], None]
) -> OutOfReach:
    """Erase what the target names. `agree` is shown a summary first, and raises to refuse."""
    selection = await database.read(_find, config, target)
    person = selection.person
    is_stranger = person and not await database.read(erasure.has_traces, person)
    stale = [] if is_stranger else own_backups.made_before(config.data_dir)
    summary = (
        f"This covers {counted(len(selection.messages), 'message')}, "
        f"{counted(len(selection.revisions), 'note revision')} and "
        f"{counted(len(selection.sessions), 'session')}."
    )
    if is_stranger:
        summary = (
            f"Roost has nothing from {person}. Check the ID, which is not their name. The purge "
            "will be recorded, so that what they have said until now is never read in."
        )
    if person and not await database.read(erasure.knows_name, person):
        summary += " Roost has no name for them, so it cannot find where they are named."
    if stale:
        summary += (
            f" It also deletes the {counted(len(stale), 'backup')} that Roost made in "
            f"{config.data_dir / own_backups.FOLDER}. Move away any that you must keep."
        )
    agree(summary)
    machines = await database.write(_erase, config, selection)
    for path in stale:
        own_backups.remove(path)
    copies = _remove_unfinished_copies(config.data_dir)
    await _clear_leftovers(config, database)
    return OutOfReach(machines, copies)


async def apply_again(config: Config, database: Database, earlier: purges.Recorded) -> int:
    """Apply the purges that a restored database has not had, and return how many there were."""
    had = await database.read(purges.recorded)
    missed = {who: until for who, until in earlier.until.items() if had.until.get(who) != until}
    missed = {who: until for who, until in missed.items() if until >= had.until.get(who, until)}
    singles = earlier.singles - had.singles

    def erase(tx: Transaction) -> int:
        message_ids, revisions = purges.find_singles(tx, singles)
        # The note as it stands cannot go, though it had been edited by the time of the purge.
        older = {(id, number) for id, number in revisions if number != notes.newest_number(tx, id)}
        selection = Selection(messages=message_ids, revisions=older)
        erasure.add_sessions_and_runs(tx, selection)
        _erase(tx, config, selection)
        purges.adopt_singles(tx, singles)
        for who, until in missed.items():
            selection = erasure.of_person(tx, who) if who else erasure.older_than(tx, until)
            erasure.add_sessions_and_runs(tx, selection)
            _erase(tx, config, selection, until)
        return len(missed) + len(message_ids) + len(older)

    applied = await database.write(erase) if missed or singles else 0
    if applied:
        await _clear_leftovers(config, database)
    return applied


async def _clear_leftovers(config: Config, database: Database) -> None:
    """Remove the files that no row names now, and what lingers in the database's own."""
    _remove_attachments(config.data_dir, await database.read(messages.stored_paths))
    session_files.remove_discarded(config.data_dir)
    try:
        with busy("Rewriting the database"), snapshots.failing_as("It cannot be rewritten"):
            snapshots.compact(database)
    except StoreError as error:
        raise StoreError(
            f"The rows are erased, but the database's file may still hold their text. {error} "
            "Then finish with `roost purge --before 2000-01-01`."
        ) from None


def _find(tx: Transaction, config: Config, target: Target) -> Selection:
    selection = target(tx, config)
    erasure.add_sessions_and_runs(tx, selection)
    return selection


def _erase(
    tx: Transaction, config: Config, selection: Selection, until: datetime | None = None
) -> list[str]:
    """Erase the selected rows, and return the connected machines that ran any of the sessions."""
    _dequeue(tx, selection)
    selected = [sessions.get(tx, id) for id in selection.sessions]
    # Move the folders first. If the commit then fails, a second purge still finds the rows.
    for session in selected:
        if session_files.may_exist(session):
            session_files.set_aside(tx, config.data_dir, session)
    machines = sorted({session.machine for session in selected if session.machine})
    if selection.person:
        _remove_dm_folders(tx, config, selection.person)
        erasure.erase_person(tx, selection.person)
    elif not selection.before:
        purges.record_singles(tx, selection.messages, selection.revisions)
    for ids in tracked(batches(selection.messages), "Erasing messages"):
        erasure.erase_messages(tx, ids)
    for session_ids in tracked(batches(selection.sessions), "Erasing sessions"):
        erasure.erase_sessions(tx, session_ids)
    for run_ids in tracked(batches(selection.runs), "Erasing runs"):
        erasure.erase_runs(tx, run_ids)
    for agent_id, number in selection.revisions:
        erasure.erase_revision(tx, agent_id, number)
    if selection.before:
        erasure.erase_older(tx, selection.before)
    purges.record(tx, selection.person, until or selection.before)
    outbox.erase_unsent(tx, posts.FIXED)
    return machines


def _dequeue(tx: Transaction, selection: Selection) -> None:
    """Take the selected messages and runs out of the queue."""
    for message in snapshots.every(tx, Message, queued=True):
        if message.id in selection.messages:
            queue.remove(tx, message)
    for agent in snapshots.every(tx, AgentIdentity):
        for run in runs.open_runs(tx, agent.id):
            if run.id in selection.runs and run.state == "parked":
                runs.request_stop(tx, run, taking_back.STOPPED_BY)
            elif run.id in selection.runs and run.task:
                queue.dissolve(tx, run)


def _remove_dm_folders(tx: Transaction, config: Config, person: str) -> None:
    """Remove the workspaces of a person's DMs, and all that runtimes keep beside them."""
    keys = {agent.id: agent.key for agent in snapshots.every(tx, AgentIdentity)}
    for dm in snapshots.every(tx, Conversation, person=person):
        own = f"*/{folder_name(keys[dm.agent_id])}/{folder_name(dm.audience)}"
        for folder in list((config.data_dir / runtime_pool.FOLDER).glob(own)):
            shutil.rmtree(folder)


def _remove_attachments(data_dir: Path, kept: set[str]) -> None:
    """Remove every stored file that no row names any longer."""
    for path in [path for path in (data_dir / attachments.FOLDER).rglob("*") if path.is_file()]:
        if path.relative_to(data_dir).as_posix() not in kept:
            path.unlink()


def _remove_unfinished_copies(data_dir: Path) -> list[Path]:
    """Remove what a killed backup, export or restore left, and return what could not be."""
    # These two folders are Roost's own, so the wider pattern is safe. It covers older versions.
    pattern = f"{scratch.PREFIX}*"
    return [
        *scratch.sweep(data_dir, pattern),
        *scratch.sweep(data_dir / own_backups.FOLDER, pattern),
    ]
