"""What was said while Roost could not hear."""

from store import cursors, runs


async def scanned(team):
    now = team.clock.now()

    def done(tx):
        found = [cursors.find(tx, team.chat.name, c) for c in (team.garden.channel, cursors.DMS)]
        return all(cursor.readable and (now - cursor.scanned_at).days < 1 for cursor in found)

    await team.stored(done)


async def test_messages_posted_during_downtime_are_each_answered(team, chat, model):
    await team.say("Older than Roost")
    await team.start_process()
    first, second = await team.ask("First"), await team.ask("Second")
    old_thread = await chat.thread(first)
    await team.ask("In a thread", old_thread)
    await team.kill()

    new_thread = await chat.thread(second)
    missed = {
        "In the old thread": old_thread,
        "In a new thread": new_thread,
        "By DM": chat.dm(team.ada),
        "In the channel": team.garden,
        "Under a message of my own": await team.new_thread(),
    }
    for text, place in missed.items():
        await team.say(text, place)
    await team.say("A stranger's DM", chat.dm(team.bob), team.bob)

    await team.start_process()
    for text, place in missed.items():
        await team.post(f"Re: {text}", place)
    assert not [each for each in model.requests if "stranger" in each.text]
    assert not [text for text in team.texts() if "Older than Roost" in text]


async def test_a_gap_in_the_socket_is_read_from_history(team, chat):
    await team.start()
    await scanned(team)
    await team.say("Lost in the gap", deliver=False)
    await chat.drop_sockets()
    await team.post("Re: Lost in the gap")
    assert chat.connections == 1


async def test_a_lost_event_is_found_by_the_hourly_scan(team, clock):
    await team.start()
    await scanned(team)
    await team.say("Never delivered", await team.new_thread(), deliver=False)
    await team.ask("Delivered")
    clock.advance(hours=1, seconds=5)
    await team.post("Re: Never delivered")


async def test_a_long_absence_reads_a_day_and_says_so(team, model, clock):
    await team.start()
    await scanned(team)
    await team.stop()
    clock.advance(hours=1)
    await team.say("Too long ago")
    clock.advance(days=2)
    await team.say("Recent")
    await team.start()
    await team.post("only the last 24 hours")
    await team.post("Re: Recent")
    assert "Too long ago" not in model.requests[-1].text


async def test_missed_edits_deletions_and_reactions_are_picked_up(team, chat, model, clock):
    await team.start()
    await scanned(team)
    answer = await team.ask("Hello")
    hold = await team.busy(await team.new_thread())
    edited, deleted = await team.say("Sow peas"), await team.say("Never mind")
    agent = team.roost.agents.named("moss").id
    await team.stored(lambda tx: sum(runs.queued_counts(tx, agent).values()) == 2)

    await chat.edit(edited, "Sow lentils", deliver=False)
    await chat.delete(deleted, deliver=False)
    await chat.react(team.bob, answer, "👎", deliver=False)
    before = clock.now()
    await chat.drop_sockets()
    await team.stored(
        lambda tx: cursors.find(tx, chat.name, edited.place.channel).scanned_at > before
    )
    hold.release()
    await team.post("Re: Sow lentils")
    assert "Never mind" not in model.requests[-1].text
    assert "put 👎 on" in model.requests[-1].prompt
