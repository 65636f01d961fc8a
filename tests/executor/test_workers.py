"""Several real processes on one PostgreSQL database."""

import asyncio
import json
import re
import signal
from collections import Counter

import pytest

from tests.fakes.model import Call, FakeModel, Hold
from tests.features.machines.rig import TeamLaptop
from tests.features.mcp.wiki import calls_to, end_tokens, finish, serving
from tests.harness.operator import roost
from tests.harness.team import on_discord, on_slack
from tests.runtimes.binaries import BINARIES

pytestmark = pytest.mark.postgres

PATIENCE = 90
INTERRUPTED = "has not run it again"


class Workers:
    def __init__(self, team, server, url):
        self._team, self._server, self._url = team, server, url
        self._ids = {}

    async def start(self, *options):
        """Workers are given no chat token."""
        env = {k: v for k, v in self._team.env.items() if k not in self._team.chat.env}
        process = await self._team.spawn("worker", *options, env=env)
        async with asyncio.timeout(PATIENCE):
            while not (new := set(self._registered()) - set(self._ids.values())):
                assert process.returncode is None, self._team.log
                await asyncio.sleep(0.1)
        [self._ids[process]] = new
        return process

    def fall_silent(self, process):
        """Spare the test the half minute for which a worker may miss its heartbeats."""
        self.sql(
            "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '31 seconds' "
            f"WHERE id = {self._ids[process]}"
        )

    def agents_on(self, process):
        rows = self.sql(
            "SELECT key FROM agent JOIN run ON agent.id = agent_id "
            "JOIN procrastinate_jobs job ON job.id = job_id "
            f"WHERE slot IS NOT NULL AND worker_id = {self._ids[process]}"
        )
        return {key for [key] in rows}

    def sql(self, statement):
        return self._server.sql(statement, self._url)

    def _registered(self):
        return [id for [id] in self.sql("SELECT id FROM procrastinate_workers")]


@pytest.fixture
def workers(team, postgres_server, database_url):
    return Workers(team, postgres_server, database_url)


async def logged(team, text):
    await team.chat.until(lambda: text in team.log, PATIENCE)


async def stand_by(team):
    standby = await team.spawn("run")
    await logged(team, "Standing by")
    return standby


@on_slack
async def test_killing_a_worker_and_then_the_leader_loses_and_repeats_nothing(
    team, chat, model, workers
):
    homes = {"moss": team.garden} | {f"a{n}": chat.add_channel(f"bed-{n}") for n in range(19)}
    for key in homes.keys() - {"moss"}:
        team.add_agent(key, homes[key])
    await team.start_process()
    standby = asyncio.create_task(stand_by(team))
    doomed, survivor = [await workers.start("--runs", "10") for _ in range(2)]
    await standby
    assert chat.connections == 1

    model.default = lambda request: (
        "Will " + ", ".join(re.findall("(?:rake|sow) \\w+", request.prompt))
    )
    holds = {key: Hold() for key in homes}
    for key, home in homes.items():
        model.on(f"dig {key}.", [holds[key], "Dug."])
        await team.say(f"dig {key}.", home)
    await model.until(lambda: model.active == 20, PATIENCE)
    for key, home in homes.items():
        await team.say(f"rake {key}.", home)
    lost, kept = workers.agents_on(doomed), workers.agents_on(survivor)
    assert len(lost) == len(kept) == 10

    doomed.kill()
    await doomed.wait()
    workers.fall_silent(doomed)
    await team.post(INTERRUPTED, homes[min(lost)], button="Retry")
    team.process.kill()
    for key, home in homes.items():
        await team.say(f"sow {key}.", home)
        holds[key].release()

    def quiet():
        unsent = "SELECT id FROM delivery WHERE state = 'due' AND urgent"
        return not workers.sql(unsent) and not workers.sql("SELECT id FROM run WHERE slot >= 0")

    for key, home in homes.items():
        await team.post(f"sow {key}", home)
    async with asyncio.timeout(PATIENCE):
        while not quiet():
            await asyncio.sleep(0.2)

    for key, home in homes.items():
        said = Counter(re.findall(rf"Dug|{INTERRUPTED}|rake|sow", " ".join(team.texts(home))))
        assert said == Counter([INTERRUPTED if key in lost else "Dug", "rake", "sow"]), key
    digs = [re.search(r"dig (\w+)\.$", request.prompt) for request in model.requests]
    assert sorted(dig[1] for dig in digs if dig) == sorted(homes)


