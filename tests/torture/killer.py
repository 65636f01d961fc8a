"""Chooses which of Roost's processes ends and how, and counts what it was in the midst of."""

import signal

TERMINATE_EVERY = 8
"""One strike in so many is a SIGTERM, and the others are a SIGKILL."""
VICTIMS = {"leader": 8, "worker": 8, "standby": 1, "everything": 2}
"""How often each is struck, where there are workers and a standby."""
SABOTAGED = 0.6
"""The share of lives in which random calls raise."""


class Killer:
    def __init__(self, team, chats, lives, record, dice):
        self._model, self._database_url = team.model, team.config.get("database_url")
        self._chats, self._lives, self._record, self._dice = chats, lives, record, dice
        self._strikes = 0
        self._fallen_silent = set()

    @property
    def is_restart_due(self):
        return self._strikes % TERMINATE_EVERY == 1

    async def strike(self, *, everything=False):
        """End one process, or all at once, which counts as one kill."""
        lives, counts = self._lives, self._record.counts
        kind, victims = self._choose(everything)
        is_planned = self.is_restart_due and len(victims) == 1 and victims[0].is_up
        self._strikes += 1
        if is_planned:
            self._release_held_calls()
            await lives.end(victims, signal.SIGTERM)
            counts["planned restarts"] += 1
        elif victims:
            await self._kill(kind, victims)
        self._release_held_calls()

    async def revive(self, *, may_sabotage):
        """Replace the dead. A standby gets its chance to take over first."""
        lives, dice = self._lives, self._dice
        await self._let_heartbeats_run_out()
        if not lives.leader and any(life.stood_by for life in lives.living("run")):
            await lives.started()
            self._record.counts["takeovers by the standby"] += bool(lives.leader)

        def sabotage():
            return dice.getrandbits(32) if may_sabotage and dice.random() < SABOTAGED else None

        await lives.fill_up(sabotage)

    async def end_all(self):
        await self._lives.end(self._lives.present)
        await self._let_heartbeats_run_out()

    def _choose(self, everything):
        lives = self._lives
        living = [life for life in lives.present if life.is_alive]
        if len(lives.present) == 1:
            return None, living
        groups = {
            "leader": [life for life in lives.living("run") if life.connected],
            "worker": [life for life in lives.living("worker") if life.runs]
            or lives.living("worker"),
            "standby": [life for life in lives.living("run") if not life.connected],
        }
        kinds = [kind for kind in VICTIMS if groups.get(kind, True)]
        [kind] = self._dice.choices(kinds, [VICTIMS[kind] for kind in kinds])
        if everything or kind == "everything":
            return "everything", living
        return kind, [self._dice.choice(groups[kind])]

    async def _kill(self, kind, victims):
        record, model = self._record, self._model
        leads = any(life.connected for life in victims)
        faults = [fault for chat in self._chats for fault in chat.faults]
        held = [f for f in faults if f.kind == "stored_hold" and f.hit.is_set()]
        at_work = {
            "posts stored but unconfirmed": leads * sum(not f.release.is_set() for f in held),
            "summaries being written": leads * model.summarising,
        }
        requests = model.active
        await self._lives.end(victims)
        at_work["runs under way"] = sum(len(life.runs) for life in victims)
        record.kills += 1
        record.counts["kills amid a run, post or summary"] += any(at_work.values())
        record.counts["kills during a start"] += kind != "standby" and not all(
            life.is_up for life in victims if not life.stood_by
        )
        record.counts.update(at_work | {"open requests to the model": requests})
        if kind:
            record.counts[f"kills of {kind}"] += 1

    async def _let_heartbeats_run_out(self):
        """Spare the test the half minute for which a dead worker may miss them."""
        gone = {life.worker_id for life in self._lives.all if life.worker_id and life.gone_at}
        if ids := gone - self._fallen_silent:
            import psycopg

            self._fallen_silent |= ids
            async with await psycopg.AsyncConnection.connect(self._database_url) as connection:
                await connection.execute(
                    "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 minute' "
                    "WHERE id = ANY(%s)",
                    [list(ids)],
                )

    def _release_held_calls(self):
        for chat in self._chats:
            for fault in chat.faults:
                fault.release.set()
