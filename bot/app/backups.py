"""A backup is a ZIP file: the database as SQLite, whatever it runs on, and the attachments."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import TypeAdapter, ValidationError

import migrations
from bot.base import derived
from bot.base.clock import Clock
from bot.base.progress import busy, tracked
from bot.base.refusal import Refusal
from bot.config import Config
from bot.kernel import attachments, own_backups
from store.engine import schema, scratch, snapshots
from store.engine.database import Database, StoreError
from store.engine.snapshots import LeftOut
from store.engine.sqlite import FILE_NAME, open_sqlite
from store.engine.transaction import Transaction

SIGN_INS = "sign-ins.json"
"""Lists the MCP sign-ins that a backup leaves out, by agent, server and person."""


def check_target(config: Config, file: Path, replace: bool) -> None:
    """Refuse a path that a backup cannot or must not be written to."""
    if file.is_dir():
        raise Refusal(f"{file} is a folder. Name a file, such as {file / 'roost.zip'}.")
    if not file.parent.is_dir():
        raise Refusal(f"There is no folder {file.parent}. Create it first.")
    own = {path.resolve() for path in config.protected}
    if file.resolve() in own or file.resolve().is_relative_to(config.data_dir / attachments.FOLDER):
        raise Refusal(f"{file} is among Roost's own files. Name another.")
    if file.exists() and not file.is_file():
        raise Refusal(f"{file} is a device or a pipe. Name a file, such as roost.zip.")
    if file.exists() and not replace:
        raise Refusal(f"{file} already exists. Name another file, or add --replace.")


def write(config: Config, database: Database, file: Path, *, files: bool = True) -> None:
    """Write a backup. It appears whole or not at all, and only its owner can read it."""
    with scratch.folder(file.parent, config.data_dir) as folder:
        with snapshots.failing_as("The database cannot be copied"):
            copy_database(database, folder)
            left_out = snapshots.remove_sign_ins(folder / FILE_NAME)
        # An attachment is on disk before its row is, so this finds all that the snapshot names.
        found = (config.data_dir / attachments.FOLDER).rglob("*") if files else ()
        found = (path for path in found if not derived.is_derived(path))
        unfinished = folder / "backup.zip"
        unfinished.touch(mode=0o600)
        with unfinished.open("wb") as stream:
            with ZipFile(stream, "w", strict_timestamps=False) as archive:
                with busy("Compressing the database"):
                    archive.write(folder / FILE_NAME, FILE_NAME, ZIP_DEFLATED, compresslevel=1)
                if left_out:
                    archive.writestr(SIGN_INS, json.dumps(left_out))
                for path in tracked([path for path in found if path.is_file()], "Saving files"):
                    with suppress(FileNotFoundError):  # It has just been deleted in the chat.
                        archive.write(path, path.relative_to(config.data_dir), ZIP_STORED)
            stream.flush()
            os.fsync(stream.fileno())
        unfinished.replace(file)


def missing_files(tx: Transaction, config: Config) -> int:
    """Count the attachments that the database names and the data folder lacks."""
    return sum(not (config.data_dir / path).is_file() for path in snapshots.attachment_paths(tx))


def kept(config: Config) -> set[Path]:
    """List the finished copies in the data folder's own folder of backups."""
    return set((config.data_dir / own_backups.FOLDER).glob("[!.]*"))


def before_migration(config: Config, database: Database, old_format: str) -> Path:
    """Back up the database before an upgrade, and return the file.

    Attachments are left out: no migration touches them, and no restore removes any.
    """
    try:
        file = own_backups.unused_name(config.data_dir, f"format-{old_format}.zip")
        write(config, database, file, files=False)
    except (OSError, StoreError) as error:
        why = f"{error.strerror}." if isinstance(error, OSError) else error
        raise StoreError(
            f"The data needs an upgrade, but its backup failed. {why} Nothing was changed. Check "
            f"that {config.data_dir / own_backups.FOLDER} can be written, and has room for twice "
            "the database."
        ) from None
    return file


def unpack(file: Path, folder: Path) -> list[LeftOut]:
    """Extract a backup into a folder, or refuse a damaged file. Returns the sign-ins it lacks."""
    if not file.is_file():
        raise Refusal(f"There is no file {file}. Name one that `roost backup` wrote.")
    try:
        with ZipFile(file) as archive:
            archive.extract(FILE_NAME, folder)
            names = [n for n in archive.namelist() if n.startswith(f"{attachments.FOLDER}/")]
            for name in tracked(names, "Unpacking files"):
                archive.extract(name, folder)
            listed = archive.read(SIGN_INS) if SIGN_INS in archive.namelist() else b"[]"
            left_out = TypeAdapter(list[LeftOut]).validate_json(listed)
    # RuntimeError is for a password, or a compression that Python lacks.
    except (BadZipFile, KeyError, EOFError, RuntimeError, ValidationError, zlib.error):
        raise Refusal(
            f"{file} is damaged, or was not written by `roost backup`. Nothing was changed."
        ) from None
    (folder / FILE_NAME).chmod(0o600)
    return left_out


def copy_database(database: Database, folder: Path) -> None:
    """Copy one moment of the database into the folder, as a SQLite file."""
    if snapshots.is_sqlite(database):
        with busy("Copying the database"):
            snapshots.save_sqlite(database, folder / FILE_NAME)
        return
    clock = Clock()
    with open_sqlite(folder, clock.now) as copy:
        migrations.upgrade(copy, to=schema.version(database) or "head")
        with database.reading() as source, copy.writer.begin() as connection:
            target = Transaction(connection, clock.now())
            tables = snapshots.tables_of(target)
            total = snapshots.count(source, tables)
            snapshots.add(target, tracked(snapshots.rows(source, tables), "Copying rows", total))
        # Checkpoint here: closing would do it too, but says nothing if the disk is full.
        snapshots.checkpoint(copy)
