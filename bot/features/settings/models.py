"""The `runtime`, `model` and `effort` commands."""

import re
from difflib import get_close_matches

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, literal
from bot.features.settings import catalogues
from bot.features.settings.picking import (
    DEFAULT,
    MAX_VALUE,
    bold,
    changed,
    current,
    options,
    picked,
    picker,
)
from bot.kernel import needs
from bot.kernel.access import editors
from bot.kernel.call import Call, action, answer, command
from bot.kernel.choices import CODING_RUNTIMES, choose
from bot.kernel.needs import Need
from platforms.content import Button, Option, Private, Response
from store.features import machines

USE_ANYWAY = "use_model"
USUAL_EFFORTS = ("low", "medium", "high")
LOWER_EFFORTS = ("none", "minimal")
"""Claude Code has neither, and would quietly use its default."""
HIGHER_EFFORTS = ("xhigh", "max")
MODEL_NAME = re.compile(r"\w[\w.:/@+\[\]-]{0,199}")
MODELS_TO_CHOOSE = Need(
    lambda call: call.caller.owner or bool(_listed(call)),
    "Only an owner can choose the model, since `models` lists none for members.",
)


def _runtimes(call: Call) -> list[str]:
    name = current(call).machine
    if name and (machine := machines.find(call.tx, name)) and machine.runtimes:
        return machine.runtimes
    return [*CODING_RUNTIMES] if name else [call.agent.config.runtime, "api", *CODING_RUNTIMES]


def _runtime_options(call: Call) -> list[Option]:
    return options(_runtimes(call) if call.caller.owner else ())


@command(
    "runtime",
    "Show or choose what runs the agent here",
    "name",
    suggest=_runtime_options,
    needs=(needs.owner("choose the runtime", refuses=False),),
)
def runtime(call: Call) -> Response:
    before, configured = current(call).runtime, call.agent.config.runtime
    if not call.text:
        return picker(
            call, "runtime", f"The runtime here is {bold(before)}.", _runtime_options(call)
        )
    call.require_owner("choose the runtime")
    offered = _runtimes(call)
    name = picked(call, offered)
    if name == DEFAULT:
        name = configured
    if name not in offered:
        names = ", ".join(dict.fromkeys(offered))
        raise Refusal(f"There is no runtime “{excerpt(name)}” here. Choose from: {names}.")
    if name == before:
        return answer(f"The runtime here is already {bold(name)}.")
    choose(call.conversation, runtime=None if name == configured else name, model=None, effort=None)
    return changed(
        call,
        f"The runtime here is now {bold(name)}, with its default model and effort. "
        "The next message starts a new session with the recent messages.",
    )


def _listed(call: Call) -> list[str]:
    """The models that members may choose. `models` applies only to the configured runtime."""
    config = call.agent.config
    if current(call).runtime != config.runtime or not config.models:
        return []
    return [DEFAULT, *config.models]


def _models(call: Call) -> list[str]:
    if not call.caller.owner:
        return _listed(call)
    config = call.agent.config
    configured = config.model if current(call).runtime == config.runtime else None
    return [DEFAULT, *filter(None, [configured]), *_listed(call), *catalogues.known(call)]


def _suggest_models(call: Call) -> list[Option]:
    if call.caller.owner:
        catalogues.refresh_if_stale(call)
    return options(_models(call))


@command(
    "model",
    "Show or choose the model here",
    "name",
    suggest=_suggest_models,
    needs=(MODELS_TO_CHOOSE,),
)
def model(call: Call) -> Response:
    if not call.text:
        return (
            catalogues.fetch_then(call, _offer_models) if call.caller.owner else _offer_models(call)
        )
    offered = _models(call)
    if (name := picked(call, offered)) in offered:
        editors.require_unless_own(call, "change the model here")
        return _set_model(call, name)
    if not call.caller.owner:
        listed = ", ".join(map(literal, offered))
        fix = (
            f"Members can choose from: {listed}." if listed else "`models` lists none for members."
        )
        raise Refusal(f"Only an owner can choose that model. {fix}", FORBIDDEN)
    if not MODEL_NAME.fullmatch(name):
        raise Refusal(f"“{excerpt(name)}” is not a model's name. See {call.typed('model')}.")
    return catalogues.fetch_then(call, _set_if_offered)


