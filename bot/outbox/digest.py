"""A post's fingerprint, which is stored to tell whether the post needs an edit."""

from dataclasses import MISSING, Field, fields, is_dataclass, replace
from hashlib import blake2b
from typing import Any

from platforms.content import Post

_ALWAYS_COUNTED = {
    "Post": ("text", "footer", "buttons", "menus", "mentions", "file"),
    "Button": ("label", "action", "style"),
    "Menu": ("label", "action", "options"),
    "Option": ("label", "value"),
}
"""The fields that stored digests were made from. Changing this would edit old posts again."""


def digest_of(post: Post) -> str:
    """Fingerprint a post. A field that was added later counts only when it is not its default."""
    digest = blake2b(_describe(replace(post, file=None)).encode(), digest_size=12)
    digest.update(post.file.data if post.file else b"")
    return digest.hexdigest()


def _describe(value: object) -> str:
    """Write a value as `repr` did when its class had only the fields that are always counted."""
    if isinstance(value, tuple):
        items = ", ".join(map(_describe, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if not is_dataclass(value):
        return repr(value)
    kind = type(value).__name__
    always = _ALWAYS_COUNTED.get(kind, ())
    added = sorted(
        field.name
        for field in fields(value)
        if field.name not in always and getattr(value, field.name) != _default_of(field)
    )
    described = (f"{name}={_describe(getattr(value, name))}" for name in (*always, *added))
    return f"{kind}({', '.join(described)})"


def _default_of(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()
