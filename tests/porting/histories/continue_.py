import json

from porting.histories import Block


def sent(layout):
    [file] = layout.files
    session = json.loads(file.data)
    assert file.path == f"sessions/{session['sessionId']}.json"
    return [block for item in session["history"] for block in _blocks(item)]


def _blocks(item):
    message, states = item["message"], item.get("toolCallStates", [])
    assert item["contextItems"] == [] and "usage" not in message
    assert message.get("toolCalls", []) == [state["toolCall"] for state in states]
    if message["content"] or not states:
        yield Block({"user": "prompt", "assistant": "text"}[message["role"]], message["content"])
    for state in states:
        call, function = state["toolCall"], state["toolCall"]["function"]
        yield Block(
            "call",
            call_id=call["id"],
            name=function["name"],
            arguments=json.loads(function["arguments"]),
        )
        yield from (
            Block("result", part["content"], state["toolCallId"]) for part in state["output"]
        )
