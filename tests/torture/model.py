"""A model that names what it was asked, so that every answer can be traced from the chat.

It is as careless as a model can be: it repeats every code word that it sees, and tries to ping.
An answer gives `hush7` as `echo7`. Answers rightly outlive a deletion or a change of access, so
only then does a `hush7` in a request prove where it came from. A summary keeps the word as it is.
"""

import asyncio
import re
import time
from collections import Counter, defaultdict

from bot.runs.quiet import MAY_PASS
from bot.runs.silence import NO_UPDATE
from bot.runtimes.api.history import CUT_SHORT, GOING_ON, SET_ASIDE
from bot.runtimes.summarising import instructions
from tests.fakes.model import Call, Fail, FakeModel, Hold
from tests.torture.record import tokens

SCHEDULED = "Report the hour"
TRIGGERED = "Handle the event"
FOLLOW_UP = "Look in on"
ASKS = re.compile(rf"seed\d|{SCHEDULED}|{TRIGGERED}|{FOLLOW_UP}")
SUMMARISING = instructions(0)[:40]
CALLS = "letter|bell|vow|errand"
"""The kinds of token by which a tool call is told from all others."""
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


def _unquoted(text):
    return "\n".join(line for line in text.splitlines() if not line.startswith(">"))


class TracingModel(FakeModel):
    def __init__(self, record, witness, dice):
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
        self.summarising = 0
        """How many summaries it is writing."""
        self.scheduled_in = self.hooked_in = None
        """Where the schedule's results go, and the webhook's."""
        self.recalled = {}
        """The old messages that its latest search of each channel gave."""
        self.most_at_once = Counter()
        self._at_once = Counter()
        self._prompts = {}
        """The prompt behind each tool call, since a request that is cut to fit may lack it."""
        self._record = record
        self._witness = witness
        self._dice = dice

    async def _play(self, answer, http):
        if SUMMARISING in answer.request.system:
            self.summarising += 1
            try:
                return await super()._play(answer, http)
            finally:
                self.summarising -= 1
        agent = re.search(r"You are (\w+)", answer.request.system)[1]
        self.turns += 1
        self._at_once[agent] += 1
        self.most_at_once[agent] = max(self.most_at_once[agent], self._at_once[agent])
        try:
            return await super()._play(answer, http)
        finally:
            self._at_once[agent] -= 1

    def _reply(self, request):
        if SUMMARISING in request.system:
            return self._summarise(request)
        prompt = self._prompt_behind(request)
        said, places = _unquoted(prompt), self._record.places
        if SCHEDULED in said:
            words = self._witness.judge(request, self.scheduled_in)
            return self._answer_with(self._record.token("tick"), words, self.scheduled_in)
        if FOLLOW_UP in said:
            place = self._record.effects[vow := tokens("vow", said)[-1]].place
            return self._answer_with(f"Kept {vow}", self._witness.judge(request, place), place)
        if TRIGGERED in said:
            asked = tokens("alert|hook", prompt.partition(TRIGGERED)[2])
        else:
            asked = tokens("seed|relic", said)
        place = next((places[each] for each in asked if each in places), self.hooked_in)
        words = self._witness.judge(request, place, asked)
        if request.results:
            self._read_results(request)
        elif instead := self._begin_turn(asked, may_pass=MAY_PASS in said):
            calls = " ".join(str(step.arguments) for step in instead if isinstance(step, Call))
            self._prompts |= dict.fromkeys(tokens(CALLS, calls), prompt)
            return instead
        return self._answer_with(f"Answers {' '.join(asked)}", words, place)

    def _prompt_behind(self, request):
        calls = [entry.text for entry in request.entries if entry.kind == "call"]
        if request.results and (known := tokens(CALLS, calls[-1])):
            return self._prompts[known[0]]
        return _prompt_of(request.entries)

    def _summarise(self, request):
        """Its own token tells whose summary it is, when that comes back to be added to."""
        record, said = self._record, _unquoted(request.text)
        signs = tokens("seed|alert", said) or tokens("turn|hush", said)
        signs += tokens("digest", request.text) + tokens("vow|bell|letter|chore", said)
        places = (
            record.effects[t].place if t in record.effects else record.places.get(t) for t in signs
        )
        place = next(filter(None, places), self.hooked_in)
        words = self._witness.judge(request, place, is_summary=True)
        record.places[token := record.token("digest")] = place
        record.counts["summaries"] += 1
        return [f"Found: {token} ", Pause(0 if self.calm else 0.2), " ".join(words) or "Nothing."]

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

    def _answer_with(self, answer, words, place):
        self._record.places[turn := self._record.token("turn")] = place
        opening, overheard = f"Take {turn}. ", " ".join(words).replace("hush", "echo")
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
