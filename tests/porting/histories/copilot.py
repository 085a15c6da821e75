from porting.histories import Block, lines


def sent(layout):
    start, *events = lines(layout.files[0].data)
    assert layout.files[0].path == f"session-state/{start['data']['sessionId']}/events.jsonl"
    assert start["type"] == "session.start" and "selectedModel" not in start["data"]
    assert [one["parentId"] for one in events] == [one["id"] for one in (start, *events[:-1])]
    return [block for event in events for block in _blocks(event["type"], event["data"])]


def _blocks(kind, data):
    assert not {"reasoningText", "model", "outputTokens"} & data.keys()
    if kind == "user.message":
        yield Block("prompt", data["content"])
    elif kind == "assistant.message":
        if data["content"]:
            yield Block("text", data["content"])
        for call in data["toolRequests"]:
            yield Block(
                "call", call_id=call["toolCallId"], name=call["name"], arguments=call["arguments"]
            )
    elif kind == "tool.execution_complete":
        text = data["result"]["content"] if data["success"] else data["error"]["message"]
        yield Block("result", text, data["toolCallId"])
