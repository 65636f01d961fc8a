"""Keeps configured secrets out of posts and logs."""

import logging
import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

MARK = "[redacted]"
SHORTEST = 8
"""The shortest value that counts as a secret. Placeholders such as `ollama` occur in any text."""


class Redactor:
    """Called with a text, gives it back with each secret replaced by `MARK`."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._by_source: dict[Hashable, list[str]] = {}
        self.keep_hidden(None, secrets)

    def keep_hidden(self, source: Hashable, secrets: Iterable[str]) -> None:
        """Redact these too, such as a sign-in's tokens, in place of any that `source` had."""
        self._by_source[source] = list(secrets)
        values = {secret.strip() for each in self._by_source.values() for secret in each}
        self._secrets = sorted((v for v in values if len(v) >= SHORTEST), key=len, reverse=True)
        # Match each secret with or without the backslashes that Markdown puts before punctuation.
        # The lookahead finds overlapping secrets too, so that no end of one is left showing.
        forms = (
            "".join(r"\\?" * (not c.isalnum()) + re.escape(c) for c in s) for s in self._secrets
        )
        self._pattern = re.compile(f"(?=({'|'.join(forms) or '(?!)'}))")

    def __call__(self, text: str) -> str:
        return self._redact(text, len(text))

    def partial(self, text: str) -> str:
        """Redact all that has streamed so far, withholding a tail that may begin a secret."""
        longest = len(self._secrets[0]) if self._secrets else 0
        for start in range(max(0, len(text) - longest), len(text)):
            tail = text[start:]
            if any(secret != tail and secret.startswith(tail) for secret in self._secrets):
                return self._redact(text, start)
        return self(text)

    def _redact(self, text: str, end: int) -> str:
        """The text up to `end`, without any secret that begins before there."""
        bare = text.replace("\\", "")
        if not any(secret.replace("\\", "") in bare for secret in self._secrets):
            return text[:end]
        parts, done = [], 0
        for match in self._pattern.finditer(text):
            if match.start() >= end:
                break
            if match.start() >= done:
                parts += [text[done : match.start()], MARK]
            done = max(done, match.end(1))
        return "".join(parts) + text[done:end]


class RedactingFormatter(logging.Formatter):
    """Redacts the finished record: message, arguments, traceback and stack."""

    def __init__(
        self, redact: Callable[[str], str], fmt: str | None = None, **options: Any
    ) -> None:
        super().__init__(fmt, **options)
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return self._redact(super().format(record))
