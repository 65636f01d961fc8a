"""Signs in to an MCP server with OAuth, and keeps the tokens fresh, through the MCP SDK."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import httpx2
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken

from bot.runtimes.protocol import McpServer, RuntimeFailure

# The SDK logs a traceback for each declined or lapsed sign-in, and may quote a token response.
logging.getLogger("mcp.client.auth.oauth2").setLevel(logging.CRITICAL)

REQUEST_SECONDS = 20
HELLO = {"jsonrpc": "2.0", "id": 0, "method": "ping"}


@dataclass
class Credentials:
    """The SDK's token storage. It holds the client's registration and the tokens as JSON."""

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
        return OAuthClientInformationFull.model_validate_json(self.client) if self.client else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info.model_dump_json()


def authenticator(server: McpServer, credentials: Credentials) -> httpx2.Auth:
    """What adds a signed-in server's token to each request, and refreshes it when it is refused."""
    registered = OAuthClientInformationFull.model_validate_json(credentials.client)
    uris = registered.redirect_uris
    metadata = _metadata(str(uris[0]) if uris else "http://127.0.0.1/")
    return OAuthClientProvider(str(server.url), metadata, credentials, select_scopes=_as_offered)


async def sign_in(
    server: McpServer, redirect_uri: str, visit: Callable[[str], Awaitable[Mapping[str, str]]]
) -> Credentials:
    """Register Roost with a server and get tokens for it, or raise `RuntimeFailure`.

    `visit` has a person open an address, and returns the query that they were sent back with.
    """
    credentials = Credentials()
    returned: dict[str, str] = {}

    async def redirect(url: str) -> None:
        returned.update(await visit(url))

    async def callback() -> AuthorizationCodeResult:
        if "code" not in returned:
            raise RuntimeFailure(f"The sign-in to {server.name} was declined or did not finish.")
        return AuthorizationCodeResult(
            code=returned["code"], state=returned.get("state"), iss=returned.get("iss")
        )

    auth = OAuthClientProvider(
        str(server.url),
        _metadata(redirect_uri),
        credentials,
        redirect,
        callback,
        select_scopes=_as_offered,
    )
    headers = {**server.headers, "Accept": "application/json, text/event-stream"}
    try:
        async with httpx2.AsyncClient(auth=auth, timeout=REQUEST_SECONDS) as http:
            # Any request will do: the server's 401 is what starts the flow.
            await http.post(str(server.url), json=HELLO, headers=headers)
    except RuntimeFailure:
        raise
    except httpx2.HTTPError:
        if not credentials.tokens:
            raise RuntimeFailure(f"{server.name} cannot be reached. Check its URL.") from None
    except Exception as error:
        step = "refused the sign-in's code" if returned else "did not let Roost register with it"
        raise RuntimeFailure(
            f"{server.name} {step} ({type(error).__name__}). Try again, or give the server a "
            "token in its `headers`."
        ) from None
    if not credentials.tokens:
        raise RuntimeFailure(f"{server.name} does not ask for a sign-in, so there is none to make.")
    return credentials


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
