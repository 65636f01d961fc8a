"""The skills that a conversation may use, and how the prompt names them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from bot.base.folders import shared_file
from bot.base.refusal import Refusal
from bot.base.wording import counted, literal
from bot.features.skills.format import FILE_NAME, Skill, parse, read_file
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.kernel.tools import Situation
from platforms.parts import shorten
from store.engine.transaction import Transaction
from store.features import skills
from store.reach import Reach

ANY_CASE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
MAX_DESCRIPTION = 1_024
PROMPT_ROOM = 4_000
"""Characters for the descriptions, and as many again for the names of skills that did not fit."""
HEADING = (
    "# Skills\nWhen one fits the request, read it with roost_read_skill(name), then follow it."
)


@dataclass
class Library:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """A sentence for each SKILL.md that cannot be used."""


def in_folders(folders: Iterable[Path]) -> Library:
    """The skills in the config's folders. Of two with one name, the first counts."""
    library = Library()
    for root in folders:
        if not (paths := _skill_files(root)):
            library.problems.append(
                f"The folder {literal(root.name)} holds no skill. Give each a folder directly "
                f"inside it, with a {FILE_NAME}."
            )
        for path in paths:
            try:
                if not shared_file(root, path.relative_to(root)):
                    raise Refusal("it is not a file inside its `skills` folder. Copy it there.")
                skill = _load(path, path.stat().st_mtime_ns)
                if skill.name in library.skills:
                    raise Refusal(f"another skill is already named {skill.name}.")
            except (Refusal, OSError) as error:
                why = error.message if isinstance(error, Refusal) else "it cannot be read."
                where = literal(f"{path.parent.name}/{FILE_NAME}")
                library.problems.append(f"{where} cannot be used: {why}")
            else:
                library.skills[skill.name] = skill
    return library


def within(tx: Transaction, agent: Agent, reach: Reach) -> Library:
    """The skills of the folders within a reach, and those saved in chat if it has main's."""
    library = in_folders(filter(reach.has_folder, agent.config.skills))
    if reach.has_note:
        for change in skills.current(tx, agent.id):
            library.skills.setdefault(change.name, _parse_saved(change.text))
    library.skills = dict(sorted(library.skills.items()))
    return library


def instructions(roost: Roost, tx: Transaction, situation: Situation) -> str:
    """The prompt's section with each skill's name and description."""
    lines: list[str] = []
    undescribed: list[str] = []
    room = PROMPT_ROOM
    for skill in within(tx, situation.agent, situation.reach).skills.values():
        line = f"- {skill.name}: {shorten(skill.description, MAX_DESCRIPTION)}"
        if len(line) <= room:
            lines.append(line)
            room -= len(line)
        else:
            undescribed.append(skill.name)
    if undescribed:
        names = shorten(", ".join(undescribed), PROMPT_ROOM)
        lines.append(
            f"Not described for lack of room, {counted(len(undescribed), 'skill')}: {names}"
        )
    return "\n".join([HEADING, *lines]) if lines else ""


def _skill_files(root: Path) -> list[Path]:
    """A folder's own SKILL.md, and that of each folder directly in it that is not hidden."""
    return [*root.glob(ANY_CASE), *sorted(root.glob(f"[!.]*/{ANY_CASE}"))]


@lru_cache(maxsize=256)
def _load(path: Path, changed_at: int) -> Skill:
    """Every turn lists the skills, so each file is parsed again only once it has changed."""
    return parse(read_file(path), path.parent.resolve())


@lru_cache(maxsize=256)
def _parse_saved(text: str) -> Skill:
    return parse(text)
