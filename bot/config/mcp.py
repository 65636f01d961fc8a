"""An agent's MCP servers, with each `${VARIABLE}` filled in from the environment."""

import os.path
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bot.config.models import McpServerConfig
from bot.config.problems import Problems, masked
from bot.config.tables import named_tables, read_table
from bot.runtimes.protocol import McpServer

REFERENCE = re.compile(r"\$\{([^}]*)\}")
PUBLIC_VARIABLES = frozenset({"HOME", "LANG", "PATH", "PWD", "TMPDIR", "TZ", "USER"})


class McpReader:
    def __init__(self, env: Mapping[str, str], folder: Path, problems: Problems) -> None:
        self._env = env
        self._folder = folder
        self._problems = problems
        self.secret_variables: list[str] = []

    def read(self, written: Any, at: str) -> tuple[McpServer, ...]:
        tables = named_tables(written, at, self._problems)
        return tuple(self._server(name, table, f"{at}.{name}") for name, table in tables.items())

    def _server(self, name: str, table: dict[str, Any], at: str) -> McpServer:
        written = read_table(McpServerConfig, table, at, self._problems)
        well_formed = not self._problems.concern(at)
        local = written.command and not (written.url or written.headers)
        remote = written.url and not (written.command or written.args or written.env)
        if well_formed and not (local or remote):
            self._problems.add(at, "Give either command (with args and env) or url (with headers).")
        if name.lower() == "roost":
            self._problems.add(at, "Roost's own tools use this name. Choose another.")
        if well_formed:
            self._check_sign_in(written, at)
        secret = written.client_secret
        server = McpServer(
            name=name,
            command=written.command and self._program(written.command, f"{at}.command"),
            args=tuple(self._fill(arg, f"{at}.args") for arg in written.args),
            env={key: self._fill(text, f"{at}.env") for key, text in written.env.items()},
            url=written.url and self._fill(written.url, f"{at}.url"),
            headers={k: self._fill(text, f"{at}.headers") for k, text in written.headers.items()},
            tools=written.tools,
            allow=written.allow,
            is_personal=written.account == "personal",
            client_id=written.client_id
            and self._fill(written.client_id, f"{at}.client_id", secret=False),
            client_secret=secret and self._fill(secret, f"{at}.client_secret"),
            scopes=tuple(scope for each in written.scopes for scope in each.split()),
        )
        if server.url and not re.fullmatch(r"https?://[^/\s]\S*|\$\{.*", server.url):
            self._problems.add(f"{at}.url", "This is not a URL. Start with https:// or http://.")
        return server

    def _check_sign_in(self, written: McpServerConfig, at: str) -> None:
        is_personal = written.account == "personal"
        if written.command and (is_personal or written.client_id or written.scopes):
            self._problems.add(
                at, "A local program has no sign-in. Remove account, client_id and scopes."
            )
        if written.client_secret and not written.client_id:
            self._problems.add(f"{at}.client_id", "A client_secret needs its client_id. Add it.")
        if is_personal and any(name.lower() == "authorization" for name in written.headers):
            self._problems.add(
                f"{at}.headers",
                "With personal accounts nobody shares a token. Remove Authorization.",
            )

    def _program(self, text: str, at: str) -> str:
        """Resolve a relative command from the config's folder.

        A server starts in the workspace, where the agent could plant a program of the same name.
        """
        command = self._fill(text, at)
        if "/" not in command:
            return command
        return str(self._folder / os.path.expanduser(command))  # noqa: PTH111 - Path's raises.

    def _fill(self, text: str, at: str, *, secret: bool = True) -> str:
        for variable in REFERENCE.findall(text):
            if variable not in self._env:
                self._problems.add(
                    at, f"{masked(variable)} is not set. Set it in .env or the environment."
                )
            elif secret and variable not in PUBLIC_VARIABLES:
                self.secret_variables.append(variable)
        return REFERENCE.sub(lambda found: self._env.get(found[1], found[0]), text)
