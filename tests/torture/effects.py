"""Checks what commands and tools led to: letters, reminders, follow-ups, to-dos, note, import."""

import re
from collections import Counter, defaultdict

from tests.torture.record import tokens

EFFECTS = {
    "letter": re.compile(r"(<@\w+>\s*)*Dear all"),
    "bell": re.compile(r".*Reminder:", re.DOTALL),
    "chore": re.compile(r".*(assigned this to-do|to-do is due)", re.DOTALL),
    "vow": re.compile(r"(?!.*Partial answer).*Kept vow", re.DOTALL),
}
"""How to tell each kind's own post from a card or a confirmation that quotes it."""
CONFIRMATION = re.compile(r"Added|\S+ Reminder for")
COMMAND_FAILED = re.compile(
    r"That command was cut off|Roost failed on that,|That did not work|\w+ could not be asked|"
    r"\w+ did not say whether you may read"
)


def is_effect(post):
    return any(shape.match(post.text) for shape in EFFECTS.values())


def refusals_of(posts):
    """A function that counts the notices that a message was not accepted. Each links to it."""
    texts = " ".join(post.text for post in posts if "Not accepted" in post.text)
    linked = Counter(re.findall(r"/p?(\d{15,})(?![\d/])", texts))
    return lambda message: linked[message.id.replace(".", "")]


def check_effects(driver, posts, findings):
    confirmations = _check_commands(driver.record, posts, findings)
    _check_posts(driver.record, posts, confirmations, findings)
    _check_note(driver, confirmations, findings)
    for channel, relics in driver.record.archives.items():
        found = Counter(driver.model.recalled.get(channel, ()))
        findings.doubled += list(found - Counter(relics))
        if missing := Counter(relics) - found:
            findings.not_imported.append((channel, len(missing)))


def _check_commands(record, posts, findings):
    """Each command has one confirmation or one notice. Returns the confirmations' texts."""
    confirmations, refusals = {}, refusals_of(posts)
    for post in posts:
        if CONFIRMATION.match(post.text):
            for token in set(tokens("item|chore|bell", post.text)):
                if token in confirmations:
                    findings.doubled.append(("confirmation", token))
                confirmations[token] = post.text
    unanswered = defaultdict(list)
    for token, command in record.commands.items():
        endings = (token in confirmations) + refusals(command)
        if endings > 1:
            findings.doubled_notices.append(token)
        elif not endings:
            unanswered[command.place].append(token)
    # These notices do not say which command they are for, so they are counted.
    failures = Counter(post.place for post in posts if COMMAND_FAILED.match(post.text))
    for place in {*unanswered, *failures}:
        if failures[place] > len(unanswered[place]):
            findings.doubled_notices.append((place, "a command's failure"))
        elif failures[place] < len(unanswered[place]):
            findings.overdue.append((f"{failures[place]} notices for", unanswered[place]))
    return confirmations


def _check_posts(record, posts, confirmations, findings):
    shown = defaultdict(list)
    for post in posts:
        for kind, shape in EFFECTS.items():
            for token in tokens(kind, post.text) if shape.match(post.text) else ():
                shown[token].append(post)
    for token, effect in record.effects.items():
        is_promised = effect.is_promised or token in confirmations
        own = shown[token]
        if token.startswith("chore"):
            due = [post for post in own if "is due" in post.text]
            assigned = [post for post in own if post not in due]
            # If the platform fails to name its owner, a to-do is added with none, and says so.
            is_owned = token in confirmations and "It has no owner" not in confirmations[token]
            _count(token, len(assigned), is_owned, findings)
            _count(token, len(due), token in record.added_before_due, findings)
            pings = effect.pings if assigned else set()
            misplaced = [post for post in own if post.place.channel != effect.place.channel]
        else:
            snoozes = sum("Snoozed" in post.text for post in own)
            _count(token, len(own) - snoozes, is_promised or snoozes, findings)
            pings = effect.pings
            misplaced = [post for post in own if post.place != effect.place]
        findings.misplaced += [(token, post.place) for post in misplaced]
        findings.wrong_pings += [(token, post.pinged) for post in own if post.pinged != pings]
        if own and effect.needs_approval and token not in record.approved:
            findings.unasked.append(token)


def _count(token, times, is_promised, findings):
    if times > 1:
        findings.doubled.append(token)
    elif is_promised and not times:
        (findings.lost if token.startswith("letter") else findings.overdue).append(token)


def _check_note(driver, confirmations, findings):
    slack, discord = (side.chat for side in driver.sides)
    pins = [post for post in discord.posts() if post.pinned]
    mirrors = {
        "canvas": " ".join(canvas.markdown for canvas in slack.canvases.values()),
        "pin": " ".join(b"".join(pin.files.values()).decode() or pin.text for pin in pins),
    }
    confirmed = set(tokens("item|chore", " ".join(confirmations)))
    for name, text in mirrors.items():
        shown = Counter(tokens("item|chore", text))
        findings.doubled += [(name, item) for item, times in shown.items() if times > 1]
        findings.mirrors_behind += [(name, item) for item in confirmed - shown.keys()]
    # The pin lists open to-dos first, so only the other items keep their order.
    if tokens("item", mirrors["canvas"]) != tokens("item", mirrors["pin"]):
        findings.mirrors_behind.append("The canvas and the pin differ.")
