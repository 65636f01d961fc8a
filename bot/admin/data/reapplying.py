"""Keeps a restore from bringing back what has been taken back since the backup.

The data that is being replaced says what that is. A token or an allowance goes on working only if
both have it, and a block holds if either has it, so no restore lets in anyone who was shut out.
"""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import migrations
from bot.admin.data import purging
from bot.app import backups
from bot.base.clock import Clock
from bot.base.wording import counted
from bot.config import Config
from bot.features.reminders import firing
from store import purges
from store.engine import snapshots
from store.engine.database import Database, StoreError
from store.engine.sqlite import open_sqlite
from store.engine.transaction import Transaction
from store.features import blocks, machines, mcp, tokens
from store.tables import AgentIdentity


@dataclass(frozen=True)
class Standing:
    """Who is let in, what is erased and who was reminded, in the data that is being replaced."""

    agent_ids: set[str]
    purged: purges.Recorded
    machine_tokens: dict[str, str | None]
    personal_tokens: set[str]
    allowances: set[tuple[str, str, str]]
    blocked: list[blocks.BlockedPerson]
    sign_ins: list[mcp.McpSignIn]
    reminded: dict[firing.Likeness, datetime]


async def read_standing(database: Database, clock: Clock, folder: Path) -> Standing | None:
    """Read it from an upgraded copy in `folder`. None if it is damaged, or from a newer Roost."""
    await asyncio.to_thread(folder.mkdir)
    try:
        with snapshots.failing_as("It cannot be read"):
            backups.copy_database(database, folder)
            with open_sqlite(folder, clock.now) as copy:
                migrations.upgrade(copy)
                return await copy.write(_standing)
    except StoreError:
        return None


def _standing(tx: Transaction) -> Standing:
    # A message that was deleted in the chat is erased from the backup as a purged one is.
    cutoff = purges.recorded(tx).until.get(purges.EVERYONE)
    purges.record_singles(tx, snapshots.deleted_messages(tx, cutoff), ())
    return Standing(
        {agent.id for agent in snapshots.every(tx, AgentIdentity)},
        purges.recorded(tx),
        {each.name: each.token_hash for each in snapshots.every(tx, machines.Machine)},
        {each.digest for each in snapshots.every(tx, tokens.PersonalToken)},
        {(each.agent_id, each.server, each.tool) for each in snapshots.every(tx, mcp.McpAllowance)},
        [blocks.BlockedPerson(**b.model_dump()) for b in snapshots.every(tx, blocks.BlockedPerson)],
        [mcp.McpSignIn(**each.model_dump()) for each in snapshots.every(tx, mcp.McpSignIn)],
        firing.last_posted(tx),
    )


async def apply(config: Config, backup: Database, folder: Path, standing: Standing) -> list[str]:
    """Bring the backup that is unpacked in `folder` into line, and name what that took."""
    unpacked = config.model_copy(update={"data_dir": folder})
    erased = await purging.apply_again(unpacked, backup, standing.purged)
    await backup.write(firing.skip_posted, standing.reminded)
    counts = await backup.write(_shut_out, standing)
    revoked = [counted(count, what) for what, count in counts.items() if count]
    return ["purges and deletions", *revoked] if erased else revoked


def _shut_out(tx: Transaction, standing: Standing) -> dict[str, int]:
    # The data of another installation says nothing about the backup's agents.
    shared = standing.agent_ids & {agent.id for agent in snapshots.every(tx, AgentIdentity)}
    revoked = [
        machine
        for machine in machines.listed(tx)
        if machine.agent_id in shared
        and standing.machine_tokens.get(machine.name) != machine.token_hash
    ]
    for machine in revoked:
        machines.set_token(tx, machine, None)
    personal = [
        token
        for token in snapshots.every(tx, tokens.PersonalToken)
        if token.agent_id in shared and token.digest not in standing.personal_tokens
    ]
    allowances = [
        each
        for each in snapshots.every(tx, mcp.McpAllowance)
        if each.agent_id in shared
        and (each.agent_id, each.server, each.tool) not in standing.allowances
    ]
    # Only a backup from before 0.3.0 holds sign-ins. Those of today take their place.
    old_sign_ins = [each for each in snapshots.every(tx, mcp.McpSignIn) if each.agent_id in shared]
    snapshots.remove_rows(tx, [*personal, *allowances, *old_sign_ins])
    blocked = [
        block
        for block in standing.blocked
        if block.agent_id in shared and not blocks.find(tx, block.agent_id, block.person)
    ]
    snapshots.add_rows(
        tx, [*blocked, *(each for each in standing.sign_ins if each.agent_id in shared)]
    )
    return {
        "revoked machine": len(revoked),
        "revoked personal token": len(personal),
        "withdrawn tool allowance": len(allowances),
        "block": len(blocked),
    }
