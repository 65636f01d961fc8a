"""Prometheus metrics. They are read from the database, so they cover workers and restarts."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bot.kernel.roost import Roost
from store import outbox, overflow, runs, totals
from store.engine.transaction import Transaction
from store.spending import Spent

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
OPEN = runs.OPEN
ENDED = ("completed", *runs.UNFINISHED)


def render(tx: Transaction, roost: Roost) -> bytes:
    return generate_latest(_Snapshot(tx, roost))


@dataclass(frozen=True)
class _Snapshot:
    tx: Transaction
    roost: Roost

    def collect(self) -> Iterator[Metric]:
        healthy = not self.roost.health.problems(self.tx)
        yield GaugeMetricFamily("roost_healthy", "1 while /healthz answers 200.", healthy)
        yield from self._platforms()
        yield from self._agents()
        yield from ProcessCollector(registry=None).collect()

    def _platforms(self) -> Iterator[Metric]:
        connected = _gauge("platform_connected", "1 while events are coming in.", "platform")
        held = _gauge("overflow_messages", "Messages of a flood yet to be taken in.", "platform")
        waiting = _gauge("outbox_posts", "Posts waiting to be sent.", "platform")
        oldest = _gauge("outbox_oldest_seconds", "How long the oldest has waited.", "platform")
        for name in self.roost.platforms:
            count, since = outbox.backlog(self.tx, [name])
            connected.add_metric([name], name in self.roost.health.connected_platforms)
            held.add_metric([name], overflow.count(self.tx, name))
            waiting.add_metric([name], count)
            oldest.add_metric([name], (self.tx.now - since).total_seconds() if since else 0)
        yield from (connected, held, waiting, oldest)

    def _agents(self) -> Iterator[Metric]:
        queued = _gauge("queued_messages", "Messages waiting for a run.", "agent")
        failed = _gauge("undelivered_posts", "Posts that a platform refused for good.", "agent")
        tokens = _counter("tokens", "Model tokens, in and out.", "agent")
        dollars = _counter("dollars", "Estimated cost of the tokens with a known price.", "agent")
        unpriced = _counter("unpriced_tokens", "Tokens whose price is unknown.", "agent")
        open_runs = _gauge("runs", "Runs that have not ended.", "agent", "state")
        ended = _counter("runs_ended", "Runs, by how they ended.", "agent", "state")
        all_runs, failures = totals.runs(self.tx), totals.failed_deliveries(self.tx)
        for agent in self.roost.agents:
            own = {total.state: total for total in all_runs if total.agent_id == agent.id}
            queued.add_metric([agent.key], sum(runs.queued_counts(self.tx, agent.id).values()))
            failed.add_metric([agent.key], failures.get(agent.id, 0))
            spent = sum((total.spent for total in own.values()), Spent())
            tokens.add_metric([agent.key], spent.tokens)
            dollars.add_metric([agent.key], spent.dollars)
            unpriced.add_metric([agent.key], spent.tokens - spent.priced_tokens)
            for state in (*OPEN, *ENDED):
                family = open_runs if state in OPEN else ended
                family.add_metric([agent.key, state], own[state].runs if state in own else 0)
        yield from (queued, failed, tokens, dollars, unpriced, open_runs, ended)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"roost_{name}", meaning, labels=labels)


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"roost_{name}", meaning, labels=labels)
