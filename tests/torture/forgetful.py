"""`roost` with deduplication switched off, to show that the checker notices."""

from bot.cli import main
from bot.inbox import arrivals
from store import messages

arrive = arrivals.arrive


def arrive_as_if_new(tx, roost, door, incoming, route):
    key = messages.PostKey(door.platform, incoming.place.channel, incoming.id)
    if known := messages.part(tx, key):
        tx.delete(known)
        tx.flush()
    return arrive(tx, roost, door, incoming, route)


if __name__ == "__main__":
    arrivals.arrive = arrive_as_if_new
    main()
