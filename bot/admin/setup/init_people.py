"""The part of `roost init` that asks whom the agent is for, who may DM it, and its time zone."""

from functools import partial

import typer

from bot.admin.setup.interview import Interview
from bot.admin.setup.questions import one_of

PERSON_DAILY_TOKENS = 200_000
DM_CHOICES = {"owners": None, "home": "home", "everyone": "everyone"}
"""Each answer's value of `dm_users`."""


def set_up_people(interview: Interview, *, is_first: bool) -> None:
    """`is_first` is for a config's first agent when it is new. Only then do defaults open up."""
    typer.secho("\nPeople", bold=True)
    is_team = False
    if interview.agent.platforms:
        is_team = _ask_if_team(interview)
        _ask_dms(interview, suggest_everyone=is_team and is_first)
    interview.questions.ask(
        "Which time zone do its people keep?",
        "--timezone",
        partial(interview.accept, "timezone"),
        given=interview.flags.timezone,
        default=interview.agent.timezone,
    )
    if is_team or (interview.agent.platforms and interview.flags.answers_in):
        _ask_invitations(interview, suggest_all=is_first and not interview.flags.busy_channels)


def _ask_if_team(interview: Interview) -> bool:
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
        return True
    if agent.editors == "members":
        owners = [str(owner) for owner in agent.owners]
        interview.set("editors", owners, "they change the note, memory and automations")
    if not agent.person_daily_tokens:
        interview.set("person_daily_tokens", PERSON_DAILY_TOKENS, "what one member may use a day")
    interview.set("reply_in", "thread")
    return False


def _ask_invitations(interview: Interview, *, suggest_all: bool) -> None:
    agent = interview.agent
    others = (each for key, each in interview.files.config().agents.items() if key != interview.key)
    is_taken = any(
        each.guest == "all" and {*each.platforms} & {*agent.platforms} for each in others
    )
    if is_taken and not interview.flags.answers_in:
        return

    def read(typed: str) -> str:
        if (answer := one_of(("all", "listed"), typed)) == "all" and is_taken:
            raise ValueError("Another agent already answers in all of this bot's channels.")
        return answer

    answer = interview.questions.ask(
        "Should it answer mentions in all channels that the bot is invited to, or only in those "
        "listed? Each reads only what its own people can see. (all, listed)",
        "--answers-in",
        read,
        given=interview.flags.answers_in,
        default="all" if suggest_all or agent.guest == "all" else "listed",
    )
    if answer == "listed":
        if agent.guest == "all":
            interview.set("guest", None)
        return
    if agent.listed_guest:
        # They stay named, since only a workspace or server that the config names is served.
        reads = [str(id) for id in dict.fromkeys((*agent.reads, *agent.listed_guest))]
        interview.set("reads", reads, "read from the start")
    interview.set("guest", "all", "it answers mentions wherever the bot is invited")
    if agent.reply_in == "channel":
        interview.set("reply_in", "thread-as-guest")


def _ask_dms(interview: Interview, *, suggest_everyone: bool) -> None:
    agent = interview.agent
    if agent.listed_dm_users and interview.flags.dms is None:
        return  # A list that someone wrote by hand stays.
    unset = "everyone" if suggest_everyone else "owners"
    answer = interview.questions.choose(
        "Who may DM it: only its owners, those in its home channels, or everyone but guests?",
        "--dms",
        tuple(DM_CHOICES),
        interview.flags.dms,
        agent.dm_users if isinstance(agent.dm_users, str) else unset,
    )
    interview.set("dm_users", DM_CHOICES[answer], "who may DM it, besides its owners")
