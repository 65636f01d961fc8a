"""Mends two faults of chat-completions streams, which cannot be seen once the SDK has parsed them.

Some servers give every parallel tool call the index 0, so that the calls would be merged. And a
stream that just stops would pass for a whole answer, as the SDK does not say if it saw `[DONE]`.
"""

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx2


class StreamMendingClient(httpx2.AsyncClient):
    """An HTTP client that passes each chat-completions stream through `_MendedStream`."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        if not (is_stream and request.url.path.endswith("/chat/completions")):
            return response
        # The mended stream is no longer compressed, nor of the same length.
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):
            headers.pop(name, None)
        return httpx2.Response(
            response.status_code, headers=headers, stream=_MendedStream(response), request=request
        )


class _MendedStream(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response
        self._data = response.aiter_bytes()
        """After `[DONE]`, the SDK reads on to the end, which frees the connection for reuse."""
        self._has_ended = False
        """The server has sent a finish reason or `[DONE]`. Either will do."""
        self._calls = 0
        self._open_calls: dict[object, tuple[str | None, int]] = {}
        """By the server's index, the ID of its latest call there, and the index given to that."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        unfinished = b""
        async for data in self._data:
            *lines, unfinished = (unfinished + data).split(b"\n")
            yield b"".join(self._mended(line) + b"\n" for line in lines)
        yield self._mended(unfinished) + b"\n\n"
        if not self._has_ended:
            raise httpx2.RemoteProtocolError("The stream ended before the answer did.")

    async def aclose(self) -> None:
        await self._response.aclose()

    def _mended(self, line: bytes) -> bytes:
        data = line.removeprefix(b"data:").strip()
        if data == b"[DONE]":
            self._has_ended = True
        if not data.startswith(b"{"):
            return line
        try:
            chunk = json.loads(data)
        except ValueError:
            return line
        match chunk:
            case {"choices": [{"finish_reason": str(reason)}, *_]} if reason:
                self._has_ended = True
        match chunk:
            case {"choices": [{"delta": {"tool_calls": [*calls]}}, *_]}:
                for call in calls:
                    call["index"] = self._index_of(call)
                return b"data: " + json.dumps(chunk).encode()
        return line

    def _index_of(self, call: dict[str, Any]) -> int:
        """A piece that names a tool under a new ID begins a call. Any other continues one."""
        theirs = call.get("index")
        known = self._open_calls.get(theirs)
        names_tool = bool((call.get("function") or {}).get("name"))
        if known is None or (names_tool and call.get("id") and call["id"] != known[0]):
            known = self._open_calls[theirs] = (call.get("id"), self._calls)
            self._calls += 1
        return known[1]
