"""`usage`, and the dashboard's spending. A member sees only their own."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta

from bot.base.wording import counted, dollars, listed, literal
from bot.config import Config
from bot.kernel.call import Call, answer, command
from bot.kernel.feature import Feature
from bot.runs import allowance
from platforms.content import Response
from platforms.registry import spec_of
from store import spending
from store.spending import Counted, Spent

DAYS = 7
PEOPLE_SHOWN = 10


def build(config: Config) -> Feature:
    return Feature(commands=(usage,), dashboard_sections=(dashboard_section,))


@command("usage", "Show tokens and their cost, by day, person and kind of run")
def usage(call: Call) -> Response:
    agent, week = call.agent, _week(call)
    days: dict[str, Spent] = defaultdict(Spent)
    kinds: dict[str, Spent] = defaultdict(Spent)
    people: dict[str, Spent] = defaultdict(Spent)
    names = {}
    for run in spending.by_run(call.tx, week):
        days[f"{run.at.astimezone(agent.zone):%a %F}"] += run.spent
        kinds[run.kind] += run.spent
        people[run.person] += run.spent
        names[run.person] = run.name or run.person or agent.name
    sections = [_today(call)]
    if days:
        whose = "The" if call.caller.owner else "Your"
        sections += [f"{whose} last {DAYS} days:", _table("Day", days), _table("Kind", kinds)]
    if people and call.caller.owner:
        elsewhere = "`/roost usage` also shows each person's, to you alone."
        sections.append(_by_person(people, names) if _is_alone(call) else elsewhere)
    if call.caller.owner and (share := spending.cached_share(call.tx, week)) is not None:
        sections.append(f"{share:.0%} of the input came from the provider's cache.")
    return answer("\n\n".join(sections))


def dashboard_section(call: Call) -> str:
    week = _amount(spending.total(call.tx, _week(call)))
    title = "Spending" if call.caller.owner else "Your spending"
    return f"**{title}**\n- {_today(call)}\n- The last {DAYS} days: {week}."


def _week(call: Call) -> Counted:
    """The runs that the answer may cover. In the open, those are only the audience's own."""
    return Counted(
        call.agent.id,
        since=allowance.midnight(call.tx, call.agent) - timedelta(days=DAYS - 1),
        person=None if call.caller.owner else call.caller.id,
        audiences=call.reach.sources if call.public else None,
    )


def _is_alone(call: Call) -> bool:
    """Whether nobody but the caller sees the answer."""
    here = call.conversation
    return not call.public or here.setting == "dm" or bool(spec_of(here.platform).sole_user)


def _today(call: Call) -> str:
    config = call.agent.config
    if not call.caller.owner:
        used = allowance.used_today(call.tx, call.agent, call.caller.id)
        share = config.person_daily_tokens
        limit = f" Your share is {share:,} tokens a day." if share else ""
        return f"You today: {_amount(used)}.{limit}"
    limits = [f"{config.daily_tokens:,} tokens"] if config.daily_tokens else []
    if config.daily_dollars:
        limits.append(dollars(config.daily_dollars))
    limit = f" {literal(config.name)} may use {listed(limits)} a day." if limits else ""
    return f"Today: {_amount(allowance.used_today(call.tx, call.agent))}.{limit}"


def _by_person(people: Mapping[str, Spent], names: Mapping[str, str]) -> str:
    ranked = sorted(people, key=lambda person: people[person].tokens, reverse=True)
    lines = [_line(names[person], people[person]) for person in ranked[:PEOPLE_SHOWN]]
    if rest := [people[person] for person in ranked[PEOPLE_SHOWN:]]:
        lines.append(_line(counted(len(rest), "other"), sum(rest, Spent())))
    return "\n".join(["**Person**", *lines])


def _table(title: str, rows: Mapping[str, Spent]) -> str:
    return "\n".join([f"**{title}**", *(_line(label, spent) for label, spent in rows.items())])


def _line(label: str, spent: Spent) -> str:
    return f"- {literal(label)}: {_amount(spent)}"


def _amount(spent: Spent) -> str:
    """Such as "1,200 tokens, about $0.02". Tokens with no known price never count as free."""
    tokens = counted(spent.tokens, "token")
    if not spent.priced_tokens:
        return f"{tokens}, price unknown" if spent.tokens else tokens
    unpriced = spent.tokens - spent.priced_tokens
    rest = f" plus {unpriced:,} of them at an unknown price" if unpriced else ""
    return f"{tokens}, about {dollars(spent.dollars)}{rest}"
