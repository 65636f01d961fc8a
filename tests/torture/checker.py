"""The delivery promise, checked from the chat, the model and the log, and never the database."""

import asyncio
import re
import time
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise

from bot.runs.quiet import NO_REPLY
from bot.runs.silence import NO_UPDATE
from bot.runtimes.protocol import SEE_DETAILS
from platforms.events import Place
from tests.torture.driver import PARALLEL_RUNS, SCHEDULE_MINUTES
from tests.torture.effects import check_effects, is_effect, refusals_of
from tests.torture.findings import Findings
from tests.torture.record import tokens

LIVE_BUTTONS = {"Stop", "Retry", "Steer", "Delete", "Approve"}
NOTICE = re.compile(
    r"Retry|Retried|Stopped by|Roost stopped|Roost itself failed|a passing outage|"
    + re.escape(SEE_DETAILS)
)
MAY_PING_THE_ASKER = re.compile(r"Not accepted|is ready\.|Send this to")
LAST_WORDS = re.compile(r"Answers|Kept vow|\btick\d")
RAISED_ON_PURPOSE = re.compile(r"Injected|a bug|a passing outage|sabotage\.py|stored: StoreError")
LATE = re.compile("in time|answered too late")
LOG_RECORD = re.compile(r"(?m)^(?=\d{4}-\d\d-\d\d \d\d:|\[launcher\])")


async def settle(driver, patience):
    """Let Roost finish, and return what is wrong.

    Only what waits for a time of day gets the help of a restart.
    """
    await driver.calm_down()
    findings = await _work_off(driver, patience, lambda found: found.outstanding)
    if findings.outstanding:
        return findings
    await driver.skip_ahead()
    driver.witness.list_suspects()
    return await _work_off(driver, patience, lambda found: found.unfinished)


async def _work_off(driver, patience, count_left):
    """Press every Retry until nothing is left, or nothing has changed for `patience` seconds."""
    least, deadline, next_search = float("inf"), 0, 0
    while left := count_left(findings := check(driver)):
        if left < least:
            least, deadline = left, time.monotonic() + patience
        if time.monotonic() > deadline:
            break
        if findings.not_imported and time.monotonic() > next_search:
            await driver.search_archives()
            next_search = time.monotonic() + 3
        await driver.look_for_the_deleted()
        await driver.press_what_is_left()
        await asyncio.sleep(1)
    return findings


def check(driver):
    findings = Findings()
    posts = [post for side in driver.sides for post in side.chat.posts()]
    _check_answers(driver, posts, findings)
    _check_schedule(driver, posts, findings)
    _check_quiet(driver, posts, findings)
    _check_runs(driver, findings)
    _check_notices(driver, posts, findings)
    _check_partials(posts, findings)
    _check_log(driver, findings)
    check_effects(driver, posts, findings)
    driver.witness.check([side.chat for side in driver.sides], findings)
    for side in driver.sides:
        _check_pings(side, findings)
        _check_leftovers(side, findings)
    return findings


def _is_whole(post):
    return "Partial answer" not in post.text and "Stop" not in post.buttons


def _is_notice(post):
    """Whether a post ends a run that did not finish. It has no Retry if its messages are gone."""
    return "Retry" in post.buttons or bool(NOTICE.search(post.text))


def _check_answers(driver, posts, findings):
    record, answers = driver.record, defaultdict(list)
    for post in posts:
        if "Answers" in post.text and _is_whole(post):
            for token in tokens("seed|alert|hook", post.text):
                answers[token].append(post.place)
    findings.doubled += [token for token, places in answers.items() if len(places) > 1]
    findings.unasked += tokens("relic", " ".join(driver.model.asked))

    refusals = refusals_of(posts)
    for token, message in record.said.items():
        endings = bool(answers[token] or token in driver.model.passed) + refusals(message)
        if endings > 1:
            findings.doubled_notices.append(token)
        elif not endings and not message.deleted:
            findings.lost.append((token, message.place))
        if set(answers[token]) - {message.place}:
            findings.misplaced.append(token)

    # An event may be waiting to be gathered, and is then answered in the channel.
    for token, alert in record.alerts.items():
        if not answers[token] and not refusals(alert):
            findings.overdue.append(token)
        if set(answers[token]) - {alert.place, Place(alert.place.channel, alert.id)}:
            findings.misplaced.append(token)
    findings.overdue += [token for token in record.hooks if not answers[token]]
    findings.misplaced += [t for t in record.hooks if set(answers[t]) - {driver.team.garden}]


def _check_schedule(driver, posts, findings):
    ticks = Counter(tick for post in posts for tick in tokens("tick", post.text) if _is_whole(post))
    findings.doubled += [tick for tick, times in ticks.items() if times > 1]
    times = (driver.team.clock.now() - driver.began) // timedelta(minutes=SCHEDULE_MINUTES)
    if len(ticks) > times:
        findings.doubled.append(f"{len(ticks)} scheduled posts for {times} times")
    # Times that pass while Roost is down or busy make one run, so only the last is sure to show.
    if not ticks.keys() - driver.record.earlier_ticks:
        findings.overdue.append("The schedule has stopped.")


