"""What the person saw. It has the times and tokens, and stands in for the conversation when that is
gone.
"""

from itertools import takewhile, zip_longest

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_count,
    as_list,
    as_object,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import content, messages
from threadline.model import Action

TOKEN_NAMES = ("tokensIn", "cacheReads", "cacheWrites", "tokensOut")
_REQUEST = "api_req_started"
_EDITS = ("editedExistingFile", "newFileCreated", "appliedDiff")


def is_row(record: Json) -> bool:
    return record.get("type") in ("say", "ask") and "ts" in record


def requests(rows: list[Json]) -> list[Json]:
    return [row for row in rows if _kind(row) == _REQUEST]


def last_answer(rows: list[Json]) -> Json:
    """The latest request's final answer, which is shown before it is saved with the
    conversation.
    """
    latest = takewhile(lambda row: _kind(row) != _REQUEST, reversed(rows))
    return next(
        (row for row in latest if row.get("say") == "completion_result" and not row.get("partial")),
        {},
    )


def settled(rows: list[Json]) -> list[Json]:
    """The screen's finished rows.

    Without the partial rows that the next one goes on from. Others stay partial for good.
    """
    return [
        row
        for row, following in zip_longest(rows, rows[1:])
        if not (row.get("partial") and following and _kind(following) == _kind(row))
    ]


def spend(log: SessionLog, request: Json) -> None:
    spent = as_object(embedded_json(request.get("text")))
    sent, read, written, output = (as_count(spent.get(name)) for name in TOKEN_NAMES)
    # Roo, which names the protocol, counts cached tokens as sent in some versions and not in
    # others.
    includes_cache = "apiProtocol" in spent and sent >= read + written
    tokens = messages.tokens(sent, read, written, output, includes_cache)
    log.usage(str(request.get("ts")), tokens, as_amount(spent.get("cost")))


def _kind(row: Json) -> str:
    return as_text(row.get("say") or row.get("ask"))


class Screen:
    def __init__(self, log: SessionLog) -> None:
        self._log = log
        self._is_first = True
        self._command = ""

    def add(self, row: Json) -> None:
        log, kind, text = self._log, _kind(row), as_text(row.get("text"))
        details = as_object(embedded_json(text))
        log.at = as_time(row.get("ts"))
        log.facts.model = as_text(as_object(row.get("modelInfo")).get("modelId")) or log.facts.model
        is_first, self._is_first = self._is_first, False
        match kind:
            case _ if kind in ("task", "user_feedback") or (kind == "text" and is_first):
                images = [{"type": "image", "url": image} for image in as_list(row.get("images"))]
                log.prompt("", text, content.attachments(images))
            case "text" | "completion_result":
                log.reply("", text)
            case "followup" | "plan_mode_respond":
                log.reply(
                    "",
                    as_text(details.get("question") or details.get("response"))
                    if details
                    else text,
                )
            case "reasoning":
                log.thinking("", text)
            case "command":
                command = {"command": text.removesuffix("REQ_APP")}
                self._command = calls.add_call(log, f"call-{log.at}", "execute_command", command)
            case "command_output" if text:
                log.result(self._command, text)
            case "tool":
                action = Action.EDIT if details.get("tool") in _EDITS else None
                calls.add_call(log, f"call-{log.at}", details.get("tool"), details, action)
            case "condense_context":
                log.compaction("", as_text(as_object(row.get("contextCondense")).get("summary")))
            case "error":
                log.notice("", text)
            case _ if kind == _REQUEST:
                spend(log, row)
