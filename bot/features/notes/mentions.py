"""Puts names in place of the IDs of the people whom a command mentions."""

from collections.abc import Callable
from dataclasses import replace

from bot.base.wording import literal
from bot.kernel.call import Call, Handler, answer
from platforms.content import Later, Private, Response
from store import conversations
from store.database import Transaction


def with_names(handler: Callable[[Call], Response]) -> Handler:
    """Run a command once everyone in its text has a name, which may take a slow call."""

    def named(call: Call) -> Response:
        unnamed = [id for id in call.mentioned if f"@{id}" in call.text]
        if not unnamed:
            return handler(call)

        def resume(tx: Transaction, text: str) -> Private:
            conversation = conversations.get(tx, call.conversation.id)
            response = handler(replace(call, tx=tx, conversation=conversation, text=text))
            return response if isinstance(response, Private) else answer("Done.")

        async def later() -> Private:
            text = call.text
            for id in unnamed:
                text = text.replace(f"@{id}", f"@{literal(await call.platform.name_of(id))}")
            return await call.roost.db.write(resume, text)

        return Later(later)

    return named
