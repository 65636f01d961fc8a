"""Responds to one interaction: first within three seconds, then any number of times."""

import logging
from collections.abc import Sequence
from functools import partial

from platforms.content import Form, Option, Post, Upload
from platforms.discord.api import Api, Json, with_retries
from platforms.discord.outgoing import EPHEMERAL, label, message_body, modal_body
from platforms.errors import PlatformError, Rejected

log = logging.getLogger(__name__)

# Discord's numbers for the kinds of interaction, and for the kinds of first response.
COMMAND, COMPONENT, AUTOCOMPLETE, SUBMISSION = 2, 3, 4, 5
MESSAGE, THINKING, DEFERRED_UPDATE, UPDATE, CHOICES, MODAL = 4, 5, 6, 7, 8, 9

CALLBACK = "/interactions/{webhook_id}/{webhook_token}/callback"
FOLLOW_UP = "/webhooks/{webhook_id}/{webhook_token}"
ORIGINAL = FOLLOW_UP + "/messages/@original"


class Responder:
    """Answers one interaction, so that only the person behind it sees the answer."""

    def __init__(self, api: Api, interaction: Json) -> None:
        self._api = api
        self._interaction = interaction
        self._thinking = False
        self.acknowledged = False

    @property
    def can_open_form(self) -> bool:
        return not self.acknowledged and self._interaction["type"] != SUBMISSION

    async def defer(self) -> None:
        """Acknowledge the interaction, and leave its answer for later.

        Never raises, since the work that the person asked for must go on regardless.
        """
        if self.acknowledged:
            return
        try:
            if self._interaction["type"] == AUTOCOMPLETE:
                await self.suggest(())
            elif "message" in self._interaction:
                await self._respond(DEFERRED_UPDATE)
            else:
                self._thinking = True
                await self._respond(THINKING, {"flags": EPHEMERAL})
        except PlatformError as error:
            log.warning("Could not acknowledge an interaction. %s", error)

    async def finish(self) -> None:
        """End with nothing to show."""
        await self.defer()
        if self._thinking:
            await self._call("DELETE", ORIGINAL)

    async def open(self, form: Form) -> None:
        try:
            await self._respond(MODAL, modal_body(form))
        except Rejected as error:
            await self.show([Post(f"The form cannot be shown. {error}")])

    async def suggest(self, options: Sequence[Option]) -> None:
        if not self.acknowledged:
            usable = [option for option in options if 0 < len(option.value) <= 100]
            choices = [{"name": label(o.label, 100), "value": o.value} for o in usable[:25]]
            await self._respond(CHOICES, {"choices": choices})

    async def show(self, posts: Sequence[Post], *, replace: bool = False) -> None:
        """Show posts privately. With `replace`, the first takes the clicked answer's place."""
        # A public post is never replaced: everyone would see the answer.
        source = self._interaction.get("message", {})
        replace = replace and bool(source.get("flags", 0) & EPHEMERAL)
        if not posts:
            await self.finish()
        for post in posts:
            if post.file:
                # An upload may take longer than the three seconds.
                await self.defer()
            try:
                await self._show(post, replace)
            except Rejected as error:
                await self._show(Post(f"The answer cannot be shown. {error}"), replace=False)
            replace = False

    async def _show(self, post: Post, replace: bool) -> None:
        body = message_body(post)
        private = body | {"flags": body["flags"] | EPHEMERAL}
        if not self.acknowledged:
            await self._respond(UPDATE if replace else MESSAGE, body if replace else private)
        elif replace or self._thinking:
            await self._call("PATCH", ORIGINAL, body, post.file)
            self._thinking = False
        else:
            await self._call("POST", FOLLOW_UP, private, post.file)

    async def _respond(self, type: int, data: Json | None = None) -> None:
        """Give the first response. If Discord rejects it, another may still be given."""
        self.acknowledged = True
        try:
            await self._call("POST", CALLBACK, {"type": type, **({"data": data} if data else {})})
        except Rejected:
            self.acknowledged = False
            raise

    async def _call(
        self, method: str, path: str, body: Json | None = None, file: Upload | None = None
    ) -> None:
        ids = {
            "webhook_id": self._interaction["id" if path == CALLBACK else "application_id"],
            "webhook_token": self._interaction["token"],
        }
        await with_retries(partial(self._api.call, method, path, body, file, **ids))
