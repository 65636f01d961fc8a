"""Webhooks from the services that teams use, each in its sender's own format."""

import hmac
import json
import re
from base64 import b64decode, b64encode
from urllib.parse import urlencode

import pytest
from multidict import CIMultiDict
from sqlmodel import SQLModel

from bot.features.schedules.webhook_requests import FORM, WebhookRequest
from tests.features.schedules.steps import new_hook, runs_begun
from tests.harness.team import on_slack

OWN = "Use the sender's secret"
THEIRS = "whsec_" + b64encode(b"thirty-two bytes from the sender").decode()


def signed(secret, body):
    return hmac.new(secret.encode(), body, "sha256").hexdigest()


def standard(secret, body):
    digest = hmac.digest(b64decode(secret[6:]), b"m1.1700000000." + body, "sha256")
    signature = f"v1,b2xk v1,{b64encode(digest).decode()}"
    return {"webhook-id": "m1", "webhook-timestamp": "1700000000", "webhook-signature": signature}


# By sender: what names the event, the body, and the headers that it makes from a secret and a body.
SENDERS = {
    "GitHub": (
        "X-GitHub-Event: delete",
        {"ref": "old", "ref_type": "branch"},
        lambda *both: {
            "X-GitHub-Event": "delete",
            "X-GitHub-Delivery": "gh1",
            "X-Hub-Signature-256": f"sha256={signed(*both)}",
        },
    ),
    "GitLab's token": (
        "X-Gitlab-Event: Push Hook",
        {"object_kind": "push"},
        lambda secret, _: {
            "X-Gitlab-Event": "Push Hook",
            "Idempotency-Key": "gl1",
            "X-Gitlab-Token": secret,
        },
    ),
    "GitLab's signature": (
        "X-Gitlab-Event: Note Hook",
        {"object_kind": "note"},
        lambda *both: {"X-Gitlab-Event": "Note Hook", **standard(*both)},
    ),
    "Sentry": (
        "Sentry-Hook-Resource: issue",
        {"action": "created", "data": {}},
        lambda *both: {"Sentry-Hook-Resource": "issue", "Sentry-Hook-Signature": signed(*both)},
    ),
    "Linear": (
        "Linear-Event: Comment",
        {"action": "create", "type": "Comment"},
        lambda *both: {
            "Linear-Event": "Comment",
            "Linear-Delivery": "li1",
            "Linear-Signature": signed(*both),
        },
    ),
    "PagerDuty": (
        "incident.triggered",
        {"event": {"id": "01", "event_type": "incident.triggered"}},
        lambda *both: {
            "X-Webhook-Id": "pd1",
            "X-PagerDuty-Signature": f"v1={'0' * 64},v1={signed(*both)}",
        },
    ),
    "Grafana's token": (
        "firing",
        {"receiver": "roost", "status": "firing"},
        lambda secret, _: {"Authorization": f"Bearer {secret}"},
    ),
    "Grafana's signature": (
        "resolved",
        {"receiver": "roost", "status": "resolved"},
        lambda *both: {"X-Grafana-Alerting-Signature": signed(*both)},
    ),
    "Jira": (
        "jira:issue_created",
        {"timestamp": 1, "webhookEvent": "jira:issue_created"},
        lambda *both: {
            "X-Atlassian-Webhook-Identifier": "ji1",
            "X-Hub-Signature": f"sha256={signed(*both)}",
        },
    ),
}


async def enter(team, shown, secret, by, told="now takes events"):
    form = (await team.click(shown, OWN, by)).form
    return await team.told(await team.chat.submit(by, form, {"secret": secret}), told)


async def everything_stored(team):
    def dump(tx):
        tables = [each for name, each in SQLModel.metadata.tables.items() if name != "automation"]
        return str([tx.connection().execute(each.select()).all() for each in tables])

    return await team.read(dump)


