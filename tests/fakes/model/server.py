"""The server: it checks a request as a provider would, then plays the script."""

import json
from functools import partial

from aiohttp import web

from tests.fakes.model.completions import Completions
from tests.fakes.model.messages import Messages
from tests.fakes.model.request import Request
from tests.fakes.model.responses import Responses
from tests.fakes.model.script import Call, Cutoff, Drop, Fail, Garbled, Hold, Rule, Script, Think
from tests.fakes.model.watched import Watched

WRONG_KEY = Fail(401, "Incorrect API key provided.", "invalid_api_key")


def echo(request):
    return "Re: " + request.prompt.rstrip().rpartition("\n")[2]


class FakeModel(Watched):
    """A model server on loopback. It records `requests`, and echoes any that is not scripted."""

    def __init__(self):
        super().__init__()
        self.key = "sk-test-model-key"
        """None takes any key, as a local server does."""
        self.models = {"test-model"}
        self.window = 200_000
        self.takes_files = True
        """False refuses images and PDFs, as a text-only model does."""
        self.default = echo
        self.requests = []
        self.keep_requests = True
        self.active = 0
        self.most_active = 0
        self._script = Script()

    async def __aenter__(self):
        app = web.Application(client_max_size=256 * 2**20)
        app.router.add_post("/v1/chat/completions", partial(self._answer, Completions))
        app.router.add_post("/v1/responses", partial(self._answer, Responses))
        app.router.add_post("/v1/messages", partial(self._answer, Messages))
        app.router.add_post("/v1/messages/count_tokens", self._count_tokens)
        app.router.add_get("/v1/models", self._list_models)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.anthropic_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.anthropic_url}/v1"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    def on(self, match, *replies, times=1):
        """Script a turn whose prompt holds `match`, or whose request satisfies it.

        Each reply after the first answers the turn's next request: the one with the results of
        its tool calls, or the retry after a `Fail` or a `Drop`.
        """
        self._script.rules.append(Rule(match, replies, times))

    def _has_valid_key(self, http):
        bearer = http.headers.get("Authorization", "").removeprefix("Bearer ")
        return self.key is None or self.key in (bearer, http.headers.get("x-api-key"))

    async def _list_models(self, http):
        if not self._has_valid_key(http):
            dialect = Messages if "anthropic-version" in http.headers else Completions
            return _refuse(dialect, WRONG_KEY)
        if "anthropic-version" in http.headers:
            about = {"type": "model", "display_name": "Test", "created_at": "2026-01-01T00:00:00Z"}
        else:
            about = {"object": "model", "created": 1_700_000_000, "owned_by": "test"}
        data = [{"id": name, **about} for name in sorted(self.models)]
        return web.json_response({"object": "list", "data": data, "has_more": False})

    async def _count_tokens(self, http):
        if not self._has_valid_key(http):
            return _refuse(Messages, WRONG_KEY)
        return web.json_response({"input_tokens": len(await http.read()) // 4})

    async def _answer(self, dialect, http):
        raw = await http.read()
        if not self._has_valid_key(http):
            return _refuse(dialect, WRONG_KEY)
        try:
            answer = dialect(Request(json.loads(raw), len(raw), http.headers))
            answer.read()
        except (KeyError, TypeError, ValueError) as error:
            return _refuse(dialect, Fail(400, f"Malformed request: {error!r}"))
        if self.keep_requests:
            self.requests.append(answer.request)
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        self.changed()
        try:
            if fail := self._refusal_for(answer):
                return _refuse(dialect, fail)
            return await self._play(answer, http)
        finally:
            self.active -= 1
            self.changed()

    def _refusal_for(self, answer):
        """The error that a real provider would give for this request, if any."""
        request = answer.request
        if request.model not in self.models:
            return Fail(404, f"The model `{request.model}` does not exist.", "model_not_found")
        if call_id := request.unpaired_call():
            return Fail(400, f"Each tool call must be followed by its result: {call_id}")
        if (request.images or request.documents) and not self.takes_files:
            return Fail(400, "Invalid content type. image_url is only supported by certain models.")
        if request.tokens > self.window:
            return answer.overflow(self.window)
        return None

    async def _play(self, answer, http):
        """Send the script's next reply, step by step."""
        request = answer.request
        reply, *rest = self._script.replies(request) or [self.default]
        reply = reply(request) if callable(reply) else reply
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        streaming = request.body.get("stream")
        unsent = answer.begin()

        async def flush():
            nonlocal unsent
            if streaming and answer.blocks:
                await response.prepare(http)
                await response.write(unsent.encode())
                unsent = ""

        for step in reply if isinstance(reply, list) else [reply]:
            match step:
                case str():
                    unsent += answer.add("text", step)
                case Think():
                    unsent += answer.add("think", step.text)
                case Call():
                    name = request.tool_named(step.name)
                    unsent += answer.add("call", json.dumps(step.arguments), name)
                case Garbled():
                    unsent += answer.add("call", step.text, step.name)
                case Cutoff():
                    answer.cut_off = True
                case Hold():
                    await flush()
                    await step.wait()
                case Fail() | Drop():
                    self._script.follow(request.text, rest)
                    await flush()
                    if isinstance(step, Drop):
                        http.transport.close()
                    elif response.prepared:
                        await response.write(answer.broken(step).encode())
                    else:
                        return _refuse(answer, step)
                    return response
                case _:
                    raise TypeError(f"Not a step: {step!r}")
        if answer.calls:
            self._script.follow(answer.calls[0].id, rest)
        if not streaming:
            return web.json_response(answer.whole())
        await response.prepare(http)
        await response.write_eof((unsent + answer.finish()).encode())
        return response


def _refuse(dialect, fail):
    headers = {} if fail.retry_after is None else {"Retry-After": str(fail.retry_after)}
    return web.json_response(dialect.error(fail), status=fail.status, headers=headers)
