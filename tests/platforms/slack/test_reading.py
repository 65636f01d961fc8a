"""All that a person sees in a message reaches the bot, and who sent it is not guessed."""

import pytest

from platforms.content import Post
from platforms.events import Reacted
from tests.fakes.slack.state import SIBLING_TEAM


def words(text, **style):
    return {"type": "text", "text": text, "style": style}


def section(*spans, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": list(spans)}


def rich_text(*elements):
    return {"type": "rich_text", "elements": list(elements)}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


@pytest.fixture
def read(chat, platform, receiver, garden, ada):
    async def read(text, author=ada, **wire):
        return await receiver.heard(await chat.say(author, garden, text, **wire))

    return read


async def test_rich_text_is_read_as_markdown(chat, read, bob):
    opening = section(
        {"type": "user", "user_id": chat.bot_id},
        words(", ask "),
        {"type": "user", "user_id": bob, "style": {"bold": True}},
        words(" now ", bold=True),
        words("a`b", code=True),
        {"type": "emoji", "name": "+1", "skin_tone": 3},
        {"type": "link", "url": "https://a.example/?x&y", "text": "docs"},
        {"type": "link", "url": "http://main.py", "text": "main.py"},
        {"type": "hologram", "text": " <new>\n"},
    )
    items = [section(words("sow")), section(words("water"))]
    blocks = [
        rich_text(
            opening,
            section(*items, kind="list") | {"style": "ordered", "offset": 2},
            section(items[0], kind="list") | {"style": "bullet", "indent": 1},
            section(words("mind\nthe frost"), kind="quote"),
            section(words("x < ```"), kind="preformatted"),
        )
    ]
    message = await read(f"{chat.mention(chat.bot_id)}, ask {chat.mention(bob)}", blocks=blocks)
    assert message.text == (
        f"ask **@{bob} now** `` a`b ``👍🏼[docs](https://a.example/?x&y)main.py <new>\n"
        "3. sow\n4. water\n    - sow\n\n> mind\n> the frost\n\n````\nx < ```\n````"
    )
    assert (message.to_me, message.mentioned, message.unnamed) == (True, (bob,), (bob,))


async def test_a_pasted_table_is_a_markdown_table(read):
    rows = [
        [rich_text(section(words("Crop", bold=True))), {"type": "raw_text", "text": "kg"}],
        [{"type": "raw_text", "text": "a|b\nc"}, {"type": "raw_number", "value": 0}],
        [None, {"type": "raw_number", "value": 2.5, "text": "2,5"}],
    ]
    pasted = {
        "id": 1,
        "fallback": "[no preview available]",
        "blocks": [{"type": "table", "rows": rows}],
    }
    preview = {"from_url": "https://a.example", "title": "Not the author's words"}
    assert (await read("total?", attachments=[pasted, preview])).text == (
        "total?\n\n| **Crop** | kg |\n| --- | --- |\n| a\\|b c | 0 |\n|  | 2,5 |"
    )


async def test_all_of_an_alert_is_read(chat, read):
    plain = {"type": "plain_text", "text": "Runbook"}
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "Disk full"}},
        {"type": "section", "text": mrkdwn("*db-1*"), "fields": [mrkdwn("97%"), mrkdwn("eu")]},
        {"type": "context", "elements": [{"type": "image", "alt_text": "graph"}, mrkdwn("2 min")]},
        {"type": "actions", "elements": [{"type": "button", "text": plain, "url": "https://a.b"}]},
        {"type": "hologram", "block_id": "x", "title": "New kind", "body": [mrkdwn("of block")]},
    ]
    card = {
        "fallback": "unused",
        "title": "Incident 7",
        "title_link": "https://a.b/7",
        "fields": [{"title": "Severity", "value": "*high*"}],
        "footer": "Pager",
    }
    alert = await read("Firing", chat.add_person("CI", bot=True), blocks=blocks, attachments=[card])
    assert alert.author.is_bot
    assert alert.text == (
        "Firing\n\n# Disk full\n\n**db-1**\n97%\neu\n\ngraph · 2 min\n\n[Runbook](https://a.b)\n\n"
        "New kind\nof block\n\n[Incident 7](https://a.b/7)\nSeverity: **high**\nPager"
    )


async def test_a_shortcut_on_the_bots_own_answer_gets_all_of_it(
    chat, platform, receiver, garden, ada
):
    text = "## Plan\n\n- **a** `b`\n    - c\n\n| d | e |\n| --- | --- |\n| 1 | 2 |\n\n"
    text += "```py\nx = 1\n```\n\n" + "A seed & a <bed>. " * 330 + "End"
    await platform.send(garden, Post(text, footer="2s", mentions=(ada,)), "key")
    await chat.shortcut(ada, chat.posts()[0], "Add to note")
    assert receiver.interactions[0].message.text == text


async def test_unknown_is_not_a_member(chat, read, receiver, platform, garden, ada):
    eve, sam = chat.add_person("Eve", external=True), chat.add_person("Sam")
    chat.state.users[sam].team = SIBLING_TEAM
    for person, external in ((eve, True), (ada, False), (sam, False)):
        with_file = await read("look", person, files={"a.txt": b"a"})
        await chat.react(person, chat.messages[0], "👍")
        seen = [with_file.author, (await read("hi", person)).author]
        seen.append(receiver.of(Reacted)[-1].reaction.person)
        assert [each.external for each in seen] == [external] * 3
    assert chat.calls.count("user") == 3
    assert (await read("hi", user="U0UNKNOWN", team=None)).author.external


async def test_a_message_waits_for_its_author_to_be_known(
    chat, platform, receiver, garden, ada, caplog
):
    chat.ack_seconds = 0.3
    chat.fail("user", "500")
    said = await chat.say(ada, garden, "look", files={"a.txt": b"a"})
    assert not said.acknowledged
    assert not (await receiver.heard(said)).author.external
    [logged] = [each for each in caplog.records if "not acknowledged" in each.message]
    assert logged.levelname == "WARNING"
    assert "HTTP 500" in logged.message


async def test_slack_itself_is_no_person_and_a_person_behind_an_app_is_one(read):
    assert (await read("Your export is ready", "USLACK")).author.is_bot
    author = (await read("hello", bot_id="B0VOICE", bot_profile={"name": "Voice"})).author
    assert (author.name, author.is_bot) == ("Ada", False)
