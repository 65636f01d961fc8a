"""The part of `roost init` that chooses what an agent runs on."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import get_args

import typer

from bot.admin.setup.interview import Flags, Interview
from bot.admin.setup.model import check_model
from bot.config import AgentConfig
from bot.config.models import Provider, RuntimeName
from bot.config.providers import MODEL_KEYS, NAMED_VENDORS

OWN_SERVER = "openai-compatible"
LOCAL_SERVER = "http://localhost:11434/v1"
ASKED_FOR_ADDRESS = {OWN_SERVER: LOCAL_SERVER, "ollama": LOCAL_SERVER, "azure": None}
"""The providers whose address differs from team to team, each with the one to suggest."""
API_PARALLEL_RUNS = 8
WITH_SEARCH = ("openai", "anthropic", "google", "openrouter")
WHEN_KEYLESS = {
    OWN_SERVER: "if the server needs none",
    "ollama": "if the server needs none",
    "bedrock": "to use this machine's AWS credentials",
    "codex": "to use `roost login`",
}


def set_up_model(interview: Interview) -> bool:
    """Ask for a model and its key until one answers or the person gives up. True if it answered."""
    typer.secho("\nModel", bold=True)
    earlier_runtime = interview.agent.runtime
    again = False
    while True:
        was = interview.agent
        for setting in MODEL_KEYS:
            interview.set(setting, None)
        variable = _ask_key(interview, was, again) if _ask_model(interview, was) else None
        finding = asyncio.run(check_model(interview.files.config(), interview.key))
        interview.show([finding])
        if finding.ok or not interview.questions.confirm("Choose again?", default=True):
            break
        interview = replace(interview, flags=Flags(search=interview.flags.search))
        again = True
    if variable:
        interview.keep_secret(variable)
    _set_parallel_runs(interview, earlier_runtime)
    _offer_search(interview)
    return finding.ok


def _set_parallel_runs(interview: Interview, earlier_runtime: str) -> None:
    """Let the api runtime work on several conversations. A coding runtime costs a process each."""
    agent = interview.agent
    if agent.runtime == "api":
        if "parallel_runs" not in agent.model_fields_set:
            interview.set("parallel_runs", API_PARALLEL_RUNS, "conversations worked on at once")
    elif earlier_runtime == "api" and agent.parallel_runs == API_PARALLEL_RUNS:
        interview.set("parallel_runs", None)


def _offer_search(interview: Interview) -> None:
    """Offer the provider's own web search, unless a search is set up already."""
    agent = interview.agent
    given = interview.flags.search
    if interview.files.config().search:
        return
    if agent.runtime != "api" or agent.provider not in WITH_SEARCH:
        if given:
            typer.echo("Roost cannot search with this model. docs/configuration.md has other ways.")
        return
    question = (
        f"Let it search the web through {agent.provider}? Queries leave without asking, and the "
        "provider may charge for each."
    )
    wanted = interview.questions.confirm(question, default=False) if given is None else given
    if wanted:
        interview.files.set("search", "service", to="provider", comment="for every agent")


def _ask_model(interview: Interview, was: AgentConfig) -> bool:
    """Ask for the runtime, provider and model. False for the demo, which has no model.

    Defaults come from `was`, the earlier settings, unless the runtime or provider has changed.
    """
    flags = interview.flags
    questions = interview.questions
    runtime = questions.choose(
        "What runs it? api calls a model directly, and demo needs none.",
        "--runtime",
        get_args(RuntimeName),
        flags.runtime or ("api" if flags.provider or flags.base_url else None),
        "api" if was.runtime == "demo" else was.runtime,
    )
    interview.set("runtime", runtime)
    if runtime == "demo":
        return False

    provider = None
    if runtime in ("api", "opencode"):
        provider = questions.choose(
            "Whose model?",
            "--provider",
            [name for name in get_args(Provider) if runtime == "api" or name not in NAMED_VENDORS],
            flags.provider or (OWN_SERVER if flags.base_url else None),
            was.provider or "openai",
        )
        interview.set("provider", provider)
    same = (runtime, provider) == (was.runtime, was.provider)
    base_url, model = (was.base_url, was.model) if same else (None, None)
    if provider in ASKED_FOR_ADDRESS or flags.base_url or base_url:
        questions.ask(
            "The server's address?",
            "--base-url",
            partial(interview.accept, "base_url"),
            given=flags.base_url,
            default=base_url or ASKED_FOR_ADDRESS.get(provider or ""),
        )
    if provider in NAMED_VENDORS:
        model = model or NAMED_VENDORS[provider].model or None
    elif provider != OWN_SERVER:
        model = model or interview.agent.model or ""
    questions.ask(
        "Which model? Nothing takes the runtime's own." if model == "" else "Which model?",
        "--model",
        partial(interview.accept, "model"),
        given=flags.model,
        default=model,
    )
    return True


def _ask_key(interview: Interview, was: AgentConfig, again: bool) -> str | None:
    """Ask for the model's key, and return the variable that holds it, if there is one."""
    agent = interview.agent
    questions = interview.questions
    same = (agent.provider, agent.base_url) == (was.provider, was.base_url)
    variable = str(agent.api_key_env)
    if same and agent.runtime == was.runtime and was.api_key_env:
        variable = was.api_key_env
    known = interview.files.config().env.get(variable)
    given = interview.flags.api_key
    if given:
        another = known not in (None, given)
    else:
        # A provider's key goes to any other server only if the person says so.
        in_doubt = known and questions.interactive and (again or (agent.base_url and not same))
        question = f"Use the {variable} that is already set?"
        another = bool(in_doubt) and not questions.confirm(question, default=False)
    if another and variable not in interview.files.secrets:
        # Save the new key under another name, so that whatever uses the old one keeps it.
        variable = f"ROOST_{interview.key.upper().replace('-', '_')}_KEY"

    unless = WHEN_KEYLESS.get(agent.provider or agent.runtime, "")
    has_key = interview.ask_secret(variable, again=another and not given, unless=unless)
    interview.set("api_key_env", variable if has_key else "")
    return variable if has_key else None
