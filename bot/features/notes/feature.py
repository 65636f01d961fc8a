"""Registers the note's commands, controls, tools and mirrors."""

from collections.abc import Collection

from bot.config import Config
from bot.features.notes import (
    commands,
    drafts,
    editing,
    files,
    history,
    instructions,
    mirrors,
    revisions,
    showing,
    tools,
)
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.feature import Feature
from platforms.content import Shortcut
from store.database import Transaction
from store.tables import HOME


def build(config: Config) -> Feature:
    return Feature(
        commands=(
            showing.show,
            commands.add,
            commands.todo,
            commands.done,
            commands.undone,
            commands.set_block,
            commands.remove,
            editing.edit,
            history.show,
            history.show_diff,
            history.restore,
            instructions.show_or_set,
            drafts.show,
            files.import_file,
            files.export,
        ),
        actions={
            "note_page": showing.page_button,
            "note_tick": showing.tick_menu,
            "note_discuss": showing.discuss_menu,
            "note_add": commands.add_message,
            "note_edit": editing.edit.handler,
            "note_sections": editing.sections_button,
            "note_section": editing.section_menu,
            "note_save": editing.save_form,
            "note_instruct": instructions.save_form,
            "note_import": files.import_file.handler,
            "note_history": history.page_button,
            "note_diff": history.diff_button,
            "note_preview": history.preview_button,
            "note_restore": history.restore_button,
            "note_undo": history.undo_button,
            "note_draft": drafts.open_menu,
            "note_reopen": drafts.reopen_button,
            "note_download": drafts.download_button,
            "note_discard": drafts.discard_button,
        },
        shortcuts=(Shortcut("Add to note", action("note_add")),),
        tools=(
            tools.read_note,
            tools.patch_note,
            tools.note_history,
            tools.read_note_revision,
            tools.restore_note,
        ),
        subjects={mirrors.PIN: mirrors.render_pin},
        instructions=(tools.standing_instructions,),
        searchable=(_searchable,),
        services={mirrors.NAME: mirrors.serve},
    )


def _searchable(tx: Transaction, agent: Agent, audiences: Collection[str]) -> dict[str, str]:
    return {"The note": revisions.note_markdown(tx, agent.id)} if HOME in audiences else {}
