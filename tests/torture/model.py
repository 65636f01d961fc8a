"""A model that names what it was asked, so that every answer can be traced from the chat.

It is as careless as a model can be: it repeats every code word that it sees, and tries to ping.
"""

import asyncio
import re
import time
from collections import Counter, defaultdict

from bot.runs.quiet import MAY_PASS
from bot.runs.silence import NO_UPDATE
from bot.runtimes.api.history import CUT_SHORT, GOING_ON, SET_ASIDE
from tests.fakes.model import Fail, FakeModel, Hold
from tests.torture.record import tokens

SCHEDULED = "Report the hour"
TRIGGERED = "Handle the event"
FOLLOW_UP = "Look in on"
ASKS = re.compile(rf"seed\d|{SCHEDULED}|{TRIGGERED}|{FOLLOW_UP}")
FOUND = re.compile(r'"text": ?"[^"]*(relic\d+)')


class Pause(Hold):
    def __init__(self, seconds):
        super().__init__()
        self._seconds = seconds

    async def wait(self):
        await asyncio.sleep(self._seconds)


def _prompt_of(entries):
    """The prompt whose turn this is. Roost's notes on a turn that goes on are passed over."""
    index = max(index for index, entry in enumerate(entries) if entry.kind == "user")
    text = entries[index].text
    if text == GOING_ON:
        if again := next((each.text for each in entries[index:] if each.kind == "call"), None):
            return _prompt_of(entries[: [each.text for each in entries].index(again)])
        # It was paused between two calls, so only the mark at its end tells which turn it is.
        marked = [n for n, each in enumerate(entries) if each.text.endswith((SET_ASIDE, CUT_SHORT))]
        return _prompt_of(entries[: marked[-1]])
    is_note = text.startswith("[m0 ") and not ASKS.search(text)
    return _prompt_of(entries[:index]) if is_note else text


class TracingModel(FakeModel):
    def __init__(self, record, dice):
        super().__init__()
        self.keep_requests = False
        self.default = self._reply
        self.calm = True
        self.bait = ""
        """Markup that would ping people if Roost let it."""
        self.errands = {}
        """For a message's token, a function that makes the tool call that it asks for."""
        self.small_talk = set()
        self.stumbles = set()
        """The tokens whose first answer breaks off halfway."""
        self.turns = 0
        self.asked = defaultdict(list)
        """When each token reached the model as something to answer, not as context."""
        self.offered = defaultdict(list)
        """When it was told that it may pass each over."""
        self.passed = set()
        """Those that it passed over the last time that it was asked."""
        self.followed_up = set()
        """The tokens that it had before it in a follow-up's turn."""
        self.recalled = {}
        """The old messages that its latest search of each channel gave."""
        self.most_at_once = Counter()
        self._at_once = Counter()
        self._record = record
        self._dice = dice

    async def _play(self, answer, http):
        agent = re.search(r"You are (\w+)", answer.request.system)[1]
        self.turns += 1
        self._at_once[agent] += 1
        self.most_at_once[agent] = max(self.most_at_once[agent], self._at_once[agent])
        try:
            return await super()._play(answer, http)
        finally:
            self._at_once[agent] -= 1

    def _reply(self, request):
        prompt = _prompt_of(request.entries)
        said = "\n".join(line for line in prompt.splitlines() if not line.startswith(">"))
        if SCHEDULED in said:
            return self._answer_with(request, self._record.token("tick"))
        if FOLLOW_UP in said:
            self.followed_up.update(tokens("seed", request.text))
            vow = tokens("vow", said)[-1]
            return self._answer_with(request, f"Kept {vow}")
        if TRIGGERED in said:
            asked = tokens("alert|hook", prompt.partition(TRIGGERED)[2])
        else:
            asked = tokens("seed|relic", said)
        if request.results:
            self._read_results(request)
        elif instead := self._begin_turn(asked, may_pass=MAY_PASS in said):
            return instead
        return self._answer_with(request, f"Answers {' '.join(asked)}")

    def _begin_turn(self, asked, may_pass):
        """Record what is asked, and return the steps to take if they are not a plain answer."""
        now = time.monotonic()
        for token in asked:
            self.asked[token].append(now)
            if may_pass:
                self.offered[token].append(now)
        self.passed -= set(asked)
        if stumbles := self.stumbles.intersection(asked):
            self.stumbles -= stumbles
            return [f"Take {self._record.token('turn')}. ", Pause(0.2), Fail(400)]
        is_small_talk = bool(self.small_talk.intersection(asked))
        if may_pass and (is_small_talk or self._dice.random() < 0.3):
            self.passed.update(asked)
            # A preview would be due after a second.
            is_slow = is_small_talk and (self.calm or self._dice.random() < 0.3)
            return [NO_UPDATE[:5], Pause(2 * is_slow), NO_UPDATE[5:]]
        return [self.errands[token]() for token in asked if token in self.errands]

    def _answer_with(self, request, answer):
        opening = f"Take {self._record.token('turn')}. "
        overheard = " ".join(set(tokens("hush", f"{request.system} {request.text}")))
        rest, luck = f"{answer} {overheard} {self.bait}", self._dice.random()
        if self.calm or luck > 0.15:
            return opening + rest
        if luck < 0.01:
            return Fail(400)
        return [opening, Pause(self._dice.uniform(0, 2)), Fail(400) if luck < 0.02 else rest]

    def _read_results(self, request):
        calls = {entry.call_id: entry.text for entry in request.entries if entry.kind == "call"}
        for result in (entry for entry in request.news if entry.kind == "result"):
            call = calls[result.call_id]
            if re.search('shownUnderYourReply|"notified"|"wakes"', result.text):
                for token in tokens("letter|bell|vow", call):
                    self._record.effects[token].is_promised = True
            elif channel := re.search(r'"channel": ?"([^"]+)"', call):
                self.recalled[channel[1]] = FOUND.findall(result.text)
