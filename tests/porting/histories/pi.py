from porting.histories import Block, lines

_KINDS = {"user": "prompt", "assistant": "text", "toolResult": "result"}


def sent(layout):
    [file] = layout.files
    header, *entries = lines(file.data)
    assert header["version"] == 3 and file.path.endswith(f"_{header['id']}.jsonl")
    assert [one["parentId"] for one in entries] == [None, *(one["id"] for one in entries[:-1])]
    messages = [one["message"] for one in entries if one["type"] == "message"]
    for reply in (one for one in messages if one["role"] == "assistant"):
        # pi leaves out a reply that ended in any other way.
        assert reply["stopReason"] in ("stop", "toolUse") and reply["usage"]["totalTokens"] == 0
    return [_block(message, part) for message in messages for part in message["content"]]


def _block(message, part):
    if part["type"] == "toolCall":
        return Block("call", call_id=part["id"], name=part["name"], arguments=part["arguments"])
    return Block(_KINDS[message["role"]], part["text"], message.get("toolCallId", ""))
