"""All that a person sees in a message reaches the bot."""

from platforms.content import Button, Post
from platforms.events import CommandCall


def text(content):
    return {"type": 10, "content": content}


async def test_a_forum_posts_title_and_tags_come_with_its_first_message(
    chat, platform, receiver, ada
):
    forum = chat.add_channel("help", forum=True, tags=["bug", "export", "idea"])
    title = "Export fails with E42"
    first = await chat.forum_post(ada, forum, title, "see title", tags=["bug", "export"])
    expected = f"# {title}\nTags: bug, export\n\nsee title"
    assert (await receiver.heard(first)).text == expected
    later = await receiver.heard(await chat.say(ada, first.place, "Any news?"))
    assert (later.text, later.thread_title) == ("Any news?", title)
    async with chat.platform().without_events() as restarted:
        assert (await restarted.message(first.place, first.id)).text == expected
    assert not platform.takes_posts(forum.channel)


async def test_an_alert_in_components_gives_all_its_text(chat, platform, receiver, garden, ada):
    link = {"type": 2, "style": 5, "label": "Runbook", "url": "https://example.com/run"}
    menu = {"type": 3, "placeholder": "Snooze", "options": [{"label": "1h"}, {"label": "1d"}]}
    container = [
        text("## Disk full"),
        {"type": 9, "components": [text(f"On call: <#{garden.channel}>")], "accessory": link},
        {"type": 14, "divider": True},
        {"type": 12, "items": [{"media": {"url": "https://a/b.png"}, "description": "Usage"}]},
        {"type": 99, "title": "New kind", "components": [text("db-1 at 99%")]},
        {"type": 1, "components": [{"type": 2, "label": "Ack", "custom_id": "a"}]},
        {"type": 1, "components": [menu]},
    ]
    monitor = chat.add_person("Monitor", bot=True)
    components = [{"type": 17, "components": container}]
    alert = await chat.say(monitor, garden, "", components=components, flags=1 << 15)
    lines = [
        "## Disk full",
        "On call: #garden",
        "[Runbook](https://example.com/run)",
        "(image: Usage)",
        "New kind",
        "db-1 at 99%",
        "(button: Ack)",
        "(menu: Snooze: 1h, 1d)",
    ]
    assert (await receiver.heard(alert)).text.splitlines() == lines
    forward = await receiver.heard(await chat.forward(ada, alert, garden))
    assert forward.text.splitlines() == [f"> {line}" for line in ["Forwarded:", *lines]]


async def test_a_webhooks_embed_gives_every_part(chat, platform, receiver, garden):
    embed = {
        "author": {"name": "CI"},
        "title": "Build failed",
        "url": "https://example.com/7",
        "description": "On main",
        "fields": [{"name": "Step", "value": "lint"}, {"name": "\u200b", "value": "2 errors"}],
        "footer": {"text": "run 7"},
    }
    hook = {"id": "900000000000000077", "username": "GitHub"}
    someone = chat.add_person("Hook", bot=True)
    said = await chat.say(someone, garden, "", deliver=False, embeds=[embed], webhook_id=hook["id"])
    said.wire["author"] = hook
    heard = await platform.message(garden, said.id)
    assert (heard.author.name, heard.author.is_bot) == ("GitHub", True)
    assert heard.text == (
        "CI\n[Build failed](https://example.com/7)\nOn main\nStep: lint\n2 errors\nrun 7"
    )


async def test_the_bots_own_buttons_are_no_part_of_its_text(platform, garden):
    id = await platform.send(garden, Post("Done", buttons=(Button("Details", "d"),)), "key")
    assert (await platform.message(garden, id)).text == "Done"


async def test_a_command_names_someone_who_has_never_spoken(chat, platform, receiver, garden, ada):
    grace = chat.add_person("Grace Hopper")
    await chat.slash(ada, garden, f"/note add {chat.mention(grace)} fix login, <@!1234> too")
    [call] = [each for each in receiver.interactions if isinstance(each, CommandCall)]
    assert call.text == "@Grace Hopper fix login, @1234 too"
