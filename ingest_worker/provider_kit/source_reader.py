"""One read of one source: hands a provider the records it has not seen, and batches what it makes
of them.
"""

import codecs
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.admission import Admission, NotAdmitted
from ingest_worker.provider_kit.batch import Batch, Problem, SessionBatch, fingerprint
from ingest_worker.provider_kit.json_lines import Cursor, Lines, decode_into, is_whole
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_object,
    as_text,
    decode,
    is_utf8,
)
from ingest_worker.provider_kit.originals import Original, plain_blocks
from ingest_worker.provider_kit.session_log import LogState, SessionLog
from ingest_worker.provider_kit.sources import KEPT_IN, Source, SourceFile, describe_error
from ingest_worker.provider_kit.stored import Stored
from threadline.model import ProblemKind
from threadline.store import blobs
from threadline.text import clean, one_line

State = TypeVar("State", bound=Struct)
Item = TypeVar("Item")
Document = TypeVar("Document")

LONGEST_RECORD = 64 << 20
# A whole session in one JSON value, as a file or as a line.
LONGEST_DOCUMENT = 512 << 20
_BATCH_BYTES = 2 << 20
_PROBLEMS_NAMED = 10
_UNKNOWN_TYPES_NAMED = 100


class ReadJob(Struct):
    provider: str
    root: str
    source_id: int
    source: Source
    history: str
    exclude: tuple[str, ...] = ()
    replay: int | None = None
    """Repeat this earlier read from the archive, and nothing from disk."""
    may_wait: bool = True
    """Whether a sub-agent may be postponed until its parent has been read."""
    lent: list[SourceFile] = field(default_factory=list)
    """Saved copies of the files that the source borrows."""


class _Checkpoint(Struct):
    cursors: dict[str, Cursor] = field(default_factory=dict)
    included: dict[str, bool] = field(default_factory=dict)
    """The files whose content went into events, and whether each was there."""
    logs: dict[str, LogState] = field(default_factory=dict)
    resumable: bool = True
    state: Any = None


class Unparsable(OSError):
    """A session is archived but not parsed: it is past the limit in one piece, or not UTF-8."""


class StartOver(BaseException):
    """The read had resumed from a checkpoint, but the provider needs the source from its start."""


