"""Where an error occurred before, and what was done until its command passed."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence

from search_service.provenance import patches
from search_service.replies.messages import enum
from search_service.sessions import steps
from threadline.errors import usage
from threadline.model import Action, Body, Kind, Outcome, outcome_of
from threadline.redaction import redact
from threadline.rpc import cursors
from threadline.store.bodies import load_body
from threadline.store.lookup import find_session
from threadline.system import shell_commands
from threadline.system.run_reports import Report
from threadline.system.shell_syntax import Command
from threadline.text import clean
from threadline.v1 import history_pb2, search_pb2
from threadline.v1 import provenance_pb2 as pb

Finder = Callable[[search_pb2.SearchRequest], search_pb2.SearchResponse]
_SESSIONS_READ = 30
_CALLS_READ = 1500
_STEPS = 20
_UNRESOLVED_STEPS = 5
_DIFF_CHARACTERS, _WIDTH = 1500, 500
# What differs between two runs of one error: folders, addresses, line numbers and times.
VARYING = re.compile(
    r"(?:[\w.~-]*[/\\])+|\b0x[0-9a-f]+\b|\b[0-9a-f]{12,}\b|\b\d+(?:\.\d+)*m?s?\b", re.IGNORECASE
)
NAMES_A_FAULT = re.compile(
    r"(?i)error|exception|fail|fatal|panic|denied|cannot|not found|错误|失败"
)
# A runner closes every failure with such a line, so it tells no error from another.
SUMS_UP = re.compile(
    r"(?i)^\W*(?:(?:tests?|found|ran|\d+ \w+,)\W.*\b)?\d+ (?:failed|failing|failures?|errors?)\b"
    r"|^\S*make(?:\[\d+\])?: \*\*\* \[|due to \d+ previous error"
    r"|^fail(?:\t|\W*$)|(?:build|test|command) failed\b|could not compile"
    r"|^npm (?:err!|error) (?:a complete log|code |path |command )"
)
_SHARED_WORDS = 0.7
# How many times its own length an error may take up in another run's output.
_SPREAD = 2


def fix(db: sqlite3.Connection, request: search_pb2.SearchRequest, find: Finder) -> pb.FixResponse:
    if not (lines := [line.strip() for line in clean(request.query).splitlines() if line.strip()]):
        raise usage(
            "There is no error to look for.", 'Give its text: threadline fix "connection refused"'
        )
    # Of a pasted traceback, the line that names the fault.
    faults = [one for one in lines if NAMES_A_FAULT.search(one)]
    line = ([one for one in faults if not SUMS_UP.search(one)] or faults or lines)[-1]
    response = pb.FixResponse()
    found = dict[str, pb.Occurrence]()
    limit = cursors.page_size(request.limit, default=5, largest=500)
    for text in dict.fromkeys([line, " ".join(VARYING.sub(" ", line).split()) or line]):
        # A pipe hides an exit code, and a person may have pasted the error.
        for failed in (True, False):
            kinds = [history_pb2.KIND_TOOL_RESULT]
            if not failed:
                kinds.append(history_pb2.KIND_USER)
            asked = search_pb2.SearchRequest(
                query=text, failed=failed, kinds=kinds, lexical=True, limit=_SESSIONS_READ
            )
            asked.MergeFrom(search_pb2.SearchRequest(filter=request.filter, asking=request.asking))
            answer = find(asked)
            response.notices.extend(one for one in answer.notices if one not in response.notices)
            for hit in answer.hits:
                known = found.get(hit.session_id)
                if known and known.seq <= min(one.seq for one in (hit, *hit.also)):
                    continue
                one = next(_occurrences(db, hit, line), None)
                if one and (
                    not known
                    or (one.seq < known.seq and one.command and one.resolved >= known.resolved)
                ):
                    found[hit.session_id] = one
    ordered = sorted(found.values(), key=lambda one: (one.match != "exact", not one.resolved))
    response.fixes.extend(ordered[:limit])
    if len(ordered) > limit:
        response.notices.add(
            kind="truncated",
            message=f"It occurred in {len(ordered)} sessions or more; see --limit.",
        )
    return response


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", VARYING.sub(" ", text.lower()))) or {text.lower()}


def _holds(text: str, words: set[str]) -> bool:
    lowered = text.lower()
    return all(word in lowered for word in words)


def _shows(text: str, error: str) -> bool:
    """Whether most of the error's words stand together. Any long output has them somewhere.

    Distance is counted in what blanks separate, so that a longer path takes no more room.
    """
    words = _words(error)
    room = _SPREAD * max(len(error.split()), len(words))
    last_seen = dict[str, int]()
    for at, piece in enumerate(text.lower().split()):
        if held := [word for word in words if word in piece]:
            last_seen.update(dict.fromkeys(held, at))
            if sum(at - seen < room for seen in last_seen.values()) >= _SHARED_WORDS * len(words):
                return True
    return False


def _occurrences(
    db: sqlite3.Connection, best: search_pb2.Hit, error: str
) -> Iterator[pb.Occurrence]:
    """A command's failure before a person's report of it, and an earlier before a later."""
    session = find_session(db, best.session_id)["id"]
    for hit in sorted(
        (best, *best.also), key=lambda one: (one.kind == history_pb2.KIND_USER, one.seq)
    ):
        event = db.execute(
            "SELECT * FROM events WHERE session = ? AND seq = ?", (session, hit.seq)
        ).fetchone()
        body = load_body(db, event["id"])
        command = _command_of(db, event, body)
        # Reading a file that holds the message is no occurrence of it.
        only_looked = not event["failed"] and (not command or shell_commands.is_look(command))
        if (event["kind"] == Kind.TOOL_RESULT and only_looked) or not _shows(body.text, error):
            continue
        named = {
            name: getattr(hit, name)
            for name in ("session_id", "short_id", "title", "repo", "seq", "at", "snippet")
        }
        occurrence = pb.Occurrence(
            match=search_pb2.Match.Name(hit.match).partition("_")[2].lower(), **named
        )
        occurrence.command = steps.brief(command, _WIDTH)
        _follow(db, event, _goals(command, body), _words(error), occurrence)
        yield occurrence


def _command_of(db: sqlite3.Connection, result: sqlite3.Row, body: Body) -> str:
    if body.tool and body.tool.continues:
        call = steps.of_call(db, result["session"], body.tool.continues)
    else:
        call = steps.partner(db, result, body)
    tool = load_body(db, call["id"]).tool if call else None
    return tool.command if tool else ""


def _goals(line: str, result: Body) -> list[Command]:
    """The commands that may have given the error. It is overcome when each has passed."""
    goals = shell_commands.goals_of(line, result.tool.exit_code) if line and result.tool else []
    if Report(result.text).has_failed_tests():
        return [goal for goal in goals if "test" in " ".join(goal.words[:3])] or goals
    return goals


def _unmet(goals: list[Command], passed: Sequence[Command]) -> list[Command]:
    return [goal for goal in goals if not any(shell_commands.covers(one, goal) for one in passed)]


def _proven(line: str, result: Body, words: set[str]) -> list[Command]:
    if not result.tool or outcome_of(result.tool) != Outcome.PASSED:
        return []
    # The exit code is then `head`'s, and the lines that would show a failure are missing.
    unseen = shell_commands.cut_short(line, result.text)
    proven = [command for command in shell_commands.proven_by(line) if command not in unseen]
    if Report(result.text).has_pass():
        proven += filter(shell_commands.is_check, shell_commands.commands_of(line))
    if _holds(result.text, words):
        # Only an exit code of its own outweighs the error's being there again.
        return [
            command for command in proven if not command.is_hidden and result.tool.exit_code == 0
        ]
    return proven


def _follow(
    db: sqlite3.Connection,
    start: sqlite3.Row,
    goals: list[Command],
    words: set[str],
    found: pb.Occurrence,
) -> None:
    taken: list[tuple[sqlite3.Row, Body]] = []
    last = None
    for call in db.execute(
        "SELECT * FROM events WHERE session = ? AND (place, seq) > (?, ?) AND action IN"
        " ('shell', 'edit')"
        f" AND abandoned <= ? ORDER BY place, seq LIMIT {_CALLS_READ}",
        (start["session"], start["place"], start["seq"], start["abandoned"]),
    ).fetchall():
        body = load_body(db, call["id"])
        line = body.tool.command if body.tool else ""
        is_retry = _unmet(goals, shell_commands.commands_of(line)) != goals
        if is_retry and (result := steps.recorded_result(db, call, body)):
            goals = _unmet(goals, _proven(line, result[1], words))
            if not goals:
                last = result[0]
                found.resolved, found.passed_seq = True, last["seq"]
                found.passed_command = steps.brief(line, _WIDTH)
                break
        is_idle = shell_commands.is_look(line) and not shell_commands.changes_files(line)
        if call["action"] == Action.EDIT or not (body.echo or is_idle):
            taken.append((call, body))
    shown = taken[-_STEPS:] if found.resolved else taken[:_UNRESOLVED_STEPS]
    found.steps_left_out = len(taken) - len(shown) if found.resolved else 0
    for call, body in shown:
        step = found.steps.add(
            seq=call["seq"], action=enum("ACTION", call["action"]), failed=bool(call["failed"])
        )
        step.command = steps.brief(body.tool.command if body.tool else "", _WIDTH)
        if (result := steps.recorded_result(db, call, body)) and result[1].tool:
            step.outcome = enum("OUTCOME", outcome_of(result[1].tool))
        if call["action"] == Action.EDIT:
            for change in patches.recorded(db, call):
                diff = redact(change.edit.diff)
                diff = diff if len(diff) <= _DIFF_CHARACTERS else f"{diff[:_DIFF_CHARACTERS]}\n[…]"
                step.edits.add(path=redact(change.edit.path), change=change.edit.change, diff=diff)
    found.explanation = steps.words_beside(db, last or start, _WIDTH, after=True)
