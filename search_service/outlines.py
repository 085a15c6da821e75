"""Picks out what a session was about. It reads a bounded number of events, however large the session."""

import sqlite3

from search_service.cutting import masked_end, masked_start
from search_service.messages import Presenter, enum, masked_name
from search_service.steps import ASKED, recorded_result
from threadline.clock import timestamp
from threadline.model import Action, Body, Kind, Origin, Outcome, outcome_of
from threadline.redaction import redact, redact_all
from threadline.store.blobs import load_body
from threadline.store.lookup import full_id
from threadline.text import clean
from threadline.v1 import search_pb2 as pb

_MOST_PROMPTS, _WIDEST_WINDOW = 2000, 20_000
_FILES, _EDITS = 200, 2000
# It repeats a partial index's condition, which SQLite needs word for word.
_DONE = "events.action IN ('edit', 'plan')"
_LIVE = "session = ? AND NOT abandoned"
_BACKWARDS = "ORDER BY place DESC, seq DESC"
# The last events are all wanted, since they show where the work stopped.
_TAIL = 12
_CHARACTERS = {Kind.USER: 6000, Kind.COMPACTION: 24_000, Kind.ASSISTANT: 3000}
_OTHER_CHARACTERS = 2000
_MOST_OF_A_KIND = {Kind.ASSISTANT: 600, Kind.TOOL_CALL: 1000, Kind.TOOL_RESULT: 200, Kind.SYSTEM: 10}
_OUTCOMES = {
    Outcome.PASSED: pb.OUTCOME_SUCCEEDED,
    Outcome.FAILED: pb.OUTCOME_FAILED,
    Outcome.REFUSED: pb.OUTCOME_REFUSED,
    Outcome.INTERRUPTED: pb.OUTCOME_INTERRUPTED,
    Outcome.UNKNOWN: pb.OUTCOME_UNKNOWN,
}


def outline(db: sqlite3.Connection, session: sqlite3.Row, request: pb.OutlineRequest) -> pb.OutlineResponse:
    response = pb.OutlineResponse(
        session=Presenter(db, raw=False).session(session), files=_files(db, session) if request.files else []
    )
    prompts, response.prompts_left_out = _prompts(db, session["id"], min(max(request.prompts, 0), _MOST_PROMPTS))
    recent = _recent(db, session["id"], min(max(request.window, 0), _WIDEST_WINDOW))
    landmarks = _last_summary_and_plan(db, session["id"]) if request.window else []
    rows = {(row["place"], row["seq"]): row for row in (*prompts, *recent, *landmarks)}
    calls: dict[str, pb.Moment] = {}
    for _, row in sorted(rows.items()):
        body = load_body(db, row["id"])
        if body.echo:
            continue
        if row["kind"] != Kind.TOOL_RESULT:
            moment = _moment(response, row, body)
            if body.tool:
                calls[body.tool.call_id] = moment
                _add_outcome(db, moment, row, body)
        elif body.tool and row["failed"]:
            # The error of a long command comes in the result of a later poll.
            for call_id in filter(None, (body.tool.call_id, body.tool.continues)):
                if (call := calls.get(call_id)) and call.outcome == pb.OUTCOME_FAILED and body.text.strip():
                    call.output = _ends(body.text, _OTHER_CHARACTERS)
    _mask(response)
    return response


