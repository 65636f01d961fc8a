"""The `skills` command. Everyone may look, and only owners change anything."""

from dataclasses import replace

from bot.base.numbers import typed_number
from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, literal
from bot.features.skills import changes, library
from bot.features.skills.format import FILE_NAME
from bot.kernel.call import Call, Handler, answer, command
from bot.kernel.dispatch import first_word
from bot.kernel.needs import Need
from platforms.content import Option, Post, Private, Response, Upload
from store.features import skills

CHANGES_SHOWN = 20


def _words(call: Call) -> list[Option]:
    return [Option(word, word) for word in VERBS]


SKILLS = Need(
    lambda call: call.caller.owner or bool(library.within(call.tx, call.agent, call.reach).skills),
    "{agent} has no skills here yet, and only an owner can add one.",
)


@command(
    "skills",
    "List the agent's skills, or show, remove or undo one",
    "action",
    suggest=_words,
    secondary=True,
    needs=(SKILLS,),
)
def skills_command(call: Call) -> Response:
    word, rest = first_word(call.text)
    if not (handler := VERBS.get(word or "list")):
        raise Refusal(f"`skills` cannot do “{excerpt(word)}”. Use one of: {', '.join(VERBS)}.")
    return handler(replace(call, text=rest.casefold()))


def _list(call: Call) -> Response:
    found = library.within(call.tx, call.agent, call.reach)
    lines = [
        f"- **{skill.name}**{' (from a folder)' if skill.folder else ''}: "
        + excerpt(skill.description, 150)
        for skill in found.skills.values()
    ]
    none = f"No skills yet. An owner can add one by posting a {FILE_NAME} in a home channel."
    return answer("\n\n".join(["\n".join(lines) or none, *found.problems]))


def _show(call: Call) -> Response:
    if not (skill := library.within(call.tx, call.agent, call.reach).skills.get(call.text)):
        raise Refusal(f"There is no such skill. {call.typed('skills')} lists them.")
    file = Upload(FILE_NAME, skill.text.encode())
    return Private(Post(f"**{skill.name}**: {excerpt(skill.description, 500)}", file=file))


def _history(call: Call) -> Response:
    if not call.reach.has_note:
        raise Refusal("The history of skills belongs to the home channels. Ask there.", FORBIDDEN)
    lines = [
        f"- Change {change.number}, {call.agent.local_time(change.made_at)}: "
        f"{literal(change.author_name or 'someone')} {'saved' if change.text else 'removed'} "
        f"**{change.name}**"
        for change in skills.history(call.tx, call.agent.id, CHANGES_SHOWN, call.text or None)
    ]
    return answer("\n".join(lines) or "No skill has been saved in chat yet.")


def _remove(call: Call) -> Response:
    _require_owner_at_home(call)
    if not any(change.name == call.text for change in skills.current(call.tx, call.agent.id)):
        raise Refusal(
            "No skill of that name was saved in chat. If it comes from a folder, delete it there."
        )
    return _record(call, call.text, "")


def _undo(call: Call) -> Response:
    _require_owner_at_home(call)
    if not call.text:
        change = next(iter(skills.history(call.tx, call.agent.id, 1)), None)
    elif number := typed_number(call.text, "r"):
        change = skills.find(call.tx, call.agent.id, number)
    else:
        change = None
    if not change:
        raise Refusal(f"There is no such change. {call.typed('skills history')} lists them.")
    return _record(call, change.name, changes.text_before(call.tx, change))


def _require_owner_at_home(call: Call) -> None:
    call.require_owner("change its skills")
    if call.conversation.scope != "home" or not call.place_reach.has_note:
        raise Refusal("Skills are changed in a home channel, where the team sees it.", FORBIDDEN)


def _record(call: Call, name: str, text: str) -> Response:
    caller = call.caller
    changes.record(call.tx, call.agent, call.conversation, name, text, caller.id, caller.label)
    return None if call.public else answer("Done. It applies from the next turn.")


VERBS: dict[str, Handler] = {
    "list": _list,
    "show": _show,
    "history": _history,
    "remove": _remove,
    "undo": _undo,
}
