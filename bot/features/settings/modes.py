"""The `mode` command."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt
from bot.features.settings.picking import DEFAULT, changed, current, picked, picker
from bot.kernel.access import editors
from bot.kernel.call import Call, answer, command
from bot.kernel.choices import PLANNER, choose_mode, mode_after_plan
from bot.runtimes.protocol import Mode
from platforms.content import Option, Response

MODES: dict[Mode, str] = {
    "ask": "asks before commands and writes",
    "agent": "acts inside the workspace and asks beyond it",
    "plan": "changes nothing and proposes a plan",
}


def _allowed(call: Call) -> list[Mode]:
    """The modes that the caller may choose.

    A member may start planning, and take that back, but never loosen an owner's choice.
    """
    if call.caller.owner:
        return [*MODES]
    if call.conversation.choices.get(PLANNER) == call.caller.id:
        return [mode_after_plan(call.agent, call.conversation), "plan"]
    return ["plan"]


def _options(call: Call) -> list[Option]:
    return [Option(mode, mode) for mode in _allowed(call)]


@command("mode", "Show or choose how freely the agent acts", "mode", suggest=_options)
def mode(call: Call) -> Response:
    before = current(call).mode
    if not call.text:
        lines = (f"- **{name}** {meaning}" for name, meaning in MODES.items())
        text = "\n".join([f"The mode here is **{before}**.", "", *lines])
        return picker(call, "mode", text, _options(call))
    word = picked(call, MODES)
    if word == DEFAULT:
        word = call.agent.config.mode
    wanted = next((mode for mode in MODES if mode == word), None)
    if wanted is None:
        raise Refusal(f"There is no mode “{excerpt(word)}”. Choose from: {', '.join(MODES)}.")
    if wanted == before and not call.caller.owner:
        return answer(f"The mode here is already **{wanted}**.")
    if wanted not in _allowed(call):
        raise Refusal(
            f"Only an owner can choose {wanted} mode. Members can choose plan mode.", FORBIDDEN
        )
    if wanted == "plan":
        editors.require_unless_own(call, "start plan mode here")
    choose_mode(call.agent, call.conversation, wanted, by=call.caller.id)
    text = f"The mode here is now **{wanted}**, which {MODES[wanted]}."
    if wanted == "plan":
        after = mode_after_plan(call.agent, call.conversation)
        text += f" An approved plan goes on in {after} mode."
    return changed(call, text)
