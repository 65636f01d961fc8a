"""Reads a webhook's request, whoever sent it: its proof of the secret, its event and its body."""

import hmac
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

ID_HEADERS = (
    *("X-GitHub-Delivery", "Idempotency-Key", "Webhook-Id", "X-Gitlab-Event-UUID"),
    *("Linear-Delivery", "X-Atlassian-Webhook-Identifier"),
)
EVENT_HEADER = re.compile(r".+-(event|event-(type|key|name)|topic|hook-resource)", re.IGNORECASE)
FORM = "application/x-www-form-urlencoded"
FORM_FIELDS = re.compile(r"[^\s=&]+=[^\s&]*(&[^\s=&]+=[^\s&]*)*&?")
LABEL = re.compile(r"\A(sha256|v1)=", re.IGNORECASE)
MOST_IN_A_HEADER = 8
"""A sender signs once with each of its secrets while it changes them."""


@dataclass(frozen=True)
class WebhookRequest:
    headers: Mapping[str, str]
    """Looked up in any case."""
    body: bytes
    in_address: str = ""
    """What follows the automation's ID in the path."""

    def proves(self, secret: str) -> bool:
        """Whether it has the secret, or a signature made with it.

        Every sender has its own name for the header, and the name proves nothing, so any will do.
        """
        if not secret:
            return False
        digest = hmac.digest(secret.encode(), self.body, "sha256")
        proofs = [secret.encode(), digest.hex().encode(), digest.hex().upper().encode()]
        proofs += [b64encode(digest), *self._standard_signatures(secret)]
        offers = (offer.encode(errors="replace") for offer in self._offers())
        return any(hmac.compare_digest(offer, proof) for offer in offers for proof in proofs)

    @property
    def id(self) -> str | None:
        """What its sender calls the event, each time that it sends it."""
        if "X-PagerDuty-Signature" in self.headers:
            # From other senders, this header names the webhook and not the event.
            return self.headers.get("X-Webhook-Id")
        return next(filter(None, map(self.headers.get, ID_HEADERS)), None)

    @property
    def key(self) -> str:
        """The same for each delivery of one event."""
        if self.id:
            return sha256(self.id.encode(errors="replace")).hexdigest()
        return sha256("".join(self._events.values()).encode() + self.body).hexdigest()

    def text(self, secret: str) -> str:
        """For the model: the headers that name the event, then the body, without the secret."""
        events = "\n".join(f"{header}: {event}" for header, event in self._events.items())
        text = "\n\n".join(filter(None, [events, self._content]))
        in_json = json.dumps(secret)[1:-1]
        for spelling in (secret, in_json, in_json.replace("/", "\\/")):
            text = text.replace(spelling, "[secret]")
        return text

    def has_words(self, words: str) -> bool:
        """Whether each word is in the event's name or the body's values, in any case.

        A word that is written as JSON or a field, such as `"draft":false`, may be anywhere.
        """
        if not words:
            return True
        try:
            values = list(_values(json.loads(self._content)))
        except (ValueError, RecursionError):
            values = [self._content]
        plain = "\n".join([*self._events.values(), *values]).casefold()
        whole = f"{plain}\n{self._content}\n{self.body.decode(errors='replace')}".casefold()
        wanted = words.casefold().split()
        return all(word in (whole if set(word) & set('":=') else plain) for word in wanted)

    @cached_property
    def _events(self) -> dict[str, str]:
        return {
            header: value.encode(errors="replace").decode()[:200]
            for header, value in self.headers.items()
            if EVENT_HEADER.fullmatch(header)
        }

    @cached_property
    def _content(self) -> str:
        """The body as text. A form becomes JSON, or the JSON that is its only field."""
        text = self.body.decode(errors="replace")
        # `curl -d` calls whatever it sends a form.
        is_form = self.headers.get("Content-Type", "").lower().startswith(FORM)
        if not is_form or text.startswith(("{", "[")) or not FORM_FIELDS.fullmatch(text.strip()):
            return text
        fields: dict[str, list[str]] = {}
        for name, value in parse_qsl(text.strip(), keep_blank_values=True):
            fields.setdefault(name, []).append(value)
        if list(fields) == ["payload"]:
            return "\n".join(fields["payload"])
        flat = {name: values if values[1:] else values[0] for name, values in fields.items()}
        return json.dumps(flat, ensure_ascii=False)

    def _offers(self) -> Iterator[str]:
        """Each part of the request that could be a proof, without `Bearer` or `sha256=`."""
        yield self.in_address
        for value in self.headers.values():
            yield value
            for part in value.replace(",", " ").split(maxsplit=MOST_IN_A_HEADER):
                yield LABEL.sub("", part)

    def _standard_signatures(self, secret: str) -> Iterator[bytes]:
        """The signature of the Standard Webhooks specification, which GitLab's newer token uses."""
        id, time = self.headers.get("Webhook-Id"), self.headers.get("Webhook-Timestamp")
        if id and time and secret.startswith("whsec_"):
            with suppress(ValueError):
                key = b64decode(secret.removeprefix("whsec_"), validate=True)
                yield b64encode(hmac.digest(key, f"{id}.{time}.".encode() + self.body, "sha256"))


def _values(node: Any, key: str = "") -> Iterator[str]:
    """What JSON says. A key counts only where it is a flag that is set, as in `"merged": true`."""
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _values(value, name)
    elif isinstance(node, list):
        for value in node:
            yield from _values(value)
    elif node is True:
        yield key
    elif node is not None and node is not False:
        yield str(node)
