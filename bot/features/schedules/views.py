"""How automations look in chat."""

from collections.abc import Sequence
from hashlib import sha256

from bot.base.wording import excerpt, linked, literal, quoted
from bot.config import Config
from bot.features.schedules import abilities, follow_up_runs
from bot.features.schedules.automation_runs import outcome, undelivered
from bot.features.schedules.automations import HOOKS, schedule_of, upcoming
from bot.features.schedules.wording import destination_of, start_of
from bot.kernel.call import action
from platforms.content import MAX_OPTIONS, Button, Field, Form, Menu, Option, Post, Upload
from platforms.parts import length, shorten
from store import conversations, messages
from store.engine.transaction import Transaction
from store.features import automations
from store.features.automations import Automation

HISTORY = 10
CONFIRM = "confirm_automation"
SENDERS_SECRET, SAVE_SECRET = "senders_secret", "save_secret"
ALWAYS, WHEN_NEEDED = "always", "when_needed"
SCHEDULE_HINT = "weekdays at 9 · Friday at 3 · first Monday of the month · 0 9 * * 1-5"


def action_for(verb: str, automation: Automation | None = None) -> str:
    return action("automation", verb, automation.id if automation else "")


def button(verb: str, automation: Automation, label: str = "") -> Button:
    return Button(label or verb.title(), action_for(verb, automation))


def confirmation(tx: Transaction, automation: Automation) -> str:
    posts = f"It posts {literal(destination_of(tx, automation))}.{_abilities(automation)}"
    return f"Saved the automation {headline(automation)}. {_next_times(automation)}{posts}"


def buttons_after_saving(automation: Automation) -> list[Button]:
    manage = button("show", automation, "Manage")
    needs_secret = automation.trigger == "webhook" and not automation.secret
    return (
        [manage, button("secret", automation, "Get address and secret")]
        if needs_secret
        else [manage]
    )


def request_to_confirm(tx: Transaction, automation: Automation) -> Post:
    """Ask whoever has edited it in the form whether the new prompt may reach the same readers."""
    text = (
        f"{headline(automation)} posts {literal(destination_of(tx, automation))}."
        f"{_abilities(automation)} It is paused until you confirm that this prompt may do so:"
        f"\n\n{quoted(automation.prompt)}"
    )
    return Post(text, buttons=(_confirm_button(automation),))


def new_secret(config: Config, automation: Automation) -> Post:
    address = _address(config, automation)
    return Post(
        f"Send events for **{literal(automation.name)}** with a POST to `{address}`.\n\n"
        f"Its secret is `{automation.secret}`. Give it to the sender as its secret or token. Copy "
        "it now: it is not shown again.\n\n"
        f"If the sender takes only an address, use `{address}/{automation.secret}`. If it makes "
        "its own secret, as Sentry, Linear and PagerDuty do, enter that here.",
        buttons=(senders_secret_button(automation, receipt_for(automation.secret)),),
    )


def receipt_for(secret: str) -> str:
    """Marks the controls of the answer that showed a secret, and gives none of it away."""
    return sha256(secret.encode()).hexdigest()[:8]


def senders_secret_button(automation: Automation, receipt: str = "") -> Button:
    return Button("Use the sender's secret", action(SENDERS_SECRET, automation.id, receipt))


def senders_secret_form(automation: Automation, receipt: str) -> Form:
    hint = "The signing secret or token that the sender shows. It replaces the present one."
    field = Field("secret", "Secret", hint=hint)
    return Form("The sender's secret", action(SAVE_SECRET, automation.id, receipt), (field,))


def secret_saved(config: Config, automation: Automation) -> Post:
    return Post(
        f"**{literal(automation.name)}** now takes events with that secret, and no other, at "
        f"`{_address(config, automation)}`."
    )


def _address(config: Config, automation: Automation) -> str:
    return f"{config.server.url if config.server else ''}{HOOKS}/{automation.id}"


def listing(tx: Transaction, listed: Sequence[Automation]) -> Post:
    lines = [
        f"- {headline(each)}. {_next_times(each, 1)}{_last_run(tx, each)}".rstrip()
        for each in listed
    ] or ["No automations here yet. Ask the agent for one, or fill in the form."]
    options = [Option(each.name, each.id) for each in listed]
    menus = tuple(
        Menu(label, action("automation", "show", start), tuple(some))
        for start, label in ((0, "Open"), (MAX_OPTIONS, "Open another"))
        if (some := options[start : start + MAX_OPTIONS])
    )
    return Post(
        "\n".join(lines), buttons=(Button("New", action_for("new"), "primary"),), menus=menus
    )


