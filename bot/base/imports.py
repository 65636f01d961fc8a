"""Imports heavy libraries off the event loop, one at a time."""

import asyncio
import importlib
import threading
from types import ModuleType

# Two threads that enter one package through different modules can deadlock, as in `mcp`.
_ONE_AT_A_TIME = threading.Lock()


async def load(name: str) -> ModuleType:
    def locked() -> ModuleType:
        with _ONE_AT_A_TIME:
            return importlib.import_module(name)

    return await asyncio.to_thread(locked)
