import json

from porting.histories import Block


def sent(layout):
    tables, blocks = json.loads(layout.importer.data), []
    [session] = tables["sessions"]
    assert (session["id"], session["message_count"]) == (layout.native_id, len(tables["messages"]))
    for row in tables["messages"]:
        assert row["session_id"] == layout.native_id and "id" not in row
        calls = json.loads(row.get("tool_calls", "[]"))
        if row["content"] or not calls:
            kind = {"user": "prompt", "assistant": "text", "tool": "result"}[row["role"]]
            blocks.append(Block(kind, row["content"], row.get("tool_call_id", "")))
        for call in calls:
            name, given = call["function"]["name"], json.loads(call["function"]["arguments"])
            blocks.append(Block("call", call_id=call["id"], name=name, arguments=given))
    return blocks
