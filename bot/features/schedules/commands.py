"""The `automations` command, with its buttons and its form."""

from collections.abc import Callable
from dataclasses import replace
from secrets import token_urlsafe

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, literal, quoted
from bot.features.schedules import access, automations, follow_up_runs, recipients, views
from bot.features.schedules.automations import UNCONFIRMED, BadField, Requested
from bot.features.schedules.recipients import Recipients
from bot.kernel.access import editors
from bot.kernel.access.addressing import Addressing
from bot.kernel.call import Call, Handler, action, answer, command
from bot.kernel.dispatch import first_word
from platforms.content import Button, FieldErrors, Later, Option, Post, Private, Response
from store.engine.transaction import Transaction
from store.features.automations import Automation, visible

REPLACE_SECRET = "replace_secret"
SHORTEST_SECRET, LONGEST_SECRET = 16, 500


def _suggestions(call: Call) -> list[Option]:
    listed = visible(call.tx, call.agent.id, call.reach.sources)
    return [Option("new", "new"), *(Option(each.name, f"show {each.id}") for each in listed)]


@command(
    "automations",
    "List, make and control automations",
    "action",
    everyday=True,
    suggest=_suggestions,
)
def manage(call: Call) -> Response:
    verb, name = first_word(call.text)
    return _act(call, ALIASES.get(verb, verb), name)


def click(call: Call) -> Response:
    verb, _, id = call.text.partition(":")
    return _act(call, verb, call.value or id)


def _act(call: Call, verb: str, name: str) -> Response:
    if verb == "list":
        post = views.listing(call.tx, visible(call.tx, call.agent.id, call.reach.sources))
        return Private(post)
    if verb == "new":
        return views.form(None, call.agent.config.timezone, call.platform.limits.form_text)
    if verb not in VERBS or not name:
        raise Refusal(
            f"Use `automations` alone, with `new`, or with one of {', '.join(VERBS)} and a name."
        )
    automation = automations.named(call.tx, call.agent, call.reach.sources, name)
    if automation.is_follow_up and verb == "delete":
        return follow_up_runs.cancel(replace(call, text=automation.id))
    if verb not in ("show", "history"):
        if automation.is_follow_up:
            raise Refusal("A follow-up can only be cancelled. Ask for another in its thread.")
        automations.require_control(call.agent, automation, [call.caller])
    if verb in ("run", "pause", "resume", "delete"):
        editors.require(call, f"{verb} the automation {excerpt(automation.name)}")
    return VERBS[verb](call, automation)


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
    automations.resume(call.tx, automation, call.caller)
    return Private(views.details(call.tx, automation), replace=True)


def _delete(call: Call, automation: Automation) -> Response:
    automations.delete(call.tx, call.roost, automation, call.caller.label)
    # Its prompt is shown one last time, so that a slip of the finger loses nothing.
    gone = f"Deleted {views.headline(automation)}. Its prompt was:"
    return Private(Post(f"{gone}\n\n{quoted(automation.prompt)}"), replace=True)


def _secret(call: Call, automation: Automation) -> Response:
    """Make a webhook's first secret. It is made only now, so that it is shown only once."""
    if automation.trigger != "webhook":
        raise Refusal(f"{excerpt(automation.name)} has no webhook.")
    if call.public:
        show = views.button("secret", automation, "Get address and secret")
        return answer("A secret is shown only in private.", show)
    if automation.secret:
        again = Button("Replace secret", action(REPLACE_SECRET, automation.id), "danger")
        shown = "Its secret has been shown. A new one stops the old one working."
        return answer(shown, again, views.senders_secret_button(automation))
    automation.secret = token_urlsafe(32)
    return Private(views.new_secret(call.roost.config, automation))


def _replace_secret(call: Call) -> Response:
    automation = _controlled(call, call.text)
    editors.require(call, f"replace the secret of the automation {excerpt(automation.name)}")
    automation.secret = ""
    if call.approved:
        # This answer goes to the editor who approved, and the secret is for the one who asked.
        return answer(
            f"The old secret no longer works. {literal(call.caller.label)} can get the new one "
            "from `/roost automations`."
        )
    return _secret(call, automation)


def _ask_for_senders_secret(call: Call) -> Response:
    return views.senders_secret_form(_open_to_senders_secret(call), call.text.partition(":")[2])


