"""The background indexing of documents, and what the agent is told of them."""

from collections.abc import Iterator

from bot.base.wording import counted, literal
from bot.config import Config
from bot.features.knowledge import indexing
from bot.kernel.call import Call
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost
from bot.kernel.tools import Situation
from store.engine.transaction import Transaction
from store.features import knowledge

UNREAD_NAMED = 3
INSTRUCTIONS = (
    "roost_read_conversations also searches the team's own documents. Search them before you "
    "answer a question that they may cover, and cite the file and heading."
)


def build(config: Config) -> Feature:
    return Feature(
        instructions=(_instructions,),
        status_lines=(_status,),
        services={
            indexing.FOLDERS: indexing.keep_folders_indexed,
            indexing.ATTACHMENTS: indexing.keep_attachments_indexed,
        },
    )


def _instructions(roost: Roost, tx: Transaction, situation: Situation) -> str:
    return INSTRUCTIONS if situation.agent.knowledge_within(situation.reach) else ""


def _status(call: Call) -> Iterator[str]:
    if not call.agent.config.knowledge or not call.reach.is_inside:
        return
    files = knowledge.files_of(call.tx, call.agent.id)
    unread = [each for each in files if each.problem]
    yield f"Knowledge: {counted(len(files) - len(unread), 'file')} indexed."
    for folder in call.agent.config.knowledge:
        if not folder.is_dir():
            yield f"The `knowledge` folder {literal(folder.name)} is missing. Check its path."
    for each in unread[:UNREAD_NAMED]:
        yield f"Search leaves out {literal(each.name)}: {literal(each.problem or '')}."
    if len(unread) > UNREAD_NAMED:
        yield f"The log names {counted(len(unread) - UNREAD_NAMED, 'other file')} left out."
