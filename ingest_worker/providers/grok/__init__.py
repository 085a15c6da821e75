"""Grok: a folder per session, with a log of everything and a copy of what the model sees."""

import re
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit.json_values import Json, as_list, as_object, as_text, as_time
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats.session_folders import files_in
from ingest_worker.providers.grok.chat import CHAT, Chat
from ingest_worker.providers.grok.updates import UPDATES, Updates
from threadline.model import Relation

_KEPT = {
    *(
        UPDATES,
        CHAT,
        "summary.json",
        "rewind_points.jsonl",
        "usage.json",
        "signals.json",
        "prompt_context.json",
    ),
    *("plan.json", "plan.md", "subagents", "compaction", "compaction_checkpoints", "terminal"),
}


class Grok(Provider):
    child_pattern = re.compile(rb'"child_session_id"\s*:\s*"([\w-]+)"')

    def discover(self, listing: Listing) -> Iterator[Source]:
        for project in listing.folders(listing.root / "sessions"):
            for folder in listing.folders(project.path):
                files = files_in(listing, folder.path, _KEPT.__contains__)
                key = listing.relative(folder.path)
                if UPDATES in files and files[UPDATES].size:
                    yield Source(
                        key, folder.name, [files.pop(UPDATES), *files.values()], "updates", 1
                    )
                elif CHAT in files:
                    yield Source(key, folder.name, [files.pop(CHAT), *files.values()], "chat")

    def watched(self, root: Path) -> list[Path]:
        return [root / "sessions"]

    def read(self, reading: Reading) -> None:
        log = reading.session(reading.source.native_id)
        summary = as_object(reading.document("summary.json"))
        _describe(log, summary)
        if reading.source.store == "updates":
            Updates(reading, log).read()
        else:
            log.facts.updated_at = (
                as_time(summary.get("last_active_at") or summary.get("updated_at")) or 0
            )
            reading.records(CHAT, Chat(reading, log).add)

    def place(self, sample: Sample) -> str | None:
        params = as_object(sample.first.get("params"))
        if "timestamp" in sample.first and "sessionUpdate" in as_object(params.get("update")):
            return f"sessions/-/{sample.file_name(params.get('sessionId'))}/{UPDATES}"
        if any(
            row.keys() & {"prompt_index", "synthetic_reason", "model_id"}
            for row in sample.records
            if _is_row(row)
        ):
            return (
                f"sessions/-/{sample.file_name(sample.name == CHAT and sample.path.parent.name)}/"
                f"{CHAT}"
            )
        return None


def _is_row(record: Json) -> bool:
    return "content" in record and (record.get("type") or record.get("role")) in (
        "user",
        "assistant",
    )


def _describe(log: SessionLog, summary: Json) -> None:
    facts, parent = log.facts, as_text(summary.get("parent_session_id"))
    log.work_in(as_text(as_object(summary.get("info")).get("cwd")))
    facts.created_at = as_time(summary.get("created_at")) or 0
    facts.branch = as_text(summary.get("head_branch"))
    facts.remote = as_text(next(iter(as_list(summary.get("git_remotes"))), ""))
    # This may be an alias from the settings; a prompt names the real model.
    facts.model = facts.model or as_text(summary.get("current_model_id"))
    facts.title = as_text(summary.get("generated_title") or summary.get("session_summary"))
    facts.name = facts.title if summary.get("title_is_manual") else ""
    facts.headless = summary.get("session_kind") == "headless"
    if as_text(summary.get("session_kind")).startswith("subagent"):
        facts.parent = parent
        facts.relation = Relation.SUBAGENT
        facts.agent_type = as_text(summary.get("agent_name"))
    if summary.get("forked_at") or not facts.parent:
        facts.copied_from = parent


PROVIDER = Grok