def details(tx: Transaction, automation: Automation) -> Post:
    often = "only when needed" if automation.quiet else "always"
    lines = [
        f"{headline(automation)}. Written by {literal(automation.author_name)}; posts {often}, "
        f"{literal(destination_of(tx, automation))}.{_abilities(automation)}",
        f"{_next_times(automation)}{_last_run(tx, automation)}".strip(),
        quoted(automation.prompt),
    ]
    if automation.is_follow_up:
        cancel = Button("Cancel", action(follow_up_runs.CANCEL, automation.id), "danger")
        return Post("\n\n".join(filter(None, lines)), buttons=(cancel,))
    buttons = []
    if not automation.trigger:
        buttons.append(button("run", automation, "Run now"))
    if automation.confirmed:
        buttons.append(button("resume" if automation.paused else "pause", automation))
    else:
        buttons.append(_confirm_button(automation))
    if automation.trigger == "webhook":
        buttons.append(button("secret", automation))
    buttons += [
        button("edit", automation),
        button("history", automation),
        Button("Delete", action_for("delete", automation), "danger"),
    ]
    return Post("\n\n".join(filter(None, lines)), buttons=tuple(buttons))


def history(tx: Transaction, automation: Automation) -> Post:
    """List an automation's runs. The newest result that could not be delivered is attached."""
    zone = schedule_of(automation).zone
    audience = conversations.get(tx, automation.conversation_id).audience
    lines = []
    file = None
    for run in automations.history(tx, automation.id, HISTORY):
        reply = messages.get(tx, run.reply_id) if run.reply_id else None
        when = linked(f"{run.queued_at.astimezone(zone):%a %F %H:%M}", reply.link if reply else "")
        lines.append(f"- {when}: {outcome(tx, run)}. {' '.join(run.cause.split())}".rstrip(". "))
        ran_here = conversations.get(tx, run.conversation_id).audience == audience
        if reply and reply.text and ran_here and not file and undelivered(tx, run):
            file = Upload("undelivered.md", reply.text.encode())
    title = f"Runs of **{literal(automation.name)}**, newest first:"
    text = "\n".join([title, *lines]) if lines else f"{excerpt(automation.name)} has not run yet."
    return Post(text, file=file)


def form(automation: Automation | None, zone: str, form_text: int) -> Form:
    """The form for a new or existing automation.

    A prompt too long for the form is left out of it, and so stays as it is.
    """
    name = prompt = when = ""
    posts = ALWAYS
    on_submit = action("save_automation")
    if automation:
        name = automation.name
        prompt = automation.prompt
        when = automation.when
        zone = schedule_of(automation).zone.key
        posts = WHEN_NEEDED if automation.quiet else ALWAYS
        on_submit = action("save_automation", automation.id, automation.revision)
    choices = (Option("Always", ALWAYS), Option("Only when needed", WHEN_NEEDED))
    fields = (
        Field("name", "Name", value=name),
        Field("prompt", "What should the agent do?", "text", prompt),
        Field("schedule", "When", value=when, hint=SCHEDULE_HINT),
        Field("timezone", "Time zone", value=zone, required=False),
        Field("posts", "Post the result", "choice", posts, choices),
    )
    left_out = ("schedule", "timezone") if automation and automation.trigger else ()
    shown = (
        each for each in fields if each.name not in left_out and length(each.value) <= form_text
    )
    return Form("Edit automation" if automation else "New automation", on_submit, tuple(shown))


def headline(automation: Automation) -> str:
    start = start_of(automation)
    if automation.is_follow_up:
        return f"**{literal(automation.name)}**: a follow-up {literal(start)}"
    return f"**{literal(automation.name)}**: {literal(start) if automation.trigger else start}"


def _abilities(automation: Automation) -> str:
    return "".join(f" {literal(each)}" for each in abilities.in_words(automation))


def _confirm_button(automation: Automation) -> Button:
    return Button("Confirm", action(CONFIRM, automation.id, automation.revision), "primary")


def _next_times(automation: Automation, most: int | None = None) -> str:
    """A sentence with a space after it, or nothing for one that waits for events."""
    if automation.paused:
        return f"Paused. {automation.paused} "
    if automation.trigger or automation.is_follow_up:
        return ""
    times = ", ".join(f"{time:%a %F %H:%M %Z}" for time in upcoming(automation)[:most])
    return f"Next: {times}. " if times else "Its time has passed. "


def _last_run(tx: Transaction, automation: Automation) -> str:
    runs = automations.history(tx, automation.id, 1)
    return f"Last run: {shorten(outcome(tx, runs[0]), 200).rstrip('.')}." if runs else ""
