import json

from porting.histories import Block


def sent(layout):
    history, manifest = (json.loads(file.data) for file in layout.files)
    assert history["sessionId"] == manifest["session_id"] == layout.native_id
    assert manifest["messages_path"].endswith(layout.files[0].path)
    return unwrapped(history["messages"], '<user_input mode="act">', "</user_input>")


def unwrapped(messages, opening, closing):
    """Anthropic's messages, in which each prompt stands between two tags."""
    blocks = []
    for message in messages:
        for part in message["content"]:
            if part["type"] == "tool_use":
                blocks.append(
                    Block("call", call_id=part["id"], name=part["name"], arguments=part["input"])
                )
            elif part["type"] == "tool_result":
                blocks.append(Block("result", part["content"], part["tool_use_id"]))
            elif message["role"] == "user":
                assert part["text"].startswith(opening) and part["text"].endswith(closing)
                blocks.append(Block("prompt", part["text"][len(opening) : -len(closing)]))
            else:
                blocks.append(Block("text", part["text"]))
    return blocks
