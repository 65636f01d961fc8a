"""Erasing for good: from the rows, from the files beside them, and from the database's pages."""

import shutil
from collections.abc import Callable
from pathlib import Path

from bot.admin.data.targets import Target
from bot.app.backups import SCRATCH
from bot.base.progress import busy, tracked
from bot.base.wording import counted
from bot.config import Config
from bot.kernel import attachments, posts, runtime_pool
from bot.runs import queue
from bot.runtimes.protocol import Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from store import erasure, runs, sessions, snapshots
from store.database import Database, StoreError, Transaction
from store.erasure import Doomed, batches
from store.tables import AgentIdentity, Conversation, Message, Session

Home = tuple[str, str, str]
"""An agent's ID, an audience and a runtime, whose sessions share one folder."""


async def purge(
    config: Config, database: Database, target: Target, agree: Callable[[str], None]
) -> list[str]:
    """`agree` raises to call it off. Returns the machines that keep files of their own."""
    doomed = await database.read(_find, config, target)
    agree(
        f"This covers {counted(len(doomed.messages), 'message')}, "
        f"{counted(len(doomed.revisions), 'note revision')} and "
        f"{counted(len(doomed.sessions), 'session')}."
    )
    machines = await database.write(_erase, config, doomed)
    _sweep(config.data_dir, await database.read(erasure.kept_files))
    try:
        with busy("Rewriting the database"), snapshots.failing_as("It cannot be rewritten"):
            snapshots.compact(database)
    except StoreError as error:
        raise StoreError(
            f"The rows are erased, but the database's file may still hold their text. {error} "
            "Then finish with `roost purge --before 2000-01-01`."
        ) from None
    return machines


def _find(tx: Transaction, config: Config, target: Target) -> Doomed:
    doomed = target(tx, config)
    erasure.add_witnesses(tx, doomed)
    return doomed


def _erase(tx: Transaction, config: Config, doomed: Doomed) -> list[str]:
    _dequeue(tx, doomed)
    witnesses = list(erasure.placed(tx, doomed.sessions))
    # Before the commit: if that fails, the rows still tell a second purge which folders to take.
    _remove_homes(tx, config, {_home(s, c) for s, c in witnesses if s.native_id and not s.machine})
    tx.flush()
    for ids in tracked(batches(doomed.messages), "Erasing messages"):
        erasure.erase_messages(tx, ids)
    for session_ids in tracked(batches(doomed.sessions), "Erasing sessions"):
        erasure.erase_sessions(tx, session_ids)
    for run_ids in tracked(batches(doomed.runs), "Erasing runs"):
        erasure.erase_runs(tx, run_ids)
    for agent_id, number in doomed.revisions:
        erasure.erase_revision(tx, agent_id, number)
    if doomed.person:
        erasure.erase_person(tx, doomed.person)
    if doomed.before:
        erasure.erase_older(tx, doomed.before)
    erasure.erase_unsent(tx, posts.FIXED)
    return sorted({session.machine for session, _ in witnesses if session.machine})


def _dequeue(tx: Transaction, doomed: Doomed) -> None:
    for message in snapshots.every(tx, Message, queued=True):
        if message.id in doomed.messages:
            queue.remove(tx, message)
    for agent in snapshots.every(tx, AgentIdentity):
        for run in runs.open_runs(tx, agent.id):
            if run.id in doomed.runs and run.task:
                queue.dissolve(tx, run)


def _home(session: Session, conversation: Conversation) -> Home:
    return conversation.agent_id, conversation.audience, session.runtime


def _remove_homes(tx: Transaction, config: Config, homes: set[Home]) -> None:
    """A coding runtime mixes its sessions in logs and indexes, so its whole folder has to go."""
    keys = {agent.id: agent.key for agent in snapshots.every(tx, AgentIdentity)}
    for agent_id, audience, runtime in homes:
        folders = Folders(Setup(config.data_dir / runtime_pool.FOLDER, keys[agent_id]))
        workspace = Workspace(agent=keys[agent_id], audience=audience)
        shutil.rmtree(folders.home(workspace, runtime))
        shutil.rmtree(folders.attachments(workspace, runtime))
    live = [session.id for session in snapshots.every(tx, Session, archived_at=None, machine=None)]
    for session, conversation in list(erasure.placed(tx, live)):
        if _home(session, conversation) in homes:
            sessions.archive(tx, session)


def _sweep(data_dir: Path, kept: set[str]) -> None:
    for path in [path for path in (data_dir / attachments.FOLDER).rglob("*") if path.is_file()]:
        if path.relative_to(data_dir).as_posix() not in kept:
            path.unlink()
    # A restore that was killed leaves a whole copy.
    for staged in list(data_dir.glob(f"{SCRATCH}*/")):
        shutil.rmtree(staged)
