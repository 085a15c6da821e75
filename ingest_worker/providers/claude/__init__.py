"""Claude Code: one JSON Lines file per session or sub-agent, with side files in a
folder beside it.
"""

from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit.json_values import as_object
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile
from ingest_worker.providers.claude.transcript import Transcript

_DESKTOP_ROOT = "local-agent-mode-sessions"
_DESKTOP_DEPTH = 6


class Claude(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for projects in _project_trees(listing):
            backups = {
                entry.name: entry.path
                for entry in listing.entries(projects.parent / "file-history")
            }
            for project in listing.entries(projects):
                yield from _project_sources(listing, project.path, backups)

    def watched(self, root: Path) -> list[Path]:
        return [root] if root.name in (_DESKTOP_ROOT, "projects") else [root / "projects"]

    def read(self, reading: Reading) -> None:
        Transcript(reading).read()

    def place(self, sample: Sample) -> str | None:
        named = next(
            (
                r
                for r in sample.records
                if "sessionId" in r and "parentUuid" in r and "message" in r
            ),
            None,
        )
        if not named or "content" not in as_object(named["message"]):
            return None
        if named.get("isSidechain") and named.get("agentId"):
            parent, child = sample.file_name(named["sessionId"]), sample.file_name(named["agentId"])
            return f"projects/-/{parent}/subagents/agent-{child}.jsonl"
        return (
            "projects/-/"
            f"{sample.file_name(sample.records[-1].get('sessionId', named['sessionId']))}.jsonl"
        )


def _project_trees(listing: Listing) -> list[Path]:
    root = listing.root
    if root.name != _DESKTOP_ROOT:
        return [root if root.name == "projects" else root / "projects"]
    trees, level = [], [str(root)]
    for _ in range(_DESKTOP_DEPTH):
        folders = [
            entry
            for path in level
            for entry in listing.entries(path)
            if entry.is_dir(follow_symlinks=False)
        ]
        trees += [Path(entry.path) for entry in folders if entry.name == "projects"]
        level = [
            entry.path
            for entry in folders
            if entry.name not in ("projects", "node_modules", "outputs")
        ]
    return trees


def _project_sources(listing: Listing, project: str, backups: dict[str, str]) -> Iterator[Source]:
    entries = listing.entries(project)
    sidecars: dict[str, list[SourceFile]] = {}
    for folder in entries:
        if folder.is_dir(follow_symlinks=False) and folder.name != "memory":
            files = {file.name: file for file in _files_below(listing, folder.path)}
            for name in [name for name in files if _is_subagent(name)]:
                meta = files.pop(name.removesuffix(".jsonl") + ".meta.json", None)
                yield _source(files.pop(name), [meta] if meta else [])
            sidecars[folder.name] = list(files.values())
    for entry in entries:
        stem = entry.name.removesuffix(".jsonl")
        if stem != entry.name and (transcript := listing.file(entry.path)):
            saved = _files_below(listing, backups[stem]) if stem in backups else []
            yield _source(transcript, [*sidecars.get(stem, []), *saved])


def _files_below(listing: Listing, folder: str) -> list[SourceFile]:
    # A side file that is a link could lead anywhere on the machine.
    return [file for path in listing.walk(folder, links=False) if (file := listing.file(path))]


def _is_subagent(name: str) -> bool:
    return (
        "/subagents/" in name
        and name.rpartition("/")[2].startswith("agent-")
        and name.endswith(".jsonl")
    )


def _source(transcript: SourceFile, sidecars: list[SourceFile]) -> Source:
    native_id = transcript.name.rpartition("/")[2].removesuffix(".jsonl").removeprefix("agent-")
    return Source(transcript.name, native_id, [transcript, *sidecars])


PROVIDER = Claude
