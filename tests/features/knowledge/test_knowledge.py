"""Search over `knowledge` folders, attachments and the note."""

import os

import pytest

from bot.base import sandbox
from bot.base.refusal import Refusal
from bot.config import ConfigError, load
from bot.features.knowledge import indexing
from store.engine import snapshots
from store.features.knowledge import Document, Passage
from store.tables import Message
from tests.features.documents import samples
from tests.harness.operator import one_platform, roost

BILLING = "# Billing\n\nWe bill monthly.\n\n## Refunds\n\nA refund takes five days.\n"


async def indexed(team, count):
    def is_done(tx):
        return sum(each.version is not None for each in snapshots.every(tx, Document)) == count

    await team.stored(is_done)


async def cited(team, query, place=None):
    found = await team.use("read_conversations", place, query=query)
    return [(each["file"], each["heading"]) for each in found.get("documents", [])]


async def test_a_folder_is_cited_by_file_and_heading_and_kept_current(team, chat, model, clock):
    docs, outside = team.folder / "docs", team.folder / "outside.md"
    (docs / ".drafts").mkdir(parents=True)
    (docs / "billing.md").write_text(BILLING)
    (docs / "login.html").write_text("<h1>Passwords</h1><p>Reset one from the login page.</p>")
    (docs / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    (docs / "lease.pdf").write_bytes(samples.scan(2))
    for hidden in (outside, docs / ".secret.md", docs / ".drafts/next.md"):
        hidden.write_text("The code word is medlar.")
        (docs / f"to-{hidden.name}").symlink_to(hidden)
    (docs / "up").symlink_to(team.folder)
    os.mkfifo(docs / "pipe.md")
    lobby = chat.add_channel("lobby")
    await team.start(knowledge="docs", guest=[team.id(lobby)])
    await indexed(team, 4)

    assert await cited(team, "How long do refunds take?") == [
        ("docs/billing.md", "Billing › Refunds")
    ]
    assert "cite the file and heading" in model.requests[-1].system
    assert await cited(team, "medlar") == []
    assert (await team.use("read_file", name="docs/billing.md"))["text"] == BILLING
    as_guest = await team.slash("/roost search reset my password", lobby)
    assert "docs/login.html › Passwords: Reset one from" in as_guest.text
    status = (await team.slash("/roost status")).text
    assert "2 files indexed" in status
    assert "docs/broken.pdf: it is a damaged PDF" in status
    assert "docs/lease.pdf: 2 scanned pages with no text" in status

    (docs / "login.html").unlink()
    (docs / "billing.md").write_text("# Billing\n\nWe bill yearly.\n")
    clock.advance(seconds=31)
    await team.stored(
        lambda tx: any("yearly" in each.text for each in snapshots.every(tx, Passage))
    )
    assert await cited(team, "refund password") == []
    assert await cited(team, "yearly") == [("docs/billing.md", "Billing")]


@one_platform
async def test_status_names_a_scan_that_search_cannot_read_and_the_agent_can_still_open_it(team):
    (team.folder / "docs").mkdir()
    (team.folder / "docs/deed.pdf").write_bytes(samples.scan())
    await team.start(knowledge="docs")
    await indexed(team, 1)
    assert "docs/deed.pdf: 1 scanned page" in (await team.slash("/roost status")).text
    assert "scanned page, page 1" in (await team.use("read_file", name="docs/deed.pdf"))["text"]


@one_platform
async def test_attachments_and_the_note_are_found_only_by_their_audience(team, chat, model):
    dm, lobby = chat.dm(team.ada), chat.add_channel("lobby")
    model.default = "Noted."
    await team.start(guest=[team.id(lobby)])
    await team.slash("/note add Order quinces")
    letter = await team.say("A letter", files={"letter.pdf": samples.pdf("Quinces cost zyxwv")})
    await team.ask("Mine", dm, files={"diary.txt": b"I hate quinces, qwksecret"})
    await indexed(team, 2)
    await team.settled()

    at_home = {("The note", ""), ("letter.pdf", "Page 1")}
    assert set(await cited(team, "quince")) == at_home
    assert set(await cited(team, "quince", dm)) == {*at_home, ("diary.txt", "")}
    assert "diary" not in (await team.slash("/roost search quince", lobby, team.bob)).text
    await chat.delete(letter)
    await team.stored(lambda tx: snapshots.every(tx, Message, text=""))
    assert "letter" not in (await team.slash("/roost search quince")).text

    await team.stop()
    await roost(team, "purge", "--user", team.id(team.ada), "--yes")
    files = [path for path in (team.folder / "data").rglob("*") if path.is_file()]
    for word in (b"zyxwv", b"qwksecret"):
        assert [path.name for path in files if word in path.read_bytes()] == []


@one_platform
@pytest.mark.postgres
async def test_on_postgresql_documents_are_indexed_again_after_a_restore(team):
    await team.start()
    await team.ask("Mine", files={"diary.txt": b"I like quinces"})
    await indexed(team, 1)
    assert await cited(team, "quince") == [("diary.txt", "")]
    await team.stop()
    await roost(team, "backup", "b.zip")
    await roost(team, "restore", "b.zip", "--replace")
    await team.start()
    await indexed(team, 1)
    assert await cited(team, "quince") == [("diary.txt", "")]


@pytest.mark.parametrize(
    ("folder", "other"),
    [(".", "data_dir"), ("data/files", "data_dir"), ("link/docs", "agents.fern.workdir")],
)
def test_a_folder_that_roost_writes_to_is_refused(tmp_path, folder, other):
    (tmp_path / "link").symlink_to(tmp_path / "work")
    (path := tmp_path / "config.toml").write_text(
        f'data_dir = "data"\n[agents.moss]\nruntime = "demo"\nknowledge = ["{folder}"]\n'
        '[agents.fern]\nruntime = "demo"\nworkdir = "work"\n'
    )
    with pytest.raises(ConfigError, match=f"agents.moss.knowledge: .* overlaps {other}"):
        load(path, {"HOME": str(tmp_path)})


@one_platform
async def test_files_share_a_process_and_only_changed_content_is_read_again(
    team, clock, monkeypatch
):
    (docs := team.folder / "docs").mkdir()
    for n in range(30):
        (docs / f"{n}.md").write_text(f"Bed {n}")
    (docs / "long.md").write_text("# Beans\n\nSow them.\n\n" * 25)
    run, processes = sandbox.run, []

    async def counted(function, *arguments, **limits):
        processes.append(arguments)
        return await run(function, *arguments, **limits)

    def versions(tx):
        return {each.name: each.version for each in snapshots.every(tx, Document)}

    monkeypatch.setattr(sandbox, "run", counted)
    await team.start(knowledge="docs")
    await indexed(team, 31)
    assert len(processes) == 1
    before = await team.read(versions)

    (docs / "long.md").write_text("Peas")
    for path in docs.iterdir():
        path.chmod(0o600)
    clock.advance(seconds=31)
    await team.stored(
        lambda tx: all(versions(tx).get(name) not in (None, old) for name, old in before.items())
    )
    assert processes[1:] == [(docs / "long.md", "docs/long.md")]
    assert len(await team.read(snapshots.every, Passage)) == 31


async def test_a_file_that_crashes_its_batch_is_the_only_one_left_out(tmp_path, monkeypatch):
    async def crashing(function, *arguments, **limits):
        if "bad.md" in str(arguments):
            raise Refusal("it crashed")
        return function(*arguments)

    for name in ("a.md", "bad.md", "c.md", "d.md", "e.md"):
        (tmp_path / name).write_text(name)
    monkeypatch.setattr(sandbox, "run", crashing)
    parsed = await indexing._parse(list(indexing._list_files([tmp_path]).values()))
    refused = [name.rpartition("/")[2] for name in parsed if isinstance(parsed[name], Refusal)]
    assert (len(parsed), refused) == (5, ["bad.md"])