@on_slack
async def test_steer_stop_and_approval_reach_a_worker_even_after_its_connections_break(
    team, model, workers
):
    await team.start(follow_ups="steer")
    worker = await workers.start()

    hold = await team.busy()
    assert workers.agents_on(worker) == {"moss"}
    await team.say("Deeper, please")
    await team.steered("Deeper, please")
    hold.release()
    await team.settled()
    [reply] = team.texts()
    assert "Re: Deeper, please" in reply

    model.on("Fell", Call("request_approval", title="The oak", details="saw"), "Felled.")
    await team.say("Fell it")
    card = await team.post("The oak", button="Approve")
    assert workers.agents_on(worker) == set()
    await team.click(card, "Approve")
    await team.post("Felled.")
    assert json.loads(model.requests[-1].results[0])["approved"]

    hold = await team.busy(partial="Half a thought")
    reply = await team.post("Half a thought", button="Stop")
    assert workers.agents_on(worker) == {"moss"}
    workers.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    await team.click(reply, "Stop")
    await team.post("Stopped by Ada", button="Retry")
    await team.soon(hold.abandoned)

    hold = await team.busy()
    assert workers.agents_on(worker) == {"moss"}
    worker.terminate()
    hold.release()
    assert await worker.wait() == 0
    assert (await team.ask("Anyone left?")).text == "Re: Anyone left?"
    assert not any(INTERRUPTED in text for text in team.texts())


@on_slack
async def test_a_worker_that_was_given_up_for_dead_can_write_nothing(team, model, workers):
    await team.start()
    worker = await workers.start()
    model.on("Think", ["Begun. ", hold := Hold(), "Too late."])
    await team.say("Think")
    await team.post("Begun.", button="Stop")
    worker.send_signal(signal.SIGSTOP)
    workers.fall_silent(worker)
    await team.post(INTERRUPTED, button="Retry")
    hold.release()
    assert (await team.ask("Who is there?")).text == "Re: Who is there?"

    worker.send_signal(signal.SIGCONT)
    await logged(team, "taken away")
    await team.settled()
    assert not any("Too late" in text for text in team.texts())
    assert workers.sql("SELECT id FROM message WHERE text LIKE '%Too late%'") == []


@on_slack
async def test_a_leader_that_loses_its_lock_stops_and_the_standby_takes_over(
    team, postgres_server, database_url
):
    await team.start_process()
    standby = await stand_by(team)
    refused = await team.cli("chat", typed="Hello\n")
    assert (refused.code, refused.out) == (1, "")
    assert "Roost is already running" in refused.err

    await team.busy()
    postgres_server.depose(database_url)
    assert await team.process.wait() == 1
    await logged(team, "lost its lock")
    await team.post(INTERRUPTED, button="Retry")
    assert (await team.ask("Who is there?")).text == "Re: Who is there?"
    standby.terminate()
    assert await standby.wait() == 0


@on_slack
async def test_a_machines_run_stays_with_its_connection_beside_a_workers_runs(team, model, workers):
    async with FakeModel() as its_model:
        laptop = TeamLaptop(team, its_model)
        await team.start(parallel_runs=2)
        worker = await workers.start()
        await laptop.add()
        remote, *others = [await team.new_thread() for _ in range(3)]
        await team.ask("!machine laptop", remote)
        try:
            await laptop.dial()
            await laptop.online()
            holds = [await team.busy(thread) for thread in others]
            assert workers.agents_on(worker) == {"moss"}
            await team.say("Count the beds.", remote)
            await team.say("And the paths.")
            holds[0].release()
            await team.post("Re: And the paths.")
            await team.post("Re: Count the beds.", remote)
        finally:
            await laptop.stop()
    assert len(its_model.requests) == 1
    assert model.most_active == 2
    in_order = "SELECT machine, job_id IS NOT NULL FROM run ORDER BY claimed_at"
    assert workers.sql(in_order) == [(None, True), (None, True), ("laptop", False), (None, True)]


