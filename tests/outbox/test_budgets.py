"""Previews take only what the platform's limits leave over."""

from bot.outbox import sender
from bot.outbox.budgets import Budgets
from platforms.slack.spec import LIMITS
from tests.harness.team import on_slack
from tests.harness.waits import queued


@on_slack
async def test_previews_that_have_spent_their_budget_hold_back_no_hourglass_card_or_answer(
    team, chat, clock, monkeypatch
):
    def previews():
        return [post for post in chat.posts() if "Stop" in post.buttons]

    never_refilled = Budgets(LIMITS, lambda: 0)
    monkeypatch.setattr(sender, "Budgets", lambda *_: never_refilled)
    await team.start(parallel_runs=12)
    threads = [await team.new_thread() for _ in range(12)]
    holds = [await team.busy(thread, partial="Half") for thread in threads]
    await chat.until(lambda: len(previews()) == 9)
    starved = next(thread for thread in threads if not chat.posts(thread))
    waiting = await team.say(f"{chat.mention(chat.bot_id)} Kale", starved)
    await queued(team, 1)
    clock.advance(seconds=6)
    await chat.until(lambda: waiting.reactions)
    await team.post("1 message queued", starved, button="Edit")
    assert len(previews()) == 9
    for hold in holds:
        hold.release()
    for thread in threads:
        await team.post("Done at last.", thread)


def test_previews_and_answers_together_stay_within_the_limit_on_edits():
    now, edits = [0], {"answer": 0, "preview": 0}
    budgets = Budgets(LIMITS, lambda: now[0] / 10)
    for now[0] in range(600):
        if now[0] % 20 == 0:
            budgets.spend("edit", "garden")
            edits["answer"] += 1
        if not budgets.delay("edit", "garden", is_preview=True):
            budgets.spend("edit", "garden")
            edits["preview"] += 1
        assert not budgets.delay("edit", "garden", is_preview=False)
    assert edits["answer"] == 30
    assert 10 <= edits["preview"] <= LIMITS.edits_per_minute - 30


def test_no_preview_is_begun_while_its_answer_could_not_be_edited_in():
    now = [0]
    budgets = Budgets(LIMITS, lambda: now[0])
    for _ in range(1_000):
        budgets.spend("edit", "shed")
    assert not budgets.delay("send", "garden", is_preview=False)
    now[0] = budgets.delay("send", "garden", is_preview=True)
    assert 0 < now[0] < 2
    assert not budgets.delay("send", "garden", is_preview=True)
