"""A real, temporary PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import migrations
from bot.base.clock import Clock

SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off
full_page_writes = off
shared_buffers = 32MB
timezone = 'Asia/Tokyo'
"""


def find_programs():
    """The folder with the server's programs, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    found = (
        [Path(on_path).resolve()] if on_path else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    )
    return max((initdb.parent for initdb in found), default=None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def temporary_server(programs):
    # Not under pytest's own folder, which the server's user may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="roost-postgres-") as folder:
        server = Server(programs, Path(folder))
        server.start()
        try:
            server.make_template()
            yield server
        finally:
            server.stop()


@contextmanager
def pooler(program, url, mode):
    """PgBouncer in front of a database. Yields the URL that leads through it."""
    target, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="roost-pooler-") as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host=127.0.0.1 port={target.port} user=roost\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program, settings], user=user, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"process up" in line for line in process.stderr)
                yield f"postgresql://roost@127.0.0.1:{port}{target.path}"
            finally:
                process.kill()


class Server:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._names = programs, folder, count()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.port = free_port()
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb",
            "--username=roost",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        )
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"{SETTINGS}port = {self.port}\n")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def url(self, name):
        return f"postgresql://roost@127.0.0.1:{self.port}/{name}"

    def make_template(self):
        from store.engine.postgres import open_postgres

        self.sql("CREATE DATABASE migrated")
        with open_postgres(self.url("migrated"), Clock().now) as database:
            migrations.upgrade(database)

    def create(self, migrated=True):
        """The URL of a new database."""
        name = f"test_{next(self._names)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {'migrated' if migrated else 'template0'}")
        return self.url(name)

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def depose(self, url):
        """Cut the connection on which a process holds the lead."""
        from store.engine.postgres import LEADING

        assert self.sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_database d "
            "ON d.oid = database WHERE datname = current_database() AND locktype = 'advisory' "
            f"AND classid::bigint << 32 | objid::bigint = {LEADING}",
            url,
        ) == [(True,)]

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            env={"PGDATA": str(self._folder / "data"), "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
