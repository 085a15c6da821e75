"""Tasks. Each event in a task's log carries the state that it leads to, so the last one is the
present.

Every function here that appends runs inside the caller's write transaction, which is why the first
claim wins.
"""

import re
import secrets
import sqlite3

from continuity_service.tasks import board
from continuity_service.tasks.board import (
    IN_REPOSITORY,
    LONGEST_LINE,
    LONGEST_TEXT,
    NEWEST,
    Repository,
)
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.rpc import cursors
from threadline.store.lookup import json_list
from threadline.system.clock import now, timestamp
from threadline.text import count, one_line
from threadline.v1 import tasks_pb2 as pb
from threadline.v1.history_pb2 import Notice

_UNFINISHED = (pb.STAGE_OPEN, pb.STAGE_CLAIMED, pb.STAGE_PROPOSED)
_LANDED = (pb.VERDICT_ANCESTOR, pb.VERDICT_PATCH_ID, pb.VERDICT_SQUASH)
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_PRESENT = (
    "SELECT tasks.*, at, state, holder, proposal, fingerprint, verdict, text FROM tasks"
    " JOIN task_events"
    " ON task_events.seq = (SELECT max(seq) FROM task_events WHERE task = tasks.id) WHERE"
    f" {IN_REPOSITORY}"
)


def open_(repository: Repository, request: pb.OpenTaskRequest) -> pb.TaskResponse:
    if not (title := one_line(board.checked(request.title, "title", LONGEST_LINE))):
        raise usage("The title is empty.", "Say in a line what is to be done.")
    task = pb.Task(id=secrets.token_hex(4), state=pb.STAGE_OPEN)
    actor = board.actor(request.actor)
    repository.query(
        "INSERT INTO tasks (id, repo, remote, title, details, opened_by, recipient,"
        " target, created_at)"
        " VALUES (:id, :repo, :remote, :title, :details, :actor, :to, :target, :at)",
        id=task.id,
        title=title,
        details=board.checked(request.details, "description", LONGEST_TEXT),
        actor=actor,
        to=board.name(request.to),
        target=one_line(board.checked(request.target, "target", LONGEST_LINE)),
        at=now(),
    )
    return _append(repository, task, "opened", actor, "")


def move(repository: Repository, request: pb.MoveTaskRequest) -> pb.TaskResponse:
    task = _task(_find(repository, request.task))
    actor = board.actor(request.actor)
    text = board.checked(request.text, "text", LONGEST_TEXT)
    _require_unfinished(task)
    if request.move == pb.MOVE_PROPOSE:
        return _propose(repository, task, actor, text, request)
    after = pb.Task(id=task.id)
    if request.move == pb.MOVE_CLAIM:
        # Also under the holder's own name: two agents may share one, and only one of them may win.
        if task.holder and not request.steal:
            raise _held(
                task,
                "Choose another from `threadline task list --state open`, or take over"
                " with --steal.",
            )
        kind = "stolen" if task.holder else "claimed"
        after.state = pb.STAGE_CLAIMED
        after.holder = actor
        text = f"Taken from {task.holder}. {text}".strip() if task.holder else text
    elif request.move == pb.MOVE_RELEASE:
        _require_claimed(task, "There is nothing to release.")
        if actor != task.holder and not request.steal:
            raise _held(task, "If that is you, say so with --as. If they are gone, add --steal.")
        kind, after.state = "released", pb.STAGE_OPEN
    elif request.move == pb.MOVE_DROP:
        if task.holder not in ("", actor) and actor != task.opened_by and not request.steal:
            raise _held(
                task, "Ask them with `threadline board post`. If they are gone, add --steal."
            )
        kind, after.state = "dropped", pb.STAGE_DROPPED
    else:
        raise usage("The request names no move.", "Set `move`.")
    return _append(repository, after, kind, actor, text)


def verify(repository: Repository, request: pb.VerifyTaskRequest) -> pb.TaskResponse:
    row = _find(repository, request.task)
    task = _task(row)
    fingerprint = pb.Fingerprint.FromString(row["fingerprint"])
    if task.state == pb.STAGE_LANDED:
        return pb.TaskResponse(task=task)
    if task.state != pb.STAGE_PROPOSED or request.proposal != task.proposal:
        message = (
            f"Task {task.id} changed while git was asked, so nothing was recorded. Verify it again."
        )
        return pb.TaskResponse(task=task, notices=[Notice(kind="task_changed", message=message)])
    verdict, reason = _judged(task.proposal, len(fingerprint.commits), list(request.findings))
    if (verdict, reason := board.checked(reason, "reason", LONGEST_TEXT)) == (
        task.verdict,
        task.reason,
    ):
        return pb.TaskResponse(task=task)
    task.verdict = verdict
    task.state = pb.STAGE_LANDED if verdict in _LANDED else pb.STAGE_PROPOSED
    return _append(
        repository,
        task,
        "landed" if verdict in _LANDED else "checked",
        board.VERIFIER,
        reason,
        fingerprint,
    )


