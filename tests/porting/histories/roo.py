import json

from porting.histories.cline import unwrapped


def sent(layout):
    messages, shown, item = (json.loads(file.data) for file in layout.files)
    assert item.keys() >= {
        "id",
        "number",
        "ts",
        "task",
        "tokensIn",
        "tokensOut",
        "totalCost",
        "workspace",
    }
    # A row on the screen is known by its time.
    assert len({row["ts"] for row in shown}) == len(shown) and item["id"] == layout.native_id
    return unwrapped(messages, "<user_message>\n", "\n</user_message>")
