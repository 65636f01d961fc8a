"""Bring sessions, to-dos and fingerprints to the one form that Roost now reads."""

import json
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

Block = dict[str, Any]


def _table(name: str, *plain: str, **typed: Any) -> sa.TableClause:
    columns = [sa.column(each, kind) for each, kind in typed.items()]
    return sa.table(name, *map(sa.column, plain), *columns)


def upgrade() -> None:
    _close_sessions()
    _settle_files()
    _redigest_attempts()
    newest = op.get_bind().execute(
        sa.text(
            "SELECT agent_id, blocks FROM note_content AS own WHERE number = "
            "(SELECT max(number) FROM note_content WHERE agent_id = own.agent_id)"
        )
    )
    for agent_id, stored in newest.all():
        blocks = json.loads(stored or "[]")
        _number_todos(agent_id, blocks)
        _rename_handles(agent_id, blocks)


def _close_sessions() -> None:
    """A live session may hold files inline, or tools in forms that are gone."""
    session = _table(
        "session", "instructions", "told_instructions", archived_at=sa.DateTime(timezone=True)
    )
    op.execute(
        session.update()
        .where(session.c.archived_at.is_(None))
        .values(archived_at=datetime.now(UTC), instructions=None, told_instructions=None)
    )


def _settle_files() -> None:
    """Keep sent files from being uploaded again, as their digests cannot be made anew.

    Any other post is edited in place, once, when its subject next changes.
    """
    op.execute(
        "UPDATE part SET digest = 'settled' WHERE is_file AND digest != '' "
        "AND delivery_id IN (SELECT id FROM delivery WHERE NOT pinned)"
    )


def _redigest_attempts() -> None:
    """Keep a post that was being sent from being edited when it is found."""
    delivery = _table("delivery", "id", pinned=sa.Boolean, attempt=sa.JSON)
    under_way = sa.select(delivery.c.id, delivery.c.attempt).where(
        delivery.c.attempt.is_not(None), ~delivery.c.pinned
    )
    for id, attempt in op.get_bind().execute(under_way).all():
        if attempt and attempt["digest"]:
            fields = json.dumps(_without_defaults(attempt["post"]), sort_keys=True)
            digest = blake2b(fields.encode(), digest_size=12).hexdigest()
            renewed = attempt | {"digest": "settled" if attempt["post"]["file"] else digest}
            op.execute(delivery.update().where(delivery.c.id == id).values(attempt=renewed))


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_defaults(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_defaults(each)
        for key, each in value.items()
        if each and (key, each) != ("style", "plain")
    }


def _number_todos(agent_id: str, blocks: list[Block]) -> None:
    todo = _table("todo", "agent_id", "number", "block_id", "owner", "owner_name")
    rows = op.get_bind().execute(sa.select(todo).where(todo.c.agent_id == agent_id))
    known = {row.block_id: row.number for row in rows}
    new = [each["id"] for each in blocks if each["type"] == "todo" and each["id"] not in known]
    for number, id in enumerate(new, max(known.values(), default=0) + 1):
        op.execute(
            todo.insert().values(
                agent_id=agent_id, number=number, block_id=id, owner="", owner_name=""
            )
        )


def _rename_handles(agent_id: str, blocks: list[Block]) -> None:
    """Keep the block numbers that people last saw. A handle that was out of date stays so."""
    renamed = {_handle(each, _old_wording(each)): _handle(each, _wording(each)) for each in blocks}
    view = _table("note_view", "agent_id", "person", handles=sa.JSON)
    own = view.c.agent_id == agent_id
    for row in op.get_bind().execute(sa.select(view).where(own)).all():
        handles = {number: renamed.get(seen, seen) for number, seen in row.handles.items()}
        op.execute(view.update().where(own, view.c.person == row.person).values(handles=handles))


def _handle(block: Block, wording: str) -> str:
    return f"{block['id']}:{blake2b(wording.encode(), digest_size=6).hexdigest()}"


def _wording(block: Block) -> str:
    spans = [
        {key: value for key, value in span.items() if value or key == "text"}
        for span in block["content"]
    ]
    return json.dumps([block["type"], block.get("level"), spans], sort_keys=True)


def _old_wording(block: Block) -> str:
    spans = []
    for span in block["content"]:
        styles = ["bold", "italic"]
        styles += ["strike", "code"] if span.get("strike") or span.get("code") else []
        flags = "".join(f"{style}={span.get(style, False)}, " for style in styles)
        spans.append(f"Span(text={span['text']!r}, {flags}href={span.get('href')!r})")
    content = ", ".join(spans) + ("," if len(spans) == 1 else "")
    return f"({block['type']!r}, {block.get('level')!r}, ({content}))"
