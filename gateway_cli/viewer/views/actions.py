"""Going on with a session: resuming, handing off, porting and splicing.

Looking writes nothing; only a posted form does.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from starlette.responses import RedirectResponse, Response

from gateway_cli.operations import handover, ports
from gateway_cli.operations.sessions import find_session
from gateway_cli.services.connection import connect
from gateway_cli.system import shell_lines
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.renderer import query, segment
from threadline import agents
from threadline.errors import ThreadlineError
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Session


def resume(visit: Visit) -> Json | Response:
    visit.refuse_dropped()
    session = find_session(visit.connection, visit.session)
    shown: Json = {"session": visit.took(session)}
    try:
        if visit.is_post:
            return _restore(visit, session)
        work = handover.Work("resume", sessions=[session.id])
        wish = handover.Wish(cwd=_folder(visit), preview=True)
        planned = handover.hand_over(visit.connection, work, wish)
    except ThreadlineError as error:
        # Planning scans first, and may only now have found the files gone.
        session = find_session(visit.connection, session.id)
        shown = {"session": visit.took(session), "error": error}
        can_restore = error.kind == "source_missing" and handover.can_be_reopened(session)
        if can_restore and agents.get(session.provider).has_writer:
            shown["restoring"] = handover.reopening_command(
                visit.connection, session, _folder(visit)
            )
        return shown
    visit.took(planned)
    return {**shown, "command": _command(planned.launch, planned.cwd)}


def _restore(visit: Visit, session: Session) -> Response:
    wish = handover.Wish(cwd=_folder(visit))

    def put_back() -> Json:
        # The agent's files are written back unmasked. Nothing of them reaches the page.
        with connect(visit.connection.caller._replace(raw=True)) as connection:
            return handover.put_back(connection, session.id, wish)

    # Files keep their id, and restoring them again writes only what is missing.
    # An agent with one database would get a second copy.
    restored = visit.written.once(session.id, put_back, after=session.id)
    address = f"/resume/{segment(restored['session_id'])}"
    return RedirectResponse(address + query(restored=1, cwd=visit.text("cwd")), 303)


def handoff(visit: Visit) -> Json:
    visit.refuse_dropped()
    session = find_session(visit.connection, visit.session)
    budget = visit.text("budget", "balanced")
    request = pb.ChooseRequest(
        intent=pb.INTENT_HANDOFF, sessions=[session.id], to_agent=_target(visit, session)
    )
    wish = handover.Wish(
        goal=visit.text("goal"), budget=budget, cwd=_folder(visit), preview=not visit.is_post
    )
    shown = {
        "session": visit.took(session),
        "targets": agents.targets(),
        "to": request.to_agent,
        "budget": budget,
    }
    try:
        planned = handover.plan(visit.connection, request, wish)
    except ThreadlineError as error:
        return {**shown, "error": error}
    command = ""
    if visit.is_post:
        command = _command(planned.launch, planned.cwd) or planned.path
    return {**shown, "plan": visit.took(planned), "command": command}


def port(visit: Visit) -> Json | Response:
    visit.refuse_dropped()
    session = find_session(visit.connection, visit.session)
    to = _target(visit, session)
    copy = partial(ports.port_session, visit.connection, session.id, to, _folder(visit), "", False)
    shown = _copied(visit, f"/port/{segment(session.id)}", to, copy)
    if isinstance(shown, Response):
        return shown
    return {**shown, "session": visit.took(session)}


def splice(visit: Visit) -> Json | Response:
    """`span` gives the spans that are ticked, and `pick` also those that are not."""
    visit.refuse_dropped()
    ticked = [one for one in visit.given.getlist("span") if one.strip()]
    unticked = [one for one in visit.given.getlist("pick") if one.strip()]
    picks = [_pick(visit, typed, typed in ticked) for typed in dict.fromkeys(unticked + ticked)]
    spans = [one["typed"] for one in picks if one["is_ticked"]]
    to = visit.text("to", "claude")
    if not spans:
        return {"picks": picks, "targets": agents.port_targets(), "to": to}
    copy = partial(ports.splice_sessions, visit.connection, spans, to, _folder(visit), "")
    shown = _copied(visit, "/splice", to, copy, spans)
    if isinstance(shown, Response):
        return shown
    return {**shown, "picks": picks}


def _pick(visit: Visit, typed: str, is_ticked: bool) -> Json:
    span = ports.read_span(typed)
    pick = {"typed": typed, "range": span.range}
    try:
        session = find_session(visit.connection, span.session_id)
    except ThreadlineError as error:
        if error.kind not in ("not_found", "ambiguous"):
            raise
        return {**pick, "is_ticked": False, "fault": error.message}
    return {**pick, "is_ticked": is_ticked, "session": visit.took(session)}


def _copied(
    visit: Visit, address: str, to: str, copy: Callable[[bool], Json], spans: Sequence[str] = ()
) -> Json | Response:
    """Plan a new session, or write it. An error leaves the form in place, to choose again.

    `copy` takes whether it is a dry run.
    """
    request = (address, to, visit.text("cwd"), *spans)
    shown: Json = {"targets": agents.port_targets(), "to": to}
    try:
        if visit.is_post:
            visit.written.once(request, partial(copy, False), after=visit.text("after"))
            # What the browser would send again on a reload must only look.
            asked = [pair for pair in visit.given.multi_items() if pair[0] != "after"]
            return RedirectResponse(address + query(*asked), 303)
        outcome = visit.written.get(request) or copy(True)
    except ThreadlineError as error:
        return {**shown, "error": error}
    visit.notices |= {one["message"]: one for one in outcome["notices"]}
    command = "" if outcome["dry_run"] else _command(outcome["resume"], outcome["cwd"])
    return {**shown, "outcome": outcome, "command": command}


def _target(visit: Visit, session: Session) -> str:
    return visit.text("to", "claude" if session.provider == "codex" else "codex")


def _folder(visit: Visit) -> Path | None:
    typed = visit.text("cwd")
    return Path(typed) if typed else None


def _command(words: Sequence[str], cwd: str) -> str:
    """A line for any terminal. It never changes into a folder that is gone."""
    if not words:
        return ""
    if os.path.isdir(cwd):  # noqa: PTH112 (pathlib raises when access is denied)
        return shell_lines.line(words, cwd, anywhere=True)
    return shell_lines.line(words, str(Path.cwd()))