def get(repository: Repository, request: pb.GetTaskRequest) -> pb.GetTaskResponse:
    row = _find(repository, request.task)
    limit = cursors.page_size(request.limit, 50, 500)
    key = row["id"].encode()
    event, note = (
        cursors.decode(key, request.cursor, tuple[int, int]) if request.cursor else (NEWEST, NEWEST)
    )
    query = (
        "SELECT * FROM task_events WHERE task = :task AND seq < :before ORDER BY seq"
        " DESC LIMIT :most"
    )
    events = repository.query(query, task=row["id"], before=event, most=limit + 1)
    notes = board.rows(repository, note, limit + 1, task=row["id"])
    following = board.last_shown(events, limit), board.last_shown(notes, limit)
    return pb.GetTaskResponse(
        task=_task(row),
        fingerprint=pb.Fingerprint.FromString(row["fingerprint"]) if row["proposal"] else None,
        events=[
            pb.TaskEvent(
                at=timestamp(one["at"]),
                kind=one["kind"],
                actor=one["actor"],
                text=redact(one["text"]),
            )
            for one in events[:limit]
        ],
        notes=map(board.note, notes[:limit]),
        next_cursor=cursors.encode(key, following) if any(following) else None,
    )


def list_(repository: Repository, request: pb.ListTasksRequest) -> pb.ListTasksResponse:
    actor = board.actor(request.inbox) if request.HasField("inbox") else ""
    states = json_list(pb.Stage.Name(one) for one in request.states or _UNFINISHED)
    key = f"tasks {states} {actor}".encode()
    limit = cursors.page_size(request.limit, 50, 500)
    task, note = (
        cursors.decode(key, request.cursor, tuple[int, int]) if request.cursor else (NEWEST, NEWEST)
    )
    tasks = repository.query(
        f"{_PRESENT} AND tasks.seq < :before AND state IN (SELECT value FROM"
        " json_each(:states)) AND"
        " (:actor IN ('', holder) OR holder = '' AND recipient IN (SELECT value FROM"
        " json_each(:addresses)))"
        " ORDER BY tasks.seq DESC LIMIT :most",
        before=task,
        states=states,
        actor=actor,
        addresses=board.addresses(actor),
        most=limit + 1,
    )
    notes = board.rows(repository, note, limit + 1, to=actor) if actor else []
    following = board.last_shown(tasks, limit), board.last_shown(notes, limit)
    return pb.ListTasksResponse(
        tasks=map(_task, tasks[:limit]),
        notes=map(board.note, notes[:limit]),
        actor=actor,
        next_cursor=cursors.encode(key, following) if any(following) else None,
    )


def post_note(repository: Repository, request: pb.PostNoteRequest) -> pb.PostNoteResponse:
    task = request.task and _find(repository, request.task)["id"]
    return pb.PostNoteResponse(note=board.post(repository, request, task))


def read_board(repository: Repository, request: pb.ReadBoardRequest) -> pb.ReadBoardResponse:
    task = request.task and _find(repository, request.task)["id"]
    to = board.name(request.to)
    key = f"board {task} {to}".encode()
    limit = cursors.page_size(request.limit, 50, 500)
    before = cursors.decode(key, request.cursor, int) if request.cursor else NEWEST
    notes = board.rows(repository, before, limit + 1, to, task, request.after)
    following = board.last_shown(notes, limit)
    return pb.ReadBoardResponse(
        notes=map(board.note, notes[:limit]),
        next_cursor=cursors.encode(key, following) if following else None,
    )


def _propose(
    repository: Repository, task: pb.Task, actor: str, text: str, request: pb.MoveTaskRequest
) -> pb.TaskResponse:
    proposal, fingerprint = request.proposal, request.fingerprint
    _require_claimed(task, f"Claim it first: `threadline task claim {task.id}`.")
    if actor != task.holder:
        raise _held(task, "Only its holder proposes. If that is you, say so with --as.")
    hashes = [
        proposal.commit,
        proposal.base,
        *fingerprint.commits,
        *filter(None, [fingerprint.whole]),
    ]
    if not (proposal.target and all(map(_HASH.fullmatch, hashes))):
        raise usage("The proposal lacks a target, or whole hashes.", "Send what git printed.")
    if task.target not in ("", proposal.target, proposal.target.removeprefix("origin/")):
        raise usage(f"Task {task.id} was opened to land on {task.target}.", "Leave out --target.")
    if proposal.no_changes and task.HasField("proposal") and not task.proposal.no_changes:
        message = f"That adds nothing to {proposal.target}, so the earlier proposal stands."
        raise ThreadlineError(
            "invalid_event",
            message,
            f"`threadline task verify {task.id}` tells if that one landed.",
        )
    proposal.branch = one_line(board.checked(proposal.branch, "branch", LONGEST_LINE))
    proposal.target = one_line(board.checked(proposal.target, "target", LONGEST_LINE))
    after = pb.Task(id=task.id, state=pb.STAGE_PROPOSED, holder=actor, proposal=proposal)
    what = (
        f"{proposal.branch or 'Commit'} at {proposal.commit[:12]}, for {proposal.target}. {text}"
    ).strip()
    response = _append(repository, after, "proposed", actor, what, fingerprint)
    if proposal.no_changes:
        response.notices.add(kind="no_changes", message=_judged(proposal, 0, [])[1])
    return response


