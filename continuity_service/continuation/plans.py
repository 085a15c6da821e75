"""Turns a choice into a file and a command, and records it: the thread, the lease and the launch to
wait for.
"""

import uuid
from collections.abc import Sequence
from pathlib import PurePath

from continuity_service import places
from continuity_service.brain import keeper
from continuity_service.handoff.document import Evidence
from continuity_service.history import place_of
from continuity_service.threads import leases
from continuity_service.threads.thread_store import Threads
from continuity_service.work_db import note, writing
from threadline import agents, markers
from threadline.errors import ThreadlineError, usage
from threadline.system.clock import now
from threadline.text import count
from threadline.tokens import budget_of
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.hooks_pb2 import WriteContextRequest

_MAKES_A_THREAD = (pb.INTENT_SWITCH, pb.INTENT_MERGE)


def prepare(threads: Threads, request: pb.PrepareRequest) -> pb.Plan:
    choice = request.choice
    budget = budget_of(request.budget)
    if not choice.sessions:
        raise usage("The request holds no choice.", "Send what Choose returned.")
    last = choice.sessions[-1]
    if len(threads.visible_sessions([one.id for one in choice.sessions])) < len(choice.sessions):
        raise ThreadlineError(
            "not_found", "This server cannot see those sessions.", "Send what Choose returned."
        )
    plan = pb.Plan(
        method=choice.method,
        rule=choice.method_reason.rule,
        work_rule=choice.work_reason.rule,
        reason=f"{choice.work_reason.message} {choice.method_reason.message}".strip(),
        cwd=request.cwd,
        to_agent=choice.to_agent,
        session_id=last.id,
        session_ids=[one.id for one in choice.sessions],
        rivals=choice.rivals,
        running=choice.running,
    )
    thread = threads.get(choice.thread_id) if choice.thread_id else None
    expected = ""
    if choice.method == pb.METHOD_RESUME:
        plan.launch.extend(agents.resume_command(last.provider, last.resume_id))
    elif choice.method == pb.METHOD_HANDOFF:
        notes = kept_notes(threads, thread, request, plan.session_ids)
        record = threads.history.record(choice.sessions)
        is_running = any(one.session.id == last.id for one in choice.running)
        evidence = Evidence(record, request.tree, request.cwd, notes, request.goal, is_running)
        handoff = evidence.handoff(choice.to_agent, budget)
        plan.handoff_id, plan.text, plan.estimated_tokens, plan.budget = *handoff, budget
        plan.path = str(PurePath(request.folder, handoff.id, markers.HANDOFF_FILE))
        expected = _add_launch(plan)
        if dirty := len(request.tree.dirty):
            threads.history.notice(
                "dirty_tree",
                f"The work tree has {count(dirty, 'uncommitted change')}. Nothing was stashed.",
            )
    if (choice.method != pb.METHOD_RESUME or thread) and not request.preview:
        with writing(threads.db):
            _record(threads, request, plan, thread, expected)
    return plan


def kept_notes(
    threads: Threads,
    thread: pb.Thread | None,
    request: pb.PrepareRequest | WriteContextRequest,
    sessions: Sequence[str],
) -> list[str]:
    """The thread's, then the brain's."""
    of_brain = keeper.for_handoff(threads, request, sessions)
    return [*_thread_notes(threads, thread), *of_brain]


def _thread_notes(threads: Threads, thread: pb.Thread | None) -> list[str]:
    if not thread:
        return []
    notes = {
        "The thread's goal": thread.notes.goal,
        "Next": thread.notes.next,
        "Summary": thread.notes.summary,
    }
    if threads.db.execute(
        "SELECT summary_is_derived FROM threads WHERE id = ?", (thread.id,)
    ).fetchone()[0]:
        del notes["Summary"]  # It would only repeat the evidence.
    return [f"{name}: {text}" for name, text in notes.items() if text]


