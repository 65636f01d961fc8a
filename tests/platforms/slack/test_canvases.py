import pytest
from markdown_it import MarkdownIt

from platforms.errors import Denied, Gone, Rejected, Uncertain
from platforms.events import DocumentTouched
from tests.fakes.slack.canvases import Rewrites

NOTE = "## Beds\n\n- [x] Dig well.\n- [ ] Sow"


async def test_a_canvas_is_made_edited_by_both_sides_and_deleted(chat, platform, receiver, garden):
    documents = platform.documents
    id = await documents.create(garden.channel, "Note", NOTE)
    assert await documents.read(id) == NOTE
    await chat.edit_canvas(id, "Typed by hand")
    assert await receiver.next(DocumentTouched) == DocumentTouched(id)
    assert await documents.read(id) == "Typed by hand"
    await documents.replace(id, "")
    await documents.set_writable(id, garden.channel, False)
    canvas = chat.canvases[id]
    assert (canvas.markdown.strip(), canvas.writes, canvas.writable) == ("", 1, False)
    for _ in range(2):
        await documents.delete(id)
    with pytest.raises(Gone):
        await documents.read(id)


async def test_only_the_bots_own_living_canvas_is_found(chat, platform, garden, ada):
    documents = platform.documents
    await documents.delete(await documents.create(garden.channel, "Note", NOTE))
    await documents.create(garden.channel, "Another", NOTE)
    chat.add_canvas(ada, garden, "Note", "Ada's own")
    assert await documents.find(garden.channel, "Note") is None
    chat.fail("document_create", "stored_500")
    with pytest.raises(Uncertain):
        await documents.create(garden.channel, "Note", NOTE)
    assert await documents.find(garden.channel, "Note") == list(chat.canvases)[-1]


async def test_a_canvas_mentions_nobody_and_reads_the_same(chat, platform, garden, ada):
    text = f"![](@{ada}) <@{ada}> <!channel> \\![](@{ada})"
    id = await platform.documents.create(garden.channel, "Note", text)
    assert chat.canvases[id].pinged == set()
    shown = MarkdownIt().renderInline(await platform.documents.read(id))
    assert shown == f"![](@{ada}) &lt;@{ada}&gt; &lt;!channel&gt; ![](@{ada})"


async def test_chips_and_callouts_are_read_as_text(chat, platform, garden, ada):
    id = await platform.documents.create(garden.channel, "Note", NOTE)
    await chat.edit_canvas(
        id,
        f"Ask ![](@{ada}) or <@{ada}> in ![](#{garden.channel}) by ![](slack_date:2027-06-01)\n"
        "::: {.callout}\nMind the frost\n:::\n![plan](https://a.example/p.png) `<@U1>`\n"
        "```\n:::\n<@U1>\n```",
    )
    assert await platform.documents.read(id) == (
        "Ask @Ada or @Ada in #garden by 2027-06-01\n"
        "\nMind the frost\n\n![plan](https://a.example/p.png) `<@U1>`\n"
        "```\n:::\n<@U1>\n```"
    )


async def test_a_canvas_carries_every_element_of_a_note(chat, platform, garden):
    chat.canvas_rewrites = Rewrites(dates=True)
    text = (
        "## Beds\n\n- a\n    - ~~b~~ `<@U1>` by 2027-06-01\n\n> c\n\n---\n\n"
        "| d | e |\n|---|---|\n| 1 | 2 |\n\n```\n<!here> 2027-06-01\n```"
    )
    id = await platform.documents.create(garden.channel, "Note", text)
    assert await platform.documents.read(id) == text
    for unknown in ("<em>a</em>", "a&nbsp;b", "- a\n    1. b", "- a\n- [ ] b"):
        with pytest.raises(Rejected):
            await platform.documents.replace(id, unknown)
    chat.violations.clear()


async def test_an_attached_canvas_is_read_as_markdown(chat, platform, receiver, garden, ada):
    id = chat.add_canvas(ada, garden, "Plan", f"- [ ] Sow, ![](@{ada})")
    file = {"id": id, "title": "Plan", "size": 3, "mimetype": "application/vnd.slack-docs"}
    said = await chat.say(ada, garden, "read this", deliver=False)
    said.extra["files"] = [file | {"url_private": f"{chat.url}/files/{id}"}]
    await chat.redeliver(said)
    [attached] = (await receiver.heard(said)).files
    assert (attached.name, await platform.download(attached)) == ("Plan.md", b"- [ ] Sow, @Ada")


@pytest.mark.parametrize("code", ["restricted_action", "team_tier_cannot_create_channel_canvases"])
async def test_a_team_without_canvases_is_denied(chat, platform, garden, code):
    chat.canvas_refusal = code
    with pytest.raises(Denied, match=code):
        await platform.documents.create(garden.channel, "Note", NOTE)


async def test_a_free_team_has_one_tab_and_no_access_control(chat, platform, garden):
    chat.free_plan = True
    id = await platform.documents.create(garden.channel, "Note", NOTE)
    with pytest.raises(Denied):
        await platform.documents.create(garden.channel, "Second", NOTE)
    with pytest.raises(Denied):
        await platform.documents.set_writable(id, garden.channel, False)


async def test_slacks_rewriting_reaches_the_caller_as_it_is(chat, platform, garden):
    id = await platform.documents.create(garden.channel, "Note", "Before")
    chat.canvas_rewrites = Rewrites(True, True, True, True, drop_ticks=True, stale_reads=1)
    await platform.documents.replace(id, NOTE)
    assert [await platform.documents.read(id) for _ in range(2)] == [
        "# Note\n\nBefore\n\n",
        "# Note\n\n## Beds\n\n\n* [ ] Dig well\\.\n\n\n* [ ] Sow\n\n",
    ]


def test_canvases_can_be_turned_off(chat):
    assert chat.platform(canvases=False).documents is None
