"""Decides which work goes on, and how. Each decision names its rule, since recency alone proves nothing."""

from collections.abc import Sequence

from continuity_service.handoff.cues import SMALL_TALK
from continuity_service.handoff.record import hit_limit
from continuity_service.history import updated
from continuity_service.places import masked_name
from continuity_service.threads import Threads
from threadline import agents
from threadline.clock import now
from threadline.errors import ThreadlineError, usage
from threadline.store.lookup import json_list
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import RELATION_FORK, RELATION_HANDOFF, RELATION_PORT, RELATION_SUBAGENT, Session

_RIVAL_WITHIN_MS = 30 * 60_000
_LAST_EVENTS = 12
_MOST_IDLE_EVENTS = 20


class Chooser:
    def __init__(self, threads: Threads, request: pb.ChooseRequest) -> None:
        self._threads, self._history, self._request = threads, threads.history, request
        self._choice = pb.Choice(intent=request.intent)

    def choose(self) -> pb.Choice:
        request, choice = self._request, self._choice
        if request.to_agent:
            agents.check_target(request.to_agent)
        if request.sessions and request.thread and request.intent != pb.INTENT_MERGE:
            raise usage("A session and --thread exclude each other.", "Give one of them.")
        choice.sessions.extend(self._merged() if request.intent == pb.INTENT_MERGE else self._work())
        lead = choice.sessions[-1]
        choice.from_agent = request.from_agent or lead.provider
        self._choose_method(lead)
        if choice.method == pb.METHOD_HANDOFF:
            outlines = (self._history.outline(one.id, 0, 0) for one in choice.sessions)
            choice.files.extend(dict.fromkeys(file.path for outline in outlines for file in outline.files))
        return choice

    def _work(self) -> list[Session]:
        request = self._request
        if request.sessions:
            return self._ending_in(self._history.session(request.sessions[0]), "named_session", "You named {}.")
        if request.thread:
            return self._of_thread(self._threads.get(request.thread), "named_thread", "You named thread {}.")
        if request.intent == pb.INTENT_RESUME:
            raise usage("No session is named.", "`threadline list` shows the ids.")
        here = self._history.of_worktree(request.here)
        wanted = [one for one in here if request.from_agent in ("", one.provider)]
        if asking := [one for one in wanted if one.native_id in request.asking]:
            return self._ending_in(asking[0], "asking_session", "This command runs inside {}.")
        thread = self._threads.active_at(request.here)
        if thread and any(request.from_agent in ("", one.provider) for one in thread.sessions):
            sessions = self._of_thread(
                thread, "active_thread", "Thread {} is the active one in this work tree and branch."
            )
        elif latest := latest_work(self._threads, wanted):
            why = "No session was named, so the default is this work tree's latest, {}."
            sessions = self._ending_in(latest, "latest_in_worktree", why, or_thread=thread)
        else:
            folder = masked_name(request.here.worktree)
            whose = f"{request.from_agent} " * bool(request.from_agent)
            fix = "Give a session's id (`threadline list`), or run this in the project's folder."
            others = self._history.of_repository(request.here) if request.here.branch else []
            if near := latest_work(self._threads, [one for one in others if request.from_agent in ("", one.provider)]):
                fix = f"{near.short_id} worked in {near.cwd}. Name that session, with `--cwd .` to go on here."
            raise ThreadlineError("not_found", f"No {whose}session has worked in {folder}.", fix)
        chosen, here = {one.id for one in sessions}, [one for one in here if not one.automated]
        self._choice.rivals.extend(
            one
            for one in here
            if one.id not in chosen and now() - updated(one) < _RIVAL_WITHIN_MS and not is_unused_copy(one)
        )
        if thread and here and here[0].id not in chosen and here[0] not in self._choice.rivals:
            newer = here[0].short_id
            message = f"{newer} is newer, and not in the thread. `threadline thread attach {newer}` adds it."
            self._history.notice("newer_session", message)
        return sessions

    def _ending_in(self, lead: Session, rule: str, why: str, or_thread: pb.Thread | None = None) -> list[Session]:
        """A session, after those whose work it continues. `or_thread` takes it in if it has no sessions yet."""
        self._choice.work_reason.rule, self._choice.work_reason.message = rule, why.format(lead.short_id)
        self._choice.thread_id = self._threads.id_of(lead.id) or (
            or_thread.id if or_thread and not or_thread.sessions else ""
        )
        members = self._threads.get(self._choice.thread_id).sessions if self._choice.thread_id else []
        return [*(one for one in with_forerunners(self._threads, [*members, lead]) if one.id != lead.id), lead]

    def _of_thread(self, thread: pb.Thread, rule: str, why: str) -> list[Session]:
        if not thread.sessions:
            raise usage(
                f"Thread {thread.id} has no session yet.", f"Run `threadline thread attach ID --thread {thread.id}`."
            )
        leads = [one for one in thread.sessions if self._request.from_agent in ("", one.provider)]
        sessions = self._ending_in((leads or thread.sessions)[-1], rule, "")
        self._choice.work_reason.message = why.format(thread.id)
        return sessions

    def _merged(self) -> list[Session]:
        named = {one.id: one for one in map(self._history.session, self._request.sessions)}
        if len(named) < 2:
            raise usage("Merging takes two sessions or more.", "Give their ids.")
        self._choice.work_reason.rule, self._choice.work_reason.message = (
            "named_sessions",
            f"You named {len(named)} sessions.",
        )
        theirs = [thread for one in sorted(named.values(), key=updated) if (thread := self._threads.id_of(one.id))]
        self._choice.thread_id = (
            self._threads.get(self._request.thread).id if self._request.thread else next(iter(theirs), "")
        )
        members = self._threads.get(self._choice.thread_id).sessions if self._choice.thread_id else []
        return with_forerunners(self._threads, [*members, *named.values()])

    def _choose_method(self, lead: Session) -> None:
        request, choice = self._request, self._choice
        choice.method, choice.to_agent = pb.METHOD_HANDOFF, request.to_agent
        if request.intent not in (pb.INTENT_RESUME, pb.INTENT_CONTINUE):
            if not request.to_agent and request.intent != pb.INTENT_MERGE:
                raise usage("No agent is named to take the work.", "Add --to AGENT.")
            choice.to_agent = request.to_agent or (lead.provider if lead.provider in agents.TARGETS else "claude")
            choice.method_reason.rule = "requested"
            choice.method = pb.METHOD_PORT if request.transcript else choice.method
            return
        others = [name for name in agents.COMMANDS if name in request.installed and name != lead.provider]
        rule, why = _resume_obstacle(lead, request.here.host)
        if request.intent == pb.INTENT_RESUME and rule:
            fix = f"`threadline handoff {lead.short_id} --to AGENT` carries the work on in a new session."
            back = f"Put it back with `threadline restore {lead.short_id}`. " * (rule == "source_missing")
            back += f"Copy it here with `threadline port {lead.short_id} --to AGENT --cwd .`. " * (rule == "other_host")
            raise ThreadlineError(rule, why, back + fix)
        if request.intent == pb.INTENT_CONTINUE and request.to_agent not in ("", lead.provider):
            rule, why = "other_agent", f"{request.to_agent} is not the agent of that session."
        elif request.intent == pb.INTENT_CONTINUE and not (rule or request.to_agent) and others:
            if lead.provider not in request.installed:
                rule, why = "not_installed", f"{lead.provider} is not installed here."
            elif hit_limit(self._history.outline(lead.id, 0, _LAST_EVENTS, files=False)):
                rule, why = (
                    "limit_reached",
                    f"{lead.provider} stopped at its usage limit; --to {lead.provider} resumes it anyway.",
                )
        if not rule:
            choice.method, rule, why = pb.METHOD_RESUME, "native_resume", f"{lead.provider} can resume it."
        can_stay = rule not in ("not_installed", "limit_reached", "no_resume") and lead.provider in agents.TARGETS
        choice.to_agent = request.to_agent or (lead.provider if can_stay else next(iter(others), "claude"))
        choice.method_reason.rule, choice.method_reason.message = rule, why


