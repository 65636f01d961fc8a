"""How automations look in chat."""

from collections.abc import Sequence

from bot.base.wording import excerpt, linked, literal, quoted
from bot.features.schedules.automation_runs import outcome, undelivered
from bot.features.schedules.automations import schedule_of, upcoming
from bot.kernel.call import action
from platforms.content import MAX_OPTIONS, Button, Field, Form, Menu, Option, Post, Upload
from platforms.parts import length, shorten
from store import automations, messages
from store.automations import Automation
from store.database import Transaction

HISTORY = 10
ALWAYS, WHEN_NEEDED = "always", "when_needed"
SCHEDULE_HINT = "weekdays at 9:00 · every 90m · 2027-01-05 09:00 · 0 9 * * 1-5"


def action_for(verb: str, automation: Automation | None = None) -> str:
    return action("automation", verb, automation.id if automation else "")


def button(verb: str, automation: Automation, label: str = "") -> Button:
    return Button(label or verb.title(), action_for(verb, automation))


def confirmation(automation: Automation) -> str:
    return f"Saved the automation {headline(automation)}. {_next_times(automation)}"


def listing(tx: Transaction, listed: Sequence[Automation]) -> Post:
    lines = [
        f"- {headline(each)}. {_next_times(each, 1)}{_last_run(tx, each)}" for each in listed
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
    posts = "only when needed" if automation.quiet else "always"
    lines = [
        f"{headline(automation)}. Written by {literal(automation.author_name)}; posts {posts}.",
        f"{_next_times(automation)}{_last_run(tx, automation)}",
        quoted(automation.prompt),
    ]
    buttons = (
        button("run", automation, "Run now"),
        button("resume" if automation.paused else "pause", automation),
        button("edit", automation),
        button("history", automation),
        Button("Delete", action_for("delete", automation), "danger"),
    )
    return Post("\n\n".join(lines), buttons=buttons)


def history(tx: Transaction, automation: Automation) -> Post:
    """List an automation's runs. The newest result that could not be delivered is attached."""
    zone = schedule_of(automation).zone
    lines = []
    file = None
    for run in automations.history(tx, automation.id, HISTORY):
        reply = messages.get(tx, run.reply_id) if run.reply_id else None
        when = linked(f"{run.queued_at.astimezone(zone):%a %F %H:%M}", reply.link if reply else "")
        lines.append(f"- {when}: {outcome(tx, run)}. {' '.join(run.cause.split())}".rstrip(". "))
        if reply and reply.text and not file and undelivered(tx, run):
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
    title = "Edit automation" if automation else "New automation"
    return Form(
        title, on_submit, tuple(field for field in fields if length(field.value) <= form_text)
    )


def headline(automation: Automation) -> str:
    return f"**{literal(automation.name)}**: {schedule_of(automation).describe()}"


def _next_times(automation: Automation, most: int | None = None) -> str:
    if automation.paused:
        return f"Paused. {automation.paused}"
    times = ", ".join(f"{time:%a %F %H:%M %Z}" for time in upcoming(automation)[:most])
    return f"Next: {times}." if times else "Its time has passed."


def _last_run(tx: Transaction, automation: Automation) -> str:
    runs = automations.history(tx, automation.id, 1)
    return f" Last run: {shorten(outcome(tx, runs[0]), 200).rstrip('.')}." if runs else ""
