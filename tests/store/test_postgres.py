"""What several processes rely on when they share a database. Each `Postgres` stands for one."""

import asyncio
import threading
from contextlib import suppress

import pytest
from sqlmodel import update

from store import conversations, tallies
from store.engine.database import StoreError
from store.tables import Conversation
from tests.store.rows import channel, said, say

pytestmark = pytest.mark.parametrize("dialect", ["postgres"])


def agents_channel(tx, key):
    return conversations.open_top_level(tx, conversations.identify_agent(tx, key), "slack", key)


@pytest.fixture
def pair(opener):
    with opener(shared=True) as one, opener(shared=True) as other:
        yield one, other


async def test_writes_for_two_agents_overlap_and_both_wake_a_third_process(pair, opener):
    gardens = [await pair[0].write(agents_channel, key) for key in ("moss", "fern")]
    both, heard = threading.Barrier(2, timeout=30), asyncio.Queue()

    def speak(tx, garden):
        say(tx, conversations.get(tx, garden.id), "hello")
        tx.notify("talk", garden.id)
        both.wait()

    with opener(shared=True) as third, third.listen("talk", heard.put_nowait):
        async with third.following(), pair[0].leading() as holding:
            assert holding
            await asyncio.gather(
                pair[0].write_event_for(gardens[0].agent_id, speak, gardens[0]),
                pair[1].write_for(gardens[1].agent_id, speak, gardens[1]),
            )
            assert {await heard.get(), await heard.get()} == {each.id for each in gardens}


async def test_no_write_sees_a_row_change_under_it(pair):
    """Not even one that is made for another agent, or that catches every fault."""
    garden, shed = [await pair[0].write(agents_channel, key) for key in ("moss", "fern")]

    def count(tx):
        with suppress(Exception), tx.savepoint():
            conversations.get(tx, garden.id).context_after += 1

    def count_by_statement(tx):
        after = conversations.get(tx, garden.id).context_after + 1
        tx.exec(update(Conversation).filter_by(id=garden.id).values(context_after=after))

    def tally(tx):
        return tallies.count(tx, "Ada", "asked", tx.now.replace(year=3000))

    own, other = garden.agent_id, shed.agent_id
    for one, two in (
        (lambda: pair[0].write(count), lambda: pair[1].write(count)),
        (lambda: pair[0].write(count), lambda: pair[1].write_for(own, count)),
        (lambda: pair[0].write_for(own, count), lambda: pair[1].write_for(own, count)),
        (lambda: pair[0].write_for(own, count), lambda: pair[1].write_for(other, count)),
        (
            lambda: pair[0].write_for(own, count),
            lambda: pair[1].write_for(other, count_by_statement),
        ),
    ):
        await asyncio.gather(*(write() for _ in range(20) for write in (one, two)))
    assert (await pair[0].read(conversations.get, garden.id)).context_after == 200
    counted = [pair[n % 2].write_for((own, other)[n % 2], tally) for n in range(40)]
    assert sorted(await asyncio.gather(*counted)) == list(range(1, 41))


async def test_batches_for_two_agents_in_opposite_orders_never_wait_for_each_other(pair):
    gardens = [await pair[0].write(agents_channel, key) for key in ("moss", "fern")]
    both = threading.Barrier(2, timeout=30)

    def count(tx, garden, meet):
        conversations.get(tx, garden.id).context_after += 1
        if meet:
            both.wait()

    await asyncio.gather(
        *(
            db.write_for(garden.agent_id, count, garden, meet=garden is order[0])
            for db, order in zip(pair, (gardens, gardens[::-1]), strict=True)
            for garden in order
        )
    )
    for garden in gardens:
        assert (await pair[0].read(conversations.get, garden.id)).context_after == 2


async def test_a_write_that_reaches_past_its_agent_keeps_its_place(pair):
    db = pair[0]
    garden = await db.write(agents_channel, "moss")

    def speak(tx, number):
        say(tx, conversations.get(tx, garden.id), str(number))
        if number % 3 == 0:
            tallies.count(tx, "Ada", "asked", tx.now.replace(year=3000))

    await asyncio.gather(
        *(
            db.write(speak, n) if n % 5 == 4 else db.write_for(garden.agent_id, speak, n)
            for n in range(30)
        )
    )
    assert await db.read(said) == [str(number) for number in range(30)]
    assert await db.read(tallies.times, "Ada", "asked") == 10


async def test_wakeups_cross_over_once_each_also_those_sent_while_cut_off(
    pair, postgres_server, postgres_url
):
    here, there = pair
    heard, name = asyncio.Queue(), postgres_url.rpartition("/")[2]

    async def send(db, id):
        await db.write(lambda tx: tx.notify("talk", id))

    async with here.following():
        with here.listen("talk", heard.put_nowait):
            await send(here, "own")
            await send(there, "first")
            assert [await heard.get(), await heard.get()] == ["own", "first"]

            postgres_server.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            assert postgres_server.sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                f"WHERE datname = '{name}' AND query LIKE 'SELECT number%'"
            ) == [(True,)]
            await send(there, "while away")
            postgres_server.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            assert await heard.get() == "while away"

            await send(there, "last")
            assert await heard.get() == "last"
            assert heard.empty()


async def test_until_notices_the_commit_of_another_process(pair):
    here, there = pair
    async with here.following():
        waiting = asyncio.create_task(here.until(said))
        await there.write(say, await there.write(channel, "garden"), "hello")
        assert await waiting == ["hello"]


async def test_one_leads_and_writes_nothing_once_it_has_lost_the_lead(
    pair, postgres_server, postgres_url
):
    first, second = pair
    async with first.leading() as holding:
        garden = await first.write(channel, "garden")
        async with second.leading() as refused:
            assert refused is None
        postgres_server.depose(postgres_url)
        with pytest.raises(StoreError, match="lost its lock"):
            await holding
        async with second.leading():
            with pytest.raises(StoreError, match="lost its lock"):
                await first.write(say, garden, "stale")
            await second.write(say, garden, "fresh")
    assert await second.read(said) == ["fresh"]


async def test_a_restart_of_the_server_fails_calls_only_while_it_lasts(db, garden, postgres_server):
    await db.write(say, garden, "before")
    postgres_server.stop()
    try:
        with pytest.raises(StoreError, match="cannot be written"):
            await db.write(say, garden, "during")
        with pytest.raises(StoreError, match="cannot be read"):
            await db.read(said)
    finally:
        postgres_server.start()
    await db.write(say, garden, "after")
    assert await db.read(said) == ["before", "after"]