def _check_quiet(driver, posts, findings):
    """Only a reply in a thread, with no mention and before any Retry, may be passed over."""
    model = driver.model
    for token, times in model.offered.items():
        message = driver.record.said[token]
        is_first = times == model.asked[token][: len(times)] and all(
            _was_terminated(driver, *span) for span in pairwise(times)
        )
        if not message.place.thread or "<@" in message.text or not is_first:
            findings.wrongly_quiet.append(token)
    findings.not_quiet += driver.shown_in_small_talk()
    for post in posts:
        if any(NO_UPDATE[:5] in text or NO_REPLY.strip("*") in text for text in post.versions):
            findings.not_quiet.append(post.text)


def _was_terminated(driver, earlier, later):
    """Whether the request made at `earlier` may have been dropped for a planned restart."""
    lives = (life for life in driver.lives.all if life.terminated_at)
    return any(earlier < life.gone_at and life.terminated_at < later for life in lives)


def _check_runs(driver, findings):
    record, model = driver.record, driver.model
    for token, times in model.asked.items():
        message = record.said.get(token)
        for earlier, later in pairwise(times):
            retried = {place for place, at in record.retries if earlier < at < later}
            was_retried = message.place in retried if message else retried
            if not was_retried and not _was_terminated(driver, earlier, later):
                findings.replayed.append(token)
    for life in driver.lives.all:
        if life.terminated_at and not life.struck:
            findings.cut_short += [line for line in life.lines if " is interrupted" in line]
    findings.cut_short += [card.text for card in record.outlasted if "the run ended" in card.text]
    for agent, most in model.most_at_once.items():
        if most > PARALLEL_RUNS[agent]:
            findings.crowded.append((agent, most))


def _check_notices(driver, posts, findings):
    """A Retry action names its run, so no two notices share one, and none is retried unseen."""
    for side in driver.sides:
        side.note_notices()
    slow = Counter((post.place, post.text) for post in posts if "Someone has waited" in post.text)
    findings.doubled_notices += [notice for notice, times in slow.items() if times > 1]
    seen = set()
    for copies in driver.record.notices.values():
        seen |= copies
        if len(standing := [post for post in copies if not post.deleted]) > 1:
            findings.doubled_notices.append((standing[0].place, standing[0].text))
    retried = (post for post in posts if "Retried" in post.text)
    findings.doubled_notices += [(post.place, post.text) for post in retried if post not in seen]


def _check_partials(posts, findings):
    """An answer that broke off is there once, says that it is partial, and a notice follows."""
    turns = Counter(turn for post in posts for turn in tokens("turn", post.text))
    findings.stray_partials += [turn for turn, times in turns.items() if times > 1]
    unexplained = defaultdict(list)
    for post in posts:
        if "Partial answer" in post.text:
            unexplained[post.place].append(post)
        elif _is_notice(post):
            del unexplained[post.place][-1:]
        elif tokens("turn", post.text) and _is_whole(post) and not LAST_WORDS.search(post.text):
            findings.stray_partials.append((post.place, post.text))
    findings.lost += [("a notice after", p.text) for left in unexplained.values() for p in left]


def _check_pings(side, findings):
    """Apart from what people asked for, only a notice pings, and only one who spoke there."""
    speakers = defaultdict(set)
    for message in side.chat.messages:
        if not message.from_bot:
            speakers[message.place].add(message.author)
        elif message.pinged and not is_effect(message):
            is_automation = "The automation" in message.text
            allowed = {side.owner} if is_automation else speakers[message.place]
            # A card may have been erased since it pinged.
            texts = (*message.versions[:1], message.text)
            is_notice = _is_notice(message) or any(map(MAY_PING_THE_ASKER.search, texts))
            if not is_notice or len(message.pinged) > 1 or message.pinged - allowed:
                findings.wrong_pings.append((message.text, message.pinged))


def _check_leftovers(side, findings):
    findings.malformed += _apart_from_lateness(side.chat.violations)
    for post in side.chat.posts():
        if LIVE_BUTTONS & post.buttons.keys():
            findings.left_behind.append((post.place, post.text))
    waiting = (m for m in side.chat.messages if ("⏳", side.chat.bot_id) in m.reactions)
    findings.left_behind += [(m.place, f"⏳ on {m.text}") for m in waiting if not m.deleted]


def _apart_from_lateness(violations):
    """A starved machine acknowledges late, and Discord then refuses the answer to that click."""
    late = sum("answered too late" in each for each in violations)
    refused = [each for each in violations if "Unknown Webhook" in each]
    others = [each for each in violations if each not in refused and not LATE.search(each)]
    return others + refused[late:]


def _check_log(driver, findings):
    """No error is logged but those raised on purpose, and none of them ends a Roost that is up."""
    findings.malformed += driver.record.errors_of_fakes
    for number, life in enumerate(driver.lives.all):
        if life.exited and not life.terminated_at and (life.is_up or not life.struck):
            findings.malformed.append(f"Life {number} ended by itself: {life.lines[-4:]}")
        for entry in LOG_RECORD.split("".join(life.lines)):
            is_error = " ERROR " in entry or "Traceback" in entry
            if is_error and not (life.struck and RAISED_ON_PURPOSE.search(entry)):
                findings.malformed.append(f"Life {number}: {entry[:200]} … {entry[-300:]}")
