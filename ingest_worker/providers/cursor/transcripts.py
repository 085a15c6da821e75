"""Transcripts, as JSON Lines or earlier as text. They have no ids, and normally no results."""

import re
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import Json, as_object, as_text
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, entry
from ingest_worker.providers.cursor.stores import Store, add_sent
from ingest_worker.providers.formats import content, messages
from threadline.model import Relation

_FOLDER, _TRANSCRIPT, _PLACE = "agent-transcripts", "transcript", "place.json"
_STORES = {".jsonl": Store.TRANSCRIPT, ".txt": Store.TEXT}
_STATUS_LINES = ("turn_ended", "error")
_LONGEST_PATH = 1000
# A prompt is matched whole, since it may hold a line that looks like a speaker's.
_SPEAKER = re.compile(
    r"^<user_query>.*?(?:</user_query>|\Z)|^(user|assistant):[ \t]*$", re.MULTILINE | re.DOTALL
)
_MARKED = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?(.*)((?:\n+[ \t].*)*)", re.MULTILINE)
_ARGUMENT = re.compile(r"^(\w+)(?:: ?|=)", re.MULTILINE)


class _State(Struct):
    at: int | None = None
    spoke: bool = False
    calls: int = 0


def discover(listing: Listing) -> Iterator[Source]:
    projects = listing.root / "projects"
    for project in (projects, *map(Path, listing.folders(projects))):
        slug = "" if project == projects else project.name.lower()
        for path in map(Path, listing.walk(project / _FOLDER)):
            if (store := _STORES.get(path.suffix)) and (file := listing.file(path, _TRANSCRIPT)):
                parent = path.parent.parent.name if path.parent.name == "subagents" else ""
                place = {
                    "slug": slug,
                    "cwd": slug and listing.folder_named(slug, _slug),
                    "parent": parent,
                }
                yield Source(
                    listing.relative(path),
                    path.stem,
                    [file, entry(path, _PLACE, place)],
                    store,
                    store.rank,
                )


def place(sample: Sample) -> str | None:
    first = next(
        (record for record in sample.records if record.get("type") not in _STATUS_LINES), {}
    )
    if first.keys() == {"role", "message"} and "content" in as_object(first["message"]):
        return f"projects/{_FOLDER}/{sample.file_name(None)}.jsonl"
    if re.match(rb"user:\s*\n", sample.head) and b"<user_query>" in sample.head:
        return f"projects/{_FOLDER}/{sample.file_name(None)}.txt"
    return None


def read_lines(reading: Reading) -> None:
    reading.records(_TRANSCRIPT, _Transcript(reading).add_line)


def read_text(reading: Reading) -> None:
    transcript, text = _Transcript(reading), reading.whole_text(_TRANSCRIPT)
    speakers = [found for found in _SPEAKER.finditer(text) if found[1]]
    if text.strip() and not speakers:
        raise OSError(0, "it has no `user:` or `assistant:` line")
    for speaker, end in zip(
        speakers, [*(one.start() for one in speakers[1:]), len(text)], strict=False
    ):
        add = transcript.add_prompt if speaker[1] == "user" else transcript.add_marked_text
        reading.attempt(
            _TRANSCRIPT, f"character {speaker.start()}", partial(add, text[speaker.end() : end])
        )


def _slug(folder: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", folder.lower()).strip("-")


class _Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._state = reading, reading.state(_State)
        self._log: SessionLog = reading.session(reading.source.native_id)
        self._unanswered: list[str] = []
        place = as_object(reading.document(_PLACE))
        self._slug = as_text(place.get("slug"))
        self._log.at = self._state.at
        self._log.work_in(as_text(place.get("cwd")))
        if parent := as_text(place.get("parent")):
            self._log.facts.parent, self._log.facts.relation = parent, Relation.SUBAGENT

    def add_line(self, record: Json) -> None:
        role, body = record.get("role"), as_object(record.get("message")).get("content")
        if role == "user":
            self.add_prompt(body)
            for block in content.blocks(body):
                if block.get("type") == "tool_result":
                    messages.add_result_block(self._log, block)
        elif role in ("assistant", "tool"):
            for block in content.blocks(body):
                self._add_block(block)
        elif record.get("type") in _STATUS_LINES:
            # The editor leaves files of nothing but these lines, which are no sessions.
            if self._state.spoke:
                self._log.notice("", calls.output_text(record.get("error")))
        elif role != "system":
            self._reading.unknown(role or record.get("type"))

    def add_prompt(self, body: Any) -> None:
        add_sent(self._log, "", body)
        self._state.at, self._state.spoke = self._log.at, True

    def add_marked_text(self, text: str) -> None:
        log, at = self._log, 0
        for marked in _MARKED.finditer(text):
            self._add_block({"type": "text", "text": text[at : marked.start()]})
            kind = marked[1]
            heading = marked[2].strip()
            body = textwrap.dedent(marked[3]).strip()
            at = marked.end()
            if kind == "Thinking":
                log.thinking("", f"{heading}\n{body}".strip())
            elif kind == "Tool call":
                parts = [part.strip() for part in _ARGUMENT.split(body)]
                arguments = dict(zip(parts[1::2], parts[2::2], strict=True)) or body
                self._unanswered.append(self._call(None, heading, arguments))
            elif self._unanswered:
                call_id = self._unanswered.pop(0)
                if body:
                    calls.add_result(log, call_id, body)
        self._add_block({"type": "text", "text": text[at:]})
        self._unanswered.clear()

    def _add_block(self, block: Json) -> None:
        if block.get("type") == "text":
            self._log.reply("", as_text(block.get("text")).replace("[REDACTED]", "").strip())
        elif block.get("type") == "tool_use":
            self._call(block.get("id"), block.get("name"), block.get("input"))
        else:
            for kind in messages.add_reply(self._log, "", block):
                self._reading.unknown(kind)

    def _call(self, call_id: object, name: object, arguments: Any) -> str:
        if self._slug and not self._log.facts.cwd:
            for key in ("path", "working_directory", "target_directory"):
                self._recognize_project(as_text(as_object(arguments).get(key))[:_LONGEST_PATH])
        self._state.calls += 1
        made_up = f"call-{fingerprint(name, arguments) % 2**32:x}-{self._state.calls}"
        return calls.add_call(self._log, call_id or made_up, name, arguments)

    def _recognize_project(self, path: str) -> None:
        """Find the project's folder from its slug.

        The slug cannot be reversed, but a path that the agent used may start with the folder that
        gives it.
        """
        if re.match(r"/|[A-Za-z]:", path):
            folders = [path[: end.start()] for end in re.finditer(r"[/\\]|$", path)]
            self._log.work_in(
                next((folder for folder in folders if _slug(folder) == self._slug), "")
            )