def _add_launch(plan: pb.Plan) -> str:
    """Returns the id that the new session will have, where the agent lets its caller choose it."""
    commands = agents.get(plan.to_agent).commands
    plan.paste = not commands or not any(
        word in commands.start for word in ("{prompt}", "{mentioning}", "{file}")
    )
    if not commands:
        return ""
    session = str(uuid.uuid4())
    prompt = markers.prompt(plan.handoff_id, plan.session_id, plan.path)
    values = {
        "session": session,
        "prompt": prompt,
        "file": plan.path,
        "folder": str(PurePath(plan.path).parent),
    }
    values["mentioning"] = markers.prompt(plan.handoff_id, plan.session_id, f'@"{plan.path}"')
    plan.launch.extend(agents.command(plan.to_agent, commands.start, **values))
    return f"{plan.to_agent}:{session}" if "{session}" in commands.start else ""


def _record(
    threads: Threads,
    request: pb.PrepareRequest,
    plan: pb.Plan,
    thread: pb.Thread | None,
    expected: str,
) -> None:
    db, choice = threads.db, request.choice
    if plan.handoff_id:
        db.executemany(
            "INSERT OR IGNORE INTO handoffs VALUES (?, ?)",
            [(plan.handoff_id, one) for one in plan.session_ids],
        )
    # Another command may have made the thread since the choice.
    thread_id = thread.id if thread else threads.id_of(plan.session_id)
    if not thread_id and not (request.launching or choice.intent in _MAKES_A_THREAD):
        return
    if not thread_id:
        place = request.tree.place if request.tree.exists else place_of(choice.sessions[-1])
        thread_id = threads.create(place, f"Made from {plan.session_id}.")
        threads.history.notice(
            "thread_created", f"Made thread {thread_id} from {choice.sessions[-1].short_id}."
        )
    plan.thread_id = thread_id
    thread = thread or pb.Thread(id=thread_id, state=pb.STATE_ACTIVE, sessions=choice.sessions)
    moves = request.launching or choice.intent == pb.INTENT_SWITCH
    if (moves or choice.intent == pb.INTENT_MERGE) and thread.state in (
        pb.STATE_CLOSED,
        pb.STATE_ARCHIVED,
    ):
        threads.set_state(thread_id, pb.STATE_ACTIVE)
        threads.history.notice("thread_reopened", f"Thread {thread_id} was reopened.")
    if moves:
        # A switch whose agent never started may be repeated.
        is_repeat = thread.lease.agent == plan.to_agent and plan.to_agent in thread.pending
        leaving = plan.to_agent if is_repeat else choice.from_agent
        plan.lease_token = leases.take(db, thread, plan.to_agent, leaving, request.steal)
        # After --cwd, or in another machine's clone, `status` and the hooks look for the thread in
        # the new folder.
        if request.tree.exists and thread.place.worktree not in (
            "",
            places.masked_name(request.tree.place.worktree),
        ):
            threads.move(thread_id, request.tree.place)
    elif choice.intent in (pb.INTENT_RESUME, pb.INTENT_CONTINUE) and not request.steal:
        leases.check(db, thread, choice.from_agent)
    threads.attach(
        thread_id,
        [
            one
            for one in plan.session_ids
            if choice.intent == pb.INTENT_MERGE or not threads.id_of(one)
        ],
    )
    threads.set_notes(thread_id, {"title": request.title} if request.title else {})
    if plan.handoff_id:
        values = (thread_id, plan.to_agent, plan.handoff_id, expected, plan.lease_token, now())
        db.execute("INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?)", values)
        note(
            db,
            thread_id,
            "handoff",
            f"Handoff {plan.handoff_id} went from {plan.session_id} to {plan.to_agent}.",
        )
    elif choice.method == pb.METHOD_PORT:
        note(db, thread_id, "ported", f"{plan.session_id} is being ported to {plan.to_agent}.")
    elif moves:
        note(db, thread_id, "resumed", f"{plan.session_id} was resumed.")