async def test_each_sender_starts_one_run_that_knows_its_event(team, chat, model, http, caplog):
    await team.start()
    hook, _ = await new_hook(team, http)
    await enter(team, hook.shown, "short", team.ada, "16 to 500")
    saved = await enter(team, hook.shown, f" {THEIRS} ", team.ada)

    for count, (name, (event, payload, headers)) in enumerate(SENDERS.items(), 1):
        body = json.dumps(payload | {"echo": THEIRS}).encode()
        assert await hook.post(body, headers(THEIRS.replace("d", "e"), body)) == 401, name
        statuses = [await hook.post(body, headers(THEIRS, body)) for _ in range(2)]
        assert statuses == [200 if name == "Linear" else 202, 200], name
        await model.until(lambda count=count: len(runs_begun(model)) == count)
        assert event in runs_begun(model)[-1].prompt, name

    assert await hook.bearing(b"{}") == 401
    await team.settled()
    assert len(runs_begun(model)) == len(SENDERS)
    seen = [saved.text, caplog.text, await everything_stored(team)]
    assert THEIRS not in str([*seen, *(each.text for each in [*chat.messages, *model.requests])])


@on_slack
async def test_an_address_can_hold_the_secret_and_a_form_is_decoded(team, model, http):
    await team.start()
    hook, _ = await new_hook(team, http, match="merged")
    address = re.search(rf"{hook.url}/[\w-]+", hook.shown.text)[0]

    async def send(merged, url=address):
        payload = json.dumps({"merged": merged, "merged_at": None, "hook": address})
        body = urlencode({"payload": payload}).encode()
        return await hook.post(body, {"Content-Type": FORM}, url)

    assert [await send(True, url) for url in (hook.url, f"{hook.url}/", address[:-1])] == [401] * 3
    assert [await send(False), await send(True)] == [200, 202]
    await team.settled()
    [run] = runs_begun(model)
    assert '> {"merged": true' in run.prompt and hook.secret not in run.text


@on_slack
async def test_a_member_swaps_only_the_secret_that_they_were_just_shown(team, chat, http):
    await team.start()
    hook, _ = await new_hook(team, http, team.bob)
    await team.restart(editors=[team.id(chat.add_person("Cy"))])
    later = (await team.click(hook.shown, OWN, team.bob)).form
    await enter(team, hook.shown, THEIRS, team.bob)

    other = "another secret of the sender's"
    await team.told(await chat.submit(team.bob, later, {"secret": other}), "Only an editor")
    assert other not in await everything_stored(team)
    assert await hook.post(b"{}", {"X-Token": other}) == 401

    again = await team.slash("/roost automations secret triage")
    await enter(team, again.messages[-1], other, team.ada)
    assert await hook.post(b"{}", {"X-Token": other}) == 202


def test_the_signature_that_atlassian_publishes_as_an_example_is_taken():
    signature = "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9"
    headers = CIMultiDict({"X-Hub-Signature": signature})
    assert WebhookRequest(headers, b"Hello World!").proves("It's a Secret to Everybody")
    assert not WebhookRequest(headers, b"Hello World?").proves("It's a Secret to Everybody")


@pytest.mark.parametrize(
    ("body", "words", "matches"),
    [
        ('{"failed": 0, "state": "ok"}', "failed", False),
        ('{"jobs": [{"name": "Caf\\u00e9", "id": 7}]}', "CAFÉ 7", True),
        ('{"ref": "old"}', "delete old", True),
        ('{"ref": "old"}', "github", False),
        ('{"action":"opened"}', '"action":"opened"', True),
        ('{"link":"a?b=c+d"}', "c+d", True),
        ("failed=0&note=caf%C3%A9", "café", True),
        ("failed=0&note=caf%C3%A9", "failed", False),
        ("build failed, code=1", "failed", True),
        pytest.param("[" * 100_000, "failed", False, id="deep"),
    ],
)
def test_match_looks_at_the_event_and_the_values(body, words, matches):
    headers = CIMultiDict({"Content-Type": FORM, "X-GitHub-Event": "delete"})
    assert WebhookRequest(headers, body.encode()).has_words(words) == matches
