"""Alembic revisions, applied at start. Their IDs count up, and each file begins with its own."""

from importlib.resources import files

from sqlalchemy.exc import DBAPIError

from store.engine import schema
from store.engine.database import Database, StoreError, cause


def revisions() -> list[str]:
    """List the known formats, oldest first. It reads file names, and so needs no Alembic."""
    names = (entry.name for entry in (files(__name__) / "versions").iterdir())
    return sorted(name.split("_")[0] for name in names if name.endswith(".py"))


def is_current(database: Database) -> bool:
    """Whether the data has the newest format. Raise `StoreError` if it is from a newer Roost."""
    known, found = revisions(), schema.version(database)
    if found is not None and found not in known:
        raise StoreError(
            f"This data has format {found}, from a newer Roost; this one reads up to {known[-1]}. "
            "Nothing was changed. Upgrade Roost, or restore an older backup."
        )
    return found == known[-1]


def upgrade(database: Database, *, to: str = "head") -> None:
    """Bring the database to a format, by default the newest, in one transaction."""
    if is_current(database):
        return

    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", f"{__name__}:.")
    try:
        with database.writer.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, to)
    except DBAPIError as error:
        raise StoreError(
            f"The database cannot be set up: {cause(error.orig)}. Nothing was changed. Check that "
            "there is space, and that Roost's user may create tables."
        ) from None
