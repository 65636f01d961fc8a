"""What Discord refuses, and whom it notifies."""

import re

EPHEMERAL = 1 << 6
NO_PREVIEWS = 1 << 2
UPLOAD_BYTES = 10 * 1024 * 1024


class Refusal(Exception):
    def __init__(self, status, code, message, *, violation=False):
        super().__init__(message)
        self.status, self.code, self.violation = status, code, violation


def require(condition, problem):
    if not condition:
        raise Refusal(400, 50035, f"Invalid Form Body: {problem}", violation=True)


def sized(value, least, most, what):
    require(
        value is not None and least <= len(value) <= most, f"{what} must be {least}-{most} long"
    )


def unique(values, what):
    require(len(set(values)) == len(values), f"{what} repeat")


def check_message(body, files):
    content = body.get("content") or ""
    sized(content, 0, 2000, "content")
    sized(str(body.get("nonce", "")), 0, 25, "nonce")
    sized(files, 0, 10, "files")
    if any(len(data) > UPLOAD_BYTES for data in files.values()):
        raise Refusal(413, 40005, "Request entity too large", violation=True)
    rows = body.get("components") or []
    sized(rows, 0, 5, "components")
    for row in rows:
        sized(row["components"], 1, 5, "a row")
        for control in row["components"]:
            sized(control["custom_id"], 1, 100, "custom_id")
            if control["type"] == 2:
                sized(control["label"], 1, 80, "a button's label")
                require(control["style"] in (1, 2, 3, 4), "button style")
            else:
                require(len(row["components"]) == 1, "a select fills its row")
                check_select(control)
    unique([control["custom_id"] for row in rows for control in row["components"]], "custom_ids")
    if not (content.strip() or files or rows):
        raise Refusal(400, 50006, "Cannot send an empty message", violation=True)


def check_select(select):
    sized(select.get("placeholder", ""), 0, 150, "placeholder")
    sized(select["options"], 1, 25, "options")
    for option in select["options"]:
        sized(option["label"], 1, 100, "an option's label")
        sized(option["value"], 1, 100, "an option's value")
    unique([option["value"] for option in select["options"]], "option values")


def check_modal(modal):
    sized(modal["custom_id"], 1, 100, "custom_id")
    sized(modal["title"], 1, 45, "title")
    sized(modal["components"], 1, 5, "components")
    for label in modal["components"]:
        require(label["type"] == 18, "an input belongs in a label")
        sized(label["label"], 1, 45, "label")
        sized(label.get("description", "-"), 1, 100, "description")
        field = label["component"]
        sized(field["custom_id"], 1, 100, "custom_id")
        require(field["type"] in (3, 4, 19), "input type")
        if field["type"] == 3:
            check_select(field)
        if field["type"] == 4:
            require(field.get("max_length", 4000) <= 4000, "max_length")
            sized(field.get("value", "-"), 1, field.get("max_length", 4000), "value")
    unique([label["component"]["custom_id"] for label in modal["components"]], "custom_ids")


def check_choices(choices):
    sized(choices, 0, 25, "choices")
    for choice in choices:
        sized(choice["name"], 1, 100, "a choice's name")
        sized(choice["value"], 1, 100, "a choice's value")


def check_commands(commands):
    sized([command for command in commands if command["type"] == 1], 0, 100, "commands")
    sized([command for command in commands if command["type"] == 3], 0, 15, "message commands")
    unique([(command["type"], command["name"]) for command in commands], "commands")
    for command in commands:
        if command["type"] == 1:
            require(check_option(command) <= 8000, "a command is over 8,000 characters")
        else:
            sized(command["name"], 1, 32, "name")
            require(not command.get("description"), "a message command has no description")


def check_option(option):
    require(re.fullmatch(r"[-_a-z0-9]{1,32}", option["name"]), "name")
    sized(option["description"], 1, 100, "description")
    options = option.get("options", [])
    sized(options, 0, 25, "options")
    unique([each["name"] for each in options], "options")
    required = [bool(each.get("required")) for each in options]
    require(required == sorted(required, reverse=True), "required options come first")
    return len(option["name"] + option["description"]) + sum(map(check_option, options))


def pinged(content, allowed=None):
    """Without `allowed_mentions` everything pings. No credit is given for escapes or code."""
    allowed = {"parse": ["users", "roles", "everyone"]} if allowed is None else allowed
    parse = allowed.get("parse", [])
    found = set()
    for kind, pattern, prefix in (("users", r"<@!?(\w+)>", ""), ("roles", r"<@&(\w+)>", "role:")):
        require(not (kind in parse and allowed.get(kind)), "allowed_mentions conflict")
        for id in re.findall(pattern, content):
            if kind in parse or id in allowed.get(kind, ()):
                found.add(prefix + id)
    if "everyone" in parse and re.search("@everyone|@here", content):
        found.add("everyone")
    return found
