"""A hosted MCP server behind the SDK's own OAuth endpoints. It prints its loopback URL.

Its sign-in page agrees at once, as the account that `login_hint` names. Refresh tokens work once.
`POST /expire` ends the access tokens, and `POST /revoke` the refresh tokens too. `GET /calls` lists
who has called `whoami`, and with which note. `publish` needs the scope `write`.

- `--registered`: it registers no clients, and knows only `CLIENT_ID`.
- `--lazy`: anyone may connect and list its tools, and only a call is challenged.
- `--sse`: it speaks the older transport, at `/sse`.
"""

import json
import secrets
import socket
import sys
import time
from contextvars import ContextVar
from typing import Annotated

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

CLIENT_ID, CLIENT_SECRET = "roost-at-the-garden", "dummy-client-secret"
ANONYMOUS = "anonymous"
at_the_browser = ContextVar("at_the_browser")


class Accounts:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued = []

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client.model_copy(update={"scope": "read write"})

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            client_id=client.client_id,
            expires_at=time.time() + 300,
            subject=at_the_browser.get(),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        del self.codes[code.code]
        return self._issue(code)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        return self._issue(token)

    async def load_access_token(self, token):
        if token == ANONYMOUS:
            return AccessToken(token=token, client_id=token, scopes=[])
        return self.access.get(token)

    def _issue(self, grant):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        granted = grant.model_dump(include={"client_id", "scopes", "subject"})
        self.access[access] = AccessToken(token=access, **granted)
        self.refresh[refresh] = RefreshToken(token=refresh, **granted)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


def behind_gateway(app, accounts):
    """Add what hosted servers put in front of the SDK: checks that depend on the request's body."""

    async def gateway(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        at_the_browser.set(request.query_params.get("login_hint", "garden"))
        if (request.method, request.url.path) != ("POST", "/mcp"):
            return await app(scope, receive, send)
        unread = [{"type": "http.request", "body": await request.body()}]
        message = json.loads(await request.body())
        token = accounts.access.get(request.headers.get("authorization", "")[len("Bearer ") :])
        if message.get("method") != "tools/call":
            if "--lazy" in sys.argv:
                others = [each for each in scope["headers"] if each[0] != b"authorization"]
                scope["headers"] = [*others, (b"authorization", f"Bearer {ANONYMOUS}".encode())]
        elif token and message["params"]["name"] == "publish" and "write" not in token.scopes:
            challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'}
            return await Response(status_code=403, headers=challenge)(scope, receive, send)

        async def again():
            return unread.pop() if unread else await receive()

        return await app(scope, again, send)

    return gateway


class Sowing(BaseModel):
    rows: int
    covered: bool = False


def ask_how() -> Elicit[Sowing]:
    return Elicit("How shall I sow the *kale*?", Sowing)


def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    url = f"{origin}/sse" if "--sse" in sys.argv else f"{origin}/mcp"
    accounts, calls = Accounts(), []
    accounts.clients[CLIENT_ID] = OAuthClientInformationFull(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        token_endpoint_auth_method="client_secret_post",
        redirect_uris=["http://127.0.0.1:53682/oauth/callback"],
        scope="read write",
    )
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=url,
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(
            enabled="--registered" not in sys.argv
        ),
    )
    server = MCPServer("wiki", auth_server_provider=accounts, auth=settings, log_level="ERROR")

    @server.tool()
    def whoami(note: str = "") -> str:
        """Say how the request signed in."""
        token = get_access_token()
        calls.append([token.subject, note])
        return f"You are {token.subject}, by {token.token}"

    @server.tool()
    def publish() -> str:
        """Publish a page."""
        return f"Published with {' and '.join(sorted(get_access_token().scopes))}."

    @server.tool()
    def sow(answer: Annotated[ElicitationResult[Sowing], Resolve(ask_how)]) -> str:
        """Ask how, and sow."""
        return f"Sown: {answer.data}" if answer.action == "accept" else f"Not sown: {answer.action}"

    @server.custom_route("/calls", ["GET"])
    async def called(request):
        made = JSONResponse(calls)
        calls.clear()
        return made

    @server.custom_route("/expire", ["POST"])
    async def expire(request):
        accounts.access.clear()
        return JSONResponse(accounts.issued)

    @server.custom_route("/revoke", ["POST"])
    async def revoke(request):
        accounts.refresh.clear()
        return await expire(request)

    app = server.sse_app() if "--sse" in sys.argv else server.streamable_http_app()
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(behind_gateway(app, accounts), log_level="error")).run([listener])


if __name__ == "__main__":
    serve()
