"""`roost init`: from nothing to an agent that answers, or one more agent in a config."""

import re
import shlex
import unicodedata
from functools import partial
from itertools import chain, count

import typer

from bot.admin.setup.config_files import ConfigFiles
from bot.admin.setup.doctor import check_agent
from bot.admin.setup.init_chat import set_up_chat
from bot.admin.setup.init_model import set_up_model
from bot.admin.setup.init_people import set_up_people
from bot.admin.setup.interview import Flags, Interview
from bot.admin.setup.questions import Questions, Unanswered, one_of
from bot.config.files import find_config
from bot.config.providers import MODEL_KEYS
from platforms.registry import LOCAL, services

LONGEST_NAME = 80


def init(flags: Flags, questions: Questions, files: ConfigFiles, *, force: bool) -> bool:
    """Ask the questions and write the files. Returns whether the model answered."""
    if not files.is_new and not force:
        question = f"{files.path} exists. Add an agent to it or change one, and keep a copy?"
        if not questions.confirm(question, default=False):
            raise Unanswered(
                f"{files.path} exists, and was left as it is. Give --force to add an agent to it "
                "or change one, or --config to write another file."
            )
    interview = _name_agent(flags, questions, files)
    questions.ask(
        "What is it for?",
        "--purpose",
        partial(interview.accept, "purpose"),
        given=flags.purpose,
        default=interview.agent.purpose,
    )
    is_first = not any(agent.platforms for agent in files.config().agents.values())
    channels = set_up_chat(interview, _ask_platforms(interview))
    answered = set_up_model(interview)
    set_up_people(interview, is_first=is_first)

    typer.echo()
    interview.show(check_agent(interview.key, interview.agent, channels))
    copy = files.save()
    typer.echo(f"Wrote {files.path}." + (f" The earlier one is {copy.name}." if copy else ""))
    typer.echo(_next_steps(files))
    return answered


def _name_agent(flags: Flags, questions: Questions, files: ConfigFiles) -> Interview:
    """Ask for the agent's name, and find its table in the config or start a new one."""

    def read(typed: str) -> str:
        if not 0 < len(typed) <= LONGEST_NAME:
            raise ValueError(f"Give a name of up to {LONGEST_NAME} characters.")
        return typed

    names = {key: files.config().agents[key].name for key in files.agents}
    default = next(iter(names.values()), "Roost")
    name = questions.ask("The agent's name?", "--name", read, given=flags.name, default=default)
    for key, known in names.items():
        if name.casefold() in (key.casefold(), known.casefold()):
            return Interview(flags, questions, files, key)

    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall("[a-z0-9]+", letters))[:40] or "agent"
    keys = chain([stem], (f"{stem}-{number}" for number in count(2)))
    key = next(key for key in keys if key not in map(str.lower, names))
    files.set("agents", key, "name", to=name)
    if names:
        # These become the defaults of the questions that follow.
        files.copy_settings((*MODEL_KEYS, "timezone"), source=next(iter(names)), target=key)
    return Interview(flags, questions, files, key)


def _ask_platforms(interview: Interview) -> tuple[str, ...]:
    """Ask which chat services the agent uses. With none, it is only for the local chat."""
    names = tuple(services())
    answers = {**{name: (name,) for name in names}, "both": names[:2], LOCAL.name: ()}

    def read(typed: str) -> tuple[str, ...]:
        words = re.split(r"\W+(?:and\W+)?", typed)
        chosen = (name for word in words for name in answers[one_of(answers, word)])
        return tuple(dict.fromkeys(chosen))

    config = interview.files.config()
    ready = [
        name
        for name, spec in services().items()
        if any(map(interview.has_secret, spec.needed_secrets(config.table_of(name))))
    ]
    return interview.questions.ask(
        f"Where will it live? ({', '.join(answers)})",
        "--platform",
        read,
        given=", ".join(interview.flags.platforms) or None,
        default=", ".join(interview.agent.platforms or ready or names[:1]),
    )


def _next_steps(files: ConfigFiles) -> str:
    found = find_config(None, files.environ) == files.path
    flag = "" if found else f" --config {shlex.quote(str(files.path))}"
    if not files.config().platforms:
        return f"Next, talk to it with `roost chat{flag}`."
    return f"Next, try everything with `roost doctor --live{flag}`, then `roost run{flag}`."
