"""Handing a task to another agent: a post in its home, a thread under that, and a run there."""

from dataclasses import dataclass
from hashlib import blake2b

from pydantic import ConfigDict, Field

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.wording import literal, quoted
from bot.kernel import posts
from bot.kernel.access.reach import current_reach
from bot.kernel.agents import Agent
from bot.kernel.choices import CODING_RUNTIMES, choices_for, choose, require_branch
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.kernel.tools import Arguments, Consent, Result, Situation, tool
from bot.runs import prompt
from platforms.content import Post
from platforms.parts import shorten
from platforms.registry import spec_of
from store import conversations, runs
from store.engine.transaction import Transaction
from store.features import tasks
from store.features.tasks import Task
from store.run_kinds import CHAT, DELEGATION
from store.tables import BRANCH_BY, Conversation, Run

MAX_OUTSTANDING = 12


class Request(Arguments):
    model_config = ConfigDict(str_strip_whitespace=True)

    request_id: str = Field(min_length=1, max_length=200)
    agent: str
    task: str = Field(min_length=1, max_length=prompt.PARENT)
    branch: str | None = None


@dataclass(frozen=True)
class Order:
    """A request whose delegate is known to be allowed."""

    request_id: str
    delegate: Agent
    text: str
    branch: str | None

    @property
    def digest(self) -> str:
        asked = ascii((self.delegate.id, self.text, self.branch))
        return blake2b(asked.encode(), digest_size=12).hexdigest()


async def _consent_to_share(job: Job, request: Request) -> Consent | None:
    """A task is posted in the delegate's home. If that has other readers, its author sees it."""
    order = _order(job, request)
    home = await job.write(lambda tx, run: _home(tx, job, order.delegate))
    is_local = spec_of(job.conversation.platform).is_local
    if is_local or (await current_reach(job.roost, job.agent, home)).covers(job.conversation):
        return None
    already_handed_over = await job.write(_check, job, order)
    if already_handed_over:
        return None
    return Consent(
        f"Post this in {order.delegate.name}'s home, as a task from you?",
        f"{order.text}\n\nBranch: {order.branch}" if order.branch else order.text,
        of="requester",
        if_declined="The user did not agree to share this with the team.",
    )


@tool(
    Request,
    kinds=(CHAT,),
    when=lambda situation: (
        bool(situation.agent.config.delegates) and situation.conversation.scope != "guest"
    ),
    asks=_consent_to_share,
    writes=True,
    listed=True,
)
async def delegate_task(job: Job, request: Request) -> Result:
    """Hand a task to one of your delegates, which sees only `task`. With `branch` it codes in that
    git worktree. Do not wait: the result comes in a later turn."""
    return await job.write(_hand_over, job, _order(job, request))


def _order(job: Job, request: Request) -> Order:
    if job.run.kind != CHAT:
        raise Refusal("Only a person's message can lead to a task. Ask them first.", FORBIDDEN)
    # Redact now: a title could cut a secret short, and the sender would then miss it.
    text = job.roost.redact(request.task)
    return Order(request.request_id, _delegate(job, request.agent), text, request.branch or None)


def list_delegates(roost: Roost, tx: Transaction, situation: Situation) -> str:
    """The prompt's section that names the agents this one may hand tasks to."""
    agent, conversation = situation.agent, situation.conversation
    if conversation.scope == "guest" or not agent.config.delegates:
        return ""
    return f"Your delegates are the agents {', '.join(agent.config.delegates)}."


def _delegate(job: Job, name: str) -> Agent:
    listed, found = job.agent.config.delegates, job.roost.agents.named(name)
    if found and found.key in listed:
        return found
    fix = f"Choose from: {', '.join(listed)}." if listed else "An owner can set `delegates`."
    raise Refusal(f"That is not one of your delegates. {fix}", FORBIDDEN if found else NOT_FOUND)


def _home(tx: Transaction, job: Job, delegate: Agent) -> Conversation:
    """Where to post a task: a home on the requester's platform if there is one, or else main."""
    homes = [
        delegate.main(tx),
        *(
            conversations.open_top_level(tx, delegate.id, platform, channel)
            for platform, channel, guest in delegate.channels
            if not guest
        ),
    ]
    return next((home for home in homes if home.platform == job.conversation.platform), homes[0])


def _check(tx: Transaction, run: Run, job: Job, order: Order) -> Result | None:
    """Refuse an order that cannot be carried out. If it already has been, return its result."""
    name = order.delegate.name
    if earlier := tasks.requested(tx, run.conversation_id, order.request_id):
        if earlier.digest != order.digest:
            raise Refusal("That requestId was used for another task. Give a new one.", "CONFLICT")
        repeat = "Already handed over, so nothing new began. For another go, give a new requestId."
        return _result(tx, earlier) | {"message": repeat}
    if len(tasks.outstanding(tx, job.agent.id)) >= MAX_OUTSTANDING:
        raise Refusal(
            f"{MAX_OUTSTANDING} of your tasks are still outstanding. Wait for one to end.", "LIMIT"
        )
    home = _home(tx, job, order.delegate)
    if home.platform not in (job.roost.platforms or job.roost.config.platforms):
        raise Refusal(f"{name} has no home channel that is being served. An owner can set `home`.")
    if order.branch:
        require_branch(order.branch)
        choices = choices_for(order.delegate, home)
        if choices.runtime not in CODING_RUNTIMES or not choices.workspace.directory:
            raise Refusal(
                f"{name} takes no coding jobs, which need a coding `runtime` and a `workdir`. "
                "Leave out `branch`, or ask an owner to set them."
            )
    return None


def _hand_over(tx: Transaction, run: Run, job: Job, order: Order) -> Result:
    """Post the task in the delegate's home, open its thread and queue its run."""
    if repeated := _check(tx, run, job, order):
        return repeated
    home = _home(tx, job, order.delegate)
    what = f"Coding job on {literal(order.branch)}" if order.branch else "Task"
    heading = f"**{what} from {literal(job.agent.name)}**, for {literal(run.requester_name)}"
    post = posts.announce(tx, home, Post(f"{heading}\n\n{quoted(order.text)}"))
    assert post.message_id

    thread = conversations.open_thread(tx, home, None)
    thread.parent_message_id = post.message_id
    thread.unopened = True
    thread.engaged = True
    thread.title = shorten(" ".join(order.text.split()), 80)
    if order.branch:
        choose(thread, branch=order.branch, base=None, **{BRANCH_BY: run.requester})

    task = Task(
        agent_id=job.agent.id,
        run_id=run.id,
        conversation_id=run.conversation_id,
        request_id=order.request_id,
        digest=order.digest,
        post_id=post.message_id,
        branch=order.branch,
    )
    tasks.add(tx, task)
    work = Run(
        agent_id=order.delegate.id,
        conversation_id=thread.id,
        kind=DELEGATION,
        source=task.id,
        task=order.text,
        requester=run.requester,
        requester_name=run.requester_name,
        queued_at=tx.now,
    )
    runs.enqueue(tx, work)
    return _result(tx, task)


def _result(tx: Transaction, task: Task) -> Result:
    return {"taskId": task.id, "state": tasks.newest_run(tx, task).state}
