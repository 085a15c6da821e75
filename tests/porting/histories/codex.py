import json
import re

from porting.histories import Block, lines


def sent(layout):
    [file] = layout.files
    header, *records = lines(file.data)
    assert re.search(
        rf"/rollout-\d{{4}}-\d\d-\d\dT\d\d-\d\d-\d\d-{header['payload']['id']}\.jsonl$", file.path
    )
    assert {"id", "timestamp", "cwd", "originator", "cli_version"} <= header["payload"].keys()
    assert header["payload"]["model_provider"] and all(record["timestamp"] for record in records)
    return [_block(record["payload"]) for record in records if record["type"] == "response_item"]


def _block(item):
    if item["type"] == "function_call":
        return Block(
            "call",
            call_id=item["call_id"],
            name=item["name"],
            arguments=json.loads(item["arguments"]),
        )
    if item["type"] == "function_call_output":
        return Block("result", item["output"], item["call_id"])
    if item["type"] == "reasoning":
        return Block("reasoning")
    [part] = item["content"]
    return Block("prompt" if item["role"] == "user" else "text", part["text"])
