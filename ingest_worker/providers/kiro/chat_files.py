"""The oldest IDE: a file for each execution, with all that the model was sent."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import Json, as_object, as_objects, as_text, as_time
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, entry
from ingest_worker.providers.formats import content, wrappers
from ingest_worker.providers.kiro import workspace_sessions
from ingest_worker.providers.kiro.names import real_model

STORE = "chat"
_CHAT, _PROJECT = "execution.chat", "project.json"
_INSTRUCTIONS = ("<identity>", "# System Prompt", "You are operating in a workspace")
_ASSENT = "I will follow these instructions."


def discover(listing: Listing) -> Iterator[Source]:
    for workspace in listing.folders(listing.root):
        chats = listing.files(workspace.path, ".chat")
        cwd = _folder_named(listing, workspace.name) if chats else ""
        for chat in chats:
            key, chat.name = chat.name, _CHAT
            project = entry(workspace.path, _PROJECT, {"cwd": cwd, "hash": workspace.name})
            yield Source(key, Path(key).stem, [chat, project], STORE)


def place(sample: Sample) -> str | None:
    is_ours = {"executionId", "chat"} <= sample.document.keys()
    return f"imported/{sample.file_name(None)}.chat" if is_ours else None


def read(reading: Reading) -> None:
    log, execution = reading.session(reading.source.native_id), reading.whole_document(_CHAT, dict)
    about, project = as_object(execution.get("metadata")), as_object(reading.document(_PROJECT))
    log.work_in(as_text(project.get("cwd")))
    log.facts.model = real_model(about.get("modelId"))
    log.facts.created_at = as_time(about.get("startTime")) or 0
    log.facts.updated_at = as_time(about.get("endTime")) or 0
    said_so_far = fingerprint(project.get("hash"))

    def add(message: Json) -> None:
        nonlocal said_so_far
        role, text = message.get("role"), content.text_of(message.get("content")).strip()
        if role == "tool" or (role == "human" and text.startswith(_INSTRUCTIONS)):
            log.injected("", text)
        elif role == "human":
            typed, context = wrappers.inside(text, "kiro-ide-message")
            environment, typed = wrappers.inside(typed or context, "EnvironmentContext")
            log.injected("", context if "<kiro-ide-message>" in text else environment)
            log.prompt("", typed)
            said_so_far = fingerprint(said_so_far, typed)
        elif role != "bot":
            reading.unknown(role)
        elif text not in ("", _ASSENT):
            # A later execution repeats the turns before it, and does not say whose they were.
            said_so_far = fingerprint(said_so_far, text)
            log.landmark(said_so_far)
            log.reply("", text)

    reading.each(_CHAT, as_objects(execution.get("chat")), add)


def _folder_named(listing: Listing, name: str) -> str:
    for workspace in listing.folders(listing.root / workspace_sessions.FOLDER):
        for session in workspace_sessions.index_of(listing, workspace.path):
            if _hashed(folder := as_text(session.get("workspaceDirectory"))) == name:
                return folder
    return listing.folder_named(name, _hashed)


def _hashed(folder: str) -> str:
    return sha256(folder.encode()).hexdigest()[:32]
