"""Qwen Code: a chain of records in a file for each session, and before 0.4 Gemini CLI's chats."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_integer,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, entry
from ingest_worker.providers.formats import content, gemini_chats, gemini_parts, messages
from threadline.model import Relation

_RECORDS, _TRANSCRIPT, _LINK = "records", "records.jsonl", "parent.json"
_SIDE_FILES = ("title.json", "worktree.json", "pr.json", "meta.json")
_TYPED = ("", "mid_turn_user_message", "realtime_message")
# These may be written at any time, so their parents say nothing about the live branch.
_OFF_THE_CHAIN = ("session_artifact_", "session_sources_snapshot", "managed_session_")
_BOOKKEEPING = (
    *(
        "ui_telemetry",
        "rewind",
        "at_command",
        "user_text_elements",
        "branch_checkpoint",
        "turn_attempt",
    ),
    *("session_", "agent_", "goal_", "background_task_", "omni_"),
)


class Qwen(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for project in listing.folders(listing.root / "projects"):
            for folder in ("chats", "chats/archive"):
                yield from _sources(listing, project.name, Path(project, folder))
            for parent in listing.folders(Path(project, "subagents")):
                yield from _sources(listing, project.name, Path(parent), parent.name)
        for project in listing.folders(listing.root / "tmp"):
            cwd = listing.folder_named(project.name, gemini_chats.project_hash)
            yield from gemini_chats.sources(listing, project.path, cwd)

    def watched(self, root: Path) -> list[Path]:
        return [root / "projects", *root.glob("tmp/*/chats")]

    def read(self, reading: Reading) -> None:
        (_Transcript if reading.source.store == _RECORDS else gemini_chats.Chat)(reading).read()

    def place(self, sample: Sample) -> str | None:
        if gemini_chats.is_qwens(sample.document):
            return gemini_chats.place(sample, sample.document)
        for record in sample.records:
            if {"sessionId", "parentUuid"} <= record.keys() and "parts" in as_object(
                record.get("message")
            ):
                session = sample.file_name(record["sessionId"])
                if record.get("isSidechain") and record.get("agentId"):
                    return (
                        f"projects/-/subagents/{session}/"
                        f"agent-{sample.file_name(record['agentId'])}.jsonl"
                    )
                return f"projects/-/chats/{session}.jsonl"
        return None


def _sources(listing: Listing, project: str, folder: Path, parent: str = "") -> Iterator[Source]:
    present = {one.name: one for one in listing.entries(folder)}
    for name, found in present.items():
        if (stem := name.removesuffix(".jsonl")) == name or not (
            transcript := listing.file(found.path, _TRANSCRIPT)
        ):
            continue
        beside = [(present.get(f"{stem}.{side}"), side) for side in _SIDE_FILES]
        sides = [
            listing.file(one.path, side) for one, side in beside if one and not one.is_symlink()
        ]
        files = [transcript, *filter(None, sides)]
        # An agent's id is unique only within its session.
        native_id = f"{stem}-{parent[:8]}" if parent else stem
        link = [entry(folder, _LINK, parent)] if parent else []
        yield Source(f"{project}/{native_id}", native_id, [*files, *link], _RECORDS, rank=3)


class _State(Struct):
    live: dict[int, int] = field(default_factory=dict)
    """The live branch, in order: a hash of each record's id, and its number."""
    count: int = 0
    titles: list[tuple[int, str, bool]] = field(default_factory=list)
    """Each title on the live branch: its record's number, the text, and whether a
    person gave it.
    """
    unnamed: list[tuple[str, str]] = field(default_factory=list)
    """The name and made-up id of each call that came without an id and has no result yet."""


