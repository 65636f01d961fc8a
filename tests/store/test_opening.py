import os
import shutil
import stat
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import migrations
from bot.app.storage import open_as_is, open_database
from bot.base.clock import Clock
from bot.config import load
from store.engine import schema
from store.engine.database import NoData, StoreError
from tests.harness.postgres import free_port, pooler


@pytest.fixture
def configure(tmp_path):
    def configure(url=None):
        path = tmp_path / "config.toml"
        path.write_text('data_dir = "data"\n[agents.moss]\nruntime = "demo"\n')
        return load(path, {"HOME": str(tmp_path)} | ({"ROOST_DATABASE_URL": url} if url else {}))

    return configure


@pytest.fixture
def config(configure, dialect, request):
    """For a database that Roost has never opened."""
    if dialect == "sqlite":
        return configure()
    return configure(request.getfixturevalue("postgres_server").create(migrated=False))


def version(config, **how):
    with open_database(config, Clock(), **how) as database:
        return schema.version(database)


def test_the_migrations_build_what_the_models_describe(config):
    def modelled(name, kind, _):
        return kind != "table" or schema.is_modelled(name)

    with open_database(config, Clock()) as database, database.writer.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": modelled})
        assert compare_metadata(context, schema.metadata()) == []


def test_data_from_a_newer_roost_is_refused_untouched(config):
    with open_database(config, Clock()) as database, database.writer.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    before = [path.read_bytes() for path in config.data_dir.glob("*.db")]
    for read_only in (False, True):
        with pytest.raises(StoreError, match="format 9999, from a newer Roost"):
            version(config, read_only=read_only)
    assert [path.read_bytes() for path in config.data_dir.glob("*.db")] == before


@pytest.mark.parametrize("failing", ["its backup failed", "cannot be set up"])
def test_a_failed_upgrade_leaves_the_data_as_it_was_and_no_backup(config, failing):
    config.data_dir.mkdir(mode=0o700)
    first = migrations.revisions()[0]
    with open_as_is(config, Clock()) as database:
        migrations.upgrade(database, to=first)
        if "backup" in failing:
            (config.data_dir / "backups").touch()
        else:
            with database.writer.begin() as connection:
                connection.execute(text("CREATE TABLE message_search (in_the_way integer)"))
    with pytest.raises(StoreError, match=f"{failing}.* Nothing was changed"):
        version(config)
    assert version(config, read_only=True, older_too=True) == first
    assert not list(config.data_dir.glob("backups/*"))


def test_a_reader_neither_creates_nor_upgrades(config, monkeypatch):
    with pytest.raises(NoData):
        version(config, read_only=True)
    assert not config.data_dir.exists()
    assert version(config) == version(config, read_only=True) == migrations.revisions()[-1]
    later = [*migrations.revisions(), "9999"]
    monkeypatch.setattr(migrations, "revisions", lambda: later)
    with pytest.raises(StoreError, match="from an older Roost"):
        version(config, read_only=True)


@pytest.mark.parametrize("made_by_hand", [False, True])
def test_the_data_is_private_to_its_user(configure, made_by_hand):
    config = configure()
    if made_by_hand:
        config.data_dir.mkdir(mode=0o755)
    with open_database(config, Clock()):
        paths = [config.data_dir, *config.data_dir.iterdir()]
        assert config.data_dir / "roost.db-wal" in paths
        assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_folder_with_other_things_in_it_keeps_its_mode(configure, caplog):
    config = configure()
    (config.data_dir / "photos").mkdir(parents=True)
    config.data_dir.chmod(0o755)
    version(config)
    assert stat.S_IMODE(config.data_dir.stat().st_mode) == 0o755
    assert "chmod 700" in caplog.text


