"""Skills that were saved in chat. The newest change to a name holds that skill as it stands."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam
from sqlalchemy.orm import aliased
from sqlmodel import Field, col, delete, func, select

from store.engine.columns import Prose
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Delete, Edit, Fate, Omit, Pages, declare

UPLOADS = "skill uploads"
"""The topic for uploads that wait to be read."""


class SkillChange(Stored, table=True):
    __tablename__ = "skill_change"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(default=None, primary_key=True)
    name: str
    text: str = Field(sa_type=Prose)
    """The whole SKILL.md. Empty if this change removed the skill."""
    author: str
    author_name: str = Field(sa_type=Prose)
    made_at: datetime


def _is_replaced() -> ColumnElement[bool]:
    later = aliased(SkillChange)
    same = select(later).where(
        later.agent_id == SkillChange.agent_id, later.name == SkillChange.name
    )
    return same.where(later.number > SkillChange.number).exists()


def _erase_bare_removals(tx: Transaction, person: str) -> None:
    """Delete the removals of skills of which nothing is left but the name."""
    saved = aliased(SkillChange)
    same = select(saved).where(
        saved.agent_id == SkillChange.agent_id, saved.name == SkillChange.name
    )
    tx.exec(delete(SkillChange).where(~same.where(saved.text != "").exists()))


declare(
    SkillChange,
    Fate(
        people="author:author_name",
        words="name text",
        user=[
            # Their removals stay, or the skills would come back.
            Delete(
                lambda person: (col(SkillChange.author) == person) & (col(SkillChange.text) != "")
            ),
            Blank("author", "author author_name"),
            Edit(_erase_bare_removals),
        ],
        before=Delete(lambda moment: (col(SkillChange.made_at) < moment) & _is_replaced()),
        export=Pages("skills"),
    ),
)


class SkillUpload(Stored, table=True):
    """A SKILL.md that an owner has posted, until it has been downloaded and read."""

    __tablename__ = "skill_upload"

    attachment_id: str = Field(primary_key=True)
    message_id: int = Field(foreign_key="message.id")


declare(
    SkillUpload,
    Fate(
        plain="attachment_id",
        message=Delete("message_id"),
        export=Omit("It holds only IDs."),
    ),
)


def append(tx: Transaction, change: SkillChange) -> SkillChange:
    newest = select(func.max(SkillChange.number)).where(SkillChange.agent_id == change.agent_id)
    change.number = (tx.exec(newest).one() or 0) + 1
    return tx.insert(change)


def find(tx: Transaction, agent_id: str, number: int) -> SkillChange | None:
    return tx.get(SkillChange, (agent_id, number))


def history(
    tx: Transaction, agent_id: str, limit: int | None, name: str | None = None
) -> Sequence[SkillChange]:
    """The newest changes, to one skill or to all."""
    changes = select(SkillChange).where(SkillChange.agent_id == agent_id)
    if name:
        changes = changes.where(SkillChange.name == name)
    return tx.exec(changes.order_by(col(SkillChange.number).desc()).limit(limit)).all()


_OWN = col(SkillChange.agent_id) == bindparam("agent")
_NEWEST = select(func.max(SkillChange.number)).where(_OWN).group_by(col(SkillChange.name))
_CURRENT = Prepared(
    select(SkillChange).where(_OWN, col(SkillChange.number).in_(_NEWEST), SkillChange.text != "")
)


def current(tx: Transaction, agent_id: str) -> Sequence[SkillChange]:
    """The newest change to each skill that still exists."""
    return _CURRENT.all(tx, agent=agent_id)


def expect_upload(tx: Transaction, message_id: int, attachment_id: str) -> None:
    tx.insert(SkillUpload(attachment_id=attachment_id, message_id=message_id))
    tx.notify(UPLOADS, attachment_id)


def waiting_uploads(tx: Transaction) -> Sequence[str]:
    return tx.exec(select(SkillUpload.attachment_id)).all()


def take_upload(tx: Transaction, attachment_id: str) -> int | None:
    """Stop waiting for an upload, and return its message's ID. None if it was already taken."""
    if not (upload := tx.get(SkillUpload, attachment_id)):
        return None
    tx.delete(upload)
    return upload.message_id


def message_of_upload(tx: Transaction, attachment_id: str) -> int | None:
    upload = tx.get(SkillUpload, attachment_id)
    return upload.message_id if upload else None
