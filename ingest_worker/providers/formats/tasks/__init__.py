"""The task folders of Cline, and of Roo, which began as its fork."""

from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, entry
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.formats.session_folders import files_in
from ingest_worker.providers.formats.tasks import screen
from ingest_worker.providers.formats.tasks.conversation import Conversation
from threadline.model import Relation

_API, _OLDEST, _SCREEN = "api_conversation_history.json", "claude_messages.json", "ui_messages.json"
_ITEM, _METADATA = "history_item.json", "task_metadata.json"
_STORES = {"task": (_API, 2), "oldest-task": (_OLDEST, 1), "task-screen": (_SCREEN, 0)}
_KEPT = {_API, _OLDEST, _SCREEN, _ITEM, _METADATA}
_ROO_MARKS = (b"# Current Workspace Directory", b"<slug>")


def discover(listing: Listing, index: Path, items: object) -> Iterator[Source]:
    """The tasks under a root.

    `items` are the entries of the history list, which is the file `index`.
    """
    by_id = {str(item.get("id")): item for item in as_objects(items)}
    for folder in listing.folders(listing.root / "tasks"):
        files = files_in(listing, folder.path, _KEPT.__contains__)
        if _ITEM not in files and folder.name in by_id:
            files[_ITEM] = entry(index, _ITEM, by_id[folder.name])
        for store, (name, rank) in _STORES.items():
            if name in files:
                yield Source(
                    folder.name, folder.name, [files.pop(name), *files.values()], store, rank
                )
                break


def read(reading: Reading) -> None:
    name = _STORES[reading.source.store][0]
    log, records = reading.session(reading.source.native_id), reading.whole_document(name, list)
    item = as_object(reading.document(_ITEM))
    _describe(log, item, as_object(reading.document(_METADATA)))
    log.facts.created_at = (
        as_time(reading.source.native_id) or 0
    )  # An id that is a number is the starting time.
    if name == _SCREEN or any(map(screen.is_row, as_objects(records[:1]))):
        reading.each(name, screen.settled(as_objects(records)), screen.Screen(log).add)
        return
    rows, has_screen = as_objects(reading.document(_SCREEN)), _SCREEN in reading.names()
    conversation = Conversation(reading, log, screen.requests(rows) if has_screen else None)
    reading.each(name, records, conversation.add)
    conversation.finish(screen.last_answer(rows))
    if not (has_screen or conversation.has_usage):
        tokens = messages.tokens_in(item, screen.TOKEN_NAMES)
        log.usage("total", tokens, as_amount(item.get("totalCost")), is_total=True)


def place(sample: Sample, is_roo: bool) -> str | None:
    first = next(iter(sample.items), {})
    if screen.is_row(first):
        name = _SCREEN
    elif first.get("role") == "user" and content.text_of(first.get("content")).startswith(
        ("<task>", "<user_message>")
    ):
        name = _API
    else:
        return None
    is_in_roo = any("roo-cline" in part or part == ".vscode-mock" for part in sample.path.parts)
    marks = (b"apiProtocol",) if name == _SCREEN else _ROO_MARKS
    if is_roo != (is_in_roo or any(mark in sample.head for mark in marks)):
        return None
    return f"tasks/{sample.file_name(sample.name in _KEPT and sample.path.parent.name)}/{name}"


def _describe(log: SessionLog, item: Json, metadata: Json) -> None:
    facts, models = log.facts, as_objects(metadata.get("model_usage"))
    log.work_in(as_text(item.get("cwdOnTaskInitialization") or item.get("workspace")))
    facts.model = as_text(item.get("modelId") or (models and models[-1].get("model_id")))
    facts.updated_at = as_time(item.get("ts")) or 0
    if parent := as_text(item.get("parentTaskId")):
        facts.parent = parent
        facts.relation = Relation.SUBAGENT
        facts.agent_type = as_text(item.get("mode"))
