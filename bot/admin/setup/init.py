"""`roost init`: from nothing to an agent that answers, or one more agent in a config."""

import re
import shlex
import unicodedata
from functools import partial
from itertools import chain, count

import typer

from bot.admin.setup.doctor import check_agent
from bot.admin.setup.draft import Draft
from bot.admin.setup.init_chat import set_up_chat
from bot.admin.setup.init_model import set_up_model
from bot.admin.setup.interview import Flags, Interview
from bot.admin.setup.questions import Questions, Unanswered, one_of
from bot.admin.setup.services import SERVICES
from bot.config.files import find_config
from bot.config.models import PLATFORMS
from bot.kernel.agents import TERMINAL

WHERE = {**{name: (name,) for name in PLATFORMS}, "both": PLATFORMS, TERMINAL: ()}
LONGEST_NAME = 80


def init(flags: Flags, questions: Questions, draft: Draft, *, force: bool) -> bool:
    """Writes the files, and returns whether the model answered."""
    if not draft.is_new and not force:
        question = f"{draft.path} exists. Add an agent to it or change one, and keep a copy?"
        if not questions.confirm(question, default=False):
            raise Unanswered(
                f"{draft.path} exists, and was left as it is. Give --force to add an agent to it "
                "or change one, or --config to write another file."
            )
    interview = _name_agent(flags, questions, draft)
    questions.ask(
        "What is it for?",
        "--purpose",
        partial(interview.accept, "purpose"),
        given=flags.purpose,
        default=interview.agent.purpose,
    )
    channels = set_up_chat(interview, _ask_platforms(interview))
    answered = set_up_model(interview)

    typer.echo()
    interview.show(check_agent(interview.key, interview.agent, channels))
    copy = draft.save()
    typer.echo(f"Wrote {draft.path}." + (f" The earlier one is {copy.name}." if copy else ""))
    typer.echo(_next_steps(draft))
    return answered


def _name_agent(flags: Flags, questions: Questions, draft: Draft) -> Interview:
    def read(typed: str) -> str:
        if not 0 < len(typed) <= LONGEST_NAME:
            raise ValueError(f"Give a name of up to {LONGEST_NAME} characters.")
        return typed

    names = {key: draft.config().agents[key].name for key in draft.agents}
    default = next(iter(names.values()), "Roost")
    name = questions.ask("The agent's name?", "--name", read, given=flags.name, default=default)
    for key, known in names.items():
        if name.casefold() in (key.casefold(), known.casefold()):
            return Interview(flags, questions, draft, key)

    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall("[a-z0-9]+", letters))[:40] or "agent"
    keys = chain([stem], (f"{stem}-{number}" for number in count(2)))
    key = next(key for key in keys if key not in map(str.lower, names))
    draft.set("agents", key, "name", to=name)
    return Interview(flags, questions, draft, key)


def _ask_platforms(interview: Interview) -> tuple[str, ...]:
    def read(typed: str) -> tuple[str, ...]:
        words = re.split(r"\W+(?:and\W+)?", typed)
        return tuple(dict.fromkeys(chain(*(WHERE[one_of(WHERE, word)] for word in words))))

    config = interview.draft.config()
    ready = [
        name
        for name, service in SERVICES.items()
        if any(map(interview.has_secret, service.secrets(config)))
    ]
    return interview.questions.ask(
        f"Where will it live? ({', '.join(WHERE)})",
        "--platform",
        read,
        given=", ".join(interview.flags.platforms) or None,
        default=", ".join(interview.agent.platforms or ready or PLATFORMS[:1]),
    )


def _next_steps(draft: Draft) -> str:
    found = find_config(None, draft.environ) == draft.path
    flag = "" if found else f" --config {shlex.quote(str(draft.path))}"
    if not draft.config().platforms:
        return f"Next, talk to it with `roost chat{flag}`."
    return f"Next, try everything with `roost doctor --live{flag}`, then `roost run{flag}`."
