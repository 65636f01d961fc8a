"""The `work` command, which has a conversation show the agent's tool calls to everyone."""

from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.features.settings.picking import DEFAULT, options, picked, picker
from bot.kernel.access import editors
from bot.kernel.call import Call, answer, command
from bot.kernel.choices import choose
from bot.runs.open_work import CHOICE, OPEN
from platforms.content import Option, Response

DETAILS = "details"
MEANINGS = {
    OPEN: "each tool call, and the start of its output, shows to everyone as a run goes",
    DETAILS: "tool calls show only to someone who clicks **Details**",
}


def _options(call: Call) -> list[Option]:
    return options(MEANINGS)


@command("work", "Show or choose who sees tool calls here", "way", suggest=_options, secondary=True)
def work(call: Call) -> Response:
    if not call.text:
        now = call.conversation.choices.get(CHOICE, DETAILS)
        return picker(call, "work", f"Here, {MEANINGS[now]}.", _options(call))
    way = picked(call, MEANINGS)
    if way == DEFAULT:
        way = DETAILS
    if way not in MEANINGS:
        raise Refusal(f"“{excerpt(way)}” is not a choice. Use {' or '.join(MEANINGS)}.")
    editors.require_unless_own(call, "change who sees tool calls here")
    choose(call.conversation, **{CHOICE: OPEN if way == OPEN else None})
    return answer(f"From now on, {MEANINGS[way]}.")
