"""Shows the model the images that a tool has found."""

from collections.abc import Iterable

from bot.kernel.job import Job
from bot.runtimes.protocol import Attachment, Prompt


async def show(job: Job, source: str, jpegs: Iterable[tuple[int, bytes]]) -> str:
    """Pass on these numbered pages, and return a sentence about them for the tool's result."""
    images = tuple(
        Attachment(name=f"page-{number}.jpg", media_type="image/jpeg", data=data)
        for number, data in jpegs
    )
    return await pass_on(job, source, images)


async def pass_on(job: Job, source: str, images: tuple[Attachment, ...]) -> str:
    """A tool's result is text, so images join the turn the way that a steer does."""
    prompt = Prompt(text=f"(From {source}. No person sent this.)", attachments=images)
    if not await job.runtime.steer(job.run.id, prompt):
        return "They could not be passed on to you."
    # Tell the model to stop if it sees none, since OpenCode passes a steer on only then.
    return "They follow this result. If you do not see them, stop without answering, and they come."