class Reading:
    """A provider's access to one source for one read.

    A provider gets every byte through here, so that it is archived, and can be read again from the
    archive.
    """

    def __init__(
        self, job: ReadJob, archive: Stored, send: Callable[[Batch], None], resume: bool
    ) -> None:
        self.source = job.source
        self.root = Path(job.root)
        self._job, self._archive, self._send = job, archive, send
        self._disk = {file.name: file for file in job.source.files} if job.replay is None else {}
        self._stored, saved = archive.progress(job.source_id, job.replay)
        self._files: dict[str, Original] = {}
        self._logs: dict[str, SessionLog] = {}
        self._admission = Admission(
            job.exclude, archive, job.source_id, job.source.delegator, job.may_wait
        )
        self._batch = Batch()
        self._has_unparsed_part = False
        self._is_not_utf8 = False
        self._problem_counts: Counter[tuple[str, ProblemKind]] = Counter()
        checkpoint = self._resume(saved) if resume and saved else None
        self._resumed = checkpoint is not None
        self._batch.from_start = checkpoint is None
        self._checkpoint = checkpoint or _Checkpoint()

    def names(self) -> list[str]:
        """The source's files, on disk or only in the archive by now."""
        return sorted(self._disk.keys() | self._stored.keys())

    def state(self, kind: type[State]) -> State:
        """The provider's own notes. They are saved with every batch, and come back
        with an append.
        """
        if not isinstance(self._checkpoint.state, kind):
            try:
                self._checkpoint.state = msgspec.convert(
                    self._checkpoint.state or {}, kind, str_keys=True
                )
            except msgspec.ValidationError:
                if self._resumed:  # An earlier release of the provider kept notes of another shape.
                    raise StartOver from None
                raise
        state: State = self._checkpoint.state
        return state

    def session(self, native_id: str) -> SessionLog:
        if native_id not in self._logs:
            state = self._checkpoint.logs.setdefault(native_id, LogState())
            self._logs[native_id] = SessionLog(self._job.provider, state)
        return self._logs[native_id]

    def records(self, name: str, handle: Callable[[Json], None]) -> None:
        """Pass each new line of a JSON Lines file to `handle`.

        A bad line is reported and passed over.
        """
        self._lines(name, handle, LONGEST_RECORD)

    def all_records(self, name: str) -> list[Json]:
        """Every line of a JSON Lines file whose later lines revise earlier ones.

        It is always read from its start.
        """
        self._from_start()
        records: list[Json] = []
        self._checkpoint.cursors.pop(name, None)
        self._lines(name, records.append, LONGEST_DOCUMENT)
        return records

    def each(self, name: str, items: Iterable[Item], handle: Callable[[Item], None]) -> None:
        """Pass a file's items to `handle`. One that it raises on is reported and passed over."""
        for number, item in enumerate(items, 1):
            self.attempt(name, f"record {number}", partial(handle, item))

    def first_record(self, name: str) -> Json:
        """The first line, without consuming it. Empty when it is damaged."""
        head = b""
        for block in self._utf8_blocks(self._file(name), 0):
            head = (head + block).lstrip()
            if b"\n" in head or len(head) > LONGEST_RECORD:
                break
        try:
            value = decode(head.partition(b"\n")[0])[0]
        except BadRecord:
            return {}
        return value if isinstance(value, dict) else {}

    def document(self, name: str) -> Any:
        """A JSON side file, such as metadata. None when it is absent or damaged."""
        if (data := self._whole(name)) is None:
            return None
        try:
            return decode(data)[0]
        except BadRecord as error:
            self._report(self._file(name), ProblemKind.UNFINISHED, str(error))
            return None

    def include(self, name: str) -> str | None:
        """A file whose text goes into an event.

        If it changes or appears, the source is read anew.
        """
        data = self._whole(name)
        self._checkpoint.included[name] = data is not None
        return None if data is None else data.decode("utf-8-sig", "replace")

    def whole_document(self, name: str, kind: type[Document]) -> Document:
        """A transcript that is one JSON `dict` or `list`.

        It is always read from its start, and damage fails it.
        """
        file = self._volatile(name)
        try:
            value, repair = decode(self._bytes(file))
        except BadRecord as error:
            raise OSError(0, str(error), file.path) from None
        if not isinstance(value, kind):
            raise OSError(0, f"it is not a JSON {'array' if kind is list else 'object'}", file.path)
        if repair:
            self._report(file, ProblemKind.HARMLESS, repair)
        return value

    def whole_text(self, name: str) -> str:
        """A transcript in plain text, with its line ends as newlines, read from its start."""
        file = self._volatile(name)
        data = self._bytes(file)
        self._require_utf8(file, data)
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def rows(self, name: str, fetch: databases.Fetch) -> databases.Tables:
        """One session's rows, by table.

        `fetch` selects them; only they are archived. It is always read from its start.
        """
        self._from_start()
        disk, stored = self._disk.get(name), self._stored.get(name)
        if disk and disk.in_database and not (stored and stored.stamp == disk.stamp):
            data = databases.dump(Path(disk.path), fetch)
            self._disk[name] = replace(disk, data=data, size=len(data), in_database=False)
        elif disk and disk.in_database:
            del self._disk[name]
        return databases.load(self._bytes(self._volatile(name)))

    def borrow(
        self,
        name: str,
        owner: str,
        locate: Callable[[], SourceFile | None],
        limit: int | None = None,
    ) -> bool:
        """Add a file that belongs to another session.

        The copy archived first is the one that is kept.
        """
        stored = self._stored.get(name)
        if name in self._disk or (stored and stored.stamp is not None):
            return True
        forgotten = self._archive.is_forgotten(self._job.provider, owner)
        lent = next((file for file in self._job.lent if file.name == name), None)
        if self._job.replay is None and not forgotten and (file := lent or locate()):
            self._disk[name] = file
            self._file(name).limit, self._file(name).borrowed = limit, True
            return True
        return stored is not None

    def attempt(self, name: str, where: str, action: Callable[[], None]) -> None:
        """Run the handling of one record, so that a fault in it costs that record alone."""
        try:
            action()
        except (OSError, NotAdmitted):
            raise
        except Exception as error:
            self._pass_over(self._file(name), where, error)

    def skipped(self, name: str, reason: str) -> None:
        self._report(self._file(name), ProblemKind.SKIPPED, reason)

    def too_large(self, name: str) -> Unparsable:
        """Report a session as too large, and return the error that ends its read.

        Raise this for a session that cannot be parsed within the limit.

        Its files are still archived.
        """
        file = self._file(name)
        self._has_unparsed_part = True
        self._report(file, ProblemKind.SKIPPED, f"the session is {_too_long(LONGEST_DOCUMENT)}")
        if disk := self._unplaced(name):
            self._admission.check_unread(plain_blocks(disk))
        file.keep_apart()
        return Unparsable()

    def require_start(self) -> None:
        """Make sure that this read began at the start of the source.

        For a record that can be understood only with all before it.

        An append is then read from the start.
        """
        if self._resumed:
            raise StartOver

    def unknown(self, record_type: object) -> None:
        unknown, name = self._batch.unknown, one_line(str(record_type), 80)
        name = name if name in unknown or len(unknown) < _UNKNOWN_TYPES_NAMED else "(other)"
        unknown[name] = unknown.get(name, 0) + 1

    def caption(self, folder: str, key: str, title: str) -> None:
        """Title whichever session with this `Facts.folder` holds the event with this key."""
        self._batch.captions.append((folder, fingerprint(key), clean(title)))

    def finish(self) -> None:
        """Archive the files that the provider did not read, and send the last batch."""
        states = self._checkpoint.logs.values()
        if KEPT_IN in self._disk or KEPT_IN in self._stored:
            self._place_in(as_object(self.document(KEPT_IN)))
        if self._has_unparsed_part and not any(state.spoke for state in states):
            # Without a session, its originals could be neither exported nor forgotten.
            self.session(self.source.native_id).facts.unread = True
        if any(state.facts.cwd or state.spoke or state.facts.unread for state in states):
            for name, disk in self._disk.items():
                if disk.in_database:
                    continue
                try:
                    for block in self._file(name).unarchived():
                        self._consumed(len(block))
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self._unreadable(disk.path, error)
        elif self._job.exclude and self._is_only_a_preamble():
            # The first lines of a session may quote its prompt before any of them names its folder.
            self._send(Batch(last=True))
            return
        for (path, kind), total in self._problem_counts.items():
            if total > _PROBLEMS_NAMED:
                self._batch.problems.append(
                    Problem(path, f"and {total - _PROBLEMS_NAMED:,} more", kind)
                )
        self._batch.last = True
        self._batch.keeps_events = self._is_not_utf8
        self._flush()

    def _place_in(self, repository: Json) -> None:
        """Make the sessions that a repository held its own, wherever their author's clone was."""
        for log in self._logs.values():
            log.facts.remote = log.facts.remote or as_text(repository.get("remote"))
            if not log.facts.cwd:
                log.work_in(as_text(repository.get("folder")))

    def _is_only_a_preamble(self) -> bool:
        batch = self._batch
        is_damaged = any(problem.kind != ProblemKind.UNFINISHED for problem in batch.problems)
        return batch.from_start and not (is_damaged or batch.unknown or batch.captions)

    def _resume(self, saved: bytes) -> _Checkpoint | None:
        try:
            checkpoint = msgspec.msgpack.decode(blobs.decompress(saved), type=_Checkpoint)
        except blobs.UNREADABLE:
            # It only saves time, so a damaged one must not keep the file from being archived.
            return None
        valid = checkpoint.resumable
        for name in checkpoint.cursors.keys() & self._disk.keys():
            file = self._file(name)
            valid = valid and not file.rewritten
            if file.shorter:
                self._report(
                    file, ProblemKind.HARMLESS, "came back shorter; what it held before is kept"
                )
        for name, was_there in checkpoint.included.items():
            if disk := self._disk.get(name):
                stored = self._stored.get(name)
                valid = valid and was_there and stored is not None and stored.stamp == disk.stamp
        return checkpoint if valid else None

    def _file(self, name: str) -> Original:
        if name not in self._files:
            self._files[name] = Original(
                self._archive, self._disk.get(name), self._stored.get(name)
            )
        return self._files[name]

    def _lines(self, name: str, handle: Callable[[Json], None], longest: int) -> None:
        file = self._file(name)
        cursor = self._checkpoint.cursors.setdefault(name, Cursor())
        lines = Lines(cursor, longest)
        for block in self._utf8_blocks(file, cursor.offset):
            for line in lines.ended_by(block):
                if line is None:
                    self._has_unparsed_part = True
                    reason = f"line {cursor.line}: {_too_long(longest)}"
                    self._report(file, ProblemKind.SKIPPED, reason)
                else:
                    self._handle_line(file, cursor.line, line, handle)
            self._consumed(len(block))
        tail = lines.tail()
        if tail is None:
            self._has_unparsed_part = True
            self._report(file, ProblemKind.UNFINISHED, f"line {cursor.line}: {_too_long(longest)}")
        elif tail.strip():
            if is_whole(tail):
                self._handle_line(file, cursor.line, tail, handle)
                cursor.offset += len(tail)
            else:
                reason = f"line {cursor.line}: unfinished; it will be read once it is complete"
                self._report(file, ProblemKind.UNFINISHED, reason)
        if file.torn:
            self._report(file, ProblemKind.UNFINISHED, "the last zstd frame is unfinished")

    def _utf8_blocks(self, file: Original, offset: int) -> Iterator[bytes]:
        blocks = file.blocks(offset)
        first = next(blocks, b"")
        if not offset:
            self._require_utf8(file, first)
        return chain([first], blocks)

    def _require_utf8(self, file: Original, start: bytes) -> None:
        """End the read of a transcript in another encoding, which no agent writes."""
        if is_utf8(start):
            return
        self._from_start()
        reason = "it is not UTF-8, so it is archived but not indexed; save it as UTF-8"
        self._report(file, ProblemKind.SKIPPED, reason)
        self._has_unparsed_part = self._is_not_utf8 = True
        if disk := self._unplaced(file.name):
            texts = codecs.iterdecode(plain_blocks(disk), json.detect_encoding(start), "replace")
            self._admission.check_unread(text.encode() for text in texts)
        raise Unparsable

    def _unplaced(self, name: str) -> SourceFile | None:
        """The file on disk, unless a record has named a folder to check against `exclude`."""
        if any(log.facts.cwd for log in self._logs.values()):
            return None
        return self._disk.get(name)

    def _from_start(self) -> None:
        self.require_start()
        self._checkpoint.resumable = False

    def _volatile(self, name: str) -> Original:
        self._from_start()
        file = self._file(name)
        file.volatile = True
        return file

    def _whole(self, name: str) -> bytes | None:
        """A side file, whose faults do not fail the read."""
        if name not in self._disk and name not in self._stored:
            return None
        try:
            return self._bytes(self._file(name), cut_at=LONGEST_RECORD)
        except OSError as error:
            self._unreadable(self._disk[name].path, error)
            return None

    def _bytes(self, file: Original, cut_at: int | None = None) -> bytes:
        known = self._disk.get(file.name) or self._stored.get(file.name)
        if not cut_at and known and known.size > LONGEST_DOCUMENT:
            raise self.too_large(file.name)
        data = bytearray()
        for block in file.blocks():
            data += block
            if cut_at and len(data) > cut_at:
                self._report(
                    file, ProblemKind.SKIPPED, f"the part that makes it {_too_long(cut_at)}"
                )
                break
            if len(data) > LONGEST_DOCUMENT:
                raise self.too_large(file.name)
        self._batch.source_bytes += len(data)
        return bytes(data)

    def _handle_line(
        self, file: Original, number: int, line: bytes, handle: Callable[[Json], None]
    ) -> None:
        try:
            if repair := decode_into(handle, line):
                self._report(file, ProblemKind.HARMLESS, f"line {number}: {repair}")
        except (OSError, NotAdmitted):
            raise
        except Exception as error:
            self._pass_over(file, f"line {number}", error)

    def _pass_over(self, file: Original, where: str, error: Exception) -> None:
        reason = (
            str(error) if isinstance(error, BadRecord) else f"odd record ({describe_error(error)})"
        )
        self._report(file, ProblemKind.SKIPPED, f"{where}: {reason}")

    def _unreadable(self, path: str, error: OSError) -> None:
        problem = Problem(path, f"cannot be read: {describe_error(error)}", ProblemKind.FAILED)
        if problem not in self._batch.problems:
            self._batch.problems.append(problem)

    def _report(self, file: Original, kind: ProblemKind, reason: str) -> None:
        self._problem_counts[file.path, kind] += 1
        if self._problem_counts[file.path, kind] <= _PROBLEMS_NAMED:
            self._batch.problems.append(Problem(file.path, clean(reason), kind))

    def _consumed(self, size: int) -> None:
        self._batch.source_bytes += size
        if self._batch.source_bytes >= _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        batch, self._batch = self._batch, Batch()
        self._admission.check(self._logs)
        for native_id, log in self._logs.items():
            batch.sessions.append(SessionBatch(native_id, log.facts, log.take_changes()))
        batch.files = [update for file in self._files.values() if (update := file.take_update())]
        batch.checkpoint = blobs.compress(msgspec.msgpack.encode(self._checkpoint))
        self._send(batch)


def _too_long(limit: int) -> str:
    return f"longer than {limit >> 20} MB, so it is archived but not indexed"
