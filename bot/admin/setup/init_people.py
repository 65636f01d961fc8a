"""The part of `roost init` that asks whom the agent is for, who may DM it, and its time zone."""

from functools import partial

import typer

from bot.admin.setup.interview import Interview

PERSON_DAILY_TOKENS = 200_000
DM_CHOICES = {"owners": None, "home": "home"}
"""Each answer's value of `dm_users`."""


def set_up_people(interview: Interview) -> None:
    typer.secho("\nPeople", bold=True)
    if interview.agent.platforms:
        _ask_community(interview)
        _ask_dms(interview)
    interview.questions.ask(
        "Which time zone do its people keep?",
        "--timezone",
        partial(interview.accept, "timezone"),
        given=interview.flags.timezone,
        default=interview.agent.timezone,
    )


def _ask_community(interview: Interview) -> None:
    """Narrow the settings for a community. The answer "team" leaves them as they are."""
    agent = interview.agent
    was_community = agent.person_daily_tokens and agent.editors != "members"
    answer = interview.questions.choose(
        "Is it for a team, whose members all trust each other, or for a community, where only "
        "owners change the note and each person has a daily limit?",
        "--for",
        ("team", "community"),
        interview.flags.audience,
        "community" if was_community else "team",
    )
    if answer == "team":
        return
    if agent.editors == "members":
        owners = [str(owner) for owner in agent.owners]
        interview.set("editors", owners, "they change the note, memory and automations")
    if not agent.person_daily_tokens:
        interview.set("person_daily_tokens", PERSON_DAILY_TOKENS, "what one member may use a day")
    interview.set("reply_in", "thread")


def _ask_dms(interview: Interview) -> None:
    agent = interview.agent
    if agent.dm_users and agent.dm_users != "home" and interview.flags.dms is None:
        return  # A list that someone wrote by hand stays.
    answer = interview.questions.choose(
        "Who may DM it: only its owners, or everyone in its home channels?",
        "--dms",
        tuple(DM_CHOICES),
        interview.flags.dms,
        "home" if agent.dm_users == "home" else "owners",
    )
    interview.set("dm_users", DM_CHOICES[answer], "who may DM it, besides its owners")
