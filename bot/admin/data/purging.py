"""Erasing for good: from the rows, from the files beside them, and from the database's pages."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bot.admin.data.targets import Target
from bot.app import backups
from bot.base.progress import busy, tracked
from bot.base.wording import counted
from bot.config import Config
from bot.kernel import attachments, posts, runtime_pool
from bot.runs import queue
from bot.runtimes.protocol import Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from store import erasure, messages, outbox, purges, runs, sessions
from store.engine import scratch, snapshots
from store.engine.database import Database, StoreError, Transaction
from store.erasure import Selection, batches
from store.tables import AgentIdentity, Conversation, Message, Session


class SessionFolder(NamedTuple):
    """Where a coding runtime keeps all of one audience's sessions."""

    agent_id: str
    audience: str
    runtime: str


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
    agree(
        f"This covers {counted(len(selection.messages), 'message')}, "
        f"{counted(len(selection.revisions), 'note revision')} and "
        f"{counted(len(selection.sessions), 'session')}."
    )
    machines = await database.write(_erase, config, selection)
    _remove_attachments(config.data_dir, await database.read(messages.stored_paths))
    copies = _remove_unfinished_copies(config.data_dir)
    try:
        with busy("Rewriting the database"), snapshots.failing_as("It cannot be rewritten"):
            snapshots.compact(database)
    except StoreError as error:
        raise StoreError(
            f"The rows are erased, but the database's file may still hold their text. {error} "
            "Then finish with `roost purge --before 2000-01-01`."
        ) from None
    return OutOfReach(machines, copies)


def _find(tx: Transaction, config: Config, target: Target) -> Selection:
    selection = target(tx, config)
    erasure.add_sessions_and_runs(tx, selection)
    return selection


def _erase(tx: Transaction, config: Config, selection: Selection) -> list[str]:
    """Erase the selected rows, and return the connected machines that ran any of the sessions."""
    _dequeue(tx, selection)
    selected = list(erasure.with_conversations(tx, selection.sessions))
    local_folders = {
        _folder_of(session, conversation)
        for session, conversation in selected
        if session.native_id and not session.machine
    }
    # Remove the folders first. If the commit then fails, a second purge still finds the rows.
    _remove_session_folders(tx, config, local_folders)
    _remove_session_files(tx, config, selected)
    for ids in tracked(batches(selection.messages), "Erasing messages"):
        erasure.erase_messages(tx, ids)
    for session_ids in tracked(batches(selection.sessions), "Erasing sessions"):
        erasure.erase_sessions(tx, session_ids)
    for run_ids in tracked(batches(selection.runs), "Erasing runs"):
        erasure.erase_runs(tx, run_ids)
    for agent_id, number in selection.revisions:
        erasure.erase_revision(tx, agent_id, number)
    if selection.person:
        erasure.erase_person(tx, selection.person)
        erasure.close_posts_to(tx, selection.person, posts.FIXED)
    if selection.before:
        erasure.erase_older(tx, selection.before)
    purges.record(tx, selection.person, selection.before)
    outbox.erase_unsent(tx, posts.FIXED)
    return sorted({session.machine for session, _ in selected if session.machine})


def _dequeue(tx: Transaction, selection: Selection) -> None:
    """Take the selected messages and runs out of the queue."""
    for message in snapshots.every(tx, Message, queued=True):
        if message.id in selection.messages:
            queue.remove(tx, message)
    for agent in snapshots.every(tx, AgentIdentity):
        for run in runs.open_runs(tx, agent.id):
            if run.id in selection.runs and run.task:
                queue.dissolve(tx, run)


def _folder_of(session: Session, conversation: Conversation) -> SessionFolder:
    return SessionFolder(conversation.agent_id, conversation.audience, session.runtime)


def _remove_session_folders(tx: Transaction, config: Config, wanted: set[SessionFolder]) -> None:
    """Remove the folders, and archive every session that lived in one.

    A whole folder has to go, since a coding runtime mixes its sessions in logs and indexes.
    """
    keys = {agent.id: agent.key for agent in snapshots.every(tx, AgentIdentity)}
    for agent_id, audience, runtime in wanted:
        folders = Folders(Setup(config.data_dir / runtime_pool.FOLDER, keys[agent_id]))
        workspace = Workspace(agent=keys[agent_id], audience=audience)
        shutil.rmtree(folders.home(workspace, runtime))
        shutil.rmtree(folders.attachments(workspace, runtime))
    live = [session.id for session in snapshots.every(tx, Session, archived_at=None, machine=None)]
    for session, conversation in list(erasure.with_conversations(tx, live)):
        if _folder_of(session, conversation) in wanted:
            sessions.archive(tx, session)


def _remove_session_files(
    tx: Transaction, config: Config, sessions: list[tuple[Session, Conversation]]
) -> None:
    """Remove the copies of images and PDFs that the `api` runtime keeps for these sessions."""
    keys = {agent.id: agent.key for agent in snapshots.every(tx, AgentIdentity)}
    for session, conversation in sessions:
        if session.runtime == "api" and not session.machine:
            key = keys[conversation.agent_id]
            folders = Folders(Setup(config.data_dir / runtime_pool.FOLDER, key))
            workspace = Workspace(agent=key, audience=conversation.audience)
            shutil.rmtree(folders.session_files(workspace, session.id))


def _remove_attachments(data_dir: Path, kept: set[str]) -> None:
    """Remove every stored file that no row names any longer."""
    for path in [path for path in (data_dir / attachments.FOLDER).rglob("*") if path.is_file()]:
        if path.relative_to(data_dir).as_posix() not in kept:
            path.unlink()


def _remove_unfinished_copies(data_dir: Path) -> list[Path]:
    """Remove what a killed backup, export or restore left, and return what could not be."""
    # These two folders are Roost's own, so the wider pattern is safe. It covers older versions.
    pattern = f"{scratch.PREFIX}*"
    return [*scratch.sweep(data_dir, pattern), *scratch.sweep(data_dir / backups.FOLDER, pattern)]
