"""Kimi Code, and the kimi-cli that it replaced. Their formats are unrelated."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ingest_worker.provider_kit.json_values import (
    BadRecord,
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
from ingest_worker.providers.formats.session_folders import files_in, md5_name
from ingest_worker.providers.kimi.cli import CONTEXT, CONTEXT_NAME, CliSession
from ingest_worker.providers.kimi.code import CodeAgent
from ingest_worker.providers.kimi.common import (
    ABOUT,
    MAIN,
    MIGRATED_PREFIX,
    STATE,
    WIRE,
    agent_id,
    session_id,
)

_FLAT_NAME = re.compile(r"(.+?)((?:_sub)?(?:_\d+)?\.jsonl)")
# A migrated copy lacks times, tokens and compacted turns, so it is primary only once it has been
# continued.
_UNUSED_COPY, _CLI, _CODE = range(3)


class Kimi(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for project in listing.folders(listing.root / "sessions"):
            if project.name.startswith("wd_"):
                yield from _code_sources(listing, project.path)
            else:
                yield from _cli_sources(
                    listing, project.path, _cli_folder(listing, project.name.rpartition("_")[2])
                )
        yield from _cli_sources(listing, str(listing.root / "imported_sessions"), "")

    def watched(self, root: Path) -> list[Path]:
        return [root / "sessions", root / "imported_sessions"]

    def read(self, reading: Reading) -> None:
        (CodeAgent if reading.source.store == "code" else CliSession)(reading).read()

    def place(self, sample: Sample) -> str | None:
        first, folder = sample.first, sample.path.parent
        if first.get("type") == "metadata" and first.keys() >= {"protocol_version", "created_at"}:
            if folder.parent.name == "agents":
                return (
                    f"sessions/wd_/{sample.file_name(folder.parent.parent.name)}/agents/"
                    f"{folder.name}/{WIRE}"
                )
            name = sample.file_name(f"session_{first['created_at']}")
            return f"sessions/wd_/{name}/agents/{MAIN}/{WIRE}"
        if any(
            record.get("role") in ("_checkpoint", "_system_prompt") for record in sample.records
        ):
            return (
                f"imported_sessions/{sample.file_name(sample.name == CONTEXT and folder.name)}/"
                f"{CONTEXT}"
            )
        return None


def _code_sources(listing: Listing, project: str) -> Iterator[Source]:
    folders = listing.derived(listing.root / "session_index.jsonl", _indexed_folders) or {}
    for session in listing.folders(project):
        state, native_id = listing.file(Path(session.path, STATE), STATE), session_id(session.name)
        is_unused = session.name.startswith(MIGRATED_PREFIX) and _is_unused_copy(
            listing, Path(session.path, STATE)
        )
        for agent in listing.folders(Path(session.path, "agents")):
            files = files_in(
                listing, agent.path, {WIRE, "tool-results", "plans", "blobs"}.__contains__
            )
            if wire := files.pop(WIRE, None):
                about = {
                    "session": session.name,
                    "agent": agent.name,
                    "cwd": folders.get(session.name, ""),
                }
                listed = [
                    wire,
                    entry(wire.path, ABOUT, about),
                    *filter(None, [state]),
                    *files.values(),
                ]
                rank = _UNUSED_COPY if is_unused else _CODE
                yield Source(
                    listing.relative(agent.path),
                    agent_id(native_id, agent.name),
                    listed,
                    "code",
                    rank,
                )


def _indexed_folders(file: SourceFile, data: bytes) -> dict[str, str]:
    folders = {}
    for line in data.splitlines():
        with suppress(BadRecord):
            if folder := as_text((row := as_object(decode(line)[0])).get("workDir")):
                folders[as_text(row.get("sessionId"))] = folder
    return folders


def _is_unused_copy(listing: Listing, path: Path) -> bool:
    state = as_object(listing.index(path))
    imported = as_time(as_object(state.get("custom")).get("imported_at"))
    updated = as_time(state.get("updatedAt"))
    return bool(imported and updated and updated <= imported)


def _cli_folder(listing: Listing, digest: str) -> str:
    work_dirs = as_objects(as_object(listing.index(listing.root / "kimi.json")).get("work_dirs"))
    paths = (as_text(work_dir.get("path")) for work_dir in work_dirs)
    return next((path for path in paths if md5_name(path) == digest), "") or listing.folder_named(
        digest, md5_name
    )


def _cli_sources(listing: Listing, project: str, cwd: str) -> Iterator[Source]:
    sessions: dict[str, dict[str, SourceFile]] = defaultdict(dict)
    for found in listing.entries(project):
        flat = _FLAT_NAME.fullmatch(found.name)
        if flat and (file := listing.file(found.path, f"context{flat[2]}")):
            sessions[flat[1]].setdefault(file.name, file)
        elif found.is_dir():
            sessions[found.name] |= files_in(listing, found.path, _is_cli_history)
            for child in listing.folders(Path(found.path, "subagents")):
                files = files_in(listing, child.path, _is_cli_history)
                about = {"cwd": cwd, "parent": found.name}
                yield from _cli_source(
                    listing.relative(child.path), agent_id(found.name, child.name), files, about
                )
    for name, files in sessions.items():
        yield from _cli_source(f"{listing.relative(project)}/{name}", name, files, {"cwd": cwd})


def _is_cli_history(name: str) -> bool:
    return name in (WIRE, STATE, "meta.json") or (
        name.startswith("context") and name.endswith(".jsonl")
    )


def _cli_source(
    key: str, native_id: str, files: dict[str, SourceFile], about: Json
) -> Iterator[Source]:
    if name := next(filter(CONTEXT_NAME.fullmatch, sorted(files)), None):
        main = files.pop(name)
        yield Source(
            key, native_id, [main, entry(main.path, ABOUT, about), *files.values()], "cli", _CLI
        )


PROVIDER = Kimi