@on_slack
async def test_a_coding_agent_remembers_the_turn_that_another_process_ran(team, model, workers):
    BINARIES["codex"].require()
    del team.moss["provider"]
    await team.start(runtime="codex")
    await team.ask("Sow beans")
    worker = await workers.start()
    model.on("Sow peas", "The peas are in bed seven.")
    await team.ask("Sow peas")
    worker.terminate()
    assert await worker.wait() == 0
    await team.ask("Where are they?")
    assert "bed seven" in model.requests[-1].text
    on_worker = workers.sql("SELECT job_id IS NOT NULL FROM run ORDER BY claimed_at")
    assert on_worker == [(False,), (True,), (False,)]


@on_slack
async def test_an_idle_leaders_sweeps_write_nothing(team, clock, monkeypatch):
    from store.engine import postgres_jobs

    await team.start()
    looks, writes = asyncio.Queue(), []
    loop, live = asyncio.get_running_loop(), postgres_jobs.live

    def look(tx):
        writes.append(tx.connection().engine is team.roost.db.writer)
        loop.call_soon_threadsafe(looks.put_nowait, None)
        return live(tx)

    monkeypatch.setattr(postgres_jobs, "live", look)
    clock.advance(seconds=2)
    for _ in range(2):
        await looks.get()
    assert not any(writes)


@on_slack
async def test_a_worker_needs_postgresql_and_the_models_key(team):
    team.env["OPENAI_API_KEY"] = "two words"
    assert "Copy the key again" in await roost(team, "worker", code=2)
    del team.config["database_url"]
    assert "Set database_url" in await roost(team, "worker", code=2)


@on_discord
async def test_a_worker_knows_that_an_artifact_is_too_large_for_its_platform(team, chat, workers):
    workdir = team.folder / "shed"
    workdir.mkdir()
    (workdir / "survey.bin").write_bytes(bytes(15_000_000))
    await team.start_process(workdir=str(workdir))
    await workers.start()
    result = await team.use("publish_artifact", path="survey.bin")
    assert "Compress or split it" in result["message"]
    assert workers.sql("SELECT count(*) FROM run WHERE job_id IS NOT NULL") == [(1,)]
    assert not [post for post in chat.posts() if post.files]


@on_slack
async def test_a_worker_uses_each_persons_own_account_once_they_connect(team, chat, model, workers):
    with serving() as url:
        wiki = {"url": url, "account": "personal", "allow": ["whoami"]}
        await team.start(mcp_servers={"wiki": wiki}, dm_users=[team.id(team.bob)])
        await workers.start()
        for name, person in (("ada", team.ada), ("bob", team.bob)):
            whoami = Call("mcp__wiki__call_tool", name="whoami", arguments={"note": name})
            model.on("Who", whoami, "Told.", times=2)
            await team.say("Who", chat.dm(person), person)
            card = await team.post("Connect your wiki", chat.dm(person), button="Connect")
            await finish(team, await team.click(card, "Connect", person), person, name)
            await team.post("Told.", chat.dm(person))
            await end_tokens(url, "expire")
            await team.ask("Who", chat.dm(person), person)
        assert await calls_to(url) == [("ada", "ada")] * 2 + [("bob", "bob")] * 2
        assert workers.sql("SELECT id FROM run WHERE job_id IS NULL") == []


async def test_the_runs_of_a_worker_that_is_told_to_stop_go_on_in_another(team, model, workers):
    await team.start_process()
    leaving, hold, held_again = await workers.start(), Hold(), Hold()
    model.on("Dig", Call("remind", text="Water", when="in 2 days"), [hold, "Never."])
    await team.say("Dig")
    await team.soon(hold.reached)
    staying = await workers.start()
    model.on(lambda request: request.results, [held_again, "Dug."])
    leaving.terminate()
    assert await leaving.wait() == 0
    await team.soon(held_again.reached)
    assert workers.agents_on(staying) == {"moss"}
    held_again.release()
    assert "Went on after a restart" in (await team.post("Dug.")).text
    assert (await team.slash("/roost remind")).text.count("Water") == 1
