"""One post of any size, as the posts that a platform can take."""

from dataclasses import replace

from platforms.content import Post, Upload
from platforms.markdown import whole_characters
from platforms.protocol import Platform

ANSWER_FILE = "answer.md"
TOO_LONG = f"This is too long to show here. The whole text is in `{ANSWER_FILE}`."


def length(text: str) -> int:
    """In UTF-16 units, as a platform may count: an emoji can be two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, ending in an ellipsis if any were left out."""
    if len(text) <= limit:
        return text
    if limit < 1:
        return ""
    return text[: whole_characters(text, limit - 1)].rstrip() + "…"


def parts_of(post: Post, platform: Platform, *, most: int = 4) -> list[Post]:
    """The posts to send, in order. Text past `most` parts is attached instead."""
    texts = platform.split(post.text) if post.text.strip() else []
    files = [post.file] if post.file else []
    if len(texts) > most:
        texts = [*texts[:most], TOO_LONG]
        files.insert(0, Upload(ANSWER_FILE, post.text.encode(errors="replace")))
    if not texts and (post.footer or post.buttons or post.menus or post.mentions):
        texts = [""]

    parts = [Post(text) for text in texts]
    if parts:
        parts[0] = replace(parts[0], mentions=post.mentions)
        parts[-1] = replace(parts[-1], footer=post.footer, buttons=post.buttons, menus=post.menus)
    for file in files:
        if parts and platform.limits.files_on_posts and parts[-1].file is None:
            parts[-1] = replace(parts[-1], file=file)
        else:
            parts.append(Post(file=file))
    return parts
