"""Make each channel its own audience, and record what sessions and workspaces have read."""

import json
from bisect import bisect_right
from collections import defaultdict
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

Place = tuple[str, str]
"""A platform and a channel."""


def upgrade() -> None:
    op.drop_table("channel_access")
    op.create_table(
        "sight",
        sa.Column("viewer", sa.String(), nullable=False),
        sa.Column("platform", sa.String(), nullable=False),
        sa.Column("readers", sa.String(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("withheld", sa.JSON(), nullable=False),
        sa.Column("threads", sa.JSON(), nullable=False),
        sa.Column("holds_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_outdated", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("viewer", name=op.f("pk_sight")),
    )
    op.create_table(
        "workspace",
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("audience", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("has_read", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name=op.f("fk_workspace_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "name", name=op.f("pk_workspace")),
    )
    op.create_index(op.f("ix_workspace_audience"), "workspace", ["audience"])
    for table, column in (("agent", "note_belongs_to"), ("session", "has_read")):
        op.add_column(table, sa.Column(column, sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("note_draft", sa.Column("request", sa.String(), nullable=True))
    op.add_column(
        "personal_token",
        sa.Column("reads_beyond_main", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    _keep_workspaces()
    for main in _rows("SELECT * FROM conversation WHERE id = agent_id"):
        _Main(main).give_back()
    _split_audiences()
    _place_facts()


def _rows(query: str, **values: object) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query), values))


def _run(statement: str, each: list[dict[str, Any]]) -> None:
    if each:
        op.get_bind().execute(sa.text(statement), each)


def _keep_workspaces() -> None:
    """Their folders are named for the old audiences, and all but guests read what was pooled."""
    op.execute(
        "UPDATE session SET audience = (SELECT audience FROM conversation "
        "WHERE conversation.id = conversation_id) WHERE audience IS NULL"
    )
    op.execute(
        """UPDATE session SET has_read = '["home"]' WHERE conversation_id IN """
        "(SELECT id FROM conversation WHERE scope != 'guest')"
    )
    op.execute(
        "INSERT INTO workspace (agent_id, name, audience, number, has_read) "
        """SELECT id, 'home', 'home', 0, '["home"]' FROM agent"""
    )
    op.execute(
        "INSERT INTO workspace (agent_id, name, audience, number, has_read) "
        "SELECT agent_id, audience, 'channel:' || platform || ':' || channel, 0, '[]' "
        "FROM conversation WHERE audience LIKE 'guest:%' AND thread = ''"
    )


def _split_audiences() -> None:
    connection = op.get_bind()
    op.execute(
        "UPDATE conversation SET audience = 'channel:' || platform || ':' || channel "
        "WHERE setting = 'channel'"
    )
    op.execute(
        "UPDATE memory SET audience = 'channel:' || substr(audience, 7) "
        "WHERE audience LIKE 'guest:%'"
    )
    homes = defaultdict(list)
    for agent_id, audience in connection.execute(
        sa.text(
            "SELECT agent_id, audience FROM conversation WHERE scope = 'home' AND thread = '' "
            "AND platform != 'terminal' ORDER BY audience"
        )
    ):
        homes[agent_id].append(audience)
    for agent_id, audiences in homes.items():
        connection.execute(
            sa.text("UPDATE agent SET note_belongs_to = :audiences WHERE id = :id"),
            {"id": agent_id, "audiences": json.dumps(audiences)},
        )


def _place_facts() -> None:
    """Give each pooled fact to the channel of the run that saved it.

    Reflection read every home, a fact that was ever forgotten names the run that forgot it, and
    the terminal has no readers of its own. Those stay pooled, as do facts whose run is gone.
    """
    source = (
        "SELECT conversation.audience FROM run JOIN conversation "
        "ON conversation.id = run.conversation_id WHERE run.id = memory.run_id "
        "AND run.kind != 'reflection' AND conversation.platform != 'terminal'"
    )
    op.execute(
        f"UPDATE memory SET audience = ({source}) "
        f"WHERE audience = 'home' AND NOT forgotten AND NOT overruled AND EXISTS ({source})"
    )


class _Main:
    """An agent's main conversation, which followed its first home from channel to channel.

    It took its history along, and absorbed any conversation that was already there. Of that one,
    a row without a place is left, deleted at the time of the move.
    """

    def __init__(self, row: Any) -> None:
        self._id, self._place = row.id, (row.platform, row.channel)
        self._top_levels: dict[Place, str] = {self._place: row.id}
        self._absorbed = self._select(
            "id, platform, channel, deleted_at FROM conversation WHERE agent_id = :main "
            "AND thread IS NULL AND parent_id IS NULL AND deleted_at IS NOT NULL"
        )
        dms = {
            *map(tuple, _rows("SELECT platform, channel FROM conversation WHERE setting = 'dm'"))
        }
        posts = self._select(
            "message.id, message.sent_at, imported, platform, channel FROM message JOIN part "
            "ON part.message_id = message.id WHERE conversation_id = :main ORDER BY position DESC"
        )
        posts = [post for post in posts if (post.platform, post.channel) not in dms]
        self._posted_in: dict[int, Place] = {p.id: (p.platform, p.channel) for p in posts}
        arrived = {(each.platform, each.channel): each.deleted_at for each in self._absorbed}
        self._whereabouts = sorted(
            [(moment, place) for place, moment in arrived.items()]
            + [
                (post.sent_at, place)
                for post in posts
                if not post.imported
                and arrived.get(place := self._posted_in[post.id], post.sent_at) <= post.sent_at
            ]
        )
        """Each time at which main is known to have been in a channel."""

    def give_back(self) -> None:
        """Put all that it took along in a conversation of the channel where it was made."""
        for thread in self._select(
            "id, platform, channel FROM conversation WHERE parent_id = :main"
        ):
            if (place := (thread.platform, thread.channel)) != self._place:
                self._move("conversation", {thread.id: place}, "parent_id")
        if {*self._posted_in.values(), *self._top_levels} != {self._place}:
            self._give_back_history()
        for each in self._absorbed:
            ids = {"old": each.id, "new": self._top_level((each.platform, each.channel))}
            for table, column in (
                ("reminder", "conversation_id"),
                ("automation", "conversation_id"),
                ("automation", "to_id"),
                ("todo", "home_id"),
            ):
                _run(f"UPDATE {table} SET {column} = :new WHERE {column} = :old", [ids])

    def _give_back_history(self) -> None:
        said = self._select("id, run_id, link, sent_at FROM message WHERE conversation_id = :main")
        ran = self._select(
            "id, reply_id, queued_at, ended_at FROM run WHERE conversation_id = :main"
        )
        run_of = {run.reply_id: run.id for run in ran} | {
            each.id: each.run_id for each in said if each.run_id
        }
        asked_in = {run_of[id]: place for id, place in self._posted_in.items() if id in run_of}
        runs = {run.id: asked_in.get(run.id) or self._place_at(run.queued_at) for run in ran}
        messages = {
            each.id: self._posted_in.get(each.id)
            or runs.get(run_of.get(each.id))
            or self._place_at(each.sent_at)
            for each in said
        }
        linked = {each.link: messages[each.id] for each in said if each.link}
        self._move("message", messages)
        self._move("run", {run.id: runs[run.id] for run in ran if run.ended_at})
        reminders = self._select("id, link, planned_at FROM reminder WHERE conversation_id = :main")
        self._move(
            "reminder",
            {
                each.id: linked.get(each.link) or self._place_at(each.planned_at)
                for each in reminders
            },
        )
        for column in ("conversation_id", "to_id"):
            made = self._select(f"id, created_at FROM automation WHERE {column} = :main")
            self._move("automation", {a.id: self._place_at(a.created_at) for a in made}, column)

    def _select(self, query: str) -> list[Any]:
        return _rows(f"SELECT {query}", main=self._id)

    def _place_at(self, moment: Any) -> Place:
        """Where main was last known to be by then, or else where it began."""
        known = bisect_right(self._whereabouts, moment, key=lambda each: each[0])
        return self._whereabouts[max(known - 1, 0)][1] if self._whereabouts else self._place

    def _move(self, table: str, places: dict[Any, Place], column: str = "conversation_id") -> None:
        moved = [
            {"id": id, "to": self._top_level(place)}
            for id, place in places.items()
            if place != self._place
        ]
        _run(f"UPDATE {table} SET {column} = :to WHERE id = :id", moved)

    def _top_level(self, place: Place) -> str:
        """The ID of the agent's conversation in a channel, which is made if there is none."""
        if place not in self._top_levels:
            values = {"main": self._id, "platform": place[0], "channel": place[1]}
            known = _rows(
                "SELECT id FROM conversation WHERE agent_id = :main AND platform = :platform "
                "AND channel = :channel AND thread = ''",
                **values,
            )
            self._top_levels[place] = known[0].id if known else str(uuid4())
            if not known:
                _run(_COPY_OF_MAIN, [values | {"id": self._top_levels[place]}])
        return self._top_levels[place]


_COPY_OF_MAIN = """
INSERT INTO conversation (
    id, agent_id, platform, channel, thread, setting, audience, scope, title, unopened, pending,
    parent_pending, backlog, engaged, muted, choices, context_after, heard_at, active_at
)
SELECT
    :id, agent_id, :platform, :channel, '', setting, audience, scope, '', false, false,
    false, backlog, engaged, muted, choices, context_after, heard_at, active_at
FROM conversation WHERE id = :main
"""
