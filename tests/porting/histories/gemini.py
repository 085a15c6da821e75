import re

from porting.histories import Block, lines


def sent(layout):
    chat, marker = layout.files
    header, *messages = lines(chat.data)
    assert re.search(rf"/chats/session-[\dT-]{{16}}-{header['sessionId'][:8]}\.jsonl$", chat.path)
    assert marker.path == chat.path.partition("/chats/")[0] + "/.project_root"
    assert header["projectHash"] and header["startTime"] <= header["lastUpdated"]
    # A later message with the same id takes the earlier one's place.
    return [
        block
        for message in {one["id"]: one for one in messages}.values()
        for block in _blocks(message)
    ]


def _blocks(message):
    assert not {"tokens", "thoughts", "model"} & message.keys()
    if message["type"] == "user":
        [part] = message["content"]
        assert (
            not part["text"].strip().startswith(("/", "?", "<session_context>", "<hook_context>"))
        )
        yield Block("prompt", part["text"])
    elif message["content"]:
        yield Block("text", message["content"])
    for call in message.get("toolCalls", []):
        yield from (part_block("model", one) for one in [{"functionCall": call}, *call["result"]])


def part_block(role, part):
    if call := part.get("functionCall"):
        return Block("call", call_id=call["id"], name=call["name"], arguments=call["args"])
    if result := part.get("functionResponse"):
        [text] = result["response"].values()
        return Block("result", text, result["id"])
    return Block(
        "reasoning" if part.get("thought") else "prompt" if role == "user" else "text", part["text"]
    )
