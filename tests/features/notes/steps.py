"""What scenarios about the note do again and again."""

import asyncio
import json
from uuid import uuid4

from bot.features.notes.document import revisions
from store.features import notes
from tests.fakes.model import Call


def agent_id(team):
    return team.roost.agents.named("moss").id


async def stored_note(team):
    return await team.read(revisions.current, agent_id(team))


async def revision(team):
    return (await stored_note(team)).revision


async def markdown(team):
    return await team.read(revisions.note_markdown, agent_id(team))


async def history(team):
    """Each revision's author and source, oldest first."""
    page = await team.read(notes.history, agent_id(team), None, 100)
    return [(each.author or each.author_name, each.source) for each in reversed(page)]


async def drafts(team, person=""):
    return [each.text for each in await team.read(notes.drafts, agent_id(team), person, 25)]


async def write(team, blocks):
    """Put blocks in the note without going through chat."""

    def save(tx):
        note = revisions.current(tx, agent_id(team))
        revisions.save(tx, team.roost.redact, note, revisions.Author("import", "Ada"), blocks)

    await team.roost.db.write(save)


async def in_time(team, condition):
    """Let the team's time pass quickly until the condition, which may be async, is true.

    Time stands still while a mirror is at work, so a slow machine sees the same order of events.
    """
    async with asyncio.timeout(60):
        while True:
            await team.chat.until(lambda: not team.mirroring or _is_held(team.chat))
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            team.clock.advance(seconds=2)
            await asyncio.sleep(0.02)


def _is_held(chat):
    holds = (f for f in chat.faults if "hold" in f.kind and f.operation.startswith("document"))
    return any(hold.hit.is_set() and not hold.release.is_set() for hold in holds)


async def file_from(team, answer, person):
    """Slack sends a private file by DM."""

    def found():
        posts = [*answer.messages, *team.chat.posts(team.chat.dm(person))]
        return next((post.files for post in reversed(posts) if post.files), None)

    [(name, data)] = (await team.chat.until(found)).items()
    return name, data


def pin(chat, place=None):
    return next((post for post in chat.posts(place) if post.pinned), None)


def mirror_in(chat, place):
    """What a channel's canvas or pinned message shows. Empty if it has neither."""
    canvases = getattr(chat, "canvases", {}).values()
    shown = [canvas.markdown for canvas in canvases if canvas.channel == place.channel]
    return "".join(shown + [post.text for post in chat.posts(place) if post.pinned])


def bullet(text):
    return {"type": "bullet", "content": [{"text": text}]}


def patch(edits, **overrides):
    """A reply that patches the note as last read. `edits` may be a function of its blocks."""

    def reply(request):
        read = next(r for r in map(json.loads, reversed(request.results)) if "readToken" in r)
        arguments = {
            "requestId": str(uuid4()),
            "revision": read["revision"],
            "readToken": read["readToken"],
            "edits": edits(read["blocks"]) if callable(edits) else edits,
        }
        return Call("roost_patch_note", **arguments | overrides)

    return reply


def append(text, **overrides):
    def edits(blocks):
        last = blocks[-1]["id"] if blocks else None
        return [{"old": None, "new": bullet(text), "afterId": last}]

    return patch(edits, **overrides)


READ = Call("roost_read_note")


def results(model):
    return [json.loads(result) for result in model.requests[-1].results]
