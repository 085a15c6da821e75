"""Turns the records of one Claude Code transcript into events."""

import posixpath
import re

from msgspec import Struct, field

from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_amount,
    as_integer,
    as_object,
    as_objects,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import SourceFile, file_at
from ingest_worker.providers.claude import attachments, prompts, tools, usage, workflows
from ingest_worker.providers.claude.chain import Chain
from ingest_worker.providers.claude.prompts import LocalCommand
from ingest_worker.providers.claude.repeats import Repeats, RepeatState
from ingest_worker.providers.formats import content, worktrees
from threadline.model import Backup, Kind, Origin, Relation

_BOOKKEEPING = re.compile(
    r"api-request.*|agent-(name|color|setting)|atis-latch|attribution-snapshot|bridge-session"
    r"|call-started|continued-in|frame-link|last-prompt|mode|permission-mode|pr-link|progress"
    r"|queue-operation|result|started|tag|tools-used|worktree-state"
)
_SILENT_BLOCKS = ("redacted_thinking", "fallback", "image", "document")
_ERROR_AS_SUMMARY = re.compile(
    r"API Error|Invalid API key|Please run /login|Credit balance|limit reached"
)
# These sub-agents open with a copy of their parent's conversation.
_REPLAYING_AGENTS = ("agent-aside_question", "agent-acompact", "agent-aprompt_suggestion")
_INLINE_REMEMBERED = 64


class _State(Struct):
    chain: Chain = field(default_factory=Chain)
    tasks: tools.Tasks = field(default_factory=dict)
    spoke: bool = False
    """The file's own conversation has begun, so sidechain records belong to sub-agents."""
    prompt: int | None = None
    """The prompt that has no reply yet."""
    boundary: str = ""
    """The compaction whose summary is still to come."""
    briefs: dict[int, tuple[str, str, str]] = field(default_factory=dict)
    """The call, description and agent type of each recent delegation, by its prompt."""
    inline: dict[str, str] = field(default_factory=dict)
    """The sub-agent that each recent sidechain record belongs to."""
    launches: workflows.Launches = field(default_factory=dict)
    repeats: RepeatState = field(default_factory=RepeatState)
    command: LocalCommand = field(default_factory=LocalCommand)


class Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._name = reading.source.key
        self._state = reading.state(_State)
        self._main = reading.session(reading.source.native_id)
        self._repeats = Repeats(reading, self._state.repeats)
        self._is_subagent = posixpath.basename(self._name).startswith("agent-")
        self._stem = self._name.removesuffix(".jsonl")
        self._session_folder, nested, _ = self._stem.partition("/subagents/")
        self._main.facts.folder = posixpath.dirname(self._name)
        if self._is_subagent and not self._main.facts.relation:
            self._main.facts.relation = Relation.SUBAGENT
            self._main.facts.parent = posixpath.basename(self._session_folder) if nested else ""
            # Version 2.0 left warm-up agents beside every session; a real one is named by its
            # parent.
            self._main.facts.only_if_delegated = not nested

    def read(self) -> None:
        self._reading.records(self._name, self._record)
        facts = self._main.facts
        if self._is_subagent:
            meta = as_object(self._reading.document(f"{self._stem}.meta.json"))
            if posixpath.basename(self._name).startswith(_REPLAYING_AGENTS):
                facts.copied_from = facts.parent
            facts.title = as_text(meta.get("description"))
            facts.agent_type = as_text(meta.get("agentType"))
            facts.parent_call_id = as_text(meta.get("toolUseId"))
        elif named := as_object(self._reading.document(f"{self._stem}/custom-title.json")).get(
            "customTitle"
        ):
            facts.name = as_text(named)
        if self._state.spoke and not self._is_subagent:
            workflows.read_side_files(self._reading, self._main, self._stem, self._state.launches)

    def _record(self, record: Json) -> None:
        kind, facts = as_text(record.get("type")), self._main.facts
        at = as_time(record.get("timestamp"))
        facts.created_at = facts.created_at or at or 0
        if kind in ("user", "assistant", "system", "attachment"):
            self._conversation(kind, record, at)
        elif kind == "custom-title":
            facts.name = as_text(record.get("customTitle"))
        elif kind == "ai-title":
            facts.title = as_text(record.get("aiTitle"))
        elif kind == "summary":
            if (title := as_text(record.get("summary"))) and not _ERROR_AS_SUMMARY.search(title):
                self._reading.caption(facts.folder, as_text(record.get("leafUuid")), title)
        elif kind == "relocated":
            worktrees.move_to(self._main, as_text(record.get("relocatedCwd")))
        elif kind == "cost-state":
            facts.usd = as_amount(record.get("totalCostUSD"))
        elif kind.startswith("file-history-"):
            self._note_backups(record)
        elif not _BOOKKEEPING.fullmatch(kind):
            self._reading.unknown(kind or "(no type)")

    def _note_backups(self, record: Json) -> None:
        tracked = as_object(as_object(record.get("snapshot")).get("trackedFileBackups"))
        for path, backup in {
            **tracked,
            as_text(record.get("trackingPath")): record.get("backup"),
        }.items():
            if path and isinstance(backup, dict):
                at = (
                    as_time(backup.get("backupTime") or record.get("timestamp"))
                    or self._main.at
                    or 0
                )
                known = self._main.facts.backups.setdefault(
                    self._main.absolute(path, self._main.facts.cwd), []
                )
                # Every snapshot lists every file again.
                if (name := as_text(backup.get("backupFileName"))) not in [
                    one.name for one in known
                ]:
                    known.append(Backup(at, name))

    def _conversation(self, kind: str, record: Json, at: int | None) -> None:
        key = as_text(record.get("uuid")) or str(fingerprint(at, record.get("message")))
        if self._repeats.is_copy(key, at):
            return
        if meant := self._state.repeats.stands_for.get(as_text(record.get("parentUuid"))):
            record["parentUuid"] = meant
        log = self._log_for(record, key)
        log.at = at
        if entrypoint := as_text(record.get("entrypoint")):
            log.facts.headless = entrypoint.startswith("sdk")
        log.work_in(as_text(record.get("cwd")))
        log.facts.branch = as_text(record.get("gitBranch")) or log.facts.branch
        if self._is_subagent and not log.facts.parent:
            log.facts.parent = as_text(record.get("sessionId"))
        # A fork stamps the replies that it copied with the session that requested them.
        requester = as_text(record.get("requestSessionId"))
        log.inherited = requester not in (
            "",
            record.get("sessionId"),
            self._reading.source.native_id,
        )
        if log.inherited:
            log.facts.copied_from = requester
        if log is self._main:
            self._follow_chain(kind, record, key)
        if kind == "user":
            self._user(log, record, key)
        elif kind == "assistant":
            self._assistant(log, record, key)
        elif kind == "system":
            self._system(log, record, key)
        else:
            self._attachment(log, record, key)

    def _log_for(self, record: Json, key: str) -> SessionLog:
        """The log of the session that a record belongs to.

        Version 1.0 wrote sub-agents into their parent's file, each as a chain with a root of its
        own.
        """
        state = self._state
        if self._is_subagent or not (record.get("isSidechain") and state.spoke):
            state.spoke = state.spoke or not record.get("isSidechain")
            return self._main
        parent = as_text(record.get("parentUuid"))
        latest = next(reversed(state.inline.values()), key)
        child = as_text(record.get("agentId")) or state.inline.get(
            parent, latest if parent else key
        )
        state.inline = dict([*state.inline.items(), (key, child)][-_INLINE_REMEMBERED:])
        log = self._reading.session(child)
        if not log.facts.relation:
            log.facts.relation, log.facts.parent = Relation.SUBAGENT, self._reading.source.native_id
            task = fingerprint(*content.texts(as_object(record.get("message")).get("content")))
            brief = state.briefs.get(task, ("", "", ""))
            log.facts.parent_call_id, log.facts.title, log.facts.agent_type = brief
        return log

    def _follow_chain(self, kind: str, record: Json, key: str) -> None:
        body = as_object(record.get("message")).get("content")
        asks = (
            kind == "user"
            and not (record.get("isMeta") or record.get("isCompactSummary"))
            and not any(block.get("type") == "tool_result" for block in as_objects(body))
        )
        parent: str | None = as_text(record.get("parentUuid"))
        is_root = record.get("parentUuid", "") is None
        if is_root and (
            kind == "attachment" or (asks and prompts.split(content.texts(body)).is_request)
        ):
            parent = None
        role = "other"
        if asks:
            role = "prompt"
        elif kind == "assistant":
            role = "reply"
        self._state.chain.visit(self._main, key, parent, role)

    def _user(self, log: SessionLog, record: Json, key: str) -> None:
        body = required_object(record, "message").get("content")
        if not isinstance(body, str | list | dict):
            raise BadRecord("the message has no content")
        blocks = content.blocks(body)
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            details = record.get("toolUseResult") if len(results) == 1 else None
            tools.add_result(
                log, block, record if len(results) == 1 else {}, self._state.tasks, self._spilled
            )
            workflows.note_launch(
                log, as_text(block.get("tool_use_id")), as_object(details), self._state.launches
            )
        rest = [block for block in blocks if block.get("type") != "tool_result"]
        if results and not (rest or record.get("isCompactSummary")):
            return
        text = content.text_of(rest)
        if record.get("isCompactSummary") or (
            text.startswith(prompts.SUMMARY_OPENING) and "origin" not in record
        ):
            self._summary(log, key, prompts.summary(text))
        elif any(
            map(_loads_tools, results)
        ):  # The program adds a word, since the result itself has none.
            log.injected(key, text)
        else:
            self._prompt(log, record, key, rest)

    def _prompt(self, log: SessionLog, record: Json, key: str, blocks: list[Json]) -> None:
        texts, media = content.texts(blocks), content.attachments(blocks)
        flagged = prompts.is_flagged_injected(record)
        parts = prompts.Parts("\n".join(texts), "") if flagged else prompts.split(texts)
        injected, typed = parts.injected, parts.typed
        self._state.command.note_message(key, parts, is_meta=bool(record.get("isMeta")))
        if self._is_subagent:
            frame, typed = workflows.unframed(typed)
            injected = "\n".join(filter(None, [injected, frame]))
        origin = Origin.AGENT if prompts.is_teammates_report(injected) else Origin.INJECTED
        log.message(f"{key}:context", Kind.USER, origin, injected, media if flagged else [])
        if "<task-notification>" in injected:
            tools.note_background_exit(log, injected)
        if flagged or not (typed or media):
            return
        if parts.is_local:
            log.message(key, Kind.USER, Origin.INJECTED, typed)
            return
        delegated = log.facts.relation == Relation.SUBAGENT or record.get("isSidechain")
        log.message(key, Kind.USER, Origin.AGENT if delegated else Origin.HUMAN, typed, media)
        if not delegated:
            self._state.prompt = fingerprint(typed)
        elif log.turn <= 1:
            log.facts.only_if_delegated = typed == "Warmup"

    def _summary(self, log: SessionLog, key: str, text: str) -> None:
        if self._state.boundary:
            log.amend(self._state.boundary, text=text)
        else:
            log.compaction(key, text)
        self._state.boundary = ""

    def _assistant(self, log: SessionLog, record: Json, key: str) -> None:
        message, state = required_object(record, "message"), self._state
        model, reply_id = as_text(message.get("model")), as_text(message.get("id"))
        if model == "<synthetic>" or record.get("isApiErrorMessage"):
            log.message(key, Kind.SYSTEM, Origin.INJECTED, content.text_of(message.get("content")))
            return
        log.facts.model = model or log.facts.model
        if (
            log is self._main
            and (request := state.command.take_request())
            and not self._is_subagent
        ):
            log.amend(request, origin=Origin.HUMAN)
        if state.prompt is not None and reply_id and log is self._main:
            log.landmark(state.prompt, reply_id)
            state.prompt = None
        for block in content.blocks(message.get("content")):
            self._reply_block(log, block, key)
        usage.add(log, record, key)

    def _reply_block(self, log: SessionLog, block: Json, key: str) -> None:
        kind = as_text(block.get("type"))
        if kind == "text":
            log.message(key, Kind.ASSISTANT, Origin.AGENT, as_text(block.get("text")))
        elif kind == "thinking":
            log.message(
                f"{key}:thinking", Kind.THINKING, Origin.AGENT, as_text(block.get("thinking"))
            )
        elif kind.endswith("tool_use"):
            tools.add_call(log, block, self._state.tasks)
            given = as_object(block.get("input"))
            if block.get("name") in ("Task", "Agent"):
                brief = (
                    as_text(block.get("id")),
                    as_text(given.get("description")),
                    as_text(given.get("subagent_type")),
                )
                briefs = [*self._state.briefs.items(), (fingerprint(given.get("prompt")), brief)]
                self._state.briefs = dict(briefs[-_INLINE_REMEMBERED:])
        elif kind.endswith("tool_result"):
            tools.add_result(log, block, {}, self._state.tasks, self._spilled)
        elif kind not in _SILENT_BLOCKS:
            self._reading.unknown(f"assistant/{kind}")

    def _system(self, log: SessionLog, record: Json, key: str) -> None:
        if record.get("subtype") == "compact_boundary":
            details = as_object(record.get("compactMetadata"))
            log.landmark(key, log.at)
            log.compaction(
                key, "", as_text(details.get("trigger")), as_integer(details.get("preTokens"))
            )
            self._state.boundary = key
            self._state.repeats.compacted_at = log.at or 0
            return
        if record.get("subtype") == "local_command":
            self._state.command.note_output()
        error = as_object(record.get("error"))
        text = as_text(record.get("content") or error.get("formatted") or error.get("message"))
        parts = prompts.split([text])
        log.message(
            key,
            Kind.SYSTEM,
            Origin.INJECTED,
            "\n".join(filter(None, [parts.injected, parts.typed])),
        )

    def _attachment(self, log: SessionLog, record: Json, key: str) -> None:
        attachment = required_object(record, "attachment")
        kind = as_text(attachment.get("type"))
        if kind == "queued_command":
            self._prompt(log, attachment, key, content.blocks(attachment.get("prompt")))
        elif not attachments.BOILERPLATE.fullmatch(kind):
            if not attachments.CONTEXT.fullmatch(kind):
                self._reading.unknown(f"attachment/{kind}")
            log.message(key, Kind.SYSTEM, Origin.INJECTED, attachments.text_of(record, attachment))

    def _spilled(self, file_name: str) -> str | None:
        """The output that was saved to a side file.

        Only a base name is taken from the transcript, so it cannot lead out of the session's
        folder.
        """
        if not re.fullmatch(r"\w[\w.-]*", file_name):
            return None
        name = f"{self._session_folder}/tool-results/{file_name}"

        def locate() -> SourceFile | None:
            path = self._reading.root / name
            return (
                file_at(path, name)
                if path.resolve().is_relative_to(path.parents[2].resolve())
                else None
            )

        self._reading.borrow(name, posixpath.basename(self._session_folder), locate)
        return self._reading.include(name)


def _loads_tools(result: Json) -> bool:
    return any(block.get("type") == "tool_reference" for block in as_objects(result.get("content")))
