"""A post's fingerprint, which is stored to tell whether the post needs an edit."""

import json
from dataclasses import replace
from hashlib import blake2b

from pydantic import TypeAdapter

from platforms.content import Post

_POST = TypeAdapter(Post)


def digest_of(post: Post) -> str:
    """Fingerprint a post. Defaults are left out, so a new field changes no post's digest."""
    fields = _POST.dump_python(replace(post, file=None), exclude_defaults=True)
    digest = blake2b(json.dumps(fields, sort_keys=True).encode(), digest_size=12)
    digest.update(post.file.data if post.file else b"")
    return digest.hexdigest()
