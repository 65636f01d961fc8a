"""The `token` command, which makes, lists and revokes personal tokens."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import fenced, literal
from bot.features.notes.mcp_server.endpoint import PATH
from bot.kernel import needs
from bot.kernel.call import Call, action, answer, command
from bot.kernel.dispatch import COMMAND_ACTION, DEFAULT_GROUP, first_word
from platforms.content import MAX_OPTIONS, Button, Menu, Option, Post, Private, Response
from platforms.registry import spec_of
from store.features import tokens


@command(
    "token",
    "Get a token for an MCP client, or: new, revoke, list",
    "action",
    secondary=True,
    needs=(needs.TEAM_CHAT, needs.SERVER),
)
def token(call: Call) -> Response:
    word, whose = first_word(call.text)
    if word == "revoke":
        return _revoke(call, whose or call.caller.id)
    if word not in ("", "new", "list"):
        raise Refusal("Use `token` alone, or with `new`, `revoke` or `list`.")
    if call.public:
        privately = Button("Go on in private", _key(word))
        return answer(f"Tokens are private. Use {call.slash('token')}, or this button.", privately)
    if word == "list":
        return _list(call)
    held = tokens.held_by(call.tx, call.agent.id, call.caller.id)
    if held and not word:
        limit = "It reads no more than the first home may, until you replace it."
        return answer(
            f"You have a token for {literal(call.agent.name)} from "
            f"{call.agent.local_time(held.made_at)}. It cannot be shown again."
            + ("" if held.reads_beyond_main else f" {limit}"),
            Button("Replace", _key("new")),
            Button("Revoke", _key("revoke"), "danger"),
        )
    return _issue(call)


def _key(words: str = "") -> str:
    return action(COMMAND_ACTION, DEFAULT_GROUP, "token", words)


def _issue(call: Call) -> Private:
    server, agent = call.roost.config.server, call.agent
    if server is None:
        raise Refusal(
            "Roost has no HTTP server for an MCP client to reach. An owner can add `[server]`."
        )
    if spec_of(call.conversation.platform).is_local:
        raise Refusal("A token belongs to someone in the team's chat. Ask for it there.")
    if not agent.has_member(call.caller):
        raise Refusal(f"Only a member of {literal(agent.name)} can have a token.", FORBIDDEN)
    secret = tokens.issue(call.tx, agent.id, call.caller.id, call.caller.label)
    url = server.url + PATH
    return answer(
        f"Your token for {literal(agent.name)}'s note, to-dos and search. It reads every channel "
        "that you can, private ones too. It is shown only this once, and what is done with it "
        "carries your name. Add this MCP server to your client:\n\n"
        + fenced(f"URL: {url}\nAuthorization: Bearer {secret}"),
        Button("Revoke", _key("revoke"), "danger"),
    )


def _list(call: Call) -> Private:
    call.require_owner("list its tokens")
    held = tokens.of_agent(call.tx, call.agent.id)
    if not held:
        return answer("Nobody has a token.")
    lines = [
        f"- {literal(each.person_name)} (`{each.person}`), "
        f"since {call.agent.local_time(each.made_at)}"
        for each in held
    ]
    options = tuple(
        Option(each.person_name, f"revoke {each.person}") for each in held[:MAX_OPTIONS]
    )
    return Private(Post("\n".join(lines), menus=(Menu("Revoke", _key(), options),)))


def _revoke(call: Call, person: str) -> Private:
    if person != call.caller.id:
        call.require_owner("revoke another person's token")
    if tokens.revoke(call.tx, call.agent.id, person):
        return answer("The token is revoked.")
    if person == call.caller.id:
        return answer("You have no token.")
    raise Refusal(f"Nobody with that ID has a token. {call.slash('token', 'list')} gives the IDs.")
