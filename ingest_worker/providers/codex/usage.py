"""The tokens and the quota in Codex's `token_count` events."""

from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from ingest_worker.provider_kit.batch import Quota
from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_count,
    as_object,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.session_log import SessionLog
from threadline.model import Tokens

_COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


class UsageState(Struct):
    total: Tokens = field(default_factory=Tokens)
    last: Tokens = field(default_factory=Tokens)
    has_records: bool = False
    """The file has a `token_usage_record` for each response, which is more exact."""


def tokens_of(usage: Any) -> Tokens:
    sent, cache_read, cache_write, output = map(as_count, map(as_object(usage).get, _COUNTS))
    return Tokens(max(sent - cache_read - cache_write, 0), cache_read, cache_write, output)


def count(log: SessionLog, state: UsageState, info: Json) -> None:
    """Count a request's tokens once.

    The same figures are written again before the next request, and a fork repeats its parent's.
    """
    total, last = tokens_of(info.get("total_token_usage")), tokens_of(info.get("last_token_usage"))
    if total == Tokens():
        if last in (Tokens(), state.last):
            return
        total = Tokens(*map(sum, zip(astuple(state.total), astuple(last), strict=True)))
    elif total == state.total:
        return
    elif "last_token_usage" not in info or info["last_token_usage"] is None:
        last = _growth(state.total, total)
    state.total, state.last = total, last
    if not state.has_records and (log.turn or not log.facts.copied_from):
        log.usage(f"{log.turn}:{total}", last)


def _growth(before: Tokens, total: Tokens) -> Tokens:
    """How much a running total has grown. A total that has fallen was started anew."""
    added = [now - then for then, now in zip(astuple(before), astuple(total), strict=True)]
    return total if min(added) < 0 else Tokens(*added)


def note_quotas(log: SessionLog, limits: Json) -> None:
    """Record the account's quotas.

    Some models have an allowance of their own, and each event tells of only one.
    """
    name = as_text(limits.get("limit_id"))[:100] or "codex"
    plan = as_text(limits.get("plan_type"))[:100]
    told = []
    for window in map(as_object, (limits.get("primary"), limits.get("secondary"))):
        if (used := as_amount(window.get("used_percent"))) is None:
            continue
        resets_at = as_time(window.get("resets_at"))
        if resets_at is None and log.at and "resets_in_seconds" in window:
            resets_at = log.at + 1000 * min(as_count(window["resets_in_seconds"]), 10**9)
        told.append(
            Quota(name, as_count(window.get("window_minutes")), used, resets_at, log.at, plan)
        )
    if told and not log.inherited:
        log.facts.quotas = [
            *(quota for quota in log.facts.quotas[-8:] if quota.name != name),
            *told,
        ]
