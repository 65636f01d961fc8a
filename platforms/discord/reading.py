"""Reads all that a person sees in a Discord message as Markdown, with its mentions still raw.

That is its content, embeds, components, stickers, poll and forwards. A part of an unknown kind
gives whatever text it holds.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from platforms.discord.api import Json

# Discord's numbers for the kinds of component.
BUTTON, THUMBNAIL, MEDIA_GALLERY, FILE, SEPARATOR = 2, 11, 12, 13, 14
SELECTS = (3, 5, 6, 7, 8)
TEXT_KEYS = ("title", "label", "content", "text", "description")
CHILD_KEYS = ("components", "component", "accessory", "items")


def forwards_of(message: Json) -> list[Json]:
    return [snapshot["message"] for snapshot in message.get("message_snapshots") or ()]


def visible_text(message: Json, *, own: bool = False) -> str:
    """All that the message shows. The bot's `own` controls are no part of what it said."""
    content = message.get("content") or ""
    parts = [content]
    parts += (_embed(each) for each in message.get("embeds") or () if _is_written(each, content))
    if not own:
        parts += map(_component, message.get("components") or ())
    parts += (f"(sticker: {each['name']})" for each in message.get("sticker_items") or ())
    parts += map(_alt_text, message.get("attachments") or ())
    if poll := message.get("poll"):
        parts.append(_poll(poll))
    parts += (_quoted(visible_text(each)) for each in forwards_of(message))
    return _joined(parts, "\n\n")


def forum_heading(title: str, tags: Iterable[str]) -> str:
    """What a forum shows above a post's first message."""
    listed = ", ".join(tags)
    return _joined([title and f"# {title}", listed and f"Tags: {listed}"], "\n")


def _joined(parts: Iterable[str | None], separator: str) -> str:
    return separator.join(part for part in parts if part)


def _linked(text: str | None, url: str | None) -> str:
    return f"[{text}]({url})" if text and url else text or ""


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in ["Forwarded:", *text.splitlines()])


def _is_written(embed: Json, content: str) -> bool:
    """False for a link's preview, which holds a web page's words and not the author's."""
    is_preview = bool(embed.get("url")) and embed["url"] in content
    return embed.get("type", "rich") == "rich" and not is_preview


def _embed(embed: Json) -> str:
    author = embed.get("author") or {}
    footer = [(embed.get("footer") or {}).get("text"), embed.get("timestamp")]
    lines = [
        _linked(author.get("name"), author.get("url")),
        _linked(embed.get("title"), embed.get("url")),
        embed.get("description"),
        *map(_field, embed.get("fields") or ()),
        _picture(embed["image"]) if embed.get("image") else "",
        _joined(footer, " · "),
    ]
    return _joined(lines, "\n")


def _field(field: Json) -> str:
    """Bots write a zero-width space for a name or value that should look empty."""
    name, value = (str(field.get(key) or "").strip("\u200b \n") for key in ("name", "value"))
    return _joined([name, value], ":\n" if "\n" in value else ": ")


def _picture(item: Json) -> str:
    return f"(image: {item['description']})" if item.get("description") else "(image)"


def _alt_text(attachment: Json) -> str:
    description = attachment.get("description")
    return f"({attachment['filename']}: {description})" if description else ""


def _poll(poll: Json) -> str:
    answers = (f"- {answer['poll_media'].get('text') or ''}" for answer in poll["answers"])
    return "\n".join([f"Poll: {poll['question'].get('text') or ''}", *answers])


def _component(component: Json) -> str:
    kind = component.get("type")
    if kind == BUTTON:
        label = component.get("label") or (component.get("emoji") or {}).get("name")
        if component.get("url"):
            return _linked(label or "link", component["url"])
        return f"(button: {label})" if label else ""
    if kind in SELECTS:
        options = ", ".join(option["label"] for option in component.get("options") or ())
        return f"({_joined(['menu', component.get('placeholder'), options], ': ')})"
    if kind == THUMBNAIL:
        return _picture(component) if component.get("description") else ""
    if kind == MEDIA_GALLERY:
        return "\n".join(map(_picture, component.get("items") or ()))
    if kind == FILE:
        return f"(file: {component['name']})" if component.get("name") else "(file)"
    if kind == SEPARATOR:
        return ""
    texts = [component[key] for key in TEXT_KEYS if isinstance(component.get(key), str)]
    return _joined([*texts, *map(_component, _children(component))], "\n")


def _children(component: Json) -> Iterator[Json]:
    for key in CHILD_KEYS:
        held: Any = component.get(key)
        for child in held if isinstance(held, list) else [held]:
            if isinstance(child, dict):
                yield child
