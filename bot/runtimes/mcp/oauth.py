"""Signs in to an MCP server with OAuth, and keeps the tokens fresh, through the MCP SDK.

The SDK starts a flow only on a refusal. Roost hands it one, so that a person can sign in at
another time, and in another process, than the call that was refused.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass

import httpx2
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider, OAuthRegistrationError
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken

from bot.runtimes.protocol import McpServer, RuntimeFailure

# The SDK logs a traceback for each declined or lapsed sign-in, and may quote a token response.
logging.getLogger("mcp.client.auth.oauth2").setLevel(logging.CRITICAL)

REQUEST_SECONDS = 20
UNAUTHORIZED = 401
GOOGLE_OFFLINE = {"access_type": "offline", "prompt": "consent"}
PROBES = (
    {"method": "tools/list"},
    {"method": "tools/call", "params": {"name": "roost-sign-in-probe", "arguments": {}}},
)
"""Requests that do nothing. Some servers challenge only a call, so one names no real tool."""


@dataclass
class Credentials:
    """The SDK's token storage. It holds the client's registration and the tokens as JSON."""

    server: McpServer
    client: str = ""
    tokens: str = ""
    on_refresh: Callable[[str, str], Awaitable[None]] | None = None
    """Is given the old tokens and the new."""
    previous: str = ""
    """The tokens before the last refresh, which may not have been stored yet."""

    async def get_tokens(self) -> OAuthToken | None:
        return OAuthToken.model_validate_json(self.tokens) if self.tokens else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.previous = self.tokens
        self.tokens = tokens.model_dump_json()
        if self.on_refresh:
            await self.on_refresh(self.previous, self.tokens)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        if not self.client:
            return None
        client = OAuthClientInformationFull.model_validate_json(self.client)
        if self.server.client_id:  # Its secret stays in the config, where it can be changed.
            client.client_secret = self.server.client_secret
        return client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        left_out = {"client_secret"} if self.server.client_id else None
        self.client = client_info.model_dump_json(exclude=left_out)


class SignedIn(httpx2.Auth):
    """Adds one account's token to each request, and refreshes it when it is refused.

    The SDK's own provider holds a lock for a whole request, so a call that elicits would wait for
    ever to send its answer.
    """

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._refreshing = asyncio.Lock()

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        sent = self._sign(request)
        response = yield request
        if response.status_code != UNAUTHORIZED:
            return
        async with self._refreshing:
            if self.credentials.tokens == sent:
                await self._refresh(response.headers.get("WWW-Authenticate", ""))
        if self._sign(request) != sent:
            yield request

    def _sign(self, request: httpx2.Request) -> str:
        tokens = self.credentials.tokens
        access = OAuthToken.model_validate_json(tokens).access_token
        request.headers["Authorization"] = f"Bearer {access}"
        return tokens

    async def _refresh(self, challenge: str) -> None:
        credentials = self.credentials
        uris = OAuthClientInformationFull.model_validate_json(credentials.client).redirect_uris
        metadata = _metadata(str(uris[0]) if uris else "http://127.0.0.1/")
        url = str(credentials.server.url)
        provider = OAuthClientProvider(url, metadata, credentials, select_scopes=_as_offered)
        # If it fails, the server's refusal stands. One that cannot be reached is no refusal.
        try:
            await _get_tokens(provider, credentials, challenge)
        except httpx2.HTTPError:
            raise
        except Exception:
            return


async def sign_in(
    server: McpServer,
    redirect_uri: str,
    visit: Callable[[str], Awaitable[Mapping[str, str]]],
    *,
    earlier: str = "",
    challenge: str = "",
) -> Credentials:
    """Get tokens for a server, registering Roost if need be, or raise `RuntimeFailure`.

    `visit` has a person open an address, and returns the query that they were sent back with.
    The scopes of the `earlier` tokens are kept, and those that `challenge` asks for are added.
    """
    credentials = Credentials(server)
    returned: dict[str, str] = {}
    if server.client_id:
        client = {"client_id": server.client_id, "redirect_uris": [redirect_uri]}
        await credentials.set_client_info(OAuthClientInformationFull.model_validate(client))

    async def select_scopes(offered: list[str]) -> list[str]:
        granted = earlier and OAuthToken.model_validate_json(earlier).scope
        # A server that names no scope in its challenge is taken to offer all that it has.
        is_wanted = "scope=" in challenge or not server.scopes
        return [*(granted or "").split(), *server.scopes, *(offered if is_wanted else ())]

    async def redirect(url: str) -> None:
        if server.client_id and (client := provider.context.client_info):
            client.token_endpoint_auth_method = _auth_method(server, provider)
            await credentials.set_client_info(client)
        if url.startswith("https://accounts.google.com/"):  # Or it gives no refresh token.
            url = str(httpx2.URL(url).copy_merge_params(GOOGLE_OFFLINE))
        returned.update(await visit(url))

    async def callback() -> AuthorizationCodeResult:
        if "code" not in returned:
            raise RuntimeFailure(f"The sign-in to {server.name} was declined or did not finish.")
        return AuthorizationCodeResult(
            code=returned["code"], state=returned.get("state"), iss=returned.get("iss")
        )

    provider = OAuthClientProvider(
        str(server.url),
        _metadata(redirect_uri),
        credentials,
        redirect,
        callback,
        select_scopes=select_scopes,
    )
    found = None
    try:
        found = await probe(server)
        # A challenge for wider scopes need not say again where the server's metadata is.
        await _get_tokens(provider, credentials, ", ".join(filter(None, [challenge, found])))
    except RuntimeFailure:
        raise
    except httpx2.HTTPError:
        raise RuntimeFailure(f"{server.name} cannot be reached. Check its URL.") from None
    except Exception as error:
        if returned:
            fix = "Check its `client_id` and `client_secret`." if server.client_id else "Try again."
            cause = f"refused the sign-in's code ({type(error).__name__}). {fix}"
        elif found is None and not challenge and not provider.context.oauth_metadata:
            cause = "does not ask for a sign-in, so there is none to make."
        elif isinstance(error, OAuthRegistrationError):
            cause = (
                "did not let Roost register with it. An owner can register an app there, with the "
                f"redirect address `{redirect_uri}`, and put its `client_id` and `client_secret` "
                "in the config."
            )
        else:
            cause = (
                f"describes its sign-in in a way that Roost cannot trust ({type(error).__name__}). "
                "Check its URL, or give the server a token in its `headers`."
            )
        raise RuntimeFailure(f"{server.name} {cause}") from None
    return credentials


async def probe(server: McpServer) -> str | None:
    """The challenge with which a server refuses a stranger, if it does."""
    headers = {**server.headers, "Accept": "application/json, text/event-stream"}
    async with httpx2.AsyncClient(timeout=REQUEST_SECONDS, headers=headers) as http:
        for request in PROBES:
            body = {"jsonrpc": "2.0", "id": 0, **request}
            async with http.stream("POST", str(server.url), json=body) as response:
                if response.status_code == UNAUTHORIZED:
                    return response.headers.get("WWW-Authenticate", "")
    return None


async def _get_tokens(
    provider: OAuthClientProvider, credentials: Credentials, challenge: str
) -> None:
    """Tell the SDK that it was refused, and make its requests until it has new tokens."""
    before = credentials.tokens
    refused = httpx2.Request("POST", str(credentials.server.url))
    headers = {"WWW-Authenticate": challenge or "Bearer"}
    response = httpx2.Response(UNAUTHORIZED, headers=headers, request=refused)
    async with (
        httpx2.AsyncClient(timeout=REQUEST_SECONDS) as http,
        contextlib.aclosing(provider.async_auth_flow(refused)) as flow,
    ):
        await anext(flow)
        request = await flow.asend(response)
        while credentials.tokens == before:
            request = await flow.asend(await http.send(request))


def _auth_method(server: McpServer, provider: OAuthClientProvider) -> str:
    """How a client from the config proves itself. Basic is the default of RFC 8414."""
    if not server.client_secret:
        return "none"
    metadata = provider.context.oauth_metadata
    supported = (metadata and metadata.token_endpoint_auth_methods_supported) or ()
    return "client_secret_post" if "client_secret_post" in supported else "client_secret_basic"


def _metadata(redirect_uri: str) -> OAuthClientMetadata:
    return OAuthClientMetadata.model_validate(
        {
            "client_name": "Roost",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
        }
    )


async def _as_offered(scopes: list[str]) -> list[str]:
    return scopes
