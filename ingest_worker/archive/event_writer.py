"""Applies one read's changes to one session, keeping every event's seq."""

import re
import sqlite3
from collections import Counter, defaultdict, deque

from msgspec.structs import replace

from ingest_worker.archive import redacted_copies
from ingest_worker.archive.body_writer import BodyWriter
from ingest_worker.archive.connection import reindex_later
from ingest_worker.archive.row_buffer import RowBuffer
from ingest_worker.provider_kit import outcomes
from ingest_worker.provider_kit.batch import (
    Abandoned,
    Added,
    Amended,
    Change,
    Orchestrated,
    Used,
    fingerprint,
)
from ingest_worker.provider_kit.session_log import text_digest
from threadline.model import Action, Body, Kind, Outcome, Tokens, Tool, outcome_of
from threadline.store import workflows
from threadline.store.bodies import pack_body, unpack_body
from threadline.store.database import last_id
from threadline.store.lookup import json_list

_MARKER = re.compile(r"(\[[A-Za-z][^\n\]]{0,100}\])?")
_NEW_EVENT = (
    "INSERT INTO events (id, session, seq, place, key, digest, read, parser_version,"
    " turn, at, kind,"
    " origin, model, action, tool, answers, failed, inherited, abandoned)"
)
_SCRUBBED = (
    "SELECT 1 FROM session_sources JOIN files USING (source)"
    " JOIN scrubbed_pieces ON file = files.id WHERE session = ? LIMIT 1"
)
_FAILED = -3  # Its place in such a row.
_COUNTS = (*Tokens.__struct_fields__, "hour_cache_write")
_SENT = ("input", "cache_read", "cache_write")
# A gateway may split the same input anew, between cached and not, as a reply ends.
_IS_SPLIT_ANEW = (
    "(excluded.input + excluded.cache_read + excluded.cache_write = input + cache_read"
    " + cache_write)"
)
_LARGEST = ", ".join(
    f"{name} = max(excluded.{name}, {name} * (read > 0 AND NOT"
    f" {_IS_SPLIT_ANEW if name in _SENT else 'FALSE'}))"
    for name in _COUNTS
)
_REVISED_USAGE = (
    f"UPDATE SET {_LARGEST}, usd = coalesce(excluded.usd, usd), event = excluded.event, read ="
    " excluded.read, is_total = excluded.is_total"
)