def _judged(
    proposal: pb.Proposal, patches: int, findings: list[pb.Finding]
) -> tuple["pb.Verdict.ValueType", str]:
    commit, target = proposal.commit[:12], proposal.target
    if proposal.no_changes:
        return pb.VERDICT_NO_CHANGES, (
            f"{commit} added nothing to {target} when it was proposed, so it cannot land."
            " Propose work that the target lacks, or drop the task."
        )
    if not findings:
        return (
            pb.VERDICT_UNKNOWN,
            f"This clone has no branch {target}. Run `git fetch`, and verify again.",
        )
    for one in findings:
        if one.is_ancestor:
            return (
                pb.VERDICT_ANCESTOR,
                f"{commit} is in the history of {one.ref}, at {one.tip[:12]}.",
            )
        if one.patches_found == patches > 0:
            return (
                pb.VERDICT_PATCH_ID,
                f"{one.ref}, at {one.tip[:12]}, has the same patch as each of its commits.",
            )
        if one.squashed_in:
            return pb.VERDICT_SQUASH, f"{one.ref} has the whole change in {one.squashed_in[:12]}."
    best = max(findings, key=lambda one: one.patches_found)
    if best.patches_found:
        return (
            pb.VERDICT_PARTIAL,
            f"{best.ref} has {best.patches_found} of its {count(patches, 'commit')}.",
        )
    if not best.has_commit:
        return pb.VERDICT_UNKNOWN, (
            f"This clone lacks {commit}, and its {target} shows no such change."
            " Run `git fetch`, and verify again."
        )
    return pb.VERDICT_ABSENT, f"It is not on {' or '.join(one.ref for one in findings)}."


def _require_unfinished(task: pb.Task) -> None:
    if task.state not in _UNFINISHED:
        message = (
            f"Task {task.id} {'has landed' if task.state == pb.STAGE_LANDED else 'was dropped'},"
            " which is final."
        )
        raise ThreadlineError(
            "invalid_event", message, "For more work, use `threadline task open`."
        )


def _require_claimed(task: pb.Task, fix: str) -> None:
    if not task.holder:
        raise ThreadlineError("invalid_event", f"Nobody has claimed task {task.id}.", fix)


def _held(task: pb.Task, fix: str) -> ThreadlineError:
    return ThreadlineError("claimed", f"Task {task.id} is already claimed by {task.holder}.", fix)


def _append(
    repository: Repository,
    after: pb.Task,
    kind: str,
    actor: str,
    text: str,
    fingerprint: pb.Fingerprint | None = None,
) -> pb.TaskResponse:
    state = pb.Stage.Name(after.state)
    verdict = pb.Verdict.Name(after.verdict)
    proposed = (
        after.proposal.SerializeToString(),
        fingerprint.SerializeToString() if fingerprint else b"",
    )
    repository.db.execute(
        "INSERT INTO task_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (after.id, now(), kind, actor, text, state, after.holder, verdict, *proposed),
    )
    return pb.TaskResponse(task=_task(_find(repository, after.id)))


def _find(repository: Repository, typed: str) -> sqlite3.Row:
    start = typed.strip().lower()
    query = f"{_PRESENT} AND id >= :start AND id < :start || 'g' AND instr(id, :start) = 1 LIMIT 20"
    found = repository.query(query, start=start) if start else []
    if len(found) > 1:
        candidates = {row["id"]: redact(row["title"]) for row in found}
        raise ThreadlineError(
            "ambiguous", f"Several tasks start with {start!r}.", "Give more of the id.", candidates
        )
    if not found:
        message = f"No task of this repository has the id {one_line(redact(typed), 40)!r}."
        raise ThreadlineError("not_found", message, "`threadline task list --all` shows the ids.")
    return found[0]


def _task(row: sqlite3.Row) -> pb.Task:
    task = pb.Task(
        id=row["id"],
        title=redact(row["title"]),
        details=redact(row["details"]),
        state=row["state"],
        opened_by=row["opened_by"],
        to=row["recipient"],
        holder=row["holder"],
        target=row["target"],
        proposal=pb.Proposal.FromString(row["proposal"]) if row["proposal"] else None,
        verdict=row["verdict"],
        created_at=timestamp(row["created_at"]),
        updated_at=timestamp(row["at"]),
    )
    task.reason = redact(row["text"]) if task.verdict else ""
    return task
