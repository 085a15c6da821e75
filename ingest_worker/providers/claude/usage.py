"""The tokens of Claude Code's replies."""

from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_count,
    as_object,
    as_objects,
    as_text,
)
from ingest_worker.provider_kit.session_log import SessionLog
from threadline.model import Tokens

_COUNTS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)


def add(log: SessionLog, record: Json, key: str) -> None:
    """Count a reply's tokens once.

    A reply is written as a line for each of its blocks, and every line repeats the usage so far.
    """
    message = as_object(record.get("message"))
    if not (usage := as_object(message.get("usage"))):
        return
    tokens, request = _tokens(usage), as_text(record.get("requestId"))
    # A gateway may give every reply the same id. What was sent then tells the requests apart.
    request = request or f"{log.turn}:{tokens.input + tokens.cache_read + tokens.cache_write}"
    reply = f"{as_text(message.get('id')) or key}:{request}"
    log.usage(reply, tokens, as_amount(record.get("costUSD")), _kept_for_an_hour(usage))
    for number, step in enumerate(as_objects(usage.get("iterations"))):
        if (
            step.get("type") == "advisor_message"
        ):  # Another model's, so the reply's own figures leave it out.
            model = as_text(step.get("model"))
            log.usage(
                f"{reply}:{number}",
                _tokens(step),
                hour_cache_write=_kept_for_an_hour(step),
                model=model,
            )


def _tokens(usage: Json) -> Tokens:
    return Tokens(*map(as_count, map(usage.get, _COUNTS)))


def _kept_for_an_hour(usage: Json) -> int:
    return as_count(as_object(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
