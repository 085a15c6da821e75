import json

from porting.histories import Block, lines


def sent(layout):
    transcript, index = layout.files
    header, *entries = lines(transcript.data)
    [(key, about)] = json.loads(index.data).items()
    assert header["id"] == about["sessionId"] == layout.native_id and layout.resume[-1] == key
    assert transcript.path == index.path.replace("sessions.json", about["sessionFile"])
    assert [entry["parentId"] for entry in entries] == [
        None,
        *(entry["id"] for entry in entries[:-1]),
    ]
    return [
        _block(entry["message"], part) for entry in entries for part in entry["message"]["content"]
    ]


def _block(message, part):
    if part["type"] == "toolCall":
        return Block("call", call_id=part["id"], name=part["name"], arguments=part["arguments"])
    kind = {"user": "prompt", "assistant": part["type"], "toolResult": "result"}[message["role"]]
    return Block(kind, part["text"], message.get("toolCallId", ""))
