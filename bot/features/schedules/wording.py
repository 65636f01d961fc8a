"""When an automation starts and where it posts, in plain words for people and for the model."""

from bot.features.schedules.automations import place_of, schedule_of
from bot.kernel.access.addressing import label_of, names_of
from store.engine.transaction import Transaction
from store.features.automations import Automation


def start_of(automation: Automation) -> str:
    """Such as "every weekday at 09:00 (Europe/Berlin)" or "on each message from Bob"."""
    if automation.is_follow_up:
        return _waking_of(automation)
    if not automation.trigger:
        return schedule_of(automation).describe()
    words = [
        "on each message" if automation.trigger == "message" else "on each call of its webhook"
    ]
    if automation.sender:
        words.append(f"from {automation.sender_name or automation.sender}")
    elif automation.sender_name:
        words.append(f"from a bot named {automation.sender_name}")
    if automation.words:
        words.append(f"that has “{automation.words}”")
    return " ".join(words)


def destination_of(tx: Transaction, automation: Automation) -> str:
    """Such as "in #leads, notifying Ada and Bob"."""
    there = place_of(tx, automation)
    words = f"in {label_of(tx, there)}"
    if automation.trigger == "message":
        words += ", in the message's thread"
    return f"{words}, notifying {names_of(automation.notify)}" if automation.notify else words


def _waking_of(follow_up: Automation) -> str:
    schedule = schedule_of(follow_up)
    at_its_time = schedule.describe().removeprefix("once ")
    if not follow_up.trigger:
        return at_its_time
    return f"on the next reply, or else {at_its_time}" if follow_up.when else "on the next reply"
