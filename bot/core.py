"""The commands, controls, tools and posts that conversations and runs need."""

from bot.commands import control, general, recall, waiting
from bot.features import Feature
from bot.outbox import posts
from bot.runs import endings, queue, views
from bot.runs.kinds import CHAT, RunKind
from bot.tools import conversations, people

FEATURE = Feature(
    commands=(
        general.help,
        general.status,
        waiting.show,
        control.stop,
        control.retry,
        general.new,
        recall.threads,
        recall.search,
        recall.feedback,
        general.usage,
        general.mute,
        general.unmute,
        general.agent,
    ),
    actions={
        "stop": control.stop_button,
        "retry": control.retry_button,
        "details": control.details_button,
        "approve": control.decision_button("approved"),
        "decline": control.decision_button("declined"),
        "choose": control.choose_button,
        "steer": waiting.steer_button,
        "edit_queued": waiting.edit_button,
        "save_queued": waiting.save_form,
        "delete_queued": waiting.delete_button,
    },
    tools=(
        conversations.read_conversations,
        conversations.react_to_message,
        people.request_approval,
        people.ask,
        people.publish_artifact,
    ),
    subjects={
        posts.FIXED: posts.render_fixed,
        endings.REPLY: views.reply,
        endings.ENDING: views.ending,
        endings.CARD: views.card,
        queue.QUEUE_CARD: views.queue_card,
        queue.HOURGLASS: views.hourglass,
        conversations.REACTION: conversations.render_reaction,
    },
    kinds={CHAT: RunKind()},
)

DECISIONS = Feature(commands=(control.approve, control.decline))
"""Listed last, since they have buttons too: a platform may put its last commands out of the way."""