def test_a_file_that_is_no_database_is_refused_untouched(configure):
    config = configure()
    config.data_dir.mkdir()
    (config.data_dir / "roost.db").write_text("A shopping list. " * 100)
    with pytest.raises(StoreError, match=r"not a database.*restore a backup"):
        version(config)
    assert (config.data_dir / "roost.db").read_text() == "A shopping list. " * 100


def test_sound_data_that_cannot_be_opened_is_not_called_damaged(configure):
    """As on a full disk, SQLite cannot make the files that it keeps beside the database."""
    config = configure()
    version(config)
    (config.data_dir / "roost.db-wal").mkdir()
    with pytest.raises(StoreError, match="free space") as refusal:
        version(config)
    assert "restore" not in str(refusal.value)


def test_sqlite_needs_nothing_of_the_extra_and_postgres_names_it(tmp_path, configure):
    configure()
    without = "import sys; sys.modules.update(psycopg=None, procrastinate=None)"
    command = [sys.executable, "-c", f"{without}; from bot.__main__ import main; main()", "chat"]

    def chat(**env):
        env |= {"HOME": str(tmp_path), "PYTHONPYCACHEPREFIX": sys.pycache_prefix or ""}
        return subprocess.run(
            command, cwd=tmp_path, env=env, input="hello\n", text=True, capture_output=True
        )

    assert chat().returncode == 0
    refused = chat(ROOST_DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/roost")
    assert refused.returncode == 1
    assert refused.stderr.startswith("database_url needs the postgres extra.")


def test_a_bad_url_is_explained_without_its_password(configure, postgres_server):
    host = f"127.0.0.1:{postgres_server.port}"
    postgres_server.sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    for url, cause in {
        f"roost:hunter2@127.0.0.1:{free_port()}/roost": "Connection refused",
        f"roost:hunter2@{host}/missing": 'database "missing" does not exist',
        f"stranger:hunter2@{host}/postgres": 'role "stranger" does not exist',
        f"roost:hunter2%zz@{host}/postgres": "percent-encoded",
        f"roost:x@hunter2@{host}/postgres": "percent-encoded",
        f"roost:hunter2/x@{host}/postgres": "percent-encoded",
        f"roost:hunter2@{host}/latin": "createdb --encoding UTF8",
    }.items():
        with pytest.raises(StoreError, match=cause) as refusal:
            version(configure(f"postgresql://{url}"))
        assert "hunter2" not in str(refusal.value)


def test_a_pooler_is_refused_unless_it_is_in_session_mode(configure, postgres_url):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed.")
    for mode in ("transaction", "statement", "transaction\nserver_round_robin = 1"):
        with pooler(program, postgres_url, mode) as url:
            for as_doctor in (True, False):
                with pytest.raises(StoreError, match=r"PgBouncer.*pool_mode = session"):
                    version(configure(url), read_only=as_doctor)
    with pooler(program, postgres_url, "session") as url:
        assert version(configure(url)) == migrations.revisions()[-1]


def test_a_role_that_may_not_create_tables_is_told_so(configure, postgres_server):
    postgres_server.sql("CREATE ROLE visitor LOGIN")
    url = postgres_server.create(migrated=False)
    postgres_server.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC", url)
    config = configure(url.replace("roost@", "visitor@"))
    with pytest.raises(StoreError, match="permission denied"):
        version(config)
    postgres_server.sql(f"ALTER DATABASE {url.rpartition('/')[2]} OWNER TO visitor")
    postgres_server.sql("GRANT CREATE ON SCHEMA public TO visitor", url)
    assert version(config) == migrations.revisions()[-1]


def test_an_upgrade_waits_for_older_processes_to_be_stopped(configure, postgres_url, monkeypatch):
    config, later = configure(postgres_url), [*migrations.revisions(), "9999"]
    with open_database(config, Clock(), shared=True):
        version(config, shared=True)
        monkeypatch.setattr(migrations, "revisions", lambda: later)
        with pytest.raises(StoreError, match="Stop every `roost run` and `roost worker`"):
            version(config, shared=True)
