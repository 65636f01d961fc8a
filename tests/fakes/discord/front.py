"""What every request passes through: the token, rate limits and scripted faults."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.discord.rules import Refusal

LIMITS = {"send": (5, 5), "edit": (5, 5), "delete": (5, 1), "react": (1, 0.25), "pin": (5, 5)}
"""Calls, and the seconds that they are counted over, for each channel."""
GLOBAL = (50, 1)
OLD_EDITS = (3, 20)
FAULTS = {
    "denied": (403, 50013, "Missing Permissions"),
    "gone": (404, 10003, "Unknown Channel"),
    "rejected": (400, 200000, "Message was blocked by automatic moderation"),
}


class Throttled(Exception):
    def __init__(self, wait, *, code=0, everywhere=False):
        self.body = {"message": "Rate limited", "retry_after": wait, "global": everywhere}
        self.body["code"] = code


@dataclass
class Call:
    request: web.Request
    body: dict
    files: dict[str, bytes]

    def __getitem__(self, name):
        return self.request.match_info[name]

    @property
    def query(self):
        return self.request.query


def reply(data, status=200, headers=None):
    """The SDK reads JSON only under exactly this content type, with no charset."""
    headers = {"Via": "1.1 google", **(headers or {})}
    if data is None:
        return web.Response(status=204, headers=headers)
    body = json.dumps(data).encode()
    return web.Response(body=body, status=status, content_type="application/json", headers=headers)


async def read(request):
    if not request.content_type.startswith("multipart/"):
        return Call(request, await request.json() if request.body_exists else {}, {})
    parts = {
        part.name: (part.filename, await part.read()) async for part in await request.multipart()
    }
    body = json.loads(parts.pop("payload_json")[1])
    named = {f"files[{each['id']}]": each["filename"] for each in body.get("attachments", ())}
    files = {named.get(key, name): bytes(data) for key, (name, data) in parts.items()}
    return Call(request, body, files)


class Front:
    def __init__(self, chat):
        self.chat = chat
        self.windows = defaultdict(lambda: [0.0, 0])

    def spend(self, key, limit, **details):
        """Count a call, and return how many are left and for how long."""
        most, seconds = limit
        window, now = self.windows[key], time.monotonic()
        if now >= window[0]:
            window[:] = now + seconds, 0
        if window[1] >= most:
            raise Throttled(window[0] - now, **details)
        window[1] += 1
        return most - window[1], window[0] - now

    def guarded(self, handler, operation, *, authorised=True):
        async def serve(request):
            chat, headers = self.chat, {}
            route = f"{request.method} {request.match_info.route.resource.canonical}"
            name = operation or route.replace("/api/v10", "")
            try:
                call = await read(request)
                chat.calls.append(name)
                if authorised:
                    if request.headers.get("Authorization") != f"Bot {chat.token}":
                        raise Refusal(401, 0, "401: Unauthorized")
                    headers = self._admit(name, request)
                result = await self._run(handler, name, call)
                is_response = isinstance(result, web.StreamResponse)
                return result if is_response else reply(result, headers=headers)
            except Throttled as throttled:
                chat.throttled += 1
                wait = str(int(throttled.body["retry_after"]) + 1)
                return reply(throttled.body, 429, {"Retry-After": wait})
            except Refusal as refusal:
                if refusal.violation:
                    chat.violations.append(f"{name}: {refusal}")
                return reply(
                    {"code": refusal.code, "message": str(refusal)}, refusal.status, headers
                )
            except ConnectionError:
                return web.Response(status=400)
            except Exception as error:
                chat.violations.append(f"{name}: {error!r}")
                raise
            finally:
                chat.changed()

        return serve

    def _admit(self, name, request):
        most, (left, seconds) = 10_000, (9_999, 0.001)
        if name == "open_thread":
            most = self.chat.threads_per_window
            left, seconds = self.spend((name, request.match_info["channel"]), (most, 300))
        elif self.chat.rate_limits:
            self.spend("global", GLOBAL, everywhere=True)
            limit = LIMITS.get(name, GLOBAL)
            most, (left, seconds) = (
                limit[0],
                self.spend((name, request.match_info.get("channel")), limit),
            )
        return {
            "X-RateLimit-Bucket": name.replace(" ", ""),
            "X-RateLimit-Limit": str(most),
            "X-RateLimit-Remaining": str(left),
            "X-RateLimit-Reset-After": f"{seconds + 0.001:.3f}",
        }

    async def _run(self, handler, operation, call):
        chat = self.chat
        channel = chat.guild.channels.get(call.request.match_info.get("channel"))
        place = channel and channel.place
        fault = (call.files and chat.take_fault("upload", place)) or chat.take_fault(
            operation, place
        )
        if not fault:
            return await handler(call)
        chat.changed()
        if fault.kind == "429":
            raise Throttled(fault.retry_after)
        if fault.kind in FAULTS:
            raise Refusal(*FAULTS[fault.kind])
        if fault.kind == "hold":
            await fault.release.wait()
        result = None if fault.kind == "500" else await handler(call)
        chat.changed()
        if fault.kind == "stored_hold":
            await fault.release.wait()
        if fault.kind == "stored_drop" and call.request.transport:
            call.request.transport.abort()
        if fault.kind in ("500", "stored_500"):
            raise Refusal(500, 0, "500: Internal Server Error")
        return result
