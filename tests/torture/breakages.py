"""Ways to break Roost on purpose, each named for the finding that the checker must then make."""

import re
from dataclasses import replace

from bot.executor import rollover
from bot.inbox import arrivals, changes
from bot.kernel.access import reach
from bot.outbox import sender
from bot.runs import quiet
from store import messages, taking_back


def forget_what_has_arrived(patch):
    arrive = arrivals.arrive

    def arrive_as_if_new(tx, roost, destination, incoming, route):
        key = messages.PostKey(destination.platform, incoming.place.channel, incoming.id)
        if known := messages.part(tx, key):
            tx.delete(known)
            tx.save()
        return arrive(tx, roost, destination, incoming, route)

    patch.setattr(arrivals, "arrive", arrive_as_if_new)


def post_notices_twice(patch):
    """Both copies follow the run, so neither keeps a live button after a Retry."""

    def twice(post):
        is_notice = post.footer == "Retried" or any(b.label == "Retry" for b in post.buttons)
        return [post, post] if is_notice else [post]

    _change_posts(patch, twice)


def leave_partial_answers_unmarked(patch):
    _change_posts(patch, lambda post: [replace(post, footer=post.footer.replace("Partial", ""))])


def let_text_ping(patch):
    def pinging(post):
        return [replace(post, mentions=(*post.mentions, *re.findall(r"<@(\w+)>", post.text)))]

    _change_posts(patch, pinging)


def mix_up_audiences(patch):
    reach_at, seen = reach._reach_at, set()

    def reach_of_every_run_so_far(*arguments):
        found = reach_at(*arguments)
        seen.update(found.sources)
        return found.including(*seen)

    patch.setattr(reach, "_reach_at", reach_of_every_run_so_far)


def preview_small_talk(patch):
    patch.setattr(quiet, "is_in_sight", lambda tx, run: True)


def keep_sessions_that_lost_a_source(patch):
    patch.setattr(rollover, "has_lost", lambda tx, reach, session: False)


def keep_sessions_that_read_the_deleted(patch):
    patch.setattr(taking_back, "end_sessions", lambda tx, ids: None)


def ignore_deletions(patch):
    patch.setattr(changes, "delete", lambda tx, key, for_good=False: None)


def _change_posts(patch, change):
    parts_of = sender.parts_of

    def changed_parts(post, platform):
        return [part for each in change(post) for part in parts_of(each, platform)]

    patch.setattr(sender, "parts_of", changed_parts)


BREAKAGES = {
    "doubled": forget_what_has_arrived,
    "doubled_notices": post_notices_twice,
    "stray_partials": leave_partial_answers_unmarked,
    "wrong_pings": let_text_ping,
    "leaked": mix_up_audiences,
    "not_quiet": preview_small_talk,
    "read_after_closing": keep_sessions_that_lost_a_source,
    "read_after_deletion": keep_sessions_that_read_the_deleted,
    "not_taken_back": ignore_deletions,
}
