"""All else that people call: commands, buttons, tools, `/mcp`, a webhook and the data commands.

Each is timed at its first use after a start, in a small install and in one of ten times the size.
Commands come from the features, and buttons from the answers, so a new one is timed by itself.
"""

import re
import sqlite3
import sys
import time
from contextlib import closing, contextmanager

import aiohttp

from bot.app import wiring
from bot.config import load
from tests.bench.archive import Archive
from tests.bench.bots import PLATFORMS, bot_on
from tests.bench.neighbours import PLAIN_REPLY, baseline_reply
from tests.bench.report import Row, duration
from tests.fakes.model import Call
from tests.features.notes import mcp_client
from tests.features.schedules.steps import Hook, save
from tests.harness.postgres import free_port
from tests.harness.processes import eventually

SIZES = (1, 10)
MESSAGES, NOTE_LINES, TODOS, REMINDERS, FACTS = 2_000, 30, 5, 2, 3
"""What the small install holds."""
ARGUMENTS = {
    "/roost search": "word3 word250",
    "/roost block": "{bob}",
    "/roost unblock": "{bob}",
    "/note add": "Net the cherries",
    "/note todo": "Buy twine by tomorrow",
    "/note done": "T1",
    "/note undone": "T1",
    "/note set": "2 Sow more peas",
    "/note remove": "3",
    "/note diff": "2",
    "/note restore": "2",
    "/note assign": "T2 me",
    "/note due": "T2 tomorrow",
}
"""Every other command is given none."""
THE_REQUEST = "the ID of the message that asks"
TOOLS = (
    Call("read_conversations", query="word3 word250"),
    Call("react_to_message", messageId=THE_REQUEST, emoji="👍"),
    Call("read_note"),
    Call("add_to_note", text="Mulch the roses"),
    Call("update_todo", text="Weed bed 2", done=True),
    Call("note_history"),
    Call("read_note_revision", revision=2),
    Call("read_soul"),
    Call("remember", text="The shed key is under the pot."),
    Call("save_automation", name="Frost", prompt="Look", schedule="0 9 1 1 *"),
    Call("list_automations"),
    Call("remind", text="Water", when="in 2 days"),
    Call("list_reminders"),
    Call("send_message", text="The beans are up."),
    Call("read_help"),
    Call("find_tools", query="reminder"),
    Call("publish_artifact", path="plan.md", content="# Plan\n\nSow."),
)
"""Those that need no card, outside service or file."""
MCP_TOOLS = {
    "read_note": {},
    "list_todos": {},
    "search": {"query": "word3 word250"},
    "add_to_note": {"text": "Lift the dahlias"},
}
NO_LIMIT = ("Tool", "Import", "`roost")
"""A tool is timed with its whole turn, and a data command with its start."""


class Times(dict):
    @contextmanager
    def of(self, name):
        began = time.perf_counter()
        yield
        self[name] = time.perf_counter() - began


async def calls():
    most = 5 * PLAIN_REPLY * await baseline_reply()
    for platform in PLATFORMS:
        small, large = [await _time_all(platform, size) for size in SIZES]
        for name in sorted(small | large, key=lambda name: -large.get(name, 0)):
            before, after = (duration(t[name]) if name in t else "none" for t in (small, large))
            row = Row(f"{platform.title()}: {name}", f"small {before}", f"ten times {after}")
            if not name.startswith(NO_LIMIT):
                row.target = duration(most)
                row.met = max(small.get(name, 0), large.get(name, 0)) <= most
            yield row


async def _time_all(platform, size):
    times = Times()
    async with bot_on(platform) as bot:
        address = f"127.0.0.1:{free_port()}"
        bot.config["server"] = {"listen": address}
        bot.chat.ack_seconds = 10
        await _fill(bot, size, times)
        await _tools(bot, times)
        await _over_http(bot, address, times)
        await _commands(bot, times)
        await bot.disconnect()
        for command in (
            ("backup", "copy.zip"),
            ("export", "out"),
            ("purge", "--user", bot.id(bot.ada), "--yes"),
        ):
            with times.of(f"`roost {command[0]}`"):
                ended = await bot.cli(*command)
            assert ended.code == 0, ended
    return times


