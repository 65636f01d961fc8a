from datetime import UTC, datetime

NOW = datetime(2030, 1, 1, tzinfo=UTC)


async def test_a_private_channel_is_read_only_by_itself_and_its_members(
    chat, platform, garden, ada, bob
):
    board = chat.add_channel("board", private=True, members=[ada])
    both, seen = {garden, board}, platform.visibility
    channels = await seen.channels(NOW)
    assert {id: each.name for id, each in channels.items()} == {
        garden.channel: "garden",
        board.channel: "board",
    }
    space = {channels[garden.channel].space}
    sights = [
        *[await seen.of_channel(place.channel, both, NOW) for place in (garden, board)],
        *[await seen.of_person(person, both, NOW) for person in (ada, bob)],
    ]
    assert [(each.readers, each.places, each.spaces) for each in sights] == [
        ("everyone", {garden}, space),
        ("some", both, space),
        ("one", both, space),
        ("one", {garden}, space),
    ]
