"""Removing what a runtime keeps of a session, in two steps, so that no write waits for the disk."""

import shutil
import threading
from pathlib import Path

from bot.kernel import runtime_pool
from bot.kernel.choices import CODING_RUNTIMES
from bot.runtimes.protocol import Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from store import conversations, session_homes, sessions
from store.engine.columns import new_id
from store.engine.transaction import Transaction
from store.tables import Session

DISCARDED = Path(runtime_pool.FOLDER, "discarded")
_removing = threading.Lock()


def may_exist(session: Session) -> bool:
    """False if the session's files are on a connected machine, or a coding runtime has none."""
    is_coding = session.runtime in CODING_RUNTIMES
    return not session.machine and (bool(session.native_id) or not is_coding)


def set_aside(tx: Transaction, data_dir: Path, session: Session) -> None:
    """Move a session's files out of every run's way. The caller sees that none is using them."""
    if not (home := session_homes.of(tx, session)):
        return
    key = conversations.agent_key(tx, home.agent_id)
    folders = Folders(Setup(data_dir / runtime_pool.FOLDER, key))
    workspace = Workspace(agent=key, audience=home.audience)
    if home.runtime in CODING_RUNTIMES:
        # It mixes an audience's sessions in logs and indexes, so they all go together.
        own = [at(workspace, home.runtime) for at in (folders.home, folders.attachments)]
        for each in session_homes.sessions_in(tx, home):
            sessions.archive(tx, each)
            each.native_id = None
    else:
        own = [folders.session_files(workspace, session.id)]
    (data_dir / DISCARDED).mkdir(mode=0o700, exist_ok=True)
    for folder in own:
        folder.rename(data_dir / DISCARDED / new_id())


def remove_discarded(data_dir: Path) -> None:
    """Remove all that has been set aside, also before a crash."""
    with _removing:
        for folder in list((data_dir / DISCARDED).glob("*")):
            shutil.rmtree(folder)