async def _fill(bot, size, times):
    await bot.connect()
    await bot.turn(await bot.new_thread())
    lines = [f"- Bed {n} has **leeks**, sown in week {n % 52}" for n in range(NOTE_LINES * size)]
    lines += [f"- [ ] Weed bed {n}" for n in range(TODOS * size)]
    await _use(bot, Call("add_to_note", text="\n".join(lines)))
    await _use(bot, *(Call("remember", text=f"Bed {n} is clay.") for n in range(FACTS * size)))
    for number in range(REMINDERS * size):
        await bot.slash(f"/roost remind me to water bed {number} in {number + 1} days")
    await bot.rest()
    await bot.disconnect()
    Archive(bot).grow_to(MESSAGES * size)

    old = bot.chat.add_channel("allotment")
    bot.chat.now = lambda: time.time() - 86_400
    for number in range(100 * size):
        await bot.say(f"Plot {number} is let", old, deliver=False)
    bot.chat.now = time.time
    bot.add_agent("fern", old, history="30d")
    await bot.connect()
    with times.of("Import of 100 or 1,000 messages, after a start"):
        await eventually(lambda: _imported(bot) >= 100 * size)
    await bot.turn()
    await bot.rest()


def _imported(bot):
    with closing(sqlite3.connect(f"file:{bot.folder}/data/roost.db?mode=ro", uri=True)) as db:
        return db.execute("SELECT count(*) FROM message WHERE imported = 1").fetchone()[0]


async def _use(bot, *tool_calls):
    """Have the agent make these calls in one turn. A refusal would be quick, so it is reported."""

    def filled_in(request):
        id = re.findall(r"^\[(m\d+) ·", request.prompt, re.MULTILINE)[-1]
        return [
            Call(call.name, **{k: id if v == THE_REQUEST else v for k, v in call.arguments.items()})
            for call in tool_calls
        ]

    bot.asked += 1
    bot.model.on(f"Errand {bot.asked}:", filled_in, f"Done {bot.asked}.")
    await bot.say(f"Errand {bot.asked}: go")
    await bot.post(f"Done {bot.asked}.")
    for result in bot.model.requests[-1].results:
        if result.startswith('{"error":'):
            print(f"Refused: {result}", file=sys.stderr)


async def _tools(bot, times):
    for call in TOOLS:
        with times.of(f"Tool `{call.name}`, with its turn"):
            await _use(bot, call)


async def _over_http(bot, address, times):
    await _use(bot, save("webhook"))
    saved = await bot.post("Triage", button="Get address and secret")
    shown = await bot.told(await bot.click(saved, "Get address and secret"), "/hooks/")
    async with aiohttp.ClientSession() as http:
        with times.of("A webhook, until it is accepted"):
            status = await Hook(http, shown.text).bearing(b'{"alert": "frost"}')
    assert status < 300, status
    await bot.rest()
    token = await mcp_client.token_of(bot, bot.ada)
    async with mcp_client.connected(f"http://{address}/mcp", token) as client:
        for name, arguments in MCP_TOOLS.items():
            with times.of(f"`/mcp`: `roost_{name}`"):
                result = await client.call_tool(f"roost_{name}", arguments)
            assert not result.is_error, result


async def _commands(bot, times):
    clicked = set()
    for command in wiring.features(load(bot.write_config(), bot.env)).commands:
        name = f"/{command.spec.group} {command.spec.name}"
        argument = ARGUMENTS.get(name, "").format(bob=bot.chat.mention(bot.bob))
        with times.of(f"`{name}`"):
            answer = await bot.slash(f"{name} {argument}".strip())
        # A click may redraw its post, and so take other buttons away.
        for post in list(answer.messages):
            for label in list(post.buttons):
                kind = "".join(each for each in label if each.isalpha() or each == " ").strip()
                if (name, kind) not in clicked and label in post.buttons:
                    clicked.add((name, kind))
                    with times.of(f"Button **{kind or label}** of `{name}`"):
                        await bot.click(post, label)
