"""The `automations` command, with its buttons and its form."""

from collections.abc import Callable
from dataclasses import replace

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, literal, quoted
from bot.features.schedules import automations, views
from bot.features.schedules.automations import BadField, Requested
from bot.kernel.call import Call, answer, command
from bot.kernel.dispatch import first_word
from platforms.content import FieldErrors, Option, Post, Private, Response
from store.automations import Automation, visible

NOT_FOR_GUESTS = "The agent is a guest here, and keeps automations only at home and in DMs."


def _suggestions(call: Call) -> list[Option]:
    listed = visible(call.tx, call.agent.id, call.audiences)
    return [Option("new", "new"), *(Option(each.name, f"show {each.id}") for each in listed)]


@command("automations", "List, make and control automations", "action", suggest=_suggestions)
def manage(call: Call) -> Response:
    verb, name = first_word(call.text)
    return _act(call, ALIASES.get(verb, verb), name)


def click(call: Call) -> Response:
    verb, _, id = call.text.partition(":")
    return _act(call, verb, call.value or id)


def _act(call: Call, verb: str, name: str) -> Response:
    _require_no_guest(call)
    if verb == "list":
        post = views.listing(call.tx, visible(call.tx, call.agent.id, call.audiences))
        if call.audiences != call.conversation.readable:
            post = replace(post, text=f"{post.text}\n\n`/roost automations` also lists the team's.")
        return Private(post)
    if verb == "new":
        return views.form(None, call.agent.config.timezone, call.platform.limits.form_text)
    if verb not in VERBS or not name:
        raise Refusal(
            f"Use `automations` alone, with `new`, or with one of {', '.join(VERBS)} and a name."
        )
    automation = automations.named(call.tx, call.agent, call.audiences, name)
    if verb not in ("show", "history"):
        automations.require_control(automation, [call.caller])
    return VERBS[verb](call, automation)


def _require_no_guest(call: Call) -> None:
    if call.conversation.scope == "guest":
        raise Refusal(NOT_FOR_GUESTS, FORBIDDEN)


def _show(call: Call, automation: Automation) -> Response:
    return Private(views.details(call.tx, automation))


def _history(call: Call, automation: Automation) -> Response:
    return Private(views.history(call.tx, automation))


def _edit(call: Call, automation: Automation) -> Response:
    if call.public:
        return answer("That needs a form.", views.button("edit", automation, "Edit automation"))
    return views.form(automation, "", call.platform.limits.form_text)


def _run(call: Call, automation: Automation) -> Response:
    automations.run_now(call.tx, call.agent, automation)
    return answer(f"{excerpt(automation.name)} is queued.")


def _pause(call: Call, automation: Automation) -> Response:
    automations.pause(call.tx, automation, f"{literal(call.caller.name or 'Someone')} paused it.")
    return Private(views.details(call.tx, automation), replace=True)


def _resume(call: Call, automation: Automation) -> Response:
    automations.resume(call.tx, automation)
    return Private(views.details(call.tx, automation), replace=True)


def _delete(call: Call, automation: Automation) -> Response:
    automations.delete(call.tx, call.roost, automation, call.caller.label)
    # Its prompt is shown one last time, so that a slip of the finger loses nothing.
    gone = f"Deleted {views.headline(automation)}. Its prompt was:"
    return Private(Post(f"{gone}\n\n{quoted(automation.prompt)}"), replace=True)


def save_form(call: Call) -> Response:
    _require_no_guest(call)
    tx, values = call.tx, call.values
    requested = Requested(
        name=values.get("name", ""),
        prompt=values.get("prompt"),
        schedule=values.get("schedule", ""),
        timezone=values.get("timezone", ""),
        quiet=values.get("posts") == views.WHEN_NEEDED,
    )
    id, _, seen = call.text.partition(":")
    try:
        if id:
            automation = automations.named(tx, call.agent, call.audiences, id)
            automations.require_control(automation, [call.caller])
            if str(automation.revision) != seen:
                raise Refusal("It was changed while you edited. Copy your text and edit again.")
            automations.change(tx, call.agent, automation, call.caller, requested)
        else:
            automation = automations.create(
                tx, call.agent, call.conversation, call.caller, requested
            )
    except Refusal as refusal:
        field = refusal.field if isinstance(refusal, BadField) else "name"
        return FieldErrors({field: refusal.message})
    return answer(views.confirmation(automation), views.button("show", automation, "Manage"))


ALIASES = {"": "list", "add": "new", "create": "new", "remove": "delete"}
VERBS: dict[str, Callable[[Call, Automation], Response]] = {
    "show": _show,
    "history": _history,
    "edit": _edit,
    "run": _run,
    "pause": _pause,
    "resume": _resume,
    "delete": _delete,
}
