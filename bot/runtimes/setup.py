"""What a runtime on this machine is built from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Setup:
    root: Path
    """Holds the runtime homes, default workspaces and worktrees."""
    agent: str
    """The agent's key, as in `Workspace.agent`."""
    provider: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = None
    """Where the key came from, or should have, for error messages."""
    protected: tuple[Path, ...] = ()
    """Roost's config, secrets and database, which no runtime may read unasked."""
    shares_sessions: bool = False
    """True if another process may run a session's next turn, so no session may stay open here."""
    aws: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The `AWS_` variables of Roost's environment and `.env`, for Bedrock."""
    max_output_tokens: int | None = None
    fallback: "Fallback | None" = None


@dataclass(frozen=True)
class Fallback:
    """The model that the `api` runtime turns to while its first is down."""

    setup: Setup
    model: str
    effort: str | None = None
