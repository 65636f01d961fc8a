"""What prepared queries have returned on a connection that writes, for as long as it holds."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from sqlalchemy import Connection, Engine, Table, TableClause, event
from sqlalchemy.engine.interfaces import ExecutionContext
from sqlalchemy.sql.expression import UpdateBase

MOST_FOR_A_TABLE = 100
_CHANGE_NOTHING = ("SELECT", "BEGIN", "SAVEPOINT", "RELEASE")

Answer = Sequence[Sequence[Any]]


class Answers:
    """Forgets an answer as soon as a table that it came from is written, or anything is undone.

    It watches the engine's statements, so no verb has to tell it of a change. It cannot see other
    processes, so where they may write, each transaction must begin with `forget_all`.
    """

    def __init__(self, writer: Engine) -> None:
        self._answers: dict[Hashable, Answer] = {}
        self._questions: dict[str, set[Hashable]] = {}
        """For each table, the questions whose answers came from it."""
        event.listen(writer, "before_cursor_execute", self._note_statement)
        for undoing in ("rollback", "handle_error"):
            event.listen(writer, undoing, self.forget_all)

    def recall(self, question: Hashable) -> Answer | None:
        return self._answers.get(question)

    def keep(self, question: Hashable, tables: Collection[str], answer: Answer) -> None:
        for table in tables:
            if len(self._questions.get(table, ())) >= MOST_FOR_A_TABLE:
                self._forget(table)
            self._questions.setdefault(table, set()).add(question)
        self._answers[question] = answer

    def forget_all(self, *_: object) -> None:
        self._answers.clear()
        self._questions.clear()

    def _forget(self, table: str) -> None:
        for question in self._questions.pop(table, ()):
            self._answers.pop(question, None)

    def _note_statement(
        self,
        connection: Connection,
        cursor: object,
        sql: str,
        parameters: object,
        context: ExecutionContext | None,
        many: bool,
    ) -> None:
        if sql.startswith(_CHANGE_NOTHING):
            return
        statement = context and context.compiled and context.compiled.statement
        if not isinstance(statement, UpdateBase) or not isinstance(statement.table, TableClause):
            self.forget_all()
        elif statement.is_delete and isinstance(statement.table, Table):
            self.forget_all()  # A foreign key may take other tables' rows along.
        else:
            self._forget(statement.table.name)
