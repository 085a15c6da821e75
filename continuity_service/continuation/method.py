"""Decides how the chosen work goes on: by the agent's own resume, a handoff or a port."""

from typing import NamedTuple

from threadline import agents
from threadline.errors import ThreadlineError, usage
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import CONDITION_LIMIT, RELATION_SUBAGENT, Session

_DEFAULT_AGENT = "claude"
# With one of these, the session's own agent cannot take a handoff either.
_AGENT_CANNOT_GO_ON = ("not_installed", "limit_reached", "no_resume")


class Way(NamedTuple):
    method: pb.Method.ValueType
    to_agent: str
    reason: pb.Reason


def way_on(request: pb.ChooseRequest, last: Session) -> Way:
    """`last` is the session in which the work stopped."""
    if request.intent not in (pb.INTENT_RESUME, pb.INTENT_CONTINUE):
        return _as_requested(request, last)
    others = [
        name for name in agents.launchable() if name in request.installed and name != last.provider
    ]
    obstacle = _resume_obstacle(last, request.here.host)
    if request.intent == pb.INTENT_CONTINUE:
        obstacle = _reason_to_hand_off(request, last, obstacle, bool(others))
    elif obstacle:
        raise ThreadlineError(obstacle.rule, obstacle.message, _instead_of_resuming(obstacle, last))
    method = pb.METHOD_HANDOFF if obstacle else pb.METHOD_RESUME
    reason = obstacle or _reason("native_resume", f"{last.provider} can resume it.")
    if request.to_agent:
        return Way(method, request.to_agent, reason)
    if reason.rule not in _AGENT_CANNOT_GO_ON and last.provider in agents.targets():
        return Way(method, last.provider, reason)
    return Way(method, others[0] if others else _DEFAULT_AGENT, reason)


def _as_requested(request: pb.ChooseRequest, last: Session) -> Way:
    if not request.to_agent and request.intent != pb.INTENT_MERGE:
        raise usage("No agent is named to take the work.", "Add --to AGENT.")
    own = last.provider if last.provider in agents.targets() else _DEFAULT_AGENT
    method = pb.METHOD_PORT if request.transcript else pb.METHOD_HANDOFF
    return Way(method, request.to_agent or own, pb.Reason(rule="requested"))


def _reason_to_hand_off(
    request: pb.ChooseRequest, last: Session, obstacle: pb.Reason | None, has_other_agents: bool
) -> pb.Reason | None:
    agent = last.provider
    if request.to_agent not in ("", agent):
        return _reason("other_agent", f"{request.to_agent} is not the agent of that session.")
    if obstacle:
        return obstacle
    if request.has_moved:
        why = "It is handed off, because many agents resume a session only in its own folder."
        return _reason("other_folder", why)
    if request.to_agent or not has_other_agents:
        return None
    if agent not in request.installed:
        return _reason("not_installed", f"{agent} is not installed here.")
    if last.state == CONDITION_LIMIT:
        why = f"{agent} stopped at its usage limit; --to {agent} resumes it anyway."
        return _reason("limit_reached", why)
    return None


def _resume_obstacle(session: Session, host: str) -> pb.Reason | None:
    agent, name = session.provider, session.short_id
    if not agents.can_resume(agent, session.store):
        return _reason("no_resume", f"{agent} has no command that resumes {name}.")
    if host and session.present_on and host not in session.present_on:
        return _reason("other_host", f"The files of {name} are on another machine.")
    if session.source_missing:
        return _reason("source_missing", f"{agent} no longer has the files of {name}.")
    if not session.present_on:
        why = f"{name} was imported, and {agent} does not have its files."
        return _reason("source_missing", why)
    if session.relation == RELATION_SUBAGENT:
        why = f"{name} is a sub-agent of {session.parent_id}, and cannot be resumed."
        return _reason("subagent", why)
    if session.resume_id.startswith("-"):
        return _reason("no_resume", f"{agent} would take the id of {name} for a flag.")
    return None


def _instead_of_resuming(obstacle: pb.Reason, session: Session) -> str:
    name = session.short_id
    fix = f"`threadline handoff {name} --to AGENT` carries the work on in a new session."
    if obstacle.rule == "source_missing":
        return f"Put it back with `threadline restore {name}`. {fix}"
    if obstacle.rule == "other_host":
        return f"Copy it here with `threadline port {name} --to AGENT --cwd .`. {fix}"
    return fix


def _reason(rule: str, message: str) -> pb.Reason:
    return pb.Reason(rule=rule, message=message)
