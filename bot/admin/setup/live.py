"""`doctor --live`: does in one channel what the bot will do there, then takes it away again."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from datetime import timedelta
from secrets import token_hex

from bot.admin.setup import live_canvas
from bot.base.clock import Clock
from bot.base.refusal import Refusal
from platforms.content import Button, Post, Upload
from platforms.errors import Denied, PlatformError, Uncertain
from platforms.events import Place
from platforms.protocol import Documents, Platform
from platforms.registry import spec_of
from platforms.setup import Finding

FIX = "Fix what is named above and try again. If nothing is, report this as a fault in Roost."
TITLE = "Roost's check"
CLOCK_SKEW = timedelta(minutes=2)


class Mismatch(PlatformError):
    """A call succeeded, but the platform does not show its effect."""


class LiveCheck:
    """`restarted` is a second adapter that knows nothing of the first one's calls."""

    def __init__(self, platform: Platform, restarted: Platform, channel: str, label: str) -> None:
        self._platform = platform
        self._restarted = restarted
        self._channel = Place(channel)
        self._label = label
        self._since = Clock().now() - CLOCK_SKEW
        self._findings: list[Finding] = []
        self._tidying = AsyncExitStack()
        self._left_behind = False
        self._made_thread = False
        self._root = ""
        self._root_key = token_hex(12)
        self._root_post = Post(f"{TITLE} {token_hex(4)}. This goes in a moment.")

    async def run(self) -> list[Finding]:
        async with self._tidying:
            if not await self._try("post", self._post):
                return self._findings
            for step, work in (
                ("recovery", self._recover),
                ("edit", self._edit),
                ("react", self._react),
                ("thread", self._thread),
                ("file", self._upload),
                ("note", self._note),
            ):
                await self._try(step, work)
        if not self._left_behind:
            detail = "Deleted all that it posted."
            if self._made_thread and spec_of(self._platform.name).threads_outlive_root:
                detail += f" The empty thread “{TITLE}” stays, as the bot may not delete threads."
            self._found("clean up", True, detail)
        return self._findings

    async def _post(self) -> str:
        self._root = await self._send(self._channel, self._root_post, self._root_key)
        return "Posted a message."

    async def _recover(self) -> str:
        """Look for the first post as Roost does after a crash, to learn whether it was sent."""
        found = await self._restarted.find(
            self._channel, self._root_post, self._root_key, self._since + CLOCK_SKEW, ()
        )
        if found != self._root:
            raise Mismatch(
                "The post cannot be found again, so a crash could repeat an answer. "
                "Is this machine's clock right?"
            )
        return "Found that post again, as after a crash."

    async def _edit(self) -> str:
        """Edit in as long a text as one post holds. Emoji take more room than they seem to."""
        word = token_hex(4)
        opening = f"{TITLE} {word}, with **bold**, `code` and a button.\n\n"
        text = self._platform.split(opening + "- ✅ This goes in a moment. 🌱\n" * 500)[0]
        post = Post(text, footer="roost doctor --live", buttons=(Button("A button", "check"),))
        await self._platform.edit(self._channel, self._root, post)
        was_read = await self._read_back(self._channel, self._root, word)
        done = f"Edited it to {len(text):,} characters with emoji"
        return f"{done}, and read the edit back." if was_read else f"{done}."

    async def _react(self) -> str:
        for active in (True, False):
            await self._platform.react(self._channel, self._root, "👍", active)
        return "Added and removed a reaction."

    async def _thread(self) -> str:
        thread = Place(self._channel.channel, self._root)
        word = token_hex(4)
        await self._platform.open_thread(thread, TITLE)
        self._made_thread = True
        reply = await self._send(thread, Post(f"A reply, {word}."))
        was_read = await self._read_back(thread, reply, word)
        return (
            "Replied in a thread, and read the reply back." if was_read else "Replied in a thread."
        )

    async def _upload(self) -> str:
        await self._send(self._channel, Post(file=Upload("check.txt", TITLE.encode())))
        return "Posted a file."

    async def _note(self) -> str:
        if documents := self._platform.documents:
            try:
                document = await documents.create(
                    self._channel.channel, TITLE, live_canvas.first_version()
                )
            except Denied as error:
                fix = "Unless the channel already has the note's canvas, the note will be a pin."
                self._found("canvas", True, str(error), fix)
            else:
                self._tidy(f"the canvas “{TITLE}”", lambda: documents.delete(document))
                return await self._rewrite(documents, document)
        await self._platform.pin(self._channel, self._root)
        return "Pinned a message."

    async def _rewrite(self, documents: Documents, document: str) -> str:
        try:
            changed = await live_canvas.round_trip(documents, document, TITLE)
        except Refusal as error:
            raise Mismatch(f"The canvas cannot be read back as a note: {error}") from None
        if changed:
            raise Mismatch(
                f"A sample note came back from the canvas changed in {', '.join(changed)}."
            )
        return f"Wrote a canvas, and read it back whole: {', '.join(live_canvas.SAMPLE)}."

    async def _send(self, place: Place, post: Post, key: str | None = None) -> str:
        try:
            id = await self._platform.send(place, post, key or token_hex(12))
        except Uncertain:
            self._report_leftover("a post that may have arrived", "A post was not confirmed.")
            raise
        what = f"the post {self._platform.link(place, id)}".strip() if post.text else "check.txt"
        self._tidy(what, lambda: self._platform.delete(place, id))
        return id

    async def _read_back(self, place: Place, id: str, word: str) -> bool:
        """Check that history shows the post with this word. False if there is no history."""
        reader = self._platform.history_reader
        if reader is None:
            return False
        history = await reader.history(place, self._since)
        if not any(message.id == id and word in message.text for message in history):
            raise Mismatch("History does not show the post. Is this machine's clock right?")
        return True

    async def _try(self, step: str, work: Callable[[], Awaitable[str]]) -> bool:
        try:
            self._found(step, True, await work())
        except PlatformError as error:
            self._found(step, False, str(error), FIX)
        return self._findings[-1].ok

    def _tidy(self, what: str, remove: Callable[[], Awaitable[None]]) -> None:
        @self._tidying.push_async_callback
        async def tidy() -> None:
            try:
                await remove()
            except PlatformError as error:
                self._report_leftover(what, str(error))

    def _report_leftover(self, what: str, cause: str) -> None:
        self._left_behind = True
        self._found("clean up", False, cause, f"It left {what} there. Delete it by hand.")

    def _found(self, step: str, ok: bool, detail: str, fix: str = "") -> None:
        self._findings.append(Finding(f"{self._label}, {step}", ok, detail, fix))
