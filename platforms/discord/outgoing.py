"""Builds posts and forms as the JSON that Discord takes."""

import re
from collections.abc import Iterable

from platforms.content import MAX_MENTIONS, Field, Form, Option, Post
from platforms.discord.api import Json
from platforms.discord.markup import INVISIBLE, escape, render
from platforms.discord.spec import LIMITS
from platforms.ids import role_of
from platforms.parts import length, shorten

FOOTER_ROOM = 220
MENTION_ROOM = MAX_MENTIONS * len("<@&18446744073709551615> ")
TEXT_ROOM = 2000 - FOOTER_ROOM - len("\n-# ") - MENTION_ROOM

# Discord's numbers for the kinds of component, button styles and message flags.
ROW, BUTTON, SELECT, TEXT_INPUT, LABEL, FILE_UPLOAD = 1, 2, 3, 4, 18, 19
STYLES = {"primary": 1, "plain": 2, "danger": 4}
NO_PREVIEWS = 1 << 2
EPHEMERAL = 1 << 6


def fits(markdown: str) -> bool:
    """Whether Discord takes this text in one post, beside any footer and mentions."""
    return len(markdown) <= 2 * TEXT_ROOM and length(render(markdown)) <= TEXT_ROOM


def label(text: str, limit: int) -> str:
    """Make text one line of at most `limit` UTF-16 units, and never empty."""
    text = " ".join(text.split()) or "…"
    size = limit
    while length(short := shorten(text, size)) > limit:
        size -= 1
    return short


def message_body(post: Post) -> Json:
    """Build a post. Every key is given, so that an edit also removes what is gone."""
    mentions = list(dict.fromkeys(post.mentions[:MAX_MENTIONS]))
    roles = [role for role in map(role_of, mentions) if role]
    users = [each for each in mentions if role_of(each) is None]
    pings = " ".join([*(f"<@{id}>" for id in users), *(f"<@&{id}>" for id in roles)])
    lines = (pings, render(post.text), _footer(post.signed_footer))
    files = [{"id": 0, "filename": _file_name(post.file.name)}] if post.file else []
    return {
        "content": "\n".join(filter(None, lines)),
        "allowed_mentions": {"parse": [], "users": users, "roles": roles},
        "components": _controls(post),
        "attachments": files,
        "flags": NO_PREVIEWS,
    }


def without_signature(content: str) -> str:
    """Take the first item, which is the agent's name if the post is signed, off its small print."""
    above, _, last = content.rpartition("\n")
    if not last.startswith("-# "):
        return content
    footer = last.partition(" · ")[2]
    return "\n".join(filter(None, (above, footer and f"-# {footer}")))


def _footer(text: str) -> str:
    """Make a line of small print that fits `FOOTER_ROOM` once it is escaped."""
    if not text.strip():
        return ""
    size = 200
    while length(shown := escape(label(text, size))) > FOOTER_ROOM:
        size -= 5
    return f"-# {shown}"


def _file_name(name: str) -> str:
    return re.sub(r"[/\\\x00-\x1f]", "_", name)[-200:] or "file"


def _controls(post: Post) -> list[Json]:
    """Lay out a post's controls in rows: one for each menu, then buttons in fives."""
    taken: set[str] = set()

    def custom_id(action: str) -> str:
        # Two controls may share an action, but Discord refuses two with one ID.
        while action in taken:
            action += INVISIBLE
        taken.add(action)
        return action

    menus = [
        {
            "type": SELECT,
            "custom_id": custom_id(menu.action),
            "placeholder": label(menu.label, 150),
            "options": _options(menu.options),
        }
        for menu in post.menus
    ]
    buttons = [
        {
            "type": BUTTON,
            "custom_id": custom_id(button.action),
            "label": label(button.label, 80),
            "style": STYLES[button.style],
        }
        for button in post.buttons
    ]
    rows = [[menu] for menu in menus] + [buttons[at : at + 5] for at in range(0, len(buttons), 5)]
    return [{"type": ROW, "components": row} for row in rows]


def action_of(custom_id: str) -> str:
    """A control's action, without the padding that made its ID unique."""
    return custom_id.rstrip(INVISIBLE)


def _options(options: Iterable[Option], chosen: str | None = None) -> list[Json]:
    return [
        {"label": label(option.label, 100), "value": value, "default": value == chosen}
        for value, option in {option.value: option for option in options}.items()
    ]


def modal_body(form: Form) -> Json:
    return {
        "custom_id": form.action,
        "title": label(form.title, 45),
        "components": [
            {
                "type": LABEL,
                "label": label(field.label, 45),
                **({"description": label(field.hint, 100)} if field.hint else {}),
                "component": {"custom_id": field.name, "required": field.required, **_input(field)},
            }
            for field in form.fields
        ],
    }


def _input(field: Field) -> Json:
    least = int(field.required)
    if field.kind == "choice":
        return {
            "type": SELECT,
            "options": _options(field.options, field.value),
            "min_values": least,
        }
    if field.kind == "file":
        return {"type": FILE_UPLOAD, "min_values": least, "max_values": 1}
    return {
        "type": TEXT_INPUT,
        "style": 2 if field.kind == "text" else 1,
        "max_length": LIMITS.form_text,
        **({"value": field.value} if field.value else {}),
    }