class EventWriter:
    def __init__(
        self,
        db: sqlite3.Connection,
        session: int,
        source: int,
        read: int,
        version: int,
        only_adds: bool,
        is_replay: bool,
    ) -> None:
        self._is_replay = is_replay
        self._unseen_messages: dict[tuple[int | None, int], deque[int]] | None = None
        self._was_scrubbed = False
        self._unclaimed: dict[tuple[int | None, int], deque[int]] | None = None
        self.only_adds = only_adds
        self._occurrences: Counter[int] = Counter()
        self._db = db
        self._session = session
        self._source = source
        self._read = read
        self._version = version
        last = db.execute(
            "SELECT id, place, inherited FROM events WHERE session = ? AND read = ?"
            " ORDER BY place DESC, seq DESC LIMIT 1",
            (session, read),
        ).fetchone()
        self._last_event: int | None = last["id"] if last else None
        self._last_is_copy = bool(last) and last["inherited"] == 1
        self._last_known_place: int = last["place"] if last else -1
        self._first_unplaced: int | None = None
        self._next_seq = self._first_new_id = self._next_id = 0
        self._events, self._bodies = RowBuffer(_NEW_EVENT), BodyWriter(db)
        self._touches = RowBuffer("INSERT OR IGNORE INTO touches")
        self._landmarks = RowBuffer("INSERT OR IGNORE INTO landmarks")
        revision = "NOTHING" if only_adds else _REVISED_USAGE
        self._usage = RowBuffer("INSERT INTO usage", f"ON CONFLICT DO {revision}")
        self._buffered_by_key: dict[int, list[object]] = {}
        self._amendments: list[Amended] = []
        self._amended_keys: set[int | None] = set()
        self._wrote_all = False
        self._superseded: dict[int, deque[int]] | None = None
        self._redacted_reads = redacted_copies.reads_of(db, session)
        self._twins: redacted_copies.Twins | None = None
        if self._redacted_reads:
            self._twins = redacted_copies.Twins(db, session, read, self._redacted_reads)
        self.added = 0
        self.changed = False

    def take_over(self) -> None:
        """Make this source the one that gives the session's events.

        The stored events came from another format, whose keys mean nothing here, so match them by
        text.
        """
        db, session = self._db, (self._session,)
        self._superseded = defaultdict(deque)
        for event, digest in db.execute(
            "SELECT id, digest FROM events WHERE session = ? ORDER BY place, seq", session
        ):
            self._superseded[digest].append(event)
        db.execute("UPDATE events SET dropped = 1 WHERE session = ?", session)
        db.execute("DELETE FROM usage WHERE session = ?", session)

    def apply(self, changes: list[Change]) -> None:
        db = self._db
        next_seq = db.execute(
            "SELECT next_seq FROM sessions WHERE id = ?", (self._session,)
        ).fetchone()[0]
        # While every event is this writer's own, there is nothing to look up.
        self._wrote_all = next_seq == self.added
        self._was_scrubbed = bool(db.execute(_SCRUBBED, (self._session,)).fetchone())
        self._next_seq = next_seq
        self._first_new_id = self._next_id = last_id(db, "events") + 1
        for change in changes:
            match change:
                case Added():
                    self._add(change)
                case Amended():
                    self._amendments.append(change)
                    self._amended_keys.update((change.key, change.call_key))
                case Used():
                    self._use(change)
                case Orchestrated():
                    self._orchestrate(change)
                case Abandoned():
                    self._flush()
                    db.execute(
                        "UPDATE events SET abandoned = ? WHERE session = ? AND read = ?"
                        " AND turn IN (SELECT value FROM json_each(?))",
                        (change.abandoned, self._session, self._read, json_list(change.turns)),
                    )
                    self.changed = True
        self._flush()
        self._bodies.flush()
        if self._redacted_reads:
            redacted_copies.drop_repeated_usage(db, self._session, self._redacted_reads)
        db.execute("UPDATE sessions SET next_seq = ? WHERE id = ?", (self._next_seq, self._session))

    def _flush(self) -> None:
        """Write the buffered rows.

        Call it before a statement that could concern one of this read's events.
        """
        for buffer in (self._events, self._touches, self._landmarks, self._usage):
            if buffer.rows:
                buffer.flush(self._db)
        self._buffered_by_key.clear()
        for change in self._amendments:
            self._amend(change)
        self._amendments.clear()
        self._amended_keys.clear()

    def _add(self, event: Added) -> None:
        if event.key in self._amended_keys:
            # They are for the latest event with that key, which this is about to become.
            self._flush()
        self._last_is_copy = event.inherited
        if self.only_adds and (stored := self._nth_stored(event.key)):
            self._last_event = stored
            if self._twins:
                self._twins.met.add(stored)
            return
        if self.only_adds and (twin := self._twin(event)):
            self._last_event = twin["id"]
            return
        known = None if self._wrote_all or self.only_adds else self._known(event)
        self._last_event = self._revisit(known, event) if known else self._insert(event)
        if event.paths:
            self._touches.rows += [
                (self._last_event, path, event.action, event.at or 0) for path in event.paths
            ]
        if event.landmark is not None:
            self._landmarks.rows.append((self._session, event.landmark, self._last_event))
        if event.kind == Kind.TOOL_RESULT and event.call_key is not None:
            self._mark_call(event.call_key, event.failed, event.stopped)

    def _nth_stored(self, key: int) -> int | None:
        self._flush()
        row = self._db.execute(
            "SELECT id FROM events INDEXED BY events_by_key WHERE session = ? AND key = ? ORDER BY"
            " id LIMIT 1 OFFSET ?",
            (self._session, key, self._occurrences[key]),
        ).fetchone()
        self._occurrences[key] += 1
        return row[0] if row else None

    def _known(self, event: Added) -> sqlite3.Row | None:
        """The stored self of an event, unless this read has already claimed it."""
        known: sqlite3.Row | None = None
        if self._superseded is None or event.kind in (Kind.TOOL_CALL, Kind.TOOL_RESULT):
            known = self._db.execute(
                "SELECT * FROM events INDEXED BY events_by_key"
                " WHERE session = ? AND key = ? AND read != ? ORDER BY id LIMIT 1",
                (self._session, event.key, self._read),
            ).fetchone()
        if not known and self._is_replay and event.kind in (Kind.USER, Kind.SYSTEM):
            known = self._same_words(event)
        while not known and self._superseded and (same_text := self._superseded.get(event.digest)):
            query = "SELECT * FROM events WHERE id = ? AND read != ?"
            known = self._db.execute(query, (same_text.popleft(), self._read)).fetchone()
        return known or self._twin(event)

    def _twin(self, event: Added) -> sqlite3.Row | None:
        """The stored self of an event whose key changed when a secret was taken out."""
        twin = self._before_the_scrub(event)
        if not twin and self._twins:
            twin = self._twins.of(event)
        return twin

    def _before_the_scrub(self, event: Added) -> sqlite3.Row | None:
        """Find an event of a scrubbed session by its time and text.

        Where a record has no id, keys are made from text, and so differ between the agent's file
        and the scrubbed original.
        """
        if not self._was_scrubbed:
            return None
        if self._unclaimed is None:
            self._unclaimed = defaultdict(deque)
            query = "SELECT at, digest, id FROM events WHERE session = ? AND read != ? ORDER BY id"
            for at, digest, stored in self._db.execute(query, (self._session, self._read)):
                self._unclaimed[at, digest].append(stored)
        query = "SELECT * FROM events WHERE id = ? AND read != ?"
        alike = self._unclaimed.get((event.at, event.digest))
        known: sqlite3.Row | None = None
        while alike and not known:
            known = self._db.execute(query, (alike.popleft(), self._read)).fetchone()
        return known

    def _same_words(self, event: Added) -> sqlite3.Row | None:
        """Find the stored message that has the same words.

        A parser that has changed its mind about who spoke may key the message differently.
        """
        if self._unseen_messages is None:
            self._unseen_messages = defaultdict(deque)
            query = (
                "SELECT at, digest, id FROM events WHERE session = ? AND read < 0 AND kind IN"
                " ('user', 'system')"
            )
            for at, digest, stored in self._db.execute(
                f"{query} ORDER BY id", (self._session,)
            ).fetchall():
                self._unseen_messages[at, digest].append(stored)
        query = "SELECT * FROM events WHERE id = ? AND read < 0"
        alike = self._unseen_messages.get((event.at, event.digest))
        while alike:
            if known := self._db.execute(query, (alike.popleft(),)).fetchone():
                return known  # type: ignore[no-any-return]
        return None

    def _insert(self, event: Added) -> int:
        seq, event_id = self._next_seq, self._next_id
        row = [
            event_id,
            self._session,
            seq,
            seq,
            event.key,
            event.digest,
            self._read,
            self._version,
            *_columns(event),
        ]
        self._events.rows.append(row)
        self._bodies.add(event_id, event.body)
        self._buffered_by_key[event.key] = row
        self._next_id += 1
        self._next_seq += 1
        self.added += 1
        self.changed = True
        if self._first_unplaced is None:
            self._first_unplaced = seq
        return event_id

    def _revisit(self, known: sqlite3.Row, event: Added) -> int:
        db = self._db
        self._flush()
        if self._first_unplaced is not None:
            # A known event follows the new ones, so they belong in the middle and not at the end.
            db.execute(
                "UPDATE events SET place = ? WHERE session = ? AND place >= ? AND read = ?",
                (self._last_known_place, self._session, self._first_unplaced, self._read),
            )
            self._first_unplaced = None
        self._last_known_place = known["place"]
        stored = self._bodies.packed(known["id"])
        if event.kind == Kind.TOOL_RESULT and stored and stored != event.body:
            self._keep_cleared_output(known, event)
        revised = stored != event.body and not self._is_poorer_copy(known, event)
        if revised:
            self._bodies.revise(known["id"], event.body)
            db.execute("UPDATE events SET digest = ? WHERE id = ?", (event.digest, known["id"]))
            db.execute("DELETE FROM touches WHERE event = ?", (known["id"],))
        # A call's result decides for it, when that comes.
        # A result's mark goes with the body that is kept.
        if event.kind == Kind.TOOL_CALL or (stored != event.body and not revised):
            event.failed = bool(known["failed"])
        if revised or (known["at"], known["kind"], known["origin"]) != (
            event.at,
            event.kind,
            event.origin,
        ):
            self._reindex(known["id"])
        db.execute(
            "UPDATE events SET key = ?, read = ?, parser_version = ?, turn = ?, at = ?, kind ="
            " ?, origin = ?,"
            " model = ?, action = ?, tool = ?, answers = ?, failed = ?,"
            " inherited = coalesce(nullif(?, 0), inherited & 2), abandoned = ?, dropped = 0"
            " WHERE id = ?",
            (event.key, self._read, self._version, *_columns(event), known["id"]),
        )
        return int(known["id"])

    def _keep_cleared_output(self, known: sqlite3.Row, event: Added) -> None:
        """Keep the stored output of a tool where the agent has since cleared it.

        Agents replace old tool output with a short marker, to save context.
        """
        before, after = self._body(known), unpack_body(event.body)
        is_cleared = _MARKER.fullmatch(after.text) or len(before.text) > 2 * len(after.text) + 200
        # An earlier parser may have left the agent's header on the same output.
        lost_header = self._is_replay and before.text.endswith(f"\nOutput:\n{after.text}")
        if not before.text or not is_cleared or lost_header:
            return
        after.text = before.text
        if after.tool and after.tool.outcome in (Outcome.PASSED, Outcome.FAILED):
            after.tool.outcome = outcomes.judge(
                after.tool, after.text, self._line(after.tool), after.tool.outcome
            )
            event.failed = after.tool.outcome == Outcome.FAILED
        event.body, event.digest = pack_body(after), known["digest"]

    def _is_poorer_copy(self, known: sqlite3.Row, event: Added) -> bool:
        """Whether an event holds less than its stored self.

        A second copy of a session may lack the side files that made the first one whole.
        """
        if not (stored := self._bodies.packed(known["id"])):
            return False
        # An agent may keep only its latest summary.
        lacks_summary = event.kind == Kind.COMPACTION and not unpack_body(event.body).text
        if lacks_summary and self._body(known).text:
            return True
        if self._superseded is not None or abs(known["read"]) in self._redacted_reads:
            return False
        query = "SELECT source FROM reads WHERE id = abs(?)"
        reader = self._db.execute(query, (known["read"],)).fetchone()
        return bool(reader) and reader[0] != self._source and len(event.body) < len(stored)

    def _body(self, event: sqlite3.Row) -> Body:
        return unpack_body(self._bodies.packed(event["id"]))

    def _latest(self, key: int) -> sqlite3.Row | None:
        row: sqlite3.Row | None = self._db.execute(
            "SELECT * FROM events INDEXED BY events_by_key WHERE session = ? AND key ="
            " ? AND read = ?"
            " ORDER BY id DESC LIMIT 1",
            (self._session, key, self._read),
        ).fetchone()
        return row

    def _latest_readable(self, key: int) -> sqlite3.Row | None:
        """None also if its body is damaged. A repair derives the whole session again."""
        event = self._latest(key)
        return event if event and self._bodies.packed(event["id"]) else None

    def _amend(self, change: Amended) -> None:
        if not (event := self._latest_readable(change.key)):
            return
        body = self._body(event)
        body.text = body.text if change.text is None else change.text
        failed = bool(event["failed"])
        if tool := body.tool:
            if event["kind"] == Kind.TOOL_RESULT:
                tool.outcome = self._amended_outcome(tool, body.text, change)
                failed = tool.outcome == Outcome.FAILED
            tool.exit_code = tool.exit_code if change.exit_code is None else change.exit_code
            tool.is_error = tool.is_error or bool(tool.exit_code)
            tool.edits = change.edits or tool.edits
            tool.paths = list(dict.fromkeys([*tool.paths, *(change.read_paths or [])]))
        touches = [
            (event["id"], path, Action.READ, event["at"] or 0) for path in change.read_paths or []
        ]
        self._db.executemany("INSERT OR IGNORE INTO touches VALUES (?, ?, ?, ?)", touches)
        self._bodies.revise(event["id"], pack_body(body))
        self._db.execute(
            "UPDATE events SET origin = coalesce(?, origin), digest = ?, failed = ? WHERE id = ?",
            (change.origin, text_digest(event["kind"], body.text), failed, event["id"]),
        )
        self._reindex(event["id"])
        if change.call_key is not None:
            self._mark_call(change.call_key, failed, stopped=change.outcome == Outcome.REFUSED)

    def _amended_outcome(self, result: Tool, text: str, change: Amended) -> Outcome:
        before = outcome_of(result)
        # A command that was stopped often ends with a code of its own, which is no failure.
        if (
            before in (Outcome.REFUSED, Outcome.INTERRUPTED)
            and change.exit_code != 0
            and not change.outcome
        ):
            return before
        if change.exit_code is not None:
            result = replace(result, exit_code=change.exit_code, is_error=bool(change.exit_code))
        elif not change.outcome and before != Outcome.UNKNOWN:
            return outcomes.judge(result, text, self._line(result), before)
        return outcomes.judge(result, text, self._line(result), change.outcome)

    def _line(self, result: Tool) -> str | None:
        """The shell line that a result reports on. None for another kind of tool."""
        if result.action != Action.SHELL and not result.continues:
            return None
        call = self._latest_readable(fingerprint("call", result.continues or result.call_id))
        tool = self._body(call).tool if call else None
        return tool.command if tool else ""

    def _mark_call(self, key: int, failed: bool, stopped: bool) -> None:
        if stopped:
            self._flush()
        if buffered := self._buffered_by_key.get(key):
            buffered[_FAILED] = int(failed)
            return
        if not (call := self._latest(key)):
            return
        if stopped:
            self._db.execute("DELETE FROM touches WHERE event = ?", (call["id"],))
        if call["failed"] != failed:
            self._db.execute("UPDATE events SET failed = ? WHERE id = ?", (failed, call["id"]))
            self._reindex(call["id"])

    def _reindex(self, event_id: int) -> None:
        self.changed = True
        if event_id < self._first_new_id:  # The indexer cannot have seen this transaction's events.
            reindex_later(self._db, event_id)

    def _orchestrate(self, change: Orchestrated) -> None:
        names = (self._session, change.run)
        row = self._db.execute(
            "SELECT data FROM workflows WHERE session = ? AND run = ?", names
        ).fetchone()
        if not (row and self.only_adds):
            run = workflows.merged(workflows.unpack(row[0]), change.news) if row else change.news
            self._db.execute(
                "INSERT OR REPLACE INTO workflows VALUES (?, ?, ?)", (*names, workflows.pack(run))
            )

    def _use(self, used: Used) -> None:
        # A fork's first request of its own, a compaction say, may come before any event of its own.
        tokens = used.tokens
        event = None if self._last_is_copy and not used.inherited else self._last_event
        counts = (
            tokens.input,
            tokens.cache_read,
            tokens.cache_write,
            tokens.output,
            used.hour_cache_write,
            used.usd,
            used.is_total,
        )
        self._usage.rows.append(
            (self._session, used.reply, event, self._read, used.at, used.model, *counts)
        )


def _columns(event: Added) -> tuple[object, ...]:
    """An event's values for its row.

    As plain `str` and `int`: for an enum or a bool, sqlite3 looks for an adapter, which takes ten
    times as long.
    """
    return (
        event.turn,
        event.at,
        str(event.kind),
        str(event.origin),
        event.model,
        event.action,
        event.tool,
        event.call_key,
        int(event.failed),
        int(event.inherited),
        int(event.abandoned),
    )
