"""What the tests of triggers and webhooks share."""

import hashlib
import hmac
import io
import re

from tests.fakes.model import Call


def save(trigger, name="Triage", **more):
    return Call("save_automation", name=name, prompt="Find the cause.", trigger=trigger, **more)


def triggered(request):
    return "It was started by" in request.prompt


def runs_begun(model):
    return [each for each in model.requests if triggered(each) and not each.results]


class Hook:
    """The sender's side of one of this test's webhooks."""

    def __init__(self, http, shown):
        self.http = http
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
