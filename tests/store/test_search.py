from datetime import timedelta

import pytest

import migrations
from bot.base.clock import Clock
from store import conversations, messages
from store.engine.sqlite import open_sqlite
from store.reach import Reach
from store.search import finding, indexes
from store.search.finding import Bounds
from store.tables import Message
from tests.store.rows import channel, say

SAID = {
    "cafe": "Meet at the CAFÉ on Hauptstraße",
    "plant": "We are planting tomatoes, as agreed",
    "chinese": "我们明天在花园里种西红柿",
    "japanese": "明日は庭でトマトを植えます",
    "russian": "Ёлка растёт в САДУ",
    "polish": "Ada's train to Łódź, via Tromsø",
    "arabic": "ذَهَبَ مُحَمَّدٌ إِلَى المَدْرَسَةِ",
    "hebrew": "שָׁלוֹם עוֹלָם",
    "version": "Shipped v1.2.3 🚀👍🏽 for dev2",
    "syntax": 'Use NEAR(a b) OR "NOT" this: 100% of re-potted ferns',
    "long": "园花" * 19_000 + "玫瑰",
    "token": "key " + "x9" * 4000,
}
FOUND = {
    "cafe\N{COMBINING ACUTE ACCENT} HAUPTSTRASSE": ["cafe"],
    "ＣＡＦＥ": ["cafe"],
    "plants tomato": ["plant"],
    "What did we say about tomatoes at the cafe on Hauptstrasse?": ["cafe", "plant"],
    "toma": [],
    "the": ["cafe"],
    "as": ["plant"],
    "西红柿": ["chinese"],
    "什么时候种西红柿？": ["chinese"],
    "柿红": [],
    "柿": ["chinese"],
    "ﾄﾏﾄ": ["japanese"],
    "花玫瑰": ["long"],
    "елка саду": ["russian"],
    "lodz": ["polish"],
    "tromso": ["polish"],
    "ada": ["polish"],
    "train’s": ["polish"],
    "محمد": ["arabic"],
    "الى": ["arabic"],
    "שלום": ["hebrew"],
    "1.2.3": ["version"],
    "V1.2.3": ["version"],
    "1.3.2": [],
    "dev2": ["version"],
    "🚀": ["version"],
    "👍": ["version"],
    "🎉": [],
    "x9" * 4000: ["token"],
    "re-potted": ["syntax"],
    "potted-re": [],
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


def everything(conversation, *others, **narrowed):
    audiences = frozenset(each.audience for each in (conversation, *others))
    return Bounds(Reach(conversation.agent_id, audiences), **narrowed)


@pytest.fixture
def find(db, garden):
    async def find(query, scope=None, limit=20):
        ranking = await db.read(finding.best, scope or everything(garden), query, limit)
        return [hit.message.text for hit in ranking.hits]

    return find


def talk(tx, conversation, *texts, days_ago=0):
    at = tx.now - timedelta(days=days_ago)
    return [
        messages.add(tx, conversation, Message(role="person", text=text, sent_at=at))
        for text in texts
    ]


async def test_a_query_is_words_whatever_their_case_accents_or_script(db, garden, find):
    places = [await db.write(channel, name) for name in SAID]
    for place, text in zip(places, SAID.values(), strict=True):
        await db.write(say, place, text)
    names = {text: name for name, text in SAID.items()}
    bounds = everything(*places)
    assert {query: [names[text] for text in await find(query, bounds)] for query in FOUND} == FOUND


async def test_only_what_is_within_reach_is_searched(db, garden, find):
    dm = await db.write(channel, "dm", person="slack:ada")
    await db.write(say, garden, "plum at home")
    await db.write(talk, dm, *["plum plum in private"] * 150)
    await db.write(say, await db.write(channel, "lobby", guest=True), "plum as a guest")
    await db.write(say, await db.write(channel, "shed", agent="fern"), "plum for another agent")
    assert await find("plum") == ["plum at home"]
    assert set(await find("plum", everything(dm, garden), 200)) == {
        "plum at home",
        "plum plum in private",
    }


async def test_neighbours_in_time_count_until_they_are_edited_or_deleted(db, garden, find):
    """The older messages are stored later, as imported history is."""
    await db.write(talk, garden, "Lunch?", "Soup", "Again")
    _, _, question, *_ = await db.write(
        talk, garden, "Hello", "Morning", "What about pricing?", "Twenty a seat", days_ago=2
    )
    found = await find("What did we decide about pricing?")
    assert found[0] == "What about pricing?"
    assert set(found[1:]) == {"Morning", "Twenty a seat", "Lunch?"}

    await db.write(lambda tx: messages.rewrite(tx, messages.get(tx, question.id), "And quinces?"))
    assert await find("pricing") == []
    assert "Twenty a seat" in await find("quince")
    await db.write(lambda tx: messages.withdraw(tx, messages.get(tx, question.id)))
    assert await find("quince") == []


async def test_every_word_comes_first_and_a_threads_end_is_found_by_its_start(db, garden, find):
    [root] = await db.write(talk, garden, "Which hosting should we pick?")
    thread = await db.write(conversations.open_thread, garden, "1")
    await db.write(
        lambda tx: setattr(conversations.get(tx, thread.id), "parent_message_id", root.id)
    )
    await db.write(talk, thread, "One", "Two", "Three", "Four", "Five", "Agreed: Hetzner")
    assert "Agreed: Hetzner" in await find("hosting")
    assert "Four" not in await find("hosting")

    shed, rambling = await db.write(channel, "shed"), "fig and kale " + "so on " * 300
    await db.write(talk, shed, rambling, *["kale"] * 9, "fig fig", "fig fig", "fig fig")
    assert (await find("fig kale", everything(garden, shed)))[0] == rambling


async def test_very_common_words_hide_neither_an_old_answer_nor_a_small_audience(
    db, garden, find, monkeypatch
):
    monkeypatch.setattr(indexes, "COUNTED", 20)
    monkeypatch.setattr(indexes, "RANKED", 40)
    lobby = await db.write(channel, "lobby", guest=True)
    await db.write(talk, lobby, "soil")
    await db.write(talk, garden, "water the soil", "gap", "gap", "gap", "heirloom seeds")
    await db.write(talk, garden, *["water", "soil"] * 150)
    assert (await find("water soil"))[0] == "water the soil"
    assert (await find("water soil heirloom"))[0] == "heirloom seeds"
    assert await find("water soil", everything(lobby)) == ["soil"]
    assert (await db.read(finding.best, everything(garden), "water", 5)).is_partial
    assert not (await db.read(finding.best, everything(garden), "seeds", 5)).is_partial


async def test_paging_goes_by_time_both_ways(db, garden):
    async def page(**how):
        found = await db.read(finding.in_order, everything(garden), 20, **how)
        return [message.text for message in found]

    await db.write(talk, garden, "pear 3", "plum 4")
    _, second = await db.write(talk, garden, "pear 1", "pear 2", days_ago=1)
    assert await page() == ["pear 1", "pear 2", "pear 3", "plum 4"]
    assert await page(after=second.id) == ["pear 3", "plum 4"]
    assert await page(query="pears", newest=True) == ["pear 3", "pear 2", "pear 1"]
    assert await page(query="pear", newest=True, before=second.id) == ["pear 1"]
    assert len(await page(before=999)) == 4


FORMS = {
    "поставщик": "Договор с поставщиком подписан",
    "цена": "Обсудили цену вчера",
    "umowa": "Podpisaliśmy umowę wczoraj",
    "talo": "Asumme talossa nyt",
    "Verträge": "Den Vertrag schicke ich morgen",
    "fatura": "Faturaları yarın gönderirim",
    "πελάτης": "Μίλησα με τον πελάτη",
}


async def test_a_word_is_found_in_its_other_forms_in_any_language(db, garden):
    places = [await db.write(channel, word) for word in FORMS]
    for place, text in zip(places, FORMS.values(), strict=True):
        await db.write(say, place, text)
    await db.write(say, garden, "The talon of the hawk")
    for word, text in FORMS.items():
        ranking = await db.read(finding.best, everything(garden, *places), word, 5)
        assert [hit.message.text for hit in ranking.hits] == [text]


def test_the_upgrade_indexes_other_forms(tmp_path):
    with open_sqlite(tmp_path, Clock().now) as db:
        migrations.upgrade(db, to="0016")
        with db.writer.begin() as connection:
            connection.exec_driver_sql(
                "INSERT INTO message_search (rowid, agent, words) VALUES (1, 'a', 'цену | ада')"
            )
        migrations.upgrade(db)
        with db.reading() as tx:
            assert list(tx.scalars(indexes.MESSAGES.having(tx, (), ["цен…"]))) == [1]
            assert indexes.MESSAGES.entries(tx, [1]) == {1: ("цену", "ада")}


async def test_what_is_said_out_of_reach_changes_no_order(db, garden, find):
    lobby = await db.write(channel, "lobby")
    await db.write(say, garden, "apples")
    await db.write(say, lobby, "quinces")
    before = await find("apples quinces", everything(garden, lobby))
    dm = await db.write(channel, "dm", person="slack:ada")
    for word in ("apples", "quinces"):
        await db.write(talk, dm, *[word] * 5 * len(word))
        assert await find("apples quinces", everything(garden, lobby)) == before


async def test_an_answer_far_from_its_question_is_found_by_whom_it_addresses(db, garden, find):
    def chat(tx):
        lines = [("Ada Lin", "Where is the spare key?"), *[("Cy", "Noise")] * 9]
        for name, text in (*lines, ("Bob", "@Ada Lin under the pot"), ("Cy", "Noise")):
            said = Message(role="person", author_name=name, text=text, sent_at=tx.now)
            messages.add(tx, garden, said)

    await db.write(chat)
    assert "@Ada Lin under the pot" in await find("spare key", limit=2)
