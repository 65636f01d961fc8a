"""The commands, controls, tools and posts that conversations and runs need."""

from bot.config import Config
from bot.features.chat import (
    conversation_tools,
    general_commands,
    people_tools,
    queue_commands,
    run_commands,
)
from bot.kernel import posts
from bot.kernel.feature import Feature
from bot.kernel.kinds import RunKind
from bot.runs import endings, queue, quiet, views
from store.run_kinds import CHAT


def build(config: Config) -> Feature:
    return Feature(
        commands=(
            general_commands.status,
            queue_commands.show,
            run_commands.stop,
            run_commands.retry,
            general_commands.new,
            general_commands.mute,
            general_commands.unmute,
            general_commands.agent,
            run_commands.approve,
            run_commands.decline,
        ),
        actions={
            "stop": run_commands.stop_button,
            "retry": run_commands.retry_button,
            "details": run_commands.details_button,
            "approve": run_commands.decision_button("approved"),
            "decline": run_commands.decision_button("declined"),
            "choose": run_commands.choose_button,
            "steer": queue_commands.steer_button,
            "edit_queued": queue_commands.edit_button,
            "save_queued": queue_commands.save_form,
            "delete_queued": queue_commands.delete_button,
        },
        tools=(
            conversation_tools.react_to_message,
            people_tools.request_approval,
            people_tools.ask,
        ),
        subjects={
            posts.FIXED: posts.render_fixed,
            endings.REPLY: views.reply,
            endings.ENDING: views.ending,
            endings.CARD: views.card,
            queue.QUEUE_CARD: views.queue_card,
            queue.HOURGLASS: views.hourglass,
            conversation_tools.REACTION: conversation_tools.render_reaction,
        },
        turn_context=(quiet.offer_to_pass,),
        kinds={CHAT: RunKind(on_end=quiet.on_end)},
    )
