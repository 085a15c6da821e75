"""Gemini CLI: a folder for each project, with its chats, a log of its prompts, and the chats saved
by name.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ingest_worker.provider_kit.json_values import (
    Json,
    as_object,
    as_objects,
    as_text,
    as_time,
    decode,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile, entry
from ingest_worker.providers.formats import gemini_chats
from ingest_worker.providers.formats.gemini_chats import PROJECT, Chat, project_hash

_PROMPTS, _SAVED = "prompts", "saved"
_PROMPT_LOG, _SAVED_CHAT = "logs.json", "checkpoint.json"


class Gemini(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        registered = as_object(
            as_object(listing.index(listing.root / "projects.json")).get("projects")
        )
        folders = {
            name: cwd
            for cwd, slug in registered.items()
            for name in (as_text(slug), project_hash(cwd))
        }
        for project in listing.folders(listing.root / "tmp"):
            cwd = _marked_folder(listing, project.name) or folders.get(project.name)
            cwd = cwd or listing.folder_named(project.name, project_hash)
            yield from gemini_chats.sources(listing, project.path, cwd)
            about = entry(project.path, PROJECT, {"cwd": cwd})
            for native_id, prompts in (
                listing.derived(Path(project, _PROMPT_LOG), _by_session) or {}
            ).items():
                yield Source(f"{project.name}/{native_id}", native_id, [prompts, about], _PROMPTS)
            for file in listing.files(project.path, ".json"):
                if (stem := Path(file.path).stem).startswith("checkpoint-"):
                    key, file.name = file.name, _SAVED_CHAT
                    yield Source(
                        key, f"{stem}-{project_hash(project.name)[:8]}", [file, about], _SAVED
                    )

    def watched(self, root: Path) -> list[Path]:
        return [root / "tmp"]

    def read(self, reading: Reading) -> None:
        chat = Chat(reading)
        if reading.source.store == _PROMPTS:
            prompts = reading.whole_document(_PROMPT_LOG, list)
            reading.each(
                _PROMPT_LOG,
                prompts,
                lambda logged: chat.add(logged | {"content": logged.get("message")}),
            )
        elif reading.source.store == _SAVED:
            saved = reading.whole_document(_SAVED_CHAT, object)
            chat.log.facts.name = unquote(
                reading.source.native_id.removeprefix("checkpoint-").rpartition("-")[0]
            )
            history = as_objects(as_object(saved).get("history", saved))
            reading.each(_SAVED_CHAT, history, lambda turn: chat.add(_as_message(turn)))
        else:
            chat.read()

    def place(self, sample: Sample) -> str | None:
        if gemini_chats.is_qwens(sample.document):
            return None
        if sample.items and {"sessionId", "messageId", "message"} <= sample.items[0].keys():
            return f"tmp/-/{_PROMPT_LOG}"
        history = as_objects(sample.document.get("history")) or sample.items
        if history and history[0].keys() == {"role", "parts"}:
            return f"tmp/-/checkpoint-{sample.file_name(None).removeprefix('checkpoint-')}.json"
        return gemini_chats.place(sample, sample.document or sample.first)


def _marked_folder(listing: Listing, project: str) -> str | None:
    marked = (
        listing.derived(listing.root / tree / project / ".project_root", _text)
        for tree in ("tmp", "history")
    )
    return next(filter(None, marked), None)


def _text(file: SourceFile, data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").strip()


def _by_session(file: SourceFile, data: bytes) -> dict[str, SourceFile]:
    """The logged prompts, by session.

    The log outlives the chats, and the earliest versions kept nothing else.
    """
    sessions = defaultdict(list)
    for logged in as_objects(decode(data)[0] if data.strip() else None):
        if (native_id := as_text(logged.get("sessionId"))) and as_time(logged.get("timestamp")):
            sessions[native_id].append(logged)
    return {
        native_id: entry(file.path, _PROMPT_LOG, prompts) for native_id, prompts in sessions.items()
    }


def _as_message(turn: Json) -> Json:
    return {
        "type": "gemini" if turn.get("role") == "model" else turn.get("role"),
        "content": turn.get("parts"),
    }


PROVIDER = Gemini
