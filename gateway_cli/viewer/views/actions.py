"""Handoffs and splices. Looking writes nothing; only a posted form does."""

from gateway_cli.operations import handover
from gateway_cli.operations.ports import splice_sessions
from gateway_cli.port import copies
from gateway_cli.system import shell_lines
from gateway_cli.viewer.page import Json, Visit
from threadline import agents
from threadline.errors import usage
from threadline.v1 import continuity_pb2 as pb


def handoff(visit: Visit) -> Json:
    _refuse_dropped(visit)
    session = copies.session(visit.connection, visit.session)
    to = visit.text("to", "claude" if session.provider == "codex" else "codex")
    budget = visit.text("budget", "balanced")
    request = pb.ChooseRequest(intent=pb.INTENT_HANDOFF, sessions=[session.id], to_agent=to)
    wish = handover.Wish(goal=visit.text("goal"), budget=budget, preview=not visit.is_post)
    planned = handover.plan(visit.connection, request, wish)
    command = planned.path
    if visit.is_post and planned.launch:
        command = shell_lines.line(planned.launch, planned.cwd, anywhere=True)
    return {
        "session": visit.took(session),
        "plan": visit.took(planned),
        "command": command if visit.is_post else "",
        "targets": agents.targets(),
        "budget": budget,
    }


def splice(visit: Visit) -> Json:
    _refuse_dropped(visit)
    spans = [one for one in visit.given.getlist("span") if one.strip()]
    to = visit.text("to", "claude")
    shown: Json = {"targets": agents.port_targets(), "to": to, "spans": []}
    if spans:
        outcome = splice_sessions(visit.connection, spans, to, dry_run=not visit.is_post)
        visit.notices |= {one["message"]: one for one in outcome["notices"]}
        sessions = [
            visit.took(copies.session(visit.connection, span["session_id"]))
            for span in outcome["sources"]
        ]
        resume = ""
        if visit.is_post and outcome["resume"]:
            resume = shell_lines.line(outcome["resume"], outcome["cwd"], anywhere=True)
        shown |= {
            "spans": list(zip(sessions, outcome["sources"], strict=True)),
            "outcome": outcome,
            "command": resume,
        }
    return shown


def _refuse_dropped(visit: Visit) -> None:
    if visit.is_dropped:
        raise usage(
            "This session is only in the dropped file.", "Add that file to the archive first."
        )
