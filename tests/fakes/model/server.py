"""The server: it checks a request as a provider would, then plays the script."""

import json
from functools import partial

from aiohttp import web

from tests.fakes.model.completions import Completions
from tests.fakes.model.converse import Converse
from tests.fakes.model.gemini import Gemini
from tests.fakes.model.messages import Messages
from tests.fakes.model.openrouter import OpenRouter
from tests.fakes.model.request import Request
from tests.fakes.model.responses import Responses
from tests.fakes.model.script import (
    Call,
    Cite,
    Cutoff,
    Drop,
    EarlyEnd,
    Fail,
    Garbled,
    Hold,
    Rule,
    Script,
    Think,
)
from tests.fakes.model.watched import Watched

ROUTES = {
    "/v1/chat/completions": Completions,
    "/v1/responses": Responses,
    "/v1/messages": Messages,
    "/openai/v1/chat/completions": Completions,
    "/openai/v1/responses": Responses,
    "/api/v1/chat/completions": OpenRouter,
    "/v1beta/models/{model}:streamGenerateContent": Gemini,
    "/model/{model}/converse-stream": Converse,
}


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
        self.max_bytes = 32_000_000
        self.cached_share = 0
        """The part of each request's tokens that is reported as read from the cache."""
        self.checks_schemas = False
        """True refuses a request over one careless tool schema, as OpenAI does."""
        self.has_responses = True
        """False is a gateway that has only chat completions."""
        self.numbers_calls = True
        """False gives each parallel call of a chat completion the index 0."""
        self.endings = {"reason", "done"}
        """What ends a chat completion: a finish reason, `[DONE]`, or both."""
        self.cuts_prompt_at = None
        """The window of a server that silently reads no more, as Ollama does."""
        self.parses_results = False
        """True is a gateway to Gemini, which takes a `$ref` in a JSON result for a file's name."""
        self.wants_reasoning_back = False
        """True refuses a tool call that comes back without `reasoning_content`, like DeepSeek."""
        self.default = echo
        self.requests = []
        self.keep_requests = True
        self.connections = set()
        """The address from which each request has come."""
        self.active = 0
        self.most_active = 0
        self._script = Script()

    async def __aenter__(self):
        app = web.Application(client_max_size=256 * 2**20)
        for path, dialect in ROUTES.items():
            app.router.add_post(path, partial(self._answer, dialect))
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

    def url_for(self, provider):
        """The `base_url` at which this server speaks as that provider does."""
        if provider == "openrouter":
            return f"{self.anthropic_url}/api/v1"
        return self.anthropic_url if provider in ("azure", "bedrock", "google") else self.url

    def on(self, match, *replies, times=1):
        """Script a turn whose prompt holds `match`, or whose request satisfies it.

        Each reply after the first answers the turn's next request: the one with the results of
        its tool calls, or the retry after a `Fail` or a `Drop`.
        """
        self._script.rules.append(Rule(match, replies, times))

    def _has_valid_key(self, http):
        bearer = http.headers.get("Authorization", "").removeprefix("Bearer ")
        others = map(http.headers.get, ("x-api-key", "x-goog-api-key", "api-key"))
        return self.key is None or self.key in (bearer, *others)

    async def _list_models(self, http):
        if not self._has_valid_key(http):
            dialect = Messages if "anthropic-version" in http.headers else Completions
            return _refuse(dialect, dialect.wrong_key)
        if "anthropic-version" in http.headers:
            about = {"type": "model", "display_name": "Test", "created_at": "2026-01-01T00:00:00Z"}
        else:
            about = {"object": "model", "created": 1_700_000_000, "owned_by": "test"}
        data = [{"id": name, **about} for name in sorted(self.models)]
        return web.json_response({"object": "list", "data": data, "has_more": False})

    async def _count_tokens(self, http):
        if not self._has_valid_key(http):
            return _refuse(Messages, Messages.wrong_key)
        return web.json_response({"input_tokens": len(await http.read()) // 4})

    async def _answer(self, dialect, http):
        raw = await http.read()
        if not self._has_valid_key(http):
            return _refuse(dialect, dialect.wrong_key)
        if dialect is Responses and not self.has_responses:
            raise web.HTTPNotFound
        if len(raw) > self.max_bytes:
            return _refuse(dialect, Fail(413, "Request exceeds the maximum size"))
        try:
            body = json.loads(raw)
            if "model" in http.match_info:
                body |= {"model": http.match_info["model"], "stream": True}
            answer = dialect(Request(body, len(raw), http.headers), self)
            answer.read()
        except (KeyError, TypeError, ValueError) as error:
            return _refuse(dialect, Fail(400, f"Malformed request: {error!r}"))
        if self.keep_requests:
            self.connections.add(http.transport.get_extra_info("peername"))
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
        for name, tool in request.schemas.items() if self.checks_schemas else ():
            if fault := _fault_in(tool.get("parameters") or tool.get("input_schema") or {}):
                return Fail(400, f"Invalid schema for function '{name}': {fault}.")
        return answer.refusal()

    async def _play(self, answer, http):
        """Send the script's next reply, step by step."""
        request = answer.request
        reply, *rest = self._script.replies(request) or [self.default]
        reply = reply(request) if callable(reply) else reply
        response = web.StreamResponse(headers={"Content-Type": answer.content_type})
        streaming = request.body.get("stream")
        unsent = answer.begin()

        async def flush():
            nonlocal unsent
            if streaming and answer.blocks:
                await response.prepare(http)
                await response.write(unsent.encode(answer.encoding))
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
                case Cite():
                    unsent += answer.cite(step)
                case Cutoff():
                    answer.cut_off = True
                case Hold():
                    await flush()
                    await step.wait()
                case EarlyEnd():
                    await flush()
                    return response
                case Fail() | Drop():
                    self._script.follow(request.text, rest)
                    await flush()
                    if isinstance(step, Drop):
                        http.transport.close()
                    elif response.prepared:
                        await response.write(answer.broken(step).encode(answer.encoding))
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
        await response.write_eof((unsent + answer.finish()).encode(answer.encoding))
        return response


def _fault_in(schema, top=True):
    if top and schema.keys() & {"anyOf", "oneOf", "allOf"}:
        return "schema must not have 'oneOf'/'anyOf'/'allOf' at the top level"
    if schema.get("type") == "array" and "items" not in schema:
        return "array schema missing items"
    if schema.get("type") == "any":
        return "'any' is not valid under any of the given schemas"
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    return next(filter(None, (_fault_in(each, top=False) for each in inner)), None)


def _refuse(dialect, fail):
    headers = {} if fail.retry_after is None else {"Retry-After": str(fail.retry_after)}
    return web.json_response(dialect.error(fail), status=fail.status, headers=headers)
