from porting.histories import lines
from porting.histories.gemini import part_block


def sent(layout):
    [file] = layout.files
    records = lines(file.data)
    assert [one["parentUuid"] for one in records] == [None, *(one["uuid"] for one in records[:-1])]
    assert all(file.path.endswith(f"/chats/{one['sessionId']}.jsonl") for one in records)
    assert not any({"usageMetadata", "model"} & one.keys() for one in records)
    messages = [one["message"] for one in records if one["type"] != "system"]
    return [part_block(message["role"], part) for message in messages for part in message["parts"]]