def with_forerunners(threads: Threads, sessions: Sequence[Session]) -> list[Session]:
    """A handoff is never quoted in the next one. The sessions that it was made from are read again instead."""
    found, newest = {one.id: one for one in sessions}, list(sessions)
    while newest:
        query = "SELECT session FROM handoffs WHERE id IN (SELECT value FROM json_each(?))"
        told = "SELECT handoff FROM greeted WHERE state = 'continued' AND session IN (SELECT value FROM json_each(?))"
        given = [row[0] for row in threads.db.execute(told, (json_list(one.id for one in newest),))]
        given += [one.handoff_id for one in newest]
        earlier = {row[0] for row in threads.db.execute(query, (json_list(given),))}
        earlier |= {one.parent_id for one in newest if one.relation == RELATION_HANDOFF}
        newest = threads.history.sessions(earlier - found.keys())
        found |= {one.id: one for one in newest}
    return sorted(found.values(), key=lambda one: (updated(one), one.id))


def latest_work(threads: Threads, sessions: Sequence[Session]) -> Session | None:
    """Of sessions that are given last active first."""
    for session in sessions:
        if not is_idle(threads, session):
            return session
    return min(sessions, key=lambda one: one.automated, default=None)


def is_unused_copy(session: Session) -> bool:
    """No agent has worked in it since it was written."""
    return session.relation in (RELATION_FORK, RELATION_PORT) and not (session.prompt_count or session.tokens.output)


def is_idle(threads: Threads, session: Session) -> bool:
    """A "hi", or a "continue" that found nothing to continue, must not hide the work before it."""
    if session.automated and not session.handoff_id:
        return True
    if session.event_count > _MOST_IDLE_EVENTS or len(with_forerunners(threads, [session])) > 1:
        return False
    record = threads.history.glance([session])
    has_edits = any(outline.files for outline in record.outlines)
    said = [step.moment.text.strip().lower() for step in record.prompts]
    return not (session.handoff_id or has_edits) and all(map(SMALL_TALK.fullmatch, said))


def _resume_obstacle(session: Session, host: str) -> tuple[str, str]:
    if not agents.can_resume(session.provider, session.store):
        return "no_resume", f"{session.provider} has no command that resumes {session.short_id}."
    if host and session.present_on and host not in session.present_on:
        return "other_host", f"The files of {session.short_id} are on another machine."
    if session.source_missing:
        return "source_missing", f"{session.provider} no longer has the files of {session.short_id}."
    if not session.present_on:
        return "source_missing", f"{session.short_id} was imported, and {session.provider} does not have its files."
    if session.relation == RELATION_SUBAGENT:
        return "subagent", f"{session.short_id} is a sub-agent of {session.parent_id}, and cannot be resumed."
    if session.resume_id.startswith("-"):
        return "no_resume", f"{session.provider} would take the id of {session.short_id} for a flag."
    return "", ""
