"""What the tests of automations share."""

import hashlib
import hmac
import io
import re

from store.features import automations
from tests.fakes.model import Call
from tests.harness.minds import have_it


def save(trigger, name="Triage", **more):
    return Call("save_automation", name=name, prompt="Find the cause.", trigger=trigger, **more)


def triggered(request):
    return "It was started by" in request.prompt


def runs_begun(model):
    return [each for each in model.requests if triggered(each) and not each.results]


async def new_hook(team, http, by=None, **more):
    await have_it(team, save("webhook", **more), by=by)
    saved = await team.post("Saved the automation", button="Get address and secret")
    answer = await team.told(await team.click(saved, "Get address and secret", by), "/hooks/")
    return Hook(http, answer.text, answer.messages[-1]), saved


class Hook:
    """The sender's side of one of this test's webhooks."""

    def __init__(self, http, shown, post=None):
        self.http = http
        self.shown = post
        self.url = re.search(r"http://127\.0\.0\.1:\d+/hooks/[\w-]+", shown)[0]
        self.secret = re.search(r"secret is `?([\w-]+)", shown)[1]

    async def post(self, body, headers, url=None):
        data = io.BytesIO(body)
        async with self.http.post(url or self.url, data=data, headers=headers) as response:
            return response.status

    async def signed(self, body, delivery, secret=None, **headers):
        digest = hmac.new((secret or self.secret).encode(), body, hashlib.sha256).hexdigest()
        signature = {"X-Hub-Signature-256": f"sha256={digest}", "X-GitHub-Delivery": delivery}
        return await self.post(body, signature | headers)

    async def bearing(self, body, url=None):
        return await self.post(body, {"Authorization": f"Bearer {self.secret}"}, url)


async def due_of(team, saved):
    return (await team.read(automations.get, saved["id"])).next_due_at


async def fire(team, saved):
    due = await due_of(team, saved)
    team.clock.advance_to(due)
    await team.stored(lambda tx: automations.get(tx, saved["id"]).next_due_at != due)
    await team.settled()
