"""The simpler forms of a post that the platform refuses, or that Roost itself fails on.

None of them needs the post's renderer or the platform's splitter, since either may be at fault.
"""

from dataclasses import replace

from bot.kernel import posts
from platforms.content import Post, Upload
from platforms.parts import shorten
from platforms.protocol import Limits
from store import messages
from store.engine.transaction import Transaction
from store.tables import Delivery

TEXT_FILE = "message.md"
MAX_CAUSE = 500
MOST_FORMS = 3


def forms_of(post: Post, cause: str, limits: Limits) -> list[list[Post]]:
    """The forms to try in turn, each as the posts that make it up.

    They are a notice with the text as a file, the file alone, and the notice alone.
    """
    notice = f"This could not be shown here: {shorten(cause, MAX_CAUSE)}"
    if not post.text:
        return [[Post(notice)]]
    file = Upload(TEXT_FILE, post.text.encode(errors="replace"))
    with_controls = replace(post, text=f"{notice}\n\nIts text is attached.", file=None)
    if limits.files_on_posts:
        notice_and_file = [replace(with_controls, file=file)]
    else:
        notice_and_file = [with_controls, Post(file=file)]
    return [notice_and_file, [Post(file=file)], [Post(notice)]]


def stored_text(tx: Transaction, delivery: Delivery) -> str:
    """What a delivery says, as far as that is known without its renderer."""
    if delivery.message_id:
        return messages.get(tx, delivery.message_id).text
    if delivery.subject == posts.FIXED:
        return str(delivery.payload.get("post", {}).get("text", ""))
    return ""
