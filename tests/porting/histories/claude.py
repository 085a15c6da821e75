from porting.histories import Block, lines


def sent(layout):
    return chain(lines(layout.files[0].data))


def chain(records):
    """Claude Code sends only the chain back from the last record."""
    linked = {record["uuid"]: record for record in records if "uuid" in record}
    blocks, record = [], list(linked.values())[-1]
    while record:
        message = record.get("message", {"content": []})
        assert "usage" not in message
        content = message["content"]
        content = [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks[:0] = [_block(record["type"], one) for one in content]
        record = record["parentUuid"] and linked[record["parentUuid"]]
    return blocks


def _block(role, block):
    if block["type"] == "tool_use":
        return Block("call", call_id=block["id"], name=block["name"], arguments=block["input"])
    if block["type"] == "tool_result":
        return Block("result", block["content"], block["tool_use_id"])
    if block["type"] == "thinking":
        return Block("reasoning", block["thinking"])
    return Block("prompt" if role == "user" else "text", block["text"])