def use_anyway_button(call: Call) -> Response:
    call.require_owner("choose a model that is not listed")
    runtime, _, name = call.text.partition(":")
    if runtime != current(call).runtime:
        raise Refusal("The runtime has changed since, so nothing was done.")
    return _set_model(call, name)


def _offer_models(call: Call, trouble: str = "") -> Private:
    text = f"The model here is {_model_in_use(call)}. {trouble}".strip()
    return picker(call, "model", text, options(_models(call)))


def _set_if_offered(call: Call, trouble: str) -> Private:
    """Choose the typed model if the runtime lists it or has no list. Otherwise ask first."""
    catalogue, runtime = catalogues.known(call), current(call).runtime
    name = picked(call, catalogue)
    if name in catalogue:
        return _set_model(call, name)
    if trouble or not catalogue:
        return _set_model(call, name, f"Roost could not check that name. {trouble}".strip())
    close = get_close_matches(name, catalogue, n=1)
    hint = f"Did you mean {bold(close[0])}?" if close else f"See {call.typed('model')}."
    text = f"{runtime} does not list “{excerpt(name)}”, so nothing changed. {hint}"
    if len(name) > MAX_VALUE:
        return answer(f"{text} To use it anyway, add it to `models`.")
    # A gateway serves models that a coding runtime has never heard of.
    return answer(text, Button("Use it anyway", action(USE_ANYWAY, runtime, name)))


def _set_model(call: Call, name: str, remark: str = "") -> Private:
    choose(call.conversation, model=None if name == DEFAULT else name)
    words = [f"The model here is now {_model_in_use(call)}.", remark]
    effort, supported = call.conversation.choices.get("effort"), _efforts_listed(call)
    if effort and supported and effort not in supported:
        choose(call.conversation, effort=None)
        words.append(f"It has no {effort} effort, so that is back to the default.")
    return changed(call, " ".join(filter(None, words)))


def _model_in_use(call: Call) -> str:
    return bold(current(call).model, "the runtime's default")


def _efforts_listed(call: Call) -> list[str]:
    return catalogues.known(call).get(current(call).model or DEFAULT, [])


def _efforts(call: Call) -> list[str]:
    return [DEFAULT, *(_efforts_listed(call) or USUAL_EFFORTS)]


def _suggest_efforts(call: Call) -> list[Option]:
    catalogues.refresh_if_stale(call)
    return options(_efforts(call))


@command("effort", "Show or choose how hard the model thinks", "level", suggest=_suggest_efforts)
def effort(call: Call) -> Response:
    if not call.text:
        return catalogues.fetch_then(call, _offer_efforts)
    editors.require_unless_own(call, "change the effort here")
    offered = _efforts(call)
    if picked(call, offered) in offered:
        return _set_effort(call)
    return catalogues.fetch_then(call, _set_effort)


def _offer_efforts(call: Call, trouble: str) -> Private:
    text = f"The effort here is {_effort_in_use(call)}."
    return picker(call, "effort", text, options(_efforts(call)))


def _set_effort(call: Call, trouble: str = "") -> Private:
    offered = _efforts(call)
    lower = () if current(call).runtime == "claude" else LOWER_EFFORTS
    accepted = offered if _efforts_listed(call) else [*offered, *lower, *HIGHER_EFFORTS]
    if (level := picked(call, accepted)) not in accepted:
        levels = ", ".join(offered)
        raise Refusal(f"This model has no effort “{excerpt(level)}”. Choose from: {levels}.")
    choose(call.conversation, effort=None if level == DEFAULT else level)
    return changed(call, f"The effort here is now {_effort_in_use(call)}.")


def _effort_in_use(call: Call) -> str:
    return bold(current(call).effort, "the model's default")
