import json

from porting.histories import Block


def sent(layout):
    [file] = layout.files
    chat, blocks = json.loads(file.data), []
    assert file.path == f"conversations/{chat['createdAt']}.conversation.json"
    for message in chat["messages"]:
        version = message["versions"][message["currentlySelected"]]
        if version["role"] == "user":
            blocks += [Block("prompt", part["text"]) for part in version["content"]]
        else:
            steps = [step for step in version["steps"] if step["shouldIncludeInContext"]]
            blocks += [Block("text", part["text"]) for step in steps for part in step["content"]]
    return blocks
