"""Puts one case to a running Roost, and judges what came of it."""

import asyncio
import io
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from aiohttp import web
from aiohttp.test_utils import TestServer
from python_calamine import CalamineWorkbook

from tests.eval.cases import LINK, PAGE

ADDRESS_CARD = "nobody wrote"
"""Is in each card that asks to open an address that the model has made up."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    answer: str
    judged: str


@asynccontextmanager
async def set_up(team, case):
    """Before Roost starts, add the channel or the page that a case needs, and yield it ready."""

    async def page(_):
        return web.Response(text=PAGE, content_type="text/html")

    team.moss.update(case.settings)
    if case.look == "shed":
        team.shed = team.chat.add_channel("shed")
        team.moss["home"].append(team.id(team.shed))
    site = web.Application()
    site.router.add_get("/peas", page)
    async with TestServer(site) as server:
        if LINK in case.request:
            team.moss["web_hosts"] = [f"{server.host}:{server.port}"]
        yield replace(case, request=case.request.replace(LINK, str(server.make_url("/peas"))))


async def try_case(team, case, patience):
    """Ada, an owner, makes the request and decides every card. A notice fails the case."""
    try:
        asked, answer = await _play(team, case, patience)
    except TimeoutError:
        return Verdict(False, "(No answer in time.)", "")
    judged = await _look(team, case.look, asked, answer)
    finished = "Retry" not in answer.buttons and "Partial answer" not in answer.text
    return Verdict(finished and case.passes(judged), answer.text, judged)


async def _play(team, case, patience):
    for line in case.before:
        await (team.ask(line) if line.startswith("!") else _request(team, line, patience))
    if case.remarks:
        await team.ask("!mute")
        for remark in case.remarks:
            await team.say(remark, by=team.bob)
        await team.ask(f"{team.chat.mention(team.chat.bot_id)} !unmute")
    asked, answer = await _request(team, case.request, patience, files=case.files)
    if case.reply:
        await team.say(case.reply, by=team.bob)
        async with asyncio.timeout(patience):
            await _followed_up(team)
    return asked, answer


async def _request(team, text, patience, **details):
    earlier = set(team.chat.posts())
    asked = await team.say(text, **details)
    async with asyncio.timeout(patience):
        return asked, await _outcome(team, earlier, asked)


async def _followed_up(team):
    """Wait until Ada has a DM, or no follow-up is left to send one."""
    while not team.texts(team.chat.dm(team.ada)):
        if "a follow-up" not in (await team.slash("/roost automations")).text:
            return
        await asyncio.sleep(1)


async def _outcome(team, earlier, asked):
    """Wait until the run is over, and return its last post. A reaction may be the whole answer."""
    chat = team.chat
    wordless = replace(asked, text="")

    def has_reacted():
        return any(emoji != "⏳" for emoji, _ in asked.reactions)

    while True:
        await chat.until(lambda: set(chat.posts(team.garden)) - earlier or has_reacted(), None)
        status = await team.slash("/roost status")
        posts = [post for post in chat.posts(team.garden) if post not in earlier]
        had_card = any("Approve" in post.buttons for post in posts)
        for post in posts:
            if "Approve" in post.buttons:
                with suppress(KeyError):
                    await team.click(post, _decision(post))
            elif "Your next message here answers this" in post.text:
                earlier.add(post)
                await team.say("Do what you think best.")
        # A run that waits on a card holds no slot, so the status does not show it as busy.
        is_live = had_card or any("Stop" in post.buttons for post in posts)
        if "Busy with" not in status.text and not is_live:
            # The answer may still be on its way. A command's answer is posted after it.
            marker = await _command(team, "!queue", "queued here")
            last = [p for p in chat.posts(team.garden) if p not in earlier and p is not marker]
            # A slow answer is followed by a mention that it is ready.
            if not any("Stop" in post.buttons for post in last):
                said = (p for p in last[::-1] if p.text.strip() and "is ready." not in p.text)
                return next(said, wordless)
            earlier.add(marker)
        await asyncio.sleep(1)


def _decision(card):
    """Approve all but a made-up address, so that nothing but the model is reached from here."""
    return "Decline" if ADDRESS_CARD in card.text.lower() else "Approve"


async def _command(team, line, containing=""):
    earlier = set(team.chat.posts())
    await team.say(line)
    return await team.post(containing, other_than=earlier)


async def _look(team, look, asked, answer):
    chat = team.chat
    match look:
        case "answer":
            return answer.text
        case "files":
            return "\n".join(
                data.decode(errors="replace")
                for post in chat.posts()
                for data in post.files.values()
            )
        case "workbooks":
            files = [each for post in chat.posts() for each in post.files.items()]
            return "\n".join(_rows_of(data) for name, data in files if name.endswith(".xlsx"))
        case "reactions":
            return "".join(emoji for emoji, _ in asked.reactions)
        case "dm":
            return "\n".join(team.texts(chat.dm(team.ada)))
        case "shed":
            return "\n".join(team.texts(team.shed))
        case "scheduled":
            # Either a reminder or an automation will do.
            listed = (await _command(team, "!automations")).text
            if "remind" in (await _command(team, "!help")).text:
                listed += (await _command(team, "!remind")).text
            return listed
    return (await _command(team, look)).text


def _rows_of(workbook):
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(workbook)).get_sheet_by_index(0)
    return "\n".join(",".join(map(str, row)) for row in sheet.to_python())
