"""LM Studio: one chat, named by its time.

It has no tools of its own, and its local models have small contexts.
"""

import uuid

from continuity_service.port.target import Draft, Json, Layout, Target, document
from threadline.v1.porting_pb2 import PlannedFile

ADVICE = (
    "Open it from LM Studio's list of chats, and load a model. Restart the app if it is not listed."
)
_BLANK_CHAT: Json = {
    **dict.fromkeys(("preset", "systemPrompt", "clientInput"), ""),
    **dict.fromkeys(
        ("clientInputFiles", "notes", "plugins", "disabledPluginTools", "looseFiles"), ()
    ),
    **{"pinned": False, "tokenCount": 0, "userFilesSizeBytes": 0, "pluginConfigs": {}},
    **{"usePerChatPredictionConfig": True, "perChatPredictionConfig": {"fields": []}},
}


def write(draft: Draft) -> Layout:
    created = draft.milliseconds()
    versions: list[Json] = []
    for turn in draft.turns:
        step = {
            "type": "contentBlock",
            "stepIdentifier": f"{draft.milliseconds()}-0.{uuid.uuid4().time_low}",
            "content": [{"type": "text", "text": turn.as_text()}],
            "defaultShouldIncludeInContext": True,
            "shouldIncludeInContext": True,
        }
        versions.append(
            {
                "type": "singleStep",
                "role": "user",
                "content": [{"type": "text", "text": turn.prompt}],
            }
        )
        versions.append({"type": "multiStep", "role": "assistant", "steps": [step]})
    messages = [{"versions": [version], "currentlySelected": 0} for version in versions]
    chat = {**_BLANK_CHAT, "name": draft.title, "createdAt": created, "messages": messages}
    file = PlannedFile(path=f"conversations/{created}.conversation.json", data=document(chat))
    return Layout(str(created), [file], advice=ADVICE)


TARGET = Target(
    write,
    budget="24k",
    has_calls=False,
    note="The live tests cannot run a desktop app.",
    beside_restored=lambda session, _: Layout(session.native_id, advice=ADVICE),
)
