"""Builds a Roost from its config. This is the only place that lists the features."""

from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from bot.app.reloading import Reloader
from bot.base.clock import Clock
from bot.base.redaction import Redactor
from bot.config import Config
from bot.features.agent_view import feature as agent_view
from bot.features.blocking import feature as blocking
from bot.features.channels import feature as channels
from bot.features.chat import feature as chat
from bot.features.dashboard import feature as dashboard
from bot.features.delegation import feature as delegation
from bot.features.documents import feature as documents
from bot.features.edit_requests import feature as edit_requests
from bot.features.feedback import feature as feedback
from bot.features.help import feature as help
from bot.features.history import feature as history
from bot.features.knowledge import feature as knowledge
from bot.features.machines import feature as machines
from bot.features.mcp import feature as mcp
from bot.features.note_home import feature as note_home
from bot.features.notes import feature as notes
from bot.features.recall import feature as recall
from bot.features.reflection import feature as reflection
from bot.features.reload import feature as reload
from bot.features.reminders import feature as reminders
from bot.features.retention import feature as retention
from bot.features.schedules import feature as schedules
from bot.features.sending import feature as sending
from bot.features.settings import feature as settings
from bot.features.skills import feature as skills
from bot.features.soul import feature as soul
from bot.features.summaries import feature as summaries
from bot.features.surroundings import feature as surroundings
from bot.features.tool_search import feature as tool_search
from bot.features.usage import feature as usage
from bot.features.voice import feature as voice
from bot.features.web import feature as web
from bot.features.welcome import feature as welcome
from bot.kernel.agents import register_agents
from bot.kernel.feature import Feature
from bot.kernel.health import Health
from bot.kernel.roost import Roost
from bot.kernel.runtime_pool import Runtimes
from platforms.protocol import Platform
from platforms.registry import services
from platforms.setup import Inspector
from platforms.spec import ChatApp
from store.engine.database import Database


def features(config: Config) -> Feature:
    """All that this config offers. Commands are listed in this order, the everyday ones first."""
    parts = (
        help,
        chat,
        usage,
        recall,
        feedback,
        settings,
        notes,
        note_home,
        soul,
        reflection,
        schedules,
        delegation,
        machines,
        web,
        sending,
        edit_requests,
        history,
        surroundings,
        voice,
        documents,
        knowledge,
        tool_search,
        agent_view,
        welcome,
        retention,
        summaries,
        mcp,
        reminders,
        skills,
        dashboard,
        channels,
        reload,
        blocking,
    )
    whole = sum((part.build(config) for part in parts), Feature())
    commands = sorted(whole.commands, key=lambda command: not command.spec.everyday)
    return replace(whole, commands=tuple(command.under(config) for command in commands))


def chat_app(config: Config, name: str) -> ChatApp:
    """Describe the app that a chat service needs in order to offer this config's features."""
    offered = features(config)
    return ChatApp(name, [command.spec for command in offered.commands], offered.shortcuts)


def connect(config: Config, name: str) -> Platform:
    """Build the adapter for a chat service. It connects when it is run."""
    return services()[name].connect(config.table_of(name), config.env)


def inspector(config: Config, name: str) -> Inspector:
    return services()[name].inspector(config.table_of(name), config.env)


@asynccontextmanager
async def assemble(
    config: Config, clock: Clock, database: Database, platforms: Iterable[Platform]
) -> AsyncIterator[Roost]:
    by_name = {platform.name: platform for platform in platforms}
    async with aclosing(Runtimes(config)) as runtimes:
        reloader = Reloader(features)
        roost: Roost = Roost(
            config=config,
            clock=clock,
            db=database,
            agents=await database.write(register_agents, config),
            features=features(config),
            runtimes=runtimes,
            platforms=by_name,
            health=Health(database, by_name),
            redact=Redactor(config.secrets),
            reload=lambda: reloader.reload(roost),
        )
        yield roost
