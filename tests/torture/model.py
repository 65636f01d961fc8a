"""A model that names what it was asked, so that every answer can be traced from the chat."""

import asyncio
import re
import time
from collections import Counter, defaultdict
from itertools import count

from bot.runs.quiet import MAY_PASS
from bot.runs.silence import NO_UPDATE
from tests.fakes.model import Call, Fail, FakeModel, Hold

TOKEN = re.compile(r"\bseed\d+\b")
AUTOMATION = "Report the hour"


class Pause(Hold):
    def __init__(self, seconds):
        super().__init__()
        self._seconds = seconds

    async def wait(self):
        await asyncio.sleep(self._seconds)


class TracingModel(FakeModel):
    def __init__(self, random):
        super().__init__()
        self.keep_requests = False
        self.default = self._reply
        self.calm = False
        self.turns = 0
        self.asked = defaultdict(list)
        """When each token reached the model as a message to answer, not as context."""
        self.offered = set()
        """The tokens that it was told it may pass over."""
        self.passed = set()
        """Those that it passed over the last time that it was asked."""
        self.most_at_once = Counter()
        self._at_once = Counter()
        self._ticks = count(1)
        self._random = random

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
        if request.results:
            return "Saved."
        lines = request.entries[-1].text.splitlines()
        said = "\n".join(line for line in lines if not line.startswith(">"))
        if "Schedule it" in said:
            return Call("save_automation", name="Clock", prompt=AUTOMATION, schedule="every 1m")
        tokens = TOKEN.findall(said)
        if not tokens:
            return f"tick{next(self._ticks)}"
        for token in tokens:
            self.asked[token].append(time.time())
        self.passed -= set(tokens)
        if MAY_PASS in said:
            self.offered.update(tokens)
            if self._random.random() < 0.4:
                self.passed.update(tokens)
                return NO_UPDATE
        answer, luck = f"Answers {' '.join(tokens)}", self._random.random()
        if self.calm or luck > 0.12:
            return answer
        if luck < 0.01:
            return Fail(400)
        return ["Let me see. ", Pause(self._random.uniform(0, 2)), answer]
