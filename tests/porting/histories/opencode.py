import json

from porting.histories import Block


def sent(layout):
    exported, blocks = json.loads(layout.importer.data), []
    assert exported["info"]["id"] == layout.native_id and layout.native_id in layout.importer.undo
    for ids in (
        [message["info"]["id"] for message in exported["messages"]],
        [part["id"] for message in exported["messages"] for part in message["parts"]],
    ):
        assert ids == sorted(set(ids))
    for message in exported["messages"]:
        info = message["info"]
        assert info["role"] == "user" or not info["tokens"]["input"]
        for part in message["parts"]:
            assert (part["sessionID"], part["messageID"]) == (layout.native_id, info["id"])
            if part["type"] == "tool":
                state = part["state"]
                blocks.append(
                    Block(
                        "call", call_id=part["callID"], name=part["tool"], arguments=state["input"]
                    )
                )
                blocks.append(
                    Block(
                        "result",
                        state["error" if state["status"] == "error" else "output"],
                        part["callID"],
                    )
                )
            else:
                blocks.append(
                    Block("prompt" if info["role"] == "user" else part["type"], part["text"])
                )
    return blocks
