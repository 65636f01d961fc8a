"""How far the import has come, for `status`."""

from collections.abc import Iterator

from bot.base.wording import counted, literal
from bot.kernel.call import Call
from platforms.ids import ChannelId
from store.features import history

CHANNELS_SHOWN = 5


def status_lines(call: Call) -> Iterator[str]:
    """One line for each channel that the caller may read and that is still being read back."""
    channels = [ChannelId.of(*place) for place in call.reach.channels]
    imports = history.imports_of(call.tx, channels)
    unfinished = [each for each in imports if not each.is_done]
    if imports and not unfinished:
        since = max(each.since for each in imports).astimezone(call.agent.zone)
        yield f"History: read back to {since:%F}"
    for each in unfinished[:CHANNELS_SHOWN]:
        name = history.known_name(call.tx, each.channel) or ChannelId(each.channel).native
        line = f"History: reading {literal(f'#{name}')}, {counted(each.messages, 'message')} so far"
        if each.threads and each.threads[0]:
            line += f", {counted(len(each.threads), 'thread')} to go"
        yield f"{line}. {each.problem}" if each.problem else line
    if len(unfinished) > CHANNELS_SHOWN:
        yield f"History: reading {counted(len(unfinished) - CHANNELS_SHOWN, 'more channel')}"
