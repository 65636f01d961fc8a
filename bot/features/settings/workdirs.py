"""The `workdir` and `worktree` commands."""

from pathlib import Path

from bot.base.refusal import Refusal
from bot.base.wording import excerpt, literal
from bot.features.settings.picking import (
    DEFAULT,
    bold,
    changed,
    current,
    options,
    picked,
    picker,
    unquoted,
)
from bot.kernel import needs
from bot.kernel.access import editors
from bot.kernel.call import Call, answer, command
from bot.kernel.choices import CODING_RUNTIMES, choose, require_branch
from bot.kernel.needs import Need
from bot.runtimes.protocol import RuntimeFailure
from platforms.content import Later, Option, Private, Response
from store.features import choices, machines
from store.tables import BRANCH_BY, WORKDIR_BY

MAX_PATH = 1_000
NEW_SESSION = "The next message starts a new session there, with the recent messages."
FILES = needs.own_tools("files")
CODING_RUNTIME = Need(
    lambda call: current(call).runtime in CODING_RUNTIMES,
    "Folders and worktrees are for a coding runtime, which an owner can choose with `runtime`.",
    is_set_up=lambda config: (
        # A connected machine brings runtimes of its own.
        config.server is not None
        or any(agent.runtime in CODING_RUNTIMES for agent in config.agents.values())
    ),
)


def _what_next(call: Call) -> str:
    return CODING_RUNTIME.why_not(call) or NEW_SESSION


def _used(call: Call) -> list[tuple[str, str]]:
    return choices.workdirs_used(call.tx, call.agent.id, call.reach.sources, current(call).machine)


def _directories(call: Call) -> list[str]:
    name = current(call).machine
    machine = machines.find(call.tx, name) if name else None
    used = (directory for directory, _ in _used(call) if directory)
    return [DEFAULT, *(machine.directories if machine else ()), *used]


def _directory_options(call: Call) -> list[Option]:
    return options(_directories(call) if call.caller.owner else ())


def _directory_in_use(call: Call) -> str:
    chosen = current(call)
    if chosen.machine:
        return f"{bold(chosen.workspace.directory, 'the first one')} on {literal(chosen.machine)}"
    return bold(chosen.workspace.directory, "the agent's own")


@command(
    "workdir",
    "Show or choose the folder to work in",
    "path",
    suggest=_directory_options,
    needs=(FILES, CODING_RUNTIME, needs.owner("choose the folder", refuses=False)),
)
def workdir(call: Call) -> Response:
    if not call.text:
        text = f"The folder here is {_directory_in_use(call)}. {CODING_RUNTIME.why_not(call) or ''}"
        return picker(call, "workdir", text.strip(), _directory_options(call))
    call.require_owner("choose the folder")
    before, path = current(call), picked(call, _directories(call))
    if not path or len(path) > MAX_PATH or not path.isprintable():
        raise Refusal(f"A folder's path must be one line of at most {MAX_PATH:,} characters.")
    # A machine resolves its own paths, and refuses those that it does not offer.
    if path != DEFAULT and not before.machine:
        path = _local_folder(call, path)
    choose(call.conversation, workdir=None if path == DEFAULT else path)
    choose(call.conversation, **{WORKDIR_BY: None if path == DEFAULT else call.caller.id})
    if current(call).workspace == before.workspace:
        return answer(f"The folder here is already {_directory_in_use(call)}.")
    choose(call.conversation, branch=None, base=None, **{BRANCH_BY: None})
    return changed(call, f"The folder here is now {_directory_in_use(call)}. {_what_next(call)}")


def _local_folder(call: Call, path: str) -> str:
    """Resolve a typed path against the config's folder, and refuse it if it cannot be used."""
    config = call.roost.config
    start = config.path.parent if config.path else Path()
    try:
        folder = (start / Path(path).expanduser()).resolve()
        found = folder.is_dir()
    except (OSError, RuntimeError):
        found = False
    if not found:
        raise Refusal(
            f"There is no folder “{excerpt(path, 200)}” where Roost runs. Create it first."
        )
    if folder.is_relative_to(config.data_dir):
        raise Refusal("That folder is part of Roost's own data. Choose another.")
    return str(folder)


def _branches(call: Call) -> list[str]:
    """The branches that this audience has used in this folder.

    The repository may hold more, but a branch's name can give another audience's work away.
    """
    here = current(call).workspace.directory or ""
    return [branch for directory, branch in _used(call) if branch and directory == here]


def _branch_options(call: Call) -> list[Option]:
    return options([DEFAULT, *_branches(call)])


@command(
    "worktree",
    "List git worktrees, or work in a branch's",
    "branch",
    suggest=_branch_options,
    needs=(FILES, CODING_RUNTIME),
)
def worktree(call: Call) -> Response:
    if not call.text:
        return _listing(call)
    match [unquoted(word) for word in call.text.split()]:
        case [branch, word, base] if word.casefold() == "from":
            if base != "HEAD":
                require_branch(base)
        case [branch]:
            # Branches differ by case, so only a shortened option is looked up.
            branch = picked(call, _branches(call) if branch.startswith("…") else ())
            base = ""
        case _:
            raise Refusal(
                f"A branch name cannot contain spaces. Use {call.typed('worktree BRANCH')} "
                f"or {call.typed('worktree BRANCH from BASE')}."
            )
    editors.require_unless_own(call, "change the worktree here")
    if branch == DEFAULT:
        choose(call.conversation, branch=None, base=None, **{BRANCH_BY: None})
        return changed(call, "This conversation now works in the folder itself. Worktrees stay.")
    require_branch(branch)
    choose(call.conversation, branch=branch, base=base or None, **{BRANCH_BY: call.caller.id})
    start = f" If the branch is new, it starts from {bold(base)}." if base else ""
    text = (
        f"This conversation now works in the worktree of {bold(branch)}.{start} {_what_next(call)}"
    )
    return changed(call, text)


def _listing(call: Call) -> Later:
    chosen, visible = current(call), set(_branches(call))
    repository = chosen.workspace.model_copy(update={"branch": None, "base": None})
    how = f"Use {call.typed('worktree BRANCH [from BASE]')}."
    heading = (
        f"This conversation works in the worktree of {bold(chosen.workspace.branch)}."
        if chosen.workspace.branch
        else f"This conversation has no worktree. {CODING_RUNTIME.why_not(call) or how}"
    )

    async def later() -> Private:
        try:
            found = await call.roost.runtimes.worktrees(call.agent.key, repository, chosen.machine)
        except RuntimeFailure as error:
            return answer(f"{heading}\n\n{error}")
        shown = [each for each in found if each.branch in visible]
        lines = (
            f"- {literal(each.branch)}{' (has changes)' if each.has_changes else ''}"
            for each in shown
        )
        offered = options([DEFAULT, *(each.branch for each in shown)] if shown else ())
        return picker(call, "worktree", "\n".join([heading, "", *lines]).strip(), offered)

    return Later(later)
