"""What a runtime's child processes inherit. It is an allow-list, so no secret passes by default."""

import os
from collections.abc import Mapping
from pathlib import Path

INHERITED = frozenset(
    {
        *("PATH", "SHELL", "USER", "LOGNAME", "TERM", "TMPDIR", "TZ"),
        *("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_TIME"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
        *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
        *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
        *("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP"),
    }
)


def child_environment(home: Path, extra: Mapping[str, str] | None = None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name.upper() in INHERITED}
    return {**inherited, "HOME": str(home), **(extra or {})}


def git_identity(agent: str) -> dict[str, str]:
    """The variables that sign commits as the agent, since its home has no git settings.

    A repository's own `user.email` outranks the address given here.
    """
    names = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), agent)
    return names | {"EMAIL": f"{agent}@roost.invalid"}