class _Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._state = reading, reading.state(_State)
        self._log = reading.session(reading.source.native_id)

    def read(self) -> None:
        reading, facts = self._reading, self._log.facts
        meta = as_object(reading.document("meta.json"))
        if parent := as_text(reading.document(_LINK)):
            facts.parent, facts.relation = parent, Relation.SUBAGENT
            facts.agent_type = as_text(meta.get("agentType"))
            facts.parent_call_id = as_text(meta.get("toolUseId"))
        elif reading.first_record(_TRANSCRIPT).get("sessionId") not in (
            None,
            reading.source.native_id,
        ):
            reason = (
                "its name is not its session's id, so Qwen Code ignores it;"
                " `threadline import` reads a copy of it"
                " from another folder"
            )
            reading.skipped(_TRANSCRIPT, reason)
            return
        reading.records(_TRANSCRIPT, self._add)
        named = as_text(as_object(reading.document("title.json")).get("displayName"))
        _, title, by_person = self._state.titles[-1] if self._state.titles else (0, named, False)
        facts.name, facts.title = title * by_person, title or as_text(meta.get("description"))

    def _add(self, record: Json) -> None:
        log = self._log
        key = as_text(record.get("uuid"))
        kind = record.get("type")
        subtype = record.get("subtype")
        if (subtype := as_text(subtype)).startswith(_OFF_THE_CHAIN):
            return
        self._follow(key, record, may_branch=subtype == "rewind" or (kind, subtype) == ("user", ""))
        log.at, log.inherited = as_time(record.get("timestamp")), bool(record.get("forkedFrom"))
        if cwd := as_text(record.get("cwd")):
            # Qwen Code resumes a session only from its latest folder.
            log.facts.moved, log.facts.cwd = log.facts.moved or log.facts.cwd not in ("", cwd), cwd
            log.work_in(cwd)
        log.facts.branch = as_text(record.get("gitBranch")) or log.facts.branch
        log.facts.copied_from = (
            as_text(as_object(record.get("forkedFrom")).get("sessionId")) or log.facts.copied_from
        )
        parts = content.blocks(as_object(record.get("message")).get("parts"))
        payload = as_object(record.get("systemPayload"))
        if kind == "user":
            self._add_request(key, subtype, parts, payload)
        elif kind == "assistant":
            self._add_reply(key, record, parts)
        elif kind == "tool_result":
            self._add_results(parts, as_object(record.get("toolCallResult")))
        elif kind == "system":
            self._add_system(key, subtype, payload)
        else:
            self._reading.unknown(kind)

    def _follow(self, key: str, record: Json, may_branch: bool) -> None:
        state, parent = self._state, fingerprint(record.get("parentUuid"))
        if fingerprint(key) not in state.live:
            is_reset = record.get("subtype") == "rewind" and record.get("parentUuid") is None
            if may_branch and (parent in state.live or is_reset):
                kept, undone = state.live.get(parent, -1), []
                while state.live and next(reversed(state.live.values())) > kept:
                    undone.append(state.live.popitem()[1])
                self._log.abandon(undone)
                state.titles = [title for title in state.titles if title[0] <= kept]
            state.live[fingerprint(key)] = state.count
            state.count += 1
        self._log.turn = state.live[fingerprint(key)]

    def _add_request(self, key: str, subtype: str, parts: list[Json], payload: Json) -> None:
        if subtype not in _TYPED:
            self._log.injected(key, content.text_of(parts), gemini_parts.attachments(parts))
            return
        typed, added = gemini_parts.split_request(parts)
        if (shown := as_text(payload.get("displayText")).strip()) and shown != typed:
            typed, added = shown, f"{typed.replace(shown, '', 1)}\n{added}".strip()
        self._log.prompt(key, typed, gemini_parts.attachments(parts))
        self._log.injected(key, added)

    def _add_reply(self, key: str, record: Json, parts: list[Json]) -> None:
        log = self._log
        log.facts.model = as_text(record.get("model")) or log.facts.model
        log.thinking(key, gemini_parts.text_of(parts, thought=True))
        log.reply(key, gemini_parts.text_of(parts), gemini_parts.attachments(parts))
        for call in as_objects([part.get("functionCall") for part in parts]):
            call_id = calls.add_call(log, call.get("id"), call.get("name"), call.get("args"))
            if not call.get("id"):
                self._state.unnamed.append((as_text(call.get("name")), call_id))
        if usage := as_object(record.get("usageMetadata")):
            sent = as_count(usage.get("promptTokenCount"))
            total = as_count(usage.get("totalTokenCount"))
            # Backends differ on whether candidates include thoughts.
            output = total - sent if total > sent else usage.get("candidatesTokenCount")
            log.usage(
                key, messages.tokens(sent, usage.get("cachedContentTokenCount"), 0, output, True)
            )

    def _add_results(self, parts: list[Json], outcome: Json) -> None:
        unnamed = self._state.unnamed
        for response in as_objects([part.get("functionResponse") for part in parts]):
            call_id = as_text(response.get("id") or outcome.get("callId"))
            if waiting := next((pair for pair in unnamed if pair[0] == response.get("name")), None):
                unnamed.remove(waiting)
                call_id = waiting[1]
            is_about_it = outcome.get("callId") in (None, call_id) or waiting
            gemini_parts.add_response(
                self._log, call_id, response, outcome if is_about_it else {}, parts
            )

    def _add_system(self, key: str, subtype: str, payload: Json) -> None:
        log = self._log
        if subtype == "custom_title":
            title = as_text(payload.get("customTitle"))
            self._state.titles.append((log.turn, title, payload.get("titleSource") != "auto"))
        elif subtype == "chat_compression":
            opening = next(iter(as_objects(payload.get("compressedHistory"))), {})
            before = as_integer(as_object(payload.get("info")).get("originalTokenCount"))
            log.compaction(key, gemini_parts.text_of(opening.get("parts")), tokens_before=before)
        elif subtype == "session_model":
            log.facts.model = (
                as_text(payload.get("modelId") or payload.get("model")) or log.facts.model
            )
        elif subtype == "parent_session":
            if not log.inherited:
                log.facts.parent = as_text(payload.get("parentSessionId"))
                log.facts.relation = Relation.SUBAGENT
        elif subtype == "slash_command":
            if payload.get("phase") != "result":
                log.injected(key, as_text(payload.get("rawCommand")))
        elif subtype == "turn_result":
            error = payload.get("error")
            log.notice(key, as_text(as_object(error).get("message") or error))
        elif not (subtype.startswith(_BOOKKEEPING) or subtype.endswith("_snapshot")):
            self._reading.unknown(f"system/{subtype}")


PROVIDER = Qwen
