"""The `remind` command: set a reminder, list them, or cancel one."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.reminders import reminders, sentence
from bot.features.reminders.reminders import CANCEL, MAX_TEXT, Viewer
from bot.features.reminders.their_time import zone_meant
from bot.kernel.access import editors
from bot.kernel.access.addressing import Addressing
from bot.kernel.call import Call, action, answer, command
from bot.kernel.dispatch import first_word
from platforms.content import MAX_OPTIONS, Later, Menu, Option, Post, Private, Response
from platforms.parts import shorten
from store.engine.transaction import Transaction


@command(
    "remind", "Set a reminder, list them or cancel one", "reminder", secondary=True, everyday=True
)
def remind(call: Call) -> Response:
    verb, rest = first_word(call.text)
    if verb in ("", "list", "help") and not rest:
        return _listing(call)
    if verb in ("cancel", "delete"):
        return answer(reminders.cancel(call.tx, _viewer(call), rest))
    if len(call.text) > MAX_TEXT:
        raise Refusal(f"A reminder has at most {MAX_TEXT:,} characters.")
    return Later(lambda: _set(call))


def cancel_control(call: Call) -> Response:
    return answer(reminders.cancel(call.tx, _viewer(call), call.value or call.text))


async def _set(call: Call) -> Private:
    """Look up the zone and the people, which the platform may be slow to give, and then store."""
    addressing = Addressing.for_call(call)
    mentioned = await addressing.mentioned_people()
    names, rest = sentence.take_people(call.text, mentioned)
    rest, zone = await zone_meant(addressing, rest, names)
    schedule, text = sentence.take_time(rest, zone, call.at)
    text = call.roost.redact(sentence.with_names(text, mentioned))
    wanted = await reminders.prepare(addressing, text, schedule, names)
    is_editor = editors.includes(call.agent, call.caller)
    if reminders.needs_editor(call.conversation, wanted) and not is_editor:
        raise Refusal(
            "Only an editor can set a repeating reminder in a channel. Set it in a DM, or ask the "
            "agent for it in a home channel, where an editor can approve it.",
            FORBIDDEN,
        )

    def write(tx: Transaction) -> Private:
        asker = addressing.asker
        reminder = reminders.create(tx, call.agent, call.conversation, asker, wanted, call.link)
        confirmation = reminders.describe(tx, reminder, wanted.place)
        return answer(f"⏰ {confirmation}", reminders.cancel_button(reminder.id))

    return await call.roost.db.write(write)


def _listing(call: Call) -> Private:
    listed = reminders.visible(call.tx, _viewer(call))
    if not listed:
        how = f"Ask the agent for one, or use this command like so: `{sentence.EXAMPLE}`."
        return answer(f"You have no reminders here. {how}")
    lines = [f"- {reminders.describe(call.tx, each)}" for each in listed]
    options = tuple(
        Option(shorten(f"{each.id}: {' '.join(each.text.split())}", 70), str(each.id))
        for each in listed[:MAX_OPTIONS]
    )
    return Private(Post("\n".join(lines), menus=(Menu("Cancel", action(CANCEL), options),)))


def _viewer(call: Call) -> Viewer:
    in_private = not call.public or call.conversation.person == call.caller.id
    return Viewer(call.caller.id, call.caller.owner, call.conversation, call.reach, in_private)
