"""The delivery promise, checked from the chat's and the model's side only."""

import asyncio
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from itertools import pairwise

from bot.runs.quiet import NO_REPLY
from bot.runs.silence import NO_UPDATE
from tests.torture.driver import PARALLEL_RUNS
from tests.torture.model import TOKEN

ITEM = re.compile(r"\bitem\d+\b")
TICK = re.compile(r"\btick\d+\b")
LIVE_BUTTONS = {"Stop", "Retry", "Steer", "Delete"}


@dataclass
class Findings:
    doubled: list = field(default_factory=list)
    misplaced: list = field(default_factory=list)
    replayed: list = field(default_factory=list)
    crowded: list = field(default_factory=list)
    wrongly_quiet: list = field(default_factory=list)
    malformed: list = field(default_factory=list)
    # The rest may yet be put right by a bot that is still catching up.
    lost: list = field(default_factory=list)
    left_behind: list = field(default_factory=list)
    mirrors_behind: list = field(default_factory=list)

    @property
    def unsettled(self):
        return bool(self.lost or self.left_behind or self.mirrors_behind)

    def all(self):
        return {f.name: found for f in fields(self) if (found := getattr(self, f.name))}


async def settle(driver, patience):
    """Press every Retry until nothing is outstanding, or nothing has happened for a while."""
    await driver.calm_down()
    progress, deadline = None, 0
    while (findings := check(driver)).unsettled and not findings.doubled:
        if progress != (progress := len(findings.lost) + len(findings.left_behind)):
            deadline = time.monotonic() + patience
        if time.monotonic() > deadline:
            break
        await driver.retry_all()
        await asyncio.sleep(0.5)
    return findings


def check(driver):
    findings = Findings()
    _check_answers(driver, findings)
    _check_runs(driver, findings)
    _check_note(driver, findings)
    for side in driver.sides:
        findings.malformed += [v for v in side.chat.violations if "in time" not in v]
        for post in side.chat.posts():
            if LIVE_BUTTONS & post.buttons.keys():
                findings.left_behind.append((post.place, post.text))
        waiting = (m for m in side.chat.messages if ("⏳", side.chat.bot_id) in m.reactions)
        findings.left_behind += [(m.place, f"⏳ on {m.text}") for m in waiting if not m.deleted]
    log = driver.team.log.splitlines()
    findings.malformed += [line for line in log if " ERROR " in line or "Traceback" in line]
    return findings


def _posts(driver):
    return [post for side in driver.sides for post in side.chat.posts()]


def _check_answers(driver, findings):
    answers = defaultdict(list)
    for post in _posts(driver):
        if "Answers" in post.text and "Partial" not in post.text and "Stop" not in post.buttons:
            for token in TOKEN.findall(post.text):
                answers[token].append(post.place)
    model = driver.team.model
    for post in _posts(driver):
        if any(NO_UPDATE in text or NO_REPLY.strip("*") in text for text in post.versions):
            findings.malformed.append(post.text)
    for token, (_, message) in driver.record.said.items():
        if token in model.offered and (not message.place.thread or "<@" in message.text):
            findings.wrongly_quiet.append(token)
        if len(answers[token]) > 1:
            findings.doubled.append(token)
        elif not answers[token] and not message.deleted and token not in model.passed:
            findings.lost.append((token, message.place))
        if set(answers[token]) - {message.place}:
            findings.misplaced.append(token)

    ticks = Counter(tick for post in _posts(driver) for tick in TICK.findall(post.text))
    findings.doubled += [tick for tick, times in ticks.items() if times > 1]
    minutes = (time.time() - driver.record.began) // 60
    if len(ticks) > minutes:
        findings.doubled.append(f"{len(ticks)} scheduled posts in {minutes} minutes")
    if len(ticks) < minutes // 2:
        findings.lost.append(f"Only {len(ticks)} scheduled posts in {minutes} minutes")


def _check_runs(driver, findings):
    model = driver.team.model
    for token, times in model.asked.items():
        place = driver.record.said[token][1].place
        retries = [at for where, at in driver.record.retries if where == place]
        for earlier, later in pairwise(times):
            if not any(earlier < at < later for at in retries):
                findings.replayed.append(token)
    for agent, most in model.most_at_once.items():
        if most > PARALLEL_RUNS[agent]:
            findings.crowded.append((agent, most))


def _check_note(driver, findings):
    slack, discord = (side.chat for side in driver.sides)
    pins = [post for post in discord.posts() if post.pinned]
    mirrors = {
        "canvas": [canvas.markdown for canvas in slack.canvases.values()],
        "pin": [b"".join(pin.files.values()).decode() or pin.text for pin in pins],
    }
    shown = {name: ITEM.findall(" ".join(texts)) for name, texts in mirrors.items()}
    wanted = Counter(driver.record.note_items)
    for name, items in shown.items():
        findings.doubled += [(name, item) for item in Counter(items) - wanted]
        findings.mirrors_behind += [(name, item) for item in wanted - Counter(items)]
    if shown["canvas"] != shown["pin"]:
        findings.mirrors_behind.append("The canvas and the pin differ.")

    replies = (post.text for post in _posts(driver) if post.text.startswith("Added"))
    confirmed = Counter(item for text in replies for item in set(ITEM.findall(text)))
    findings.doubled += [("confirmation", item) for item in confirmed - wanted]
    findings.lost += [("confirmation", item) for item in wanted - confirmed]
