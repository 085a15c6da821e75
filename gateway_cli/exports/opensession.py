"""Writes a session as OpenSession 0.3.

It holds the live conversation: undone turns and diffs have no place in it.
"""

from collections.abc import Iterable
from typing import Any, BinaryIO

from gateway_cli.replies.plain_json import dump, plain
from threadline.v1 import history_pb2 as history

Json = dict[str, Any]
_USAGE = {
    "input_tokens": "input",
    "cache_read_tokens": "cache_read",
    "cache_creation_tokens": "cache_write",
    "output_tokens": "output",
}


def write(session: history.Session, events: Iterable[history.Event], out: BinaryIO) -> None:
    about = plain(session)
    parent = session.parent_id.partition(":")[2]
    head = {
        # Readers look for this key near the start.
        "open_session": "0.3",
        "harness": session.provider,
        "id": session.native_id,
        **_given(cwd=session.cwd, title=session.title, model=session.model),
        **_given(created_at=about["started_at"], updated_at=about["updated_at"]),
        **_given(git=_given(branch=session.branch, remote=session.remote)),
    }
    if about["relation"] == "subagent":
        head["lineage"] = _given(parent=parent, spawned_by_tool_use=session.parent_call_id)
    elif about["relation"] == "fork":
        head["lineage"] = _given(forked_from=parent)
    out.write(dump(head)[:-1] + b', "messages": [')
    # The archive gives usage for the whole session, and the format only for a message, so the first
    # reply has it all.
    usage = _given(**{theirs: about["tokens"][ours] for theirs, ours in _USAGE.items()})
    # An answer is in its result already, and is read from there again.
    live = (event for event in events if not event.abandoned and not event.HasField("reply_to"))
    for number, event in enumerate(map(plain, live)):
        message = _message(event, session.model)
        if usage and message["role"] == "assistant" and not event["inherited"]:
            message["usage"], usage = usage, {}
        out.write(b",\n"[number == 0 :] + dump(message))
    out.write(b"\n]}\n")


def _message(event: Json, model: str) -> Json:
    kind, tool = event["kind"], event["tool"]
    content: list[Json] = [
        {"type": "thinking" if kind == "thinking" else "text", "text": event["text"]}
    ]
    role = "assistant"
    sort = "reply"
    origin = "model"
    extra = {}
    if kind == "tool_call":
        content = [
            {
                "type": "tool_use",
                "id": tool["call_id"],
                "name": tool["name"],
                "input": tool["input"],
            }
        ]
        extra = {"threadline": {name: tool[name] for name in ("action", "command", "paths")}}
    elif kind == "tool_result":
        role, sort, origin = "tool", "tool_result", "harness"
        details = {} if tool["exit_code"] is None else {"exit_code": tool["exit_code"]}
        result = {"type": "tool_result", "tool_use_id": tool["call_id"], "content": event["text"]}
        content = [
            {
                **result,
                "is_error": tool["is_error"],
                **_given(tool_name=tool["name"], details=details),
            }
        ]
        extra = {"threadline": {"outcome": tool["outcome"]}}
    elif kind == "user":
        role = "user"
        sort = "injected_context" if event["origin"] == "injected" else "prompt"
        origin = {"agent": "model", "injected": "harness"}.get(event["origin"]) or event["origin"]
    elif kind in ("compaction", "system"):
        role, sort = (
            ("user", "compaction_summary") if kind == "compaction" else ("system", "notice")
        )
        origin = "harness"
    content += [
        {"type": "file", **_given(mime=one["media_type"], path=one["name"])}
        for one in event["attachments"]
    ]
    optional = _given(
        timestamp=event["at"], model=event["model"] != model and event["model"], extra=extra
    )
    return {
        "id": str(event["seq"]),
        "role": role,
        "kind": sort,
        "origin": origin,
        "content": content,
        **optional,
    }


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
