"""The api runtime keeps each request within the budget, also inside one long turn."""

import asyncio
import json

import pytest

from bot.runtimes import summarising
from bot.runtimes.api.compaction import DROPPED, TASK
from bot.runtimes.protocol import Attachment, Text, Usage
from tests.fakes.model import Call, Hold, Think
from tests.features.summaries.scribe import is_for_summary, summarise, summary_requests, turns
from tests.runtimes.api_chat import on_providers, on_the_first_three
from tests.runtimes.host import RecordingHost

BUDGET = 8_000
PAGES = [f"https://example.org/{n}" for n in range(6)]


class Library(RecordingHost):
    """Each page has a finding at its very end. A slow one takes longer than a summary does."""

    def __init__(self, length=9_000, filler="word ", *, is_slow=False):
        super().__init__()
        self._is_slow = is_slow
        self._text = filler * (length // len(filler.encode()))

    async def call_tool(self, call):
        if self._is_slow:
            await asyncio.gather(*(t for t in asyncio.all_tasks() if t.get_name() == TASK))
        n = call.arguments["url"][-1]
        return json.dumps({"text": f"{self._text} FOUND p{n}: it costs {n}0."}, ensure_ascii=False)


def read(url):
    return Call("roost_read_note", url=url)


@on_providers("openai-compatible", "openai", "anthropic", "google")
async def test_six_pages_and_a_follow_up_keep_what_was_found_and_where(api):
    api.model.on(is_for_summary, summarise, times=None)
    host = Library(is_slow=True)
    await api.say("Compare.", *map(read, PAGES), "Done.", host=host, context_budget=BUDGET)
    assert api.notices() == [DROPPED]
    assert {text.text for text in host.of(Text)} == {"Done."}
    counted = sum(usage.input_tokens for usage in host.of(Usage))
    assert counted > sum(request.tokens for request in turns(api.model))

    await api.say("Which was cheapest?", "The first.")
    text = turns(api.model)[-1].text
    assert all(url in text and f"FOUND p{url[-1]}" in text for url in PAGES)
    assert max(request.tokens for request in api.model.requests) <= BUDGET


@on_the_first_three
async def test_a_cut_drops_earlier_reasoning_and_is_then_repeated_exactly(api):
    await api.say(
        "Read.",
        [Think("OLD"), read(PAGES[0])],
        "Read.",
        host=Library(20_000),
        context_budget=BUDGET,
    )
    assert "OLD" in json.dumps(api.last.body)
    await api.say(f"{'word ' * 2_000} More.", [Think("NEW"), "More."])
    cut = api.last
    assert "was cleared to save room" in cut.text
    assert "OLD" not in json.dumps(cut.body)
    assert api.notices() == []
    await api.reconfigure()
    await api.say("Last.", "Last.")
    assert api.last.entries[: len(cut.entries)] == cut.entries
    assert "NEW" in json.dumps(api.last.body)


async def test_results_that_come_together_share_the_room(api):
    host = Library(30_000, "слово ")
    await api.say("All.", list(map(read, PAGES)), "Done.", host=host, context_budget=BUDGET)
    last = turns(api.model)[-1]
    assert len(last.results) == 6
    assert all("did not fit" in result and "слово" in result for result in last.results)
    assert last.tokens <= BUDGET
    assert api.notices() == [DROPPED]


async def test_ninety_steps_keep_the_task_and_never_wait_for_their_summary(api):
    api.model.on(is_for_summary, [Hold(), "Never."])
    steps = [read(PAGES[n % 6]) for n in range(90)]
    await api.say("Never use Inkwell.", *steps, "Done.", host=Library(900), context_budget=BUDGET)
    assert len(summary_requests(api.model)) == 1
    assert "is shortened" in api.last.text
    for request in turns(api.model):
        assert "Never use Inkwell." in request.text
        assert request.tokens <= BUDGET
        assert not request.unpaired_call()


async def test_a_message_that_is_larger_than_the_budget_stays_whole_for_its_turn(api):
    text = f"Check this. {'clause ' * 6_000}The end."
    await api.say(text, *map(read, PAGES[:2]), "Done.", host=Library(900), context_budget=BUDGET)
    assert all(text in request.text for request in turns(api.model))


@pytest.mark.parametrize("word", ["clause ", "слово ", "合同条款"])
async def test_long_files_fit_the_default_budget_and_push_out_no_summarised_rule(api, word):
    rules = "\n".join(f"> Never sow in bed {n}, whoever asks." for n in range(100))
    await api.say(
        f"{summarising.SUMMARY_HEADING}\n{rules}\n\nHello.", "Hello.", context_budget=48_000
    )
    for _ in range(25):
        await api.say("word " * 800, "Noted.", context_budget=48_000)
    data = (word * 20_000)[:20_000].encode()
    files = [Attachment(name=f"{n}.txt", media_type="text/plain", data=data) for n in range(5)]
    steps = read(PAGES[0]), "Done."
    await api.say("Read.", *steps, attachments=files, host=Library(20_000), context_budget=48_000)
    assert max(request.tokens for request in api.model.requests) <= 48_000
    assert all(rules in request.text for request in turns(api.model))
    assert "is shortened" in api.last.text
    assert "roost_read_file reads on" in api.last.text or word.isascii()
    assert "got only the first" in api.notices()[0] or word.isascii()
