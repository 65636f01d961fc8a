"""Turns one post of any size into the posts that a platform can take."""

from dataclasses import replace

from platforms.content import Post, Upload
from platforms.markdown import whole_characters
from platforms.protocol import Platform

_FIRST_HEAD = 16_000
ANSWER_FILE = "answer.md"
TOO_LONG = f"This is too long to show here. The whole text is in `{ANSWER_FILE}`."


def length(text: str) -> int:
    """Count UTF-16 units, as a platform may: an emoji can be two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def shorten(text: str, limit: int) -> str:
    """Cut text to `limit` characters, ending in an ellipsis if any were left out."""
    if len(text) <= limit:
        return text
    if limit < 1:
        return ""
    return text[: whole_characters(text, limit - 1)].rstrip() + "…"


def parts_of(post: Post, platform: Platform, *, most: int = 4) -> list[Post]:
    """The posts to send, in order. Text past `most` parts is attached instead."""
    texts = _first_texts(post.text, platform, most) if post.text.strip() else []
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


def _first_texts(text: str, platform: Platform, most: int) -> list[str]:
    """Split the whole text, or only as much of its head as makes more than `most` parts.

    What follows the head could change only the last of them, which is not shown.
    """
    head = _FIRST_HEAD
    while True:
        texts = platform.split(text[:head])
        if len(texts) > most or head >= len(text):
            return texts
        head *= 2
