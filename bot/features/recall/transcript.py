"""Messages as a plain transcript, which adds as little to their text as it can."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.features.recall import sources
from bot.features.recall.sources import Location
from bot.kernel.agents import Agent
from bot.runs.prompt import message_id, reactor, speaker
from store import erasure, reactions
from store.engine.transaction import Transaction
from store.reach import Reach
from store.tables import Message

MAX_MESSAGE = 8_000
"""In bytes, as are the other sizes here, since bytes are closer to tokens in any script."""
PAUSES = (timedelta(minutes=1), timedelta(minutes=15), timedelta(hours=3))
"""A line gives its time only after a pause: the shortest that keeps the transcript lean."""
LEAN = 1.25
ALWAYS_LEAN = 1_000
CUT = "… (cut: roost_read_file reads it whole, by its ID)"
LEGEND = "+ marks a reply in the thread above. A line with no time is near the last one given."


class Line(NamedTuple):
    id: int
    where: Location
    at: datetime
    name: str
    mark: str
    """Says that its speaker is no person."""
    text: str

    @property
    def size(self) -> int:
        """Roughly what it takes in a transcript."""
        return len(f"+m{self.id} 00:00 {self.name}{self.mark}: {self.text}\n".encode())


def lines_of(
    tx: Transaction,
    agent: Agent,
    reach: Reach,
    found: Sequence[Message],
    longest: int = MAX_MESSAGE,
) -> list[Line]:
    locations = sources.locate(tx, reach, found)
    standing = {
        id: on_it
        for ids in erasure.batches([message.id for message in found])
        for id, on_it in reactions.on_messages(tx, ids).items()
    }
    lines = []
    for message in found:
        # Further lines are indented, so that none can pass for another message.
        text = "\n ".join(message.text.splitlines())
        if len(encoded := text.encode(errors="replace")) > longest:
            text = encoded[:longest].decode(errors="ignore") + CUT
        if on_it := standing.get(message.id):
            text += f" ({_one_line(', '.join(f'{r.emoji} {reactor(r)}' for r in on_it))})"
        mark = {"bot": " (bot)", "notice": " (notice)"}.get(message.role, "")
        if message.role == "agent" and message.agent_id == agent.id:
            asker = _one_line(message.author_name).replace(":", "")
            mark = f" (you, for {asker})" if asker else " (you)"
        name = speaker(agent, message).replace(":", "")
        at = message.sent_at.astimezone(agent.zone)
        lines.append(Line(message.id, locations[message.id], at, name, mark, text))
    return lines


def quoted_in(lines: Sequence[Line]) -> set[int]:
    """The messages that a transcript of these lines shows, if only as a thread's title."""
    return {id for line in lines for id in (line.id, line.where.quotes) if id}


def fitting(lines: Sequence[Line], room: int) -> Sequence[Line]:
    """The first of these lines that fit in one transcript, and at least one."""
    places: set[Location] = set()
    for count, line in enumerate(lines):
        room -= line.size
        if line.where not in places:
            places.add(line.where)
            room -= len(f"{line.where.channel} {line.where.thread or ''}".encode())
        if room < 0:
            return lines[: max(count, 1)]
    return lines


def written(lines: Sequence[Line]) -> str:
    """Write lines by channel and then by time, with each thread in one piece."""
    by_channel: dict[str, dict[str | int, list[Line]]] = defaultdict(lambda: defaultdict(list))
    for line in sorted(lines, key=lambda line: (line.at, line.id)):
        by_channel[line.where.channel][line.where.thread_id or line.id].append(line)
    names = _short_names(lines)
    shortened = [name for name, short in names.items() if name != short]
    lean = max(ALWAYS_LEAN, LEAN * sum(len(line.text) for line in lines))
    for pause in PAUSES:
        text = [f"Full names: {', '.join(shortened)}"] if shortened else []
        for channel, threads in by_channel.items():
            text += [f"== {_one_line(channel)}", *_channel(threads.values(), names, pause)]
        if len(whole := "\n".join(text)) <= lean:
            break
    return whole


def alone(line: Line) -> str:
    """Write a line that stands outside a transcript, and so says where and when it is from."""
    where = _one_line(line.where.channel)
    return f"{message_id(line.id)} {line.at:%a %F %H:%M} {where} {line.name}: {line.text}"


def _channel(
    threads: Iterable[Sequence[Line]], names: Mapping[str, str], pause: timedelta
) -> Iterator[str]:
    day = None
    for thread in threads:
        first = thread[0]
        if first.at.date() != day:
            day, told = first.at.date(), None
            yield f"{first.at:%a %F}"
        if first.where.thread and first.where.quotes != first.id:
            start = f" {message_id(first.where.quotes)}" if first.where.quotes else ""
            yield f"Thread{start} “{first.where.thread}”"
        for line in thread:
            time = ""
            if not told or line.at.date() != told.date() or abs(line.at - told) >= pause:
                told = line.at
                time = f" {told:%H:%M}" if told.date() == day else f" {told:%m-%d %H:%M}"
            reply = "+" if line.where.thread and line.where.quotes != line.id else ""
            yield f"{reply}{message_id(line.id)}{time} {names[line.name]}{line.mark}: {line.text}"


def _short_names(lines: Sequence[Line]) -> dict[str, str]:
    """Whoever speaks often goes by the first word of their name, if nobody else here has it."""
    spoken = Counter(line.name for line in lines)
    first = {name: name.partition(" ")[0] for name in spoken}
    sharing = Counter(first.values())
    return {
        name: short if sharing[short] == 1 and spoken[name] > 2 else name
        for name, short in first.items()
    }


def _one_line(text: str) -> str:
    return " ".join(text.split())
