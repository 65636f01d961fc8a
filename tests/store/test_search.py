import pytest

from store import messages
from store.tables import HOME
from tests.store.rows import channel, say

SAID = {
    "cafe": "Meet at the CAFÉ on Hauptstraße",
    "plant": "We are planting tomatoes, as agreed",
    "chinese": "我们明天在花园里种西红柿",
    "japanese": "明日は庭でトマトを植えます",
    "russian": "Ёлка растёт в САДУ",
    "syntax": 'Use NEAR(a b) OR "NOT" this: 100% of re-potted ferns',
    "long": "园花" * 19_000 + "玫瑰",
    "token": "key " + "x9" * 4000,
}
FOUND = {
    "cafe": ["cafe"],
    "cafe\N{COMBINING ACUTE ACCENT} HAUPTSTRASSE": ["cafe"],
    "ＣＡＦＥ": ["cafe"],
    "plants tomato": ["plant"],
    "tomato cafe": [],
    "toma": [],
    "the": ["cafe"],
    "as": ["plant"],
    "a": ["syntax"],
    "西红柿": ["chinese"],
    "花园里": ["chinese"],
    "柿红": [],
    "明": ["chinese", "japanese"],
    "トマト": ["japanese"],
    "ﾄﾏﾄ": ["japanese"],
    "花玫瑰": ["long"],
    "елка саду": ["russian"],
    "x9" * 4000: ["token"],
    "re-potted": ["syntax"],
    "potted-re": [],
    "cafe OR tomatoes": [],
    'NOT "ferns': ["syntax"],
    "NEAR(a": ["syntax"],
    "caf*": [],
    "words:cafe": [],
    "!cafe & | <-> :*": ["cafe"],
    "'; DROP TABLE message; --": [],
    "cafe\0": ["cafe"],
    "%": [],
    "": [],
}


@pytest.fixture
def find(db, garden):
    async def find(query, audiences=(HOME,), **paging):
        found = await db.read(
            messages.page, garden.agent_id, audiences, query=query, limit=20, **paging
        )
        return [message.text for message in found]

    return find


async def test_a_query_is_words_whatever_their_case_accents_or_script(db, garden, find):
    for text in SAID.values():
        await db.write(say, garden, text)
    names = {text: name for name, text in SAID.items()}
    assert {query: [names[text] for text in await find(query)] for query in FOUND} == FOUND


async def test_only_the_agents_own_audiences_are_searched(db, garden, find):
    dm = await db.write(channel, "dm", person="slack:ada")
    await db.write(say, garden, "plum at home")
    await db.write(say, dm, "plum in private")
    await db.write(say, await db.write(channel, "lobby", guest=True), "plum as a guest")
    await db.write(say, await db.write(channel, "shed", agent="fern"), "plum for another agent")
    assert await find("plum") == ["plum at home"]
    assert await find("plum", dm.readable) == ["plum at home", "plum in private"]


async def test_the_index_follows_edits_and_deletions_and_pages_both_ways(db, garden, find):
    said = [await db.write(say, garden, f"pear {n}") for n in range(4)]
    await db.write(lambda tx: messages.rewrite(tx, messages.get(tx, said[0].id), "quince"))
    await db.write(lambda tx: messages.withdraw(tx, messages.get(tx, said[2].id)))
    assert await find("quince") == ["quince"]
    assert await find("pear") == ["pear 1", "pear 3"]
    assert await find("pear", newest=True) == ["pear 3", "pear 1"]
    assert await find("pear", after=said[1].id) == ["pear 3"]
    assert await find("pear", newest=True, before=said[3].id) == ["pear 1"]
