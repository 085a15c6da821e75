"""GitHub Copilot: the CLI's event logs, and the chats that VS Code keeps for each workspace."""

import re
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit.json_values import BadRecord, as_object, as_objects, as_text
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile, entry
from ingest_worker.providers.copilot import chat, events, first_cli
from ingest_worker.providers.formats.wrappers import workspace_folder
from threadline.text import well_formed

_WORKSPACE = "workspace.json"
_CHATS, _TRANSCRIPTS = "chatSessions", "GitHub.copilot-chat/transcripts"
_CHATS_WITHOUT_FOLDER = (
    "globalStorage/emptyWindowChatSessions",
    "globalStorage/transferredChatSessions",
)
# From the least to the best, each with the name of its main file.
_STORES = {
    "first-cli": first_cli.DOCUMENT,
    "transcript": events.EVENTS,
    "chat": chat.DOCUMENT,
    "chat-log": chat.LOG,
    "flat-events": events.EVENTS,
    "events": events.EVENTS,
}
_FIRST_CLI_NAME = re.compile(r"session_(.+?)(?:_\d+)?")


class Copilot(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        yield from _cli_sources(listing)
        yield from _editor_sources(listing)

    def watched(self, root: Path) -> list[Path]:
        # Other extensions write to a workspace's storage all day.
        # A new window shows in `storage.json`.
        workspaces = [
            one / name
            for one in root.glob("workspaceStorage/*/")
            for name in (_CHATS, _TRANSCRIPTS)
        ]
        names = (
            "session-state",
            "history-session-state",
            "globalStorage/storage.json",
            *_CHATS_WITHOUT_FOLDER,
        )
        return [*(root / name for name in names), *workspaces]

    def read(self, reading: Reading) -> None:
        log, store = reading.session(reading.source.native_id), reading.source.store
        about = as_object(reading.document(_WORKSPACE))
        log.work_in(as_text(about.get("cwd")))
        if store == "first-cli":
            first_cli.read(reading)
        elif store in ("chat", "chat-log"):
            chat.read(reading)
        else:
            events.Events(reading).read()
        facts = log.facts
        facts.title = as_text(about.get("name") or about.get("summary")) or facts.title
        facts.name = facts.title if about.get("user_named") == "true" else facts.name
        facts.branch = facts.branch or as_text(about.get("branch"))

    def place(self, sample: Sample) -> str | None:
        first, document = sample.first, sample.document
        if first.get("type") == "session.start" and "sessionId" in as_object(first.get("data")):
            return f"session-state/{sample.file_name(first['data']['sessionId'])}/events.jsonl"
        if first.get("kind") == 0 and "requests" in as_object(first.get("v")):
            return (
                f"{_CHATS_WITHOUT_FOLDER[0]}/{sample.file_name(first['v'].get('sessionId'))}.jsonl"
            )
        if any(
            {"message", "response"} <= request.keys()
            for request in as_objects(document.get("requests"))
        ):
            return f"{_CHATS_WITHOUT_FOLDER[0]}/{sample.file_name(document.get('sessionId'))}.json"
        if {"sessionId", "chatMessages"} <= document.keys():
            return f"history-session-state/session_{sample.file_name(document['sessionId'])}_0.json"
        return None


def _source(file: SourceFile, native_id: str, store: str, *sides: SourceFile | None) -> Source:
    key, file.name = file.name, _STORES[store]
    return Source(key, native_id, [file, *filter(None, sides)], store, list(_STORES).index(store))


def _cli_sources(listing: Listing) -> Iterator[Source]:
    for folder in listing.folders(listing.root / "session-state"):
        if file := listing.file(Path(folder, "events.jsonl")):
            about = listing.derived(Path(folder, "workspace.yaml"), _yaml_fields)
            paths = [
                Path(folder, "plan.md"),
                *map(Path, listing.walk(Path(folder, "checkpoints"), links=False)),
            ]
            notes = [
                listing.file(path)
                for path in paths
                if path.suffix == ".md" and not path.is_symlink()
            ]
            yield _source(file, folder.name, "events", about, *notes)
    for file in listing.files(listing.root / "session-state", ".jsonl"):
        yield _source(file, Path(file.path).stem, "flat-events")
    for file in listing.files(listing.root / "history-session-state", ".json"):
        stem = Path(file.path).stem
        yield _source(
            file, named[1] if (named := _FIRST_CLI_NAME.fullmatch(stem)) else stem, "first-cli"
        )


def _editor_sources(listing: Listing) -> Iterator[Source]:
    for folder in _CHATS_WITHOUT_FOLDER:
        for file in listing.files(listing.root / folder, ".json", ".jsonl"):
            yield _source(file, Path(file.path).stem, _chat_store(file))
    for workspace in listing.folders(listing.root / "workspaceStorage"):
        found = [
            (file, _chat_store(file))
            for file in listing.files(Path(workspace, _CHATS), ".json", ".jsonl")
        ]
        found += [
            (file, "transcript") for file in listing.files(Path(workspace, _TRANSCRIPTS), ".jsonl")
        ]
        if found:
            path = Path(workspace, _WORKSPACE)
            about = entry(
                path, _WORKSPACE, {"cwd": workspace_folder(as_object(listing.index(path)))}
            )
            yield from (_source(file, Path(file.path).stem, store, about) for file, store in found)


def _chat_store(file: SourceFile) -> str:
    return "chat-log" if file.path.endswith(".jsonl") else "chat"


def _yaml_fields(file: SourceFile, data: bytes) -> SourceFile:
    """The texts in workspace.yaml, each as one line."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # The base loader leaves dates and numbers as they were written.
        written = YAML(typ="base").load(data.decode("utf-8-sig", "replace"))
    except (YAMLError, ValueError, RecursionError):
        raise BadRecord("malformed YAML") from None
    fields = {}
    for name, value in as_object(written).items():
        text = " ".join(line.strip() for line in as_text(value).splitlines() if line.strip())
        fields[str(name)] = "" if text in ("null", "~") else well_formed(text)
    return entry(file.path, _WORKSPACE, fields)


PROVIDER = Copilot
