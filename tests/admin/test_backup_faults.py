"""`backup`, `export`, `restore` and an upgrade, when they are cut off or may not write."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from zipfile import ZipFile

import pytest

import migrations
from bot.app.storage import open_as_is, open_database
from bot.base.clock import Clock
from bot.config import load
from store.engine import scratch
from store.engine.database import StoreError
from store.engine.sqlite import open_sqlite
from store.tables import Message
from tests.store.rows import channel

SECRET = "qwksecret"
PURGE = ("purge", "--user", "slack:U1", "--yes")

SIGNALLING_ROOST = """
import os, sys
from bot.__main__ import main

def signal_before_first_move(event, arguments):
    if event == "os.rename" and ".roost-" in str(arguments[0]):
        os.kill(os.getpid(), {number})

sys.addaudithook(signal_before_first_move)
main()
"""
"""`roost`, signalled at the worst moment: when its copy is complete, but not yet in place."""

AS_MODES_ALLOW = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
"""Takes from root its right to ignore file modes."""


class Site:
    """A config and a data folder, and another disk to write to."""

    def __init__(self, root):
        self.root = root
        self.data = root / "site/data"
        self.disk = root / "disk"
        self.data.mkdir(parents=True, mode=0o700)
        self.disk.mkdir()
        self.env = {"HOME": str(root), "PYTHONPYCACHEPREFIX": sys.pycache_prefix or ""}
        path = root / "site/config.toml"
        path.write_text('data_dir = "data"\n[agents.moss]\nruntime = "demo"\n')
        self.config = load(path, self.env)

    def run(self, *command):
        unprivileged = AS_MODES_ALLOW if os.geteuid() == 0 else []
        env = self.env | {"PATH": os.environ["PATH"]}
        return subprocess.run(
            [*unprivileged, *command], cwd=self.data.parent, env=env, text=True, capture_output=True
        )

    def roost(self, *arguments):
        done = self.run(sys.executable, "-c", "from bot.__main__ import main; main()", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def interrupt(self, number, *arguments):
        done = self.run(sys.executable, "-c", SIGNALLING_ROOST.format(number=number), *arguments)
        assert done.returncode in (-number, 128 + number), done.stderr

    def holding(self):
        """Every file that holds the secret, compressed or not."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path for path in files if SECRET.encode() in contents(path)}


def contents(path):
    if path.suffix != ".zip":
        return path.read_bytes()
    with ZipFile(path) as archive:
        return archive.read("roost.db")


def confide(tx):
    conversation = channel(tx, "D1")
    where = {"agent_id": conversation.agent_id, "conversation_id": conversation.id}
    tx.insert(Message(role="person", author="slack:U1", text=SECRET, sent_at=tx.now, **where))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
async def used_site(site, empty_data):
    shutil.copytree(empty_data, site.data, dirs_exist_ok=True)
    with open_database(site.config, Clock()) as database:
        await database.write(confide)
    return site


@pytest.mark.parametrize("command", ["backup", "export", "restore"])
def test_a_command_that_is_cut_off_leaves_no_copy_after_a_purge(used_site, command):
    site, target = used_site, used_site.disk / "out.zip"
    arguments = [command, target]
    if command == "restore":
        site.roost("backup", target)
        arguments.append("--replace")
    before = site.holding()

    site.interrupt(signal.SIGTERM, *arguments)
    assert site.holding() == before
    site.interrupt(signal.SIGKILL, *arguments)
    assert site.holding() > before

    site.roost(*PURGE)
    assert site.holding() == before - {site.data / "roost.db"}
    assert not list(site.root.rglob(".roost-*"))


def test_an_upgrade_that_is_cut_off_leaves_no_copy_after_a_purge(site):
    with open_as_is(site.config, Clock()) as database:
        migrations.upgrade(database, to="0002")
    with closing(sqlite3.connect(site.data / "roost.db")) as old, old:
        old.execute("INSERT INTO agent VALUES ('a', 'moss')")
        old.execute(
            "INSERT INTO reaction (platform, channel, native_id, emoji, actor, variant, actor_name,"
            " active, happened_at, added_at, changed_at)"
            " VALUES ('slack', 'D1', '1', 'x', 'slack:U1', '', ?1, 1, ?2, ?2, ?2)",
            [SECRET, "2026-01-01 00:00:00"],
        )

    site.interrupt(signal.SIGKILL, "run")
    assert any("backups" in path.parts for path in site.holding())
    assert "deletes the 1 backup that Roost made" in site.roost(*PURGE)
    assert not site.holding()


def test_a_sweep_spares_what_is_in_use_or_not_roosts_and_names_what_it_cannot_remove(used_site):
    site = used_site
    (personal := site.disk / ".roost-personal").mkdir()
    (site.data / ".roost-link").symlink_to(personal)
    site.interrupt(signal.SIGKILL, "backup", site.disk / "b.zip")
    [abandoned] = set(site.disk.iterdir()) - {personal}
    abandoned.chmod(0o500)
    (site.disk / "busy").mkdir()
    with scratch.folder(site.disk / "busy", site.data) as in_use:
        assert f"{abandoned} could not be removed" in site.roost(*PURGE)
        assert in_use.exists()

    abandoned.chmod(0o700)
    site.roost("backup", site.disk / "b.zip")
    assert {path.name for path in site.disk.iterdir()} == {".roost-personal", "b.zip", "busy"}


@pytest.mark.parametrize("journal", [(), ("-wal",), ("-wal", "-shm")], ids=str)
async def test_a_read_only_data_folder_is_backed_up_and_exported_whole(site, empty_data, journal):
    """Without a journal, Roost had stopped. With one, this is a snapshot taken while it ran."""
    live = shutil.copytree(empty_data, site.root / "live")
    with open_sqlite(live, Clock().now) as database:
        await database.write(confide)
        if not journal:
            database.close()
        for name in ("roost.db", "roost.lock", *(f"roost.db{suffix}" for suffix in journal)):
            shutil.copy(live / name, site.data)
            (site.data / name).chmod(0o400)
    assert (site.data / "roost.db" in site.holding()) == (not journal)
    site.data.chmod(0o500)
    assert site.run("touch", site.data / "probe").returncode != 0

    site.roost("backup", site.disk / "b.zip")
    assert "1 conversation" in site.roost("export", site.disk / "export")
    copies = {path.suffix for path in site.holding() if site.disk in path.parents}
    assert copies == {".zip", ".md", ".json"}
    site.data.chmod(0o700)


def test_nobody_may_write_under_a_reader_that_cannot_share_the_journal(used_site, monkeypatch):
    (used_site.data / "roost.lock").touch()
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with open_sqlite(used_site.data, Clock().now, read_only=True):
        monkeypatch.undo()
        with (
            pytest.raises(StoreError, match="Another Roost"),
            open_sqlite(used_site.data, Clock().now),
        ):
            pass
