"""Moving queued messages into the run that is already under way."""

from bot.kernel.attachments import load
from bot.kernel.job import Job
from bot.runs import prompt, queue
from bot.runs.prompt import PromptBuilder
from bot.runs.retries import retry_write
from bot.runtimes.protocol import Prompt, RuntimeFailure
from store import conversations, messages, runs
from store.database import Transaction
from store.tables import Run


async def steer(job: Job) -> bool | None:
    """Offer the runtime what has been asked to join. None when there is nothing."""
    if not (draft := await retry_write(job, lambda: job.write(_take, job))):
        return None
    attachments = await load(job.roost.config.data_dir, draft.files)
    try:
        accepted = await job.runtime.steer(
            job.run.id, Prompt(text=draft.text, attachments=attachments)
        )
    except RuntimeFailure:
        accepted = False
    await retry_write(job, lambda: job.write(_settle, job, draft, accepted))
    return accepted


def _take(tx: Transaction, run: Run, job: Job) -> PromptBuilder | None:
    """They leave the queue first: after a crash they must not run a second time."""
    waiting = runs.batch_of(tx, run.conversation_id)
    if not waiting or not run.steerable or run.stopped_by:
        return None
    batch = [m for m in runs.messages(tx, waiting.id) if m.steers == run.id and not m.pending]
    checks = job.roost.features.checks
    # The run may be somewhere that the conversation has since left, so the claim's choices count.
    batch = [
        message
        for message in batch
        if not any(check(tx, job.agent, job.conversation, message.author) for check in checks)
    ]
    if not batch:
        return None
    asker = run.requester, run.requester_name
    queue.take(tx, run, batch)
    run.requester, run.requester_name = asker
    queue.tidy(tx, waiting)
    return prompt.for_steer(tx, job.agent, batch)


def _settle(tx: Transaction, run: Run, job: Job, draft: PromptBuilder, accepted: bool) -> None:
    batch = [messages.get(tx, id) for id in sorted(draft.shown)]
    if accepted:
        job.saw(tx, draft.shown)
        # An open question stays with the person who was asked.
        if not any(card.kind == "question" for card in runs.open_cards(tx, run.id)):
            run.requester, run.requester_name = batch[-1].author, batch[-1].author_name
    elif kept := [message for message in batch if not message.deleted_at]:
        there, since = conversations.get(tx, run.conversation_id), min(tx.now, kept[0].sent_at)
        queue.add(tx, job.agent, there, kept, since=since)
