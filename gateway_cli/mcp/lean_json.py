"""Drops from a command's JSON what would tell an agent nothing: empty and repeated keys."""

from typing import Any

from gateway_cli.replies.plain_json import Json

# These are the answer, also when they are empty or false.
_ANSWERS = frozenset(
    [
        "hits",
        "events",
        "sessions",
        "episodes",
        "touches",
        "tasks",
        "notes",
        "fixes",
        "lessons",
        "ranges",
        "matched",
        "relevant",
        "resolved",
        "exists",
    ]
)
_ZERO_COUNTS = ("_count", "_left_out", "missing", "excluded", "forgotten", "unpriced_tokens")
_OF_A_SESSION = [
    "id",
    "title",
    "name",
    "tags",
    "starred",
    "state",
    "repo",
    "branch",
    "updated_at",
    "prompt_count",
    "subagent_count",
    "usd",
    "unpriced_tokens",
    "parent_id",
    "relation",
    "agent_type",
    "source_missing",
    "automated",
    "host_name",
]
# Each is dropped when it says the same as the other.
_ECHOES = {"latest_request": "goal", "passed_command": "command"}


def lean(value: Any) -> Any:
    if isinstance(value, list):
        return _titled_once([lean(item) for item in value])
    if not isinstance(value, dict):
        return value
    if "native_id" in value and "prompt_count" in value:
        value = {key: value[key] for key in _OF_A_SESSION}
    kept = {}
    for key, item in value.items():
        item = lean(item)
        if _is_empty(key, item) or _is_repeated(key, value):
            continue
        if isinstance(item, str) and (key in ("at", "since") or key.endswith("_at")):
            item = _to_the_minute(item)
        kept[key] = item
    return kept


def without(value: Json, *keys: str) -> Json:
    return {key: item for key, item in value.items() if key not in keys}


def _is_empty(key: str, item: Any) -> bool:
    if key in _ANSWERS:
        return item is None
    if key in ("usd", "total_usd", "used_percent"):
        return item is None
    if type(item) is int:
        return item == 0 and key.endswith(_ZERO_COUNTS)
    return not item


def _is_repeated(key: str, value: Json) -> bool:
    if key in ("short_id", "provider"):
        return bool(value.get("session_id"))
    if key == "keys":
        return bool(value[key] == [value.get("key")])
    if key == "session_ids":
        return bool(value[key] == [value.get("session_id")])
    return key in _ECHOES and value[key] == value.get(_ECHOES[key])


def _to_the_minute(moment: str) -> str:
    if len(moment) == len("2026-03-02T09:00:01.000Z") and moment.endswith("Z"):
        return f"{moment[:16]}Z"
    return moment


def _titled_once(items: list[Any]) -> list[Any]:
    """Of the items that come from one session, only the first gives its title."""
    seen = set()
    for item in items:
        if isinstance(item, dict) and "session_id" in item and "title" in item:
            titled = (item["session_id"], item["title"])
            if titled in seen:
                del item["title"]
            seen.add(titled)
    return items
