from dataclasses import replace

import pytest

from platforms.content import Post, Upload
from platforms.errors import Denied, Rejected, Unsent
from platforms.events import File
from platforms.slack import files
from platforms.slack.incoming import files_of
from tests.fakes.slack import FakeSlack

PLAN = Post(file=Upload("plan.csv", b"a,b\n"))


async def attached(chat, receiver, person, place, name, data):
    said = await chat.say(person, place, "", files={name: data})
    return (await receiver.heard(said)).files[0]


async def test_an_upload_has_the_id_of_its_echo(chat, platform, receiver, garden):
    chat.share_lag = 1
    id = await platform.send(garden, PLAN, "key")
    echo = await receiver.heard(chat.posts()[0])
    assert (echo.id, echo.own) == (id, True)
    with pytest.raises(Rejected):
        await platform.edit(garden, id, Post("changed"))


async def test_an_upload_that_is_slow_to_show_still_counts(chat, platform, garden, monkeypatch):
    monkeypatch.setattr(files, "SHARE_PAUSES", (0, 0))
    chat.share_lag = 2
    id = await platform.send(garden, PLAN, "key")
    [post] = chat.posts()
    assert id != post.id and platform.link(garden, id) == ""
    await platform.delete(garden, id)
    assert post.deleted


async def test_an_upload_that_fails_before_sharing_is_unsent(chat, platform, garden):
    chat.fail("files.getUploadURLExternal", "stored_500")
    with pytest.raises(Unsent):
        await platform.send(garden, PLAN, "key")


async def test_an_empty_file_is_refused_without_a_call(chat, platform, garden):
    with pytest.raises(Rejected, match="empty"):
        await platform.send(garden, Post(file=Upload("nothing.txt", b"")), "key")


@pytest.mark.parametrize("name", ["bed.png", "page.html"])
async def test_the_sign_in_page_is_not_the_file(chat, platform, receiver, garden, ada, name):
    data = b"<html>" + b"x" * 500
    file = await attached(chat, receiver, ada, garden, name, data)
    assert await platform.download(file) == data
    chat.scopes.remove("files:read")
    with pytest.raises(Denied, match="files:read"):
        await platform.download(file)


async def test_the_token_goes_to_no_other_host(chat, platform, receiver, garden, ada):
    file = await attached(chat, receiver, ada, garden, "plan.txt", b"beans")
    async with FakeSlack() as elsewhere:
        with pytest.raises(Rejected, match="outside Slack"):
            await platform.download(replace(file, handle=f"{elsewhere.url}/files/F1"))
        assert elsewhere.calls == []


async def test_a_file_known_only_by_its_id_is_looked_up(chat, platform, ada):
    id = chat.state.store_file("plan.txt", ada, b"beans").id
    [file] = files_of([{"id": id, "file_access": "check_file_info"}])
    assert file == File(id, "application/octet-stream", 0, id, id)
    assert await platform.download(file) == b"beans"