def _save_senders_secret(call: Call) -> Response:
    automation = _open_to_senders_secret(call)
    secret = call.values.get("secret", "").strip()
    if not SHORTEST_SECRET <= len(secret) <= LONGEST_SECRET:
        limits = f"{SHORTEST_SECRET} to {LONGEST_SECRET}"
        return FieldErrors({"secret": f"Paste the sender's whole secret, of {limits} characters."})
    automation.secret = secret
    return Private(views.secret_saved(call.roost.config, automation))


def _open_to_senders_secret(call: Call) -> Automation:
    """The webhook, if the caller is an editor or is swapping the secret that they were just shown.

    It never becomes a request to an editor, which would store what was typed.
    """
    id, _, receipt = call.text.partition(":")
    automation = _controlled(call, id)
    if automation.trigger != "webhook":
        raise Refusal(f"{excerpt(automation.name)} has no webhook.")
    was_shown = receipt == views.receipt_for(automation.secret)
    if not (was_shown or editors.includes(call.agent, call.caller)):
        raise Refusal(
            "Only an editor can change its secret. **Replace secret** asks one, and you can then "
            "enter the sender's.",
            FORBIDDEN,
        )
    return automation


def _confirm(call: Call) -> Response:
    """Confirm the revision that was shown, once the platform says that all may read its place."""
    id, _, seen = call.text.partition(":")
    shown = _controlled(call, id)
    editors.require(call, f"start the automation {excerpt(shown.name)}")
    reached = Recipients.of(call.tx, shown)

    def write(tx: Transaction) -> Private:
        automation = _controlled(replace(call, tx=tx), id)
        if str(automation.revision) != seen:
            raise Refusal("It has been changed since. Open it in `/roost automations`.")
        automations.confirm(tx, call.roost, automation, call.caller, announce=True)
        return answer(views.confirmation(tx, automation), *views.buttons_after_saving(automation))

    async def verify_and_write() -> Private:
        await recipients.verify(Addressing.for_call(call), reached)
        await access.require_note(call.roost, call.agent, shown)
        return await call.roost.db.write(write)

    return Later(verify_and_write)


def _controlled(call: Call, id: str) -> Automation:
    automation = automations.named(call.tx, call.agent, call.reach.sources, id)
    automations.require_control(call.agent, automation, [call.caller])
    return automation


def save_form(call: Call) -> Response:
    tx, values = call.tx, call.values
    requested = Requested(
        name=values.get("name", ""),
        prompt=values.get("prompt"),
        schedule=values.get("schedule"),
        timezone=values.get("timezone", ""),
        quiet=values.get("posts") == views.WHEN_NEEDED,
    )
    try:
        with tx.savepoint():
            automation = _save(call, requested)
    except Refusal as refusal:
        field = refusal.field if isinstance(refusal, BadField) else "name"
        return FieldErrors({field: refusal.message})
    editors.require(call, f"save the automation {excerpt(automation.name)}")
    if not automation.confirmed:
        automations.pause(tx, automation, automation.paused or UNCONFIRMED)
        return Private(views.request_to_confirm(tx, automation))
    return answer(views.confirmation(tx, automation), *views.buttons_after_saving(automation))


def _save(call: Call, requested: Requested) -> Automation:
    id, _, seen = call.text.partition(":")
    if not id:
        return automations.create(call.tx, call.agent, call.conversation, call.caller, requested)
    automation = _controlled(call, id)
    if str(automation.revision) != seen:
        raise Refusal("It was changed while you edited. Copy your text and edit again.")
    automations.change(call.tx, call.roost, automation, call.caller, requested)
    return automation


ALIASES = {"": "list", "add": "new", "create": "new", "remove": "delete", "cancel": "delete"}
VERBS: dict[str, Callable[[Call, Automation], Response]] = {
    "show": _show,
    "history": _history,
    "edit": _edit,
    "run": _run,
    "pause": _pause,
    "resume": _resume,
    "delete": _delete,
    "secret": _secret,
}
ACTIONS: dict[str, Handler] = {
    "automation": click,
    "save_automation": save_form,
    views.CONFIRM: _confirm,
    REPLACE_SECRET: _replace_secret,
    views.SENDERS_SECRET: _ask_for_senders_secret,
    views.SAVE_SECRET: _save_senders_secret,
}