def _prompts(db: sqlite3.Connection, session: int, most: int) -> tuple[list[sqlite3.Row], int]:
    if not most:
        return [], 0
    asked = f"FROM {ASKED} AND NOT abandoned AND kind = 'user'"
    total = db.execute(f"SELECT count(*) {asked}", (session,)).fetchone()[0]
    first = db.execute(f"SELECT * {asked} ORDER BY place, seq LIMIT ?", (session, most // 3)).fetchall()
    last = db.execute(f"SELECT * {asked} {_BACKWARDS} LIMIT ?", (session, most - most // 3)).fetchall()
    return first + last, max(total - most, 0)


def _recent(db: sqlite3.Connection, session: int, window: int) -> list[sqlite3.Row]:
    """The replies, commands and failures among the last events, and all of the very last."""
    room, rows = dict(_MOST_OF_A_KIND), []
    for number, row in enumerate(
        db.execute(f"SELECT * FROM events WHERE {_LIVE} {_BACKWARDS} LIMIT ?", (session, window))
    ):
        kind = row["kind"]
        is_wanted = (
            kind in (Kind.ASSISTANT, Kind.SYSTEM) or row["failed"] or row["action"] in (Action.SHELL, Action.EDIT)
        )
        if number < _TAIL and kind != Kind.THINKING and (kind, row["origin"]) != (Kind.USER, Origin.INJECTED):
            rows.append(row)
        elif is_wanted and room.get(kind):
            room[kind] -= 1
            rows.append(row)
    return rows


def _last_summary_and_plan(db: sqlite3.Connection, session: int) -> list[sqlite3.Row]:
    query = f"SELECT * FROM {ASKED} AND NOT abandoned AND kind = 'compaction'"
    rows = db.execute(f"{query} {_BACKWARDS} LIMIT 1", (session,)).fetchall()
    query = f"SELECT * FROM events INDEXED BY events_done WHERE {_LIVE} AND {_DONE} AND action = 'plan' AND NOT failed"
    return rows + db.execute(f"{query} ORDER BY id DESC LIMIT 5", (session,)).fetchall()


def _files(db: sqlite3.Connection, session: sqlite3.Row) -> list[pb.EditedFile]:
    query = "SELECT * FROM sessions WHERE parent = ? AND relation = 'subagent' AND visible ORDER BY updated_at DESC"
    files: dict[str, pb.EditedFile] = {}
    for one in (session, *db.execute(query, (full_id(session),)).fetchall()):
        for path, seq, edits in db.execute(
            "SELECT path, max(seq), count(*) FROM (SELECT id, seq FROM events INDEXED BY events_done"
            f" WHERE {_LIVE} AND {_DONE} AND action = 'edit' AND NOT failed ORDER BY id DESC LIMIT {_EDITS})"
            " CROSS JOIN touches ON event = id GROUP BY path ORDER BY 2 DESC LIMIT ?",
            (one["id"], _FILES - len(files)),
        ):
            files.setdefault(path, pb.EditedFile(path=path, session_id=full_id(one), seq=seq, edit_count=edits))
    for file, path in zip(files.values(), redact_all(list(files)), strict=True):
        file.path = path
    return list(files.values())


def _moment(response: pb.OutlineResponse, row: sqlite3.Row, body: Body) -> pb.Moment:
    moment = response.moments.add(
        seq=row["seq"],
        at=timestamp(row["at"]),
        kind=enum("KIND", row["kind"]),
        origin=enum("ORIGIN", row["origin"]),
        inherited=bool(row["inherited"]),
    )
    text = body.text
    if tool := body.tool:
        # A plan without a list is prose, and its text is the plan.
        if tool.action != Action.PLAN or tool.todos:
            text = tool.command or " ".join([tool.name, *tool.paths])
        moment.action = enum("ACTION", tool.action)
        for todo in tool.todos:
            moment.todos.add(text=redact(todo.text), status=masked_name(todo.status))
    if asked := body.reply_to:
        moment.reply_to.call_id, moment.reply_to.tool = clean(asked.call_id), masked_name(asked.tool)
        moment.reply_to.question = redact(_ends(asked.question, _OTHER_CHARACTERS))
        moment.reply_to.refused = redact(_ends(asked.refused, _OTHER_CHARACTERS))
    moment.text = _ends(text, _CHARACTERS.get(row["kind"], _OTHER_CHARACTERS))
    return moment


def _add_outcome(db: sqlite3.Connection, moment: pb.Moment, call: sqlite3.Row, body: Body) -> None:
    result = recorded_result(db, call, body)
    tool = result[1].tool if result else None
    moment.outcome = _OUTCOMES[outcome_of(tool)] if tool else pb.OUTCOME_UNANSWERED
    if tool and tool.exit_code is not None:
        moment.exit_code = tool.exit_code


def _ends(text: str, most: int) -> str:
    """Cut between lines, where no secret is split. Failing that, mask first."""
    if len(text) <= most:
        return text
    half = most // 2
    head, tail = text[:half].rpartition("\n")[0], text[-half:].partition("\n")[2]
    if len(head) < half // 2:
        head = masked_start(text, half, redact)
    if len(tail) < half // 2:
        tail = masked_end(text, half, redact)
    return f"{head}\n[…]\n{tail}"


def _mask(response: pb.OutlineResponse) -> None:
    fields = [(moment, name) for moment in response.moments for name in ("text", "output") if getattr(moment, name)]
    for (moment, name), text in zip(fields, redact_all([getattr(*field) for field in fields]), strict=True):
        setattr(moment, name, text)
