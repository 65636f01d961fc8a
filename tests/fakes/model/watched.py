"""A base for fakes whose state a test waits on."""

import asyncio


class Watched:
    """Lets a test wait for a recorder to reach some state."""

    def __init__(self):
        self._change = asyncio.Event()

    def changed(self):
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, condition, timeout=90):
        """Wait until `condition()` is true, and return its value."""
        async with asyncio.timeout(timeout):
            while not (value := condition()):
                await self._change.wait()
        return value
