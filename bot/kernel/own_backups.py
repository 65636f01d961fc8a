"""The copies of the database that Roost makes by itself, before an upgrade or a restore."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

FOLDER = "backups"
_STAMP = "%Y%m%d-%H%M%S-%f"


def unused_name(data_dir: Path, label: str) -> Path:
    (data_dir / FOLDER).mkdir(mode=0o700, exist_ok=True)
    return data_dir / FOLDER / f"{datetime.now(UTC):{_STAMP}}-{label}"


def made_before(data_dir: Path, moment: datetime | None = None) -> list[Path]:
    """List the copies from before a moment, or all of them. Files that people named are not."""
    found = []
    for path in (data_dir / FOLDER).glob("*"):
        with suppress(ValueError):
            stamp = "-".join(path.name.split("-")[:3])
            made_at = datetime.strptime(stamp, _STAMP).replace(tzinfo=UTC)
            if moment is None or made_at < moment:
                found.append(path)
    return found


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
