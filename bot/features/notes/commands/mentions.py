"""Lets a command look people up, which is too slow to do inside its transaction."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from bot.base.wording import literal
from bot.features.notes.commands.access import require_editor
from bot.kernel.call import Call, Handler, answer
from platforms.content import Later, Private, Response
from store import conversations
from store.engine.transaction import Transaction

T = TypeVar("T")


def afterwards(
    call: Call, look_up: Callable[[], Awaitable[T]], then: Callable[[Call, T], Response]
) -> Later:
    """Make a slow call, and go on with `then` in a new transaction."""

    def resume(tx: Transaction, found: T) -> Response:
        conversation = conversations.get(tx, call.conversation.id)
        return then(replace(call, tx=tx, conversation=conversation), found)

    async def later() -> Private:
        response = await call.roost.db.write(resume, await look_up())
        if isinstance(response, Later):
            return await response.answer()
        return response if isinstance(response, Private) else answer("Done.")

    return Later(later)


def with_names(handler: Handler) -> Handler:
    """Run a command that changes the note, once everyone in its text has a name and not an ID."""

    def named(call: Call) -> Response:
        unnamed = [id for id in call.mentioned if f"@{id}" in call.text]

        async def text_with_names() -> str:
            text = call.text
            for id in unnamed:
                text = text.replace(f"@{id}", f"@{literal(await call.platform.name_of(id))}")
            return text

        if not unnamed:
            return handler(call)
        require_editor(call)
        return afterwards(
            call, text_with_names, lambda call, text: handler(replace(call, text=text))
        )

    return named
