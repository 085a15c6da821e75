"""A Codex thread as one rollout under a new id.

A fork or a rewind points into other files, so those are copied in.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from continuity_service.port.pruners.pruner import Pruner
from continuity_service.port.target import Json, Layout, document, json_lines
from continuity_service.port.writers import codex
from threadline.v1.porting_pb2 import PlannedFile
from threadline.v1.search_pb2 import OriginalFile

# The last `token_count` decides whether Codex compacts before its first turn.
_STALE = ("token_count", "token_usage_record")
_SHOWN_OUTPUTS = ("aggregated_output", "formatted_output", "stdout", "stderr")
_DEEPEST_CHAIN = 200


def prune(pruner: Pruner) -> Layout | None:
    files = pruner.files()
    own = [one for one in files if one.name.startswith("rollout-") and one.name.endswith(".jsonl")]
    # A rewind's file has a second id after an underscore, and is the later one.
    latest = max(own, key=lambda one: ("_" in one.name, one.name), default=None)
    if not latest or not (header := _header(pruner, latest)):
        return None
    items = (_payload(record) for record in _flattened(pruner, files, latest))
    pruner.keep_last_of(
        item.get("call_id") for item in items if str(item.get("type")).endswith("_call")
    )
    provider = codex.provider(pruner.facts, _payload(header).get("model_provider"))
    header["payload"] = {
        key: pruner.new_id if key in ("id", "session_id") else value
        for key, value in _payload(header).items()
        if key not in ("history_base", "forked_from_id")
    } | {"timestamp": pruner.stamp, "model_provider": provider}
    records = _pruned(pruner, _flattened(pruner, files, latest))
    lines = (
        {**record, "ordinal": number} if "ordinal" in header else record
        for number, record in enumerate([header, *records])
    )
    file = PlannedFile(path=codex.path(pruner.now, pruner.new_id), data=json_lines(lines))
    return Layout(pruner.new_id, [file], advice=codex.ADVICE)


def _header(pruner: Pruner, file: OriginalFile) -> Json | None:
    first = next(pruner.records(file), {})
    return first if first.get("type") == "session_meta" else None


def _flattened(pruner: Pruner, files: list[OriginalFile], latest: OriginalFile) -> Iterator[Json]:
    chain: list[tuple[OriginalFile, object]] = [(latest, None)]
    while isinstance(
        base := _payload(_header(pruner, chain[0][0]) or {}).get("history_base"), dict
    ):
        names = (f"{base.get('thread_id')}.jsonl", f"base/{base.get('thread_id')}")
        file = next(
            (one for one in files if one.name.endswith(names) and one is not chain[0][0]), None
        )
        if not file or len(chain) > _DEEPEST_CHAIN:
            break
        chain.insert(0, (file, base.get("end_ordinal_exclusive")))
    for file, end in chain:
        for record in pruner.records(file):
            is_past = (
                isinstance(end, int)
                and isinstance(ordinal := record.get("ordinal"), int)
                and ordinal >= end
            )
            if record.get("type") != "session_meta" and not is_past:
                yield record


def _pruned(pruner: Pruner, records: Iterator[Json]) -> Iterator[Json]:
    # What the screen showed of a call made from a script carries another id, so it goes by the last
    # call.
    call_id = None
    for record in records:
        call_id = _payload(record).get("call_id", call_id)
        if _prune(pruner, record, call_id):
            yield record


def _prune(pruner: Pruner, record: Json, call_id: object) -> bool:
    """Prune one line. False for a line that goes."""
    payload = _payload(record)
    kind = str(payload.get("type"))
    if (
        record.get("type") in _STALE
        or kind in _STALE
        or (kind == "reasoning" and pruner.drops_thinking())
    ):
        return False
    if "thread_id" in payload:
        payload["thread_id"] = pruner.new_id
    # The last of these overrides the header's provider.
    settings = payload.get("thread_settings")
    if isinstance(settings, dict) and "model_provider_id" in settings:
        settings["model_provider_id"] = codex.provider(pruner.facts, settings["model_provider_id"])
    if kind.endswith("_output") and "output" in payload:
        payload["output"] = pruner.output(call_id, payload["output"])
    elif kind == "custom_tool_call":
        payload["input"] = pruner.input(call_id, payload.get("input"))
    elif kind == "function_call":
        with suppress(ValueError, TypeError):
            given = json.loads(payload.get("arguments", ""))
            if (short := pruner.input(call_id, given)) != given:
                payload["arguments"] = document(short).decode()
    elif record.get("type") == "event_msg":
        shown = item if isinstance(item := payload.get("item"), dict) else payload
        shown |= {
            name: pruner.output(call_id, shown[name]) for name in _SHOWN_OUTPUTS if name in shown
        }
    return True


def _payload(record: Json) -> Json:
    return payload if isinstance(payload := record.get("payload"), dict) else {}
