"""Writes sessions that an agent can resume: ports, splices, forks, pruned copies and restores."""

from collections.abc import Sequence
from pathlib import Path

from gateway_cli.port import copies, instruction_files
from gateway_cli.replies.plain_json import Json
from gateway_cli.services.connection import Connection
from threadline.errors import usage
from threadline.v1.history_pb2 import Span
from threadline.v1.porting_pb2 import CopyRequest, Pruning


def port_session(
    connection: Connection,
    session: str,
    to: str,
    cwd: Path | None,
    budget: str,
    copy_instructions: bool,
    dry_run: bool,
) -> Json:
    if copy_instructions and cwd is None:
        raise usage("--copy-instructions needs --cwd.", "Name the new folder.")
    request = CopyRequest(spans=[Span(session_id=session)], to_agent=to.lower(), budget=budget)
    planned = copies.plan_copy(connection, request, cwd)
    offered = instruction_files.lacking(copies.session(connection, session).cwd, planned.cwd)
    outcome = copies.carry_out(connection, planned, dry_run)
    if offered:
        names = ", ".join(map(str, offered))
        message = f"The new folder lacks {names}. --copy-instructions copies them."
        if copy_instructions and not dry_run:
            instruction_files.copy(offered, planned.cwd)
            message = f"Copied {names}"
        outcome["notices"].append({"kind": "instruction_files", "message": message})
    return {**outcome, "instruction_files": [str(one) for one in offered]}


def splice_sessions(
    connection: Connection,
    spans: Sequence[str],
    to: str,
    cwd: Path | None = None,
    budget: str = "",
    dry_run: bool = False,
) -> Json:
    request = CopyRequest(spans=map(read_span, spans), to_agent=to.lower(), budget=budget)
    return _copy(connection, request, cwd, dry_run)


def fork_session(
    connection: Connection,
    session: str,
    *,
    at: int | None,
    grafts: Sequence[str] | None,
    prompt: str,
    generate: bool,
    to: str,
    cwd: Path | None,
    budget: str,
    dry_run: bool,
) -> Json:
    spans = [
        Span(session_id=session, range="" if at is None else f"..{at}"),
        *map(read_span, grafts or []),
    ]
    request = CopyRequest(
        spans=spans, to_agent=to.lower(), budget=budget, prompt=prompt.strip(), first_leads=True
    )
    if generate:
        from gateway_cli.port import model_calls

        endpoint = model_calls.endpoint(connection.data)
        request.as_chat = True
        chat = copies.plan_copy(connection, request, cwd).chat
        request.as_chat = False
        request.reply = "" if dry_run else model_calls.reply(endpoint, chat)
    return _copy(connection, request, cwd, dry_run)


def prune_session(
    connection: Connection, session: str, keep_last: int, drop_thinking: bool, dry_run: bool
) -> Json:
    pruning = Pruning(keep_last=keep_last, drop_thinking=drop_thinking)
    return _copy(
        connection, CopyRequest(spans=[Span(session_id=session)], pruning=pruning), None, dry_run
    )


def restore_session(
    connection: Connection, session: str, generation: int | None, dry_run: bool
) -> Json:
    planned = copies.plan_restore(connection, session, generation or 0)
    if planned.generations > 1 and not generation:
        message = (
            f"This is the last of {planned.generations} generations;"
            " --generation takes an earlier one."
        )
        planned.notices.add(kind="advice", message=message)
    return copies.carry_out(connection, planned, dry_run)


def _copy(connection: Connection, request: CopyRequest, cwd: Path | None, dry_run: bool) -> Json:
    return copies.carry_out(connection, copies.plan_copy(connection, request, cwd), dry_run)


def read_span(typed: str) -> Span:
    """Read ID[:A..B]. An id holds a colon too, and may be all digits, so a range needs its dots."""

    session, _, rest = typed.rpartition(":")
    return (
        Span(session_id=session, range=rest) if session and ".." in rest else Span(session_id=typed)
    )
