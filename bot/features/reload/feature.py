"""`reload`, with which an owner applies the config file as it now stands."""

from bot.base.refusal import Refusal
from bot.base.wording import fenced, literal
from bot.config import Config, ConfigError
from bot.kernel import needs
from bot.kernel.call import Call, answer, command
from bot.kernel.feature import Feature
from platforms.content import Later, Private, Response


def build(config: Config) -> Feature:
    return Feature(commands=(reload,))


@command(
    "reload",
    "Apply changes to the config file",
    secondary=True,
    needs=(needs.owner("reload the config"),),
)
def reload(call: Call) -> Response:
    call.require_alone("reload")

    async def apply() -> Private:
        try:
            needs_restart = await call.roost.reload()
        except ConfigError as error:
            raise Refusal(f"Nothing has changed. {_explained(call, error)}") from None
        if not needs_restart:
            return answer("Reloaded the config.")
        listed = "\n".join(f"- {literal(change)}" for change in needs_restart)
        return answer(f"Reloaded the config. These changes still need a restart:\n\n{listed}")

    return Later(apply)


def _explained(call: Call, error: ConfigError) -> str:
    """The problems name paths and other agents' settings, so a channel is not shown them."""
    if call.public and call.conversation.setting != "dm":
        return f"The config has a problem. {call.slash('reload')} shows it to you alone."
    return f"Fix the file, and reload again.\n\n{fenced(str(error))}"
