"""Builds posts and forms in Block Kit."""

import json
import re
from itertools import accumulate

from platforms.content import MAX_MENTIONS, Button, Field, Form, Menu, Option, Post
from platforms.events import Place
from platforms.ids import role_of
from platforms.parts import shorten
from platforms.slack import prose
from platforms.slack.api import Json
from platforms.slack.mrkdwn import escape

FALLBACK_CHARACTERS = 400
FALLBACK_BYTES = 3600
"""`chat.update` refuses a `text` of over 4,000 bytes, counted once emoji have become `:names:`."""
LONGEST_EMOJI_NAME = 64
IN_THREAD = "thread:"


def message_body(post: Post, *, thread: str | None = None, for_webhook: bool = False) -> Json:
    """Build the `text` and `blocks` of a post.

    `thread` is written into the controls, because a click on a private answer may not name its
    thread.
    """
    mentions = " ".join(filter(None, map(_mention, post.mentions[:MAX_MENTIONS])))
    blocks = prose.rich_blocks_of(post.text) if for_webhook else prose.blocks_of(post.text)
    if mentions:
        pings = {"type": "mrkdwn", "text": mentions, "verbatim": True}
        blocks.insert(0, {"type": "section", "text": pings})
    if post.footer.strip():
        blocks.append({"type": "context", "elements": [_plain(post.footer, 200)]})
    controls = [*map(_button, post.buttons), *map(_menu, post.menus)]
    if controls:
        # Slack refuses two controls with one action.
        by_action = {control["action_id"]: control for control in controls}
        block_id = IN_THREAD + thread if thread else "controls"
        blocks.append({"type": "actions", "block_id": block_id, "elements": [*by_action.values()]})
    summary = _fallback(post.text.strip() or post.footer.strip())
    return {"text": f"{mentions} {summary}".strip() or "…", "blocks": blocks}


def with_rich_text(body: Json) -> Json:
    """Add an invisible line to a post, since Slack lets no edit take away all of its rich text."""
    return body | {"blocks": [*body["blocks"], *prose.rich_blocks_of(prose.ZERO_WIDTH_SPACE)]}


def modal(form: Form, place: Place) -> Json:
    """Build a form. It carries its place, because a submission names none."""
    return {
        "type": "modal",
        "callback_id": form.action,
        "private_metadata": json.dumps([place.channel, place.thread]),
        "title": _plain(form.title, 24),
        "submit": _plain("Save", 24),
        "close": _plain("Cancel", 24),
        "blocks": [_input(field) for field in form.fields],
    }


def _fallback(text: str) -> str:
    """Shorten and escape the text that notifications get in place of the blocks."""
    text = shorten(text, FALLBACK_CHARACTERS)
    sizes = accumulate(map(_most_bytes, text))
    room = sum(size <= FALLBACK_BYTES for size in sizes)
    return escape(shorten(text, room))


def _most_bytes(character: str) -> int:
    may_be_emoji = not character.isascii() and not character.isalpha()
    return LONGEST_EMOJI_NAME if may_be_emoji else len("&amp;")


def _mention(id: str) -> str:
    """The token that pings a person or a user group. Empty for a malformed ID."""
    role = role_of(id)
    if not re.fullmatch(r"\w+", role or id):
        return ""
    return f"<!subteam^{role}>" if role else f"<@{id}>"


def _plain(text: str, limit: int) -> Json:
    shown = shorten(" ".join(text.split()), limit) or "…"
    return {"type": "plain_text", "text": shown, "emoji": False}


def _button(button: Button) -> Json:
    style = {} if button.style == "plain" else {"style": button.style}
    return {"type": "button", "action_id": button.action, "text": _plain(button.label, 75), **style}


def _option(option: Option) -> Json:
    return {"text": _plain(option.label, 75), "value": option.value}


def _menu(menu: Menu) -> Json:
    return {
        "type": "static_select",
        "action_id": menu.action,
        "placeholder": _plain(menu.label, 75),
        "options": [_option(option) for option in menu.options],
    }


def _input(field: Field) -> Json:
    element: Json
    if field.kind == "file":
        element = {"type": "file_input", "max_files": 1}
    elif field.kind == "choice":
        element = {"type": "static_select", "options": [_option(each) for each in field.options]}
        if chosen := [each for each in field.options if each.value == field.value]:
            element["initial_option"] = _option(chosen[0])
    else:
        element = {"type": "plain_text_input", "multiline": field.kind == "text"}
        if field.value:
            element["initial_value"] = field.value
    block = {
        "type": "input",
        "block_id": field.name,
        "label": _plain(field.label, 2000),
        "optional": not field.required,
        "element": {**element, "action_id": field.name},
    }
    if field.hint:
        block["hint"] = _plain(field.hint, 2000)
    return block
