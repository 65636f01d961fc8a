"""Repairs a tool's JSON schema into one that every model server takes."""

from itertools import count
from typing import Any
from urllib.parse import unquote

SUBSCHEMA = ("items", "additionalProperties", "not", "contains", "propertyNames")
SUBSCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
SUBSCHEMA_TABLES = ("properties", "$defs", "definitions", "patternProperties")
DROPPED = ("$schema", "$id", "maxLength", "minLength", "maxItems")
"""llama.cpp cannot build a grammar for a large limit. A tool checks its own limits on arrival."""
NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "enum", "not")
"""OpenAI and Anthropic refuse a whole request over one of these at the top of a schema."""
MOST_EXPANDED = 200
"""Definitions that each use the next twice would otherwise expand without end."""


def portable(schema: dict[str, Any]) -> dict[str, Any]:
    """A plain object schema that allows at least what the given one does."""
    whole = _repaired(schema)
    properties = dict(whole.get("properties", {}))
    for keyword in ("anyOf", "oneOf", "allOf"):
        for alternative in whole.get(keyword, ()):
            properties = alternative.get("properties", {}) | properties
    kept = {key: value for key, value in whole.items() if key not in NOT_AT_THE_TOP}
    return kept | {"type": "object", "properties": properties}


def without_references(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with each `$ref` written out. One that is circular or broken allows anything."""
    expansions = count(1)

    def expand(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(each, within) for each in node]
        if not isinstance(node, dict):
            return node
        if not isinstance(pointer := node.get("$ref"), str):
            return {key: expand(value, within) for key, value in node.items()}
        beside = expand({key: value for key, value in node.items() if key != "$ref"}, within)
        if pointer in within or next(expansions) > MOST_EXPANDED:
            return beside
        return expand(_pointed_at(pointer, schema), (*within, pointer)) | beside

    body = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
    return dict(expand(body, ("#",)))


def _pointed_at(pointer: str, schema: dict[str, Any]) -> dict[str, Any]:
    found: Any = schema if pointer.startswith("#/") else {}
    for step in unquote(pointer).split("/")[1:]:
        if isinstance(found, list):
            found = {str(index): each for index, each in enumerate(found)}
        key = step.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _repaired(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {}
    repaired: dict[str, Any] = {}
    for key, value in schema.items():
        if key in SUBSCHEMA and isinstance(value, dict):
            repaired[key] = _repaired(value)
        elif key in SUBSCHEMA_LISTS:
            if isinstance(value, list) and value:
                repaired[key] = [_repaired(each) for each in value]
        elif key in SUBSCHEMA_TABLES:
            if isinstance(value, dict):
                repaired[key] = {name: _repaired(each) for name, each in value.items()}
        elif key == "required":
            if isinstance(value, list):
                repaired[key] = value
        elif key not in DROPPED:
            repaired[key] = value
    kind = repaired.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    if is_array and not isinstance(repaired.get("items"), dict):
        repaired["items"] = {}
    return repaired
