import pytest

from platforms.events import Invited, MessageDeleted, Place, Reacted, ThreadDeleted
from platforms.slack.mrkdwn import Reader


@pytest.mark.parametrize(
    ("mrkdwn", "markdown"),
    [
        ("*bold*, _italic_ and ~gone~", "**bold**, _italic_ and ~~gone~~"),
        ("_*both*_ *a* *b*", "_**both**_ **a** **b**"),
        ("**already** 2*3*4 a * b * c ~/x ~/y", "**already** 2*3*4 a * b * c ~/x ~/y"),
        ("&lt;@U1&gt; &amp;lt; &amp;amp;", "<@U1> &lt; &amp;"),
        ("<@U1> <@U2> <#C1|seeds> <#C2|>", "@Ada @U2 #seeds #C2"),
        ("<!here> <!subteam^S1|@ops> <!date^1^{date}|May 1>", "@here @ops May 1"),
        (
            "*<https://a.example/?x=1&amp;y=2|the docs>*",
            "**[the docs](https://a.example/?x=1&y=2)**",
        ),
        ("<https://a.example/~x~/:smile:/*y*>", "https://a.example/~x~/:smile:/*y*"),
        ("<http://main.py|main.py> <mailto:a@b.example|a@b.example>", "main.py a@b.example"),
        ("`*raw* :smile: a &lt; b`", "`*raw* :smile: a < b`"),
        (
            "run ```curl <https://a.example>\n*x*```now",
            "run \n```\ncurl https://a.example\n*x*\n```\nnow",
        ),
        ("```one line```", "```\none line\n```"),
        ("&gt; quoted\n• one\n    ◦ two", "> quoted\n- one\n    - two"),
        (":tada::+1::skin-tone-3: :our_logo: 1:100:2", "🎉👍🏼 :our_logo: 1:100:2"),
    ],
)
def test_mrkdwn_becomes_markdown(mrkdwn, markdown):
    assert Reader(lambda id: "Ada" if id == "U1" else "").read(mrkdwn) == markdown


async def test_names_are_used_once_known(chat, platform, receiver, garden, ada, bob):
    text = f"ask {chat.mention(bob)} or {chat.mention(chat.bot_id)}"
    first = await receiver.heard(await chat.say(ada, garden, text))
    assert (first.text, first.unnamed, first.author.name) == (f"ask @{bob} or @roost", (bob,), "")
    for id in (ada, bob, bob):
        await platform.name_of(id)
    second = await receiver.heard(await chat.say(ada, garden, text))
    assert (second.text, second.unnamed, second.author.name) == ("ask @Bob or @roost", (), "Ada")
    assert second.to_me and chat.calls.count("user") == 2
    assert await platform.name_of("U404") == "U404"


async def test_a_forward_is_quoted_with_its_files(chat, platform, receiver, garden, ada):
    file = chat.state.wire_file(chat.state.store_file("plan.txt", ada, b"beans"))
    text = f"{chat.mention(chat.bot_id)} *now*\nplease"
    attachments = [
        {"is_share": True, "author_name": "Bob", "text": text, "files": [file]},
        {"is_msg_unfurl": True, "text": "only a pasted link"},
    ]
    message = await receiver.heard(await chat.say(ada, garden, "", attachments=attachments))
    assert message.text == "> Forwarded from Bob:\n> @roost **now**\n> please"
    assert not message.to_me
    assert await platform.download(message.files[0]) == b"beans"


async def test_an_integrations_blocks_and_attachments_are_read(chat, platform, receiver, garden):
    said = await chat.say(
        chat.add_person("CI", bot=True),
        garden,
        "",
        blocks=[{"type": "section", "text": {"type": "mrkdwn", "text": "*Failed*"}}],
        attachments=[{"title": "Build 7", "text": "3 tests"}],
    )
    message = await receiver.heard(said)
    assert (message.text, message.author.name) == ("**Failed**\n\nBuild 7\n3 tests", "CI")


async def test_a_broadcast_reply_belongs_to_its_thread(chat, platform, receiver, garden, ada):
    root = await receiver.heard(await chat.say(ada, garden, "root"))
    thread = Place(garden.channel, root.id)
    reply = await receiver.heard(await chat.say(ada, thread, "all", subtype="thread_broadcast"))
    assert reply.place == thread
    assert await platform.history(garden, root.sent_at) == [root]
    assert await platform.history(thread, root.sent_at) == [reply]


@pytest.mark.parametrize("replies", [0, 1])
async def test_a_deleted_root_takes_its_thread(chat, platform, receiver, garden, ada, replies):
    root = await chat.say(ada, garden, "root")
    thread = await chat.thread(root)
    for _ in range(replies):
        await chat.say(ada, thread, "reply")
    await chat.delete(root)
    assert receiver.events[-2:] == [MessageDeleted(garden.channel, root.id), ThreadDeleted(thread)]


async def test_someone_from_another_organisation_is_marked(chat, platform, receiver, garden, ada):
    eve = chat.add_person("Eve", external=True)
    heard = [await receiver.heard(await chat.say(each, garden, "hi")) for each in (ada, eve)]
    assert [message.author.external for message in heard] == [False, True]
    await chat.shortcut(eve, chat.messages[0], "Add to note")
    assert receiver.interactions[0].person.external


async def test_an_invitation_names_who_made_it(chat, platform, receiver, ada):
    plots = chat.add_channel("plots", joined=False)
    await chat.invite(ada, plots)
    invited = await receiver.next(Invited)
    assert (invited.channel, invited.by.id) == (plots.channel, ada)


async def test_a_custom_emoji_keeps_its_name(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "ship it")
    await chat.react(ada, said, ":shipit_squirrel:")
    assert (await receiver.next(Reacted)).reaction.emoji == ":shipit_squirrel:"
