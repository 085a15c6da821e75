import json

from porting.histories import Block, lines

_REQUIRED = {
    "info",
    "session_summary",
    "created_at",
    "updated_at",
    "num_messages",
    "current_model_id",
}
_SHOWN = {"user_message_chunk": "prompt", "agent_message_chunk": "text", "tool_call": "call"}


def sent(layout):
    files = {file.path.rpartition(f"/{layout.native_id}/")[2]: file.data for file in layout.files}
    assert json.loads(files["summary.json"]).keys() >= _REQUIRED
    blocks = [block for row in lines(files["chat_history.jsonl"]) for block in _blocks(row)]
    shown = [
        _SHOWN.get(line["params"]["update"]["sessionUpdate"], "result")
        for line in lines(files["updates.jsonl"])
    ]
    assert shown == [block.kind for block in blocks]
    return blocks


def _blocks(row):
    if row["type"] == "user":
        yield from (Block("prompt", part["text"]) for part in row["content"])
    elif row["type"] == "tool_result":
        yield Block("result", row["content"], row["tool_call_id"])
    elif row["type"] == "assistant":
        if row["content"]:
            yield Block("text", row["content"])
        for call in row.get("tool_calls", []):
            yield Block(
                "call",
                call_id=call["id"],
                name=call["name"],
                arguments=json.loads(call["arguments"]),
            )
    else:
        assert row["type"] == "system"
