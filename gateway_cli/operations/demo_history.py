"""A small made-up history, written in Claude Code's and Codex's own formats."""

import json
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

QUERY = "webhook retry"
_PROJECT = "/home/demo/parcel-api"


class Command(NamedTuple):
    line: str
    output: str
    exit_code: int = 0


class Turn(NamedTuple):
    prompt: str
    commands: list[Command]
    answer: str


_FAILING = """\
FAILED tests/test_webhooks.py::test_webhook_retry_is_idempotent - AssertionError: 2 labels \
bought, expected 1
1 failed, 41 passed in 3.2s"""

_DUPLICATE_LABELS = [
    Turn(
        "Customers get two shipping labels for one order. I suspect the webhook retry."
        " Find out why.",
        [
            Command("pytest -q tests/test_webhooks.py", _FAILING, 1),
            Command("grep -n purchaseLabel src/hooks.py", "58:    carrier.purchaseLabel(order)"),
        ],
        "The carrier sends the event again when we take over 5 seconds, and each delivery"
        " buys a label.",
    ),
    Turn(
        "Key it on the delivery id. Do not add Redis for this.",
        [Command("pytest -q tests/test_webhooks.py", "42 passed in 3.1s")],
        "A unique index on delivery_id now makes a second delivery do nothing.",
    ),
    Turn(
        "Good. Now get the migration to run on staging.",
        [
            Command(
                "make migrate ENV=staging",
                "ERROR: could not create unique index: key (delivery_id)=(d_8841) is duplicated",
                2,
            )
        ],
        "Staging already holds duplicates."
        " Next I will write a script that keeps the first label of each.",
    ),
]
_BACKOFF = [
    Turn(
        "Add backoff with jitter to our outgoing webhook retry, capped at an hour.",
        [Command("cat .env.staging", "MAX_RETRIES=8\nWEBHOOK_SECRET=made-up-4f9a1c7e20b8")],
        "The webhook retry delay now doubles from 10 seconds, with full jitter."
        " 重试间隔最长一小时。",
    )
]
_SLOW_PAGE = [
    Turn(
        "The tracking page takes four seconds to load. Why?",
        [
            Command(
                "python -m parcel.explain tracking",
                "Seq Scan on scans (rows=2104455) actual time=3810 ms",
            )
        ],
        "It reads every scan event. An index on (parcel_id, scanned_at) brings the query to 6 ms.",
    )
]


def write(home: Path) -> None:
    now = datetime.now(UTC)
    _claude(
        home / ".claude",
        _DUPLICATE_LABELS,
        "Stop duplicate shipping labels",
        now - timedelta(days=6),
    )
    _codex(home / ".codex", _BACKOFF, now - timedelta(days=2))
    _claude(home / ".claude", _SLOW_PAGE, "Speed up the tracking page", now - timedelta(hours=5))


def _clock(start: datetime) -> Iterator[str]:
    return (f"{start + timedelta(seconds=20 * step):%Y-%m-%dT%H:%M:%S}.000Z" for step in count())


def _save(path: Path, records: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8"
    )


def _claude(root: Path, turns: list[Turn], title: str, start: datetime) -> None:
    session, clock = str(uuid.uuid4()), _clock(start)
    records: list[dict[str, Any]] = [{"type": "ai-title", "aiTitle": title, "sessionId": session}]

    def add(role: str, content: Any) -> None:
        message = {"role": role, "content": content}
        if role == "assistant":
            usage = {"input_tokens": 40, "cache_read_input_tokens": 9000, "output_tokens": 120}
            message |= {"id": f"msg_{uuid.uuid4().hex}", "model": "claude-demo", "usage": usage}
        chain = {
            "uuid": str(uuid.uuid4()),
            "parentUuid": records[-1].get("uuid"),
            "sessionId": session,
        }
        where = {"cwd": _PROJECT, "gitBranch": "main", "timestamp": next(clock)}
        records.append({"type": role, "message": message, **chain, **where})

    for turn in turns:
        add("user", turn.prompt)
        for line, output, code in turn.commands:
            call = f"toolu_{uuid.uuid4().hex}"
            add(
                "assistant",
                [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": line}}],
            )
            text = f"Exit code {code}\n{output}" if code else output
            add(
                "user",
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": call,
                        "content": text,
                        "is_error": bool(code),
                    }
                ],
            )
        add("assistant", [{"type": "text", "text": turn.answer}])
    _save(root / "projects" / _PROJECT.replace("/", "-") / f"{session}.jsonl", records)


def _codex(root: Path, turns: list[Turn], start: datetime) -> None:
    thread, clock = str(uuid.uuid4()), _clock(start)
    records: list[dict[str, Any]] = []

    def add(line_type: str, **payload: Any) -> None:
        records.append({"timestamp": next(clock), "type": line_type, "payload": payload})

    add(
        "session_meta",
        id=thread,
        timestamp=next(clock),
        cwd=_PROJECT,
        source="cli",
        git={"branch": "backoff"},
    )
    for turn in turns:
        add("turn_context", cwd=_PROJECT, model="codex-demo")
        add(
            "response_item",
            type="message",
            role="user",
            content=[{"type": "input_text", "text": turn.prompt}],
        )
        add("event_msg", type="user_message", message=turn.prompt)
        for line, output, code in turn.commands:
            call = f"call_{uuid.uuid4().hex}"
            arguments = json.dumps({"cmd": line})
            add(
                "response_item",
                type="function_call",
                name="exec_command",
                call_id=call,
                arguments=arguments,
            )
            text = f"Process exited with code {code}\nOutput:\n{output}"
            add("response_item", type="function_call_output", call_id=call, output=text)
        add(
            "response_item",
            type="message",
            role="assistant",
            content=[{"type": "output_text", "text": turn.answer}],
        )
    _save(
        root / f"sessions/{start:%Y/%m/%d}/rollout-{start:%Y-%m-%dT%H-%M-%S}-{thread}.jsonl",
        records,
    )
