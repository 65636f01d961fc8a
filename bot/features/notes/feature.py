"""Registers the note's commands, controls, tools and mirrors."""

from bot.config import Config
from bot.features.notes.commands import (
    block_commands,
    drafts,
    editing,
    files,
    history,
    instructions,
    sharing,
    showing,
)
from bot.features.notes.document import revisions
from bot.features.notes.mcp_server import endpoint, token_command
from bot.features.notes.mirrors import mirroring, removal
from bot.features.notes.todos import todo_commands, todo_posts, todos
from bot.features.notes.tools import easy_tools, exact_tools, rewording
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.feature import Feature
from platforms.content import Shortcut
from store.engine.transaction import Transaction
from store.reach import Reach


def build(config: Config) -> Feature:
    return Feature(
        commands=(
            showing.show,
            block_commands.add,
            todo_commands.todo,
            todo_commands.done,
            todo_commands.undone,
            block_commands.set_block,
            block_commands.remove,
            editing.edit,
            history.show,
            history.show_diff,
            history.restore,
            instructions.show_or_set,
            drafts.show,
            files.import_file,
            files.export,
            todo_commands.mine,
            todo_commands.assign,
            todo_commands.due,
            token_command.token,
        ),
        actions={
            "note_page": showing.page_button,
            "note_tick": showing.tick_menu,
            "note_discuss": todo_commands.discuss_menu,
            "todo_discuss": todo_commands.discuss_button,
            "todo_done": todo_commands.done_button,
            "note_add": block_commands.add_message,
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
            "note_confirm": sharing.confirm_button,
            "note_discard": drafts.discard_button,
        },
        shortcuts=(Shortcut("Add to note", action("note_add")),),
        tools=(
            exact_tools.read_note,
            easy_tools.add_to_note,
            easy_tools.update_todo,
            rewording.edit_note,
            exact_tools.patch_note,
            exact_tools.note_history,
            exact_tools.read_note_revision,
            exact_tools.restore_note,
        ),
        turn_context=(todo_posts.turn_context,),
        dashboard_sections=(todo_commands.dashboard_section,),
        routes=(endpoint.routes,),
        subjects={removal.PIN: mirroring.render_pin},
        instructions=(exact_tools.standing_instructions,),
        searchable=(_searchable,),
        tasks_of=(_open_todos,),
        services={mirroring.NAME: mirroring.serve, todo_posts.TIMER: todo_posts.serve_due_dates},
    )


def _searchable(tx: Transaction, agent: Agent, reach: Reach) -> dict[str, str]:
    return {"The note": revisions.note_markdown(tx, agent.id)} if reach.has_note else {}


def _open_todos(tx: Transaction, agent: Agent, reach: Reach, person: str) -> list[str]:
    own = todos.open_for(tx, revisions.current(tx, agent.id), person) if reach.has_note else ()
    return [item.line for item in own]
