"""A session as one chat in OpenAI's message format, which training tools read."""

from typing import Any

from threadline.v1.porting_pb2 import ChatMessage


def message(one: ChatMessage) -> dict[str, Any]:
    if one.role == "tool":
        return {"role": "tool", "tool_call_id": one.call_id, "content": one.text}
    if not one.call_id:
        return {"role": one.role, "content": one.text}
    call = {
        "id": one.call_id,
        "type": "function",
        "function": {"name": one.tool, "arguments": one.arguments},
    }
    return {"role": one.role, "content": one.text or None, "tool_calls": [call]}
