"""Claude Code: one file, chained by `parentUuid`.

It has no usage, which could force a compaction, and no model.
"""

import string
import struct
import uuid

from continuity_service.port.target import (
    Draft,
    FileNames,
    Json,
    Layout,
    Target,
    dashed,
    json_lines,
)
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import PlannedFile

_LONGEST_FOLDER = 200
# Where an import puts a transcript that came without its folder.
_NO_PROJECT = "projects/-/"
_BASE_36 = string.digits + string.ascii_lowercase


def write(draft: Draft) -> Layout:
    records: list[Json] = []

    def add(role: str, content: str | list[Json]) -> None:
        message: Json = {"role": role, "content": content}
        if role == "assistant":
            message |= {"id": f"msg_{uuid.uuid4().hex}", "type": "message"}
        parent = records[-1]["uuid"] if records else None
        place = {
            "sessionId": draft.id,
            "cwd": draft.cwd,
            "gitBranch": draft.branch,
            "timestamp": draft.stamp(),
        }
        links = {
            "uuid": str(uuid.uuid4()),
            "parentUuid": parent,
            "isSidechain": False,
            "userType": "external",
        }
        records.append({"type": role, **links, **place, "message": message})

    for turn in draft.turns:
        add("user", turn.prompt)
        for call in turn.calls:
            said = [{"type": "text", "text": call.preface}] if call.preface else []
            add(
                "assistant",
                [
                    *said,
                    {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments},
                ],
            )
            add(
                "user",
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": call.id,
                        "content": call.output,
                        "is_error": call.failed,
                    }
                ],
            )
        add("assistant", [{"type": "text", "text": turn.answer}])
    records.append({"type": "ai-title", "aiTitle": draft.title, "sessionId": draft.id})
    return Layout(draft.id, [PlannedFile(path=path(draft.cwd, draft.id), data=json_lines(records))])


def path(cwd: str, session: str) -> str:
    return f"{folder(cwd)}/{session}.jsonl"


def folder(cwd: str) -> str:
    """Where `claude --continue` and its picker look for the sessions of this working folder."""
    name = dashed(cwd)
    if len(name) > _LONGEST_FOLDER:
        name = f"{name[:_LONGEST_FOLDER]}-{_hashed(cwd)}"
    return f"projects/{name}"


def _hashed(cwd: str) -> str:
    """Java's string hash, without its sign and in base 36."""
    number = 0
    for (unit,) in struct.iter_unpack("<H", cwd.encode("utf-16-le", "surrogatepass")):
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = _BASE_36[digit] + digits
    return digits or "0"


def _restored(path: str, session: Session) -> str:
    """Moves a transcript that was imported without its folder into its project's."""
    if session.cwd and path.startswith(_NO_PROJECT):
        return f"{folder(session.cwd)}/{path.removeprefix(_NO_PROJECT)}"
    return path


TARGET = Target(
    write,
    shell=("Bash", "command"),
    budget="120k",
    proven="2.1.358",
    file_names=FileNames(imported=lambda name: name, restored=_restored),
)
