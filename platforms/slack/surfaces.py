"""What Slack shows for an app outside its messages: App Home, and an agent's status."""

from platforms.events import Place
from platforms.parts import shorten
from platforms.protocol import WorkStatus
from platforms.slack import prose
from platforms.slack.api import Api

MAX_HOME_BLOCKS = 100
STATUSES = {"working": "processing", "waiting": "suspended", "idle": "active"}


class AppHome:
    """The Home tab. Views take no `markdown` block, so it is rich text."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def show(self, person: str, markdown: str) -> None:
        view = {"type": "home", "blocks": prose.page_blocks_of(markdown)[:MAX_HOME_BLOCKS]}
        await self._api.call("views.publish", user_id=person, view=view)


class AgentSessions:
    """The status, title and Stop button that Slack shows on a declared agent's threads."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def show(self, place: Place, status: WorkStatus, title: str) -> None:
        """Slack takes the title only at first, so one that a person changed stays."""
        await self._api.call(
            "agents.sessions.setStatus",
            channel_id=place.channel,
            thread_ts=place.thread,
            status=STATUSES[status],
            title=shorten(" ".join(title.split()), 200) or None,
        )
