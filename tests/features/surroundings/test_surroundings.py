"""The agent is told where it is, and can look up Roost's commands."""

from store.features import history


async def test_a_first_turn_says_where_the_agent_is_and_later_ones_do_not(team, chat, model):
    news = chat.add_channel("news")
    sam = chat.add_person("Sam", zone="Asia/Tokyo")
    await team.start(reads=[team.id(news)], history="30d")

    def is_ready(tx):
        imports = history.imports_of(tx, [team.id(team.garden), team.id(news)])
        is_imported = [each.is_done for each in imports] == [True, True]
        return is_imported and history.known_name(tx, team.id(team.ada))

    await team.stored(is_ready)
    await team.ask("Where are you?", by=sam)
    prompt = model.requests[-1].prompt
    assert f"You are in #garden on {chat.name.title()}." in prompt
    assert "Speaking here lately: Sam. Your owners: Ada." in prompt
    assert "you can read #garden, #news, back to 20" in prompt
    assert "roost_read_help" in model.requests[-1].system
    assert "Here Roost cannot search the web." in prompt
    assert ("Sam's time zone is Asia/Tokyo." in prompt) == (chat.name == "slack")

    commands = (await team.use("read_help"))["commands"]
    assert "/roost mute: Answer here only when mentioned" in commands
    [skills] = [each.partition(" [")[0] for each in commands if " skills [" in each]
    assert skills == {"slack": "/roost skills", "discord": "/roost more skills"}[chat.name]
    assert len(commands) == sum(each.spec.offered for each in team.roost.features.commands)
    assert not any("worktree" in each.partition(":")[0] for each in commands)
    assert "You are in" not in model.requests[-1].prompt


async def test_the_first_prompt_after_a_start_names_its_channels(team, chat, model):
    await team.start(reads=[team.id(chat.add_channel("news"))])
    await team.ask("Where are you?")
    assert "you can read #garden, #news" in model.requests[-1].prompt
