"""Decides which work goes on.

Each decision names its rule, since recency alone proves nothing.
"""

from collections.abc import Sequence

from continuity_service.continuation.method import way_on
from continuity_service.history import updated
from continuity_service.places import is_same, masked_name
from continuity_service.threads import running_sessions
from continuity_service.threads.contenders import (
    RIVAL_WITHIN_MS,
    contenders,
    is_unused_copy,
    latest_work,
    with_forerunners,
)
from continuity_service.threads.thread_store import Threads
from threadline import agents
from threadline.errors import ThreadlineError, usage
from threadline.system.clock import now
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Session

_LATEST = "No session was named, so the default is this work tree's latest, {}."
_IN_A_CLONE = "{} is the latest work in another clone of this branch."


def choose(threads: Threads, request: pb.ChooseRequest) -> pb.Choice:
    return Chooser(threads, request).choose()


class Chooser:
    def __init__(self, threads: Threads, request: pb.ChooseRequest) -> None:
        self._threads = threads
        self._history = threads.history
        self._request = request
        self._choice = pb.Choice(intent=request.intent)

    def choose(self) -> pb.Choice:
        request, choice = self._request, self._choice
        if request.to_agent:
            agents.check_target(request.to_agent)
        if request.sessions and request.thread and request.intent != pb.INTENT_MERGE:
            raise usage("A session and --thread exclude each other.", "Give one of them.")
        choice.sessions.extend(
            self._merged() if request.intent == pb.INTENT_MERGE else self._work()
        )
        last = choice.sessions[-1]
        choice.from_agent = request.from_agent or last.provider
        way = way_on(request, last)
        choice.method, choice.to_agent = way.method, way.to_agent
        choice.method_reason.CopyFrom(way.reason)
        choice.running.extend(
            running_sessions.among(self._history, [last, *choice.rivals], request.asking)
        )
        if choice.method == pb.METHOD_HANDOFF:
            outlines = (self._history.outline(one.id, 0, 0) for one in choice.sessions)
            choice.files.extend(
                dict.fromkeys(file.path for outline in outlines for file in outline.files)
            )
        return choice

    def _work(self) -> list[Session]:
        request = self._request
        if request.sessions:
            return self._ending_in(
                self._history.session(request.sessions[0]), "named_session", "You named {}."
            )
        if request.thread:
            return self._of_thread(
                self._threads.get(request.thread), "named_thread", "You named thread {}."
            )
        if request.intent == pb.INTENT_RESUME:
            raise usage("No session is named.", "`threadline list` shows the ids.")
        here = self._history.of_worktree(request.here)
        wanted = [one for one in here if request.from_agent in ("", one.provider)]
        if asking := [one for one in wanted if one.native_id in request.asking]:
            return self._ending_in(asking[0], "asking_session", "This command runs inside {}.")
        thread = self._threads.active_at(request.here)
        sessions = (
            self._latest_here(wanted, thread)
            if wanted or self._has_wanted(thread)
            else self._of_a_clone()
        )
        chosen = {one.id for one in sessions}
        here = [one for one in here if not one.automated]
        self._choice.rivals.extend(
            one
            for one in here
            if one.id not in chosen
            and now() - updated(one) < RIVAL_WITHIN_MS
            and not is_unused_copy(one)
        )
        is_of_thread = self._choice.work_reason.rule == "active_thread"
        if (
            is_of_thread
            and here
            and here[0].id not in chosen
            and here[0] not in self._choice.rivals
        ):
            newer = here[0].short_id
            message = (
                f"{newer} is newer, and not in the thread."
                f" `threadline thread attach {newer}` adds it."
            )
            self._history.notice("newer_session", message)
        return sessions

    def _has_wanted(self, thread: pb.Thread | None) -> bool:
        return thread is not None and any(
            self._request.from_agent in ("", one.provider) for one in thread.sessions
        )

    def _latest_here(self, sessions: Sequence[Session], thread: pb.Thread | None) -> list[Session]:
        found = contenders(self._threads, sessions, thread if self._has_wanted(thread) else None)
        if not found:
            # A "hi" in a new clone must not hide the work that was done in the old one.
            if not thread and (
                of_clones := contenders(self._threads, self._of_other_clones(), None)
            ):
                return self._ending_in(of_clones[0].last, "latest_in_clone", _IN_A_CLONE)
            last = min(sessions, key=lambda one: one.automated)
            return self._ending_in(last, "latest_in_worktree", _LATEST, or_thread=thread)
        first, *others = found
        is_newest = all(first.at >= other.at for other in others)
        if not (first.waits_at_a_limit and is_newest):
            self._choice.alternatives.extend(other.last for other in others)
        if thread and first.is_the_thread:
            return self._of_thread(
                thread, "active_thread", "Thread {} is the active one in this work tree and branch."
            )
        if not is_newest:
            return self._ending_in(
                first.last, "stopped_at_limit", "{} stopped at a limit.", or_thread=thread
            )
        if thread and self._has_wanted(thread):
            return self._ending_in(
                first.last, "newer_than_thread", f"{{}} is newer work than thread {thread.id}."
            )
        return self._ending_in(first.last, "latest_in_worktree", _LATEST, or_thread=thread)

    def _of_the_repository(self) -> list[Session]:
        here, agent = self._request.here, self._request.from_agent
        return (
            [one for one in self._history.of_repository(here) if agent in ("", one.provider)]
            if here.branch
            else []
        )

    def _of_other_clones(self) -> list[Session]:
        """The sessions of this branch in other clones.

        Another work tree of this clone holds other work, but another clone may be this one before
        it moved.
        """
        here = self._request.here
        of_clones = [
            one
            for one in self._of_the_repository()
            if here.remote and not is_same(one.repo, here.repo)
        ]
        return [one for one in of_clones if one.branch in ("", masked_name(here.branch))]

    def _of_a_clone(self) -> list[Session]:
        here, agent = self._request.here, self._request.from_agent
        if last := latest_work(self._threads, self._of_other_clones()):
            return self._ending_in(last, "latest_in_clone", _IN_A_CLONE)
        fix = "Give a session's id (`threadline list`), or run this in the project's folder."
        if near := latest_work(self._threads, self._of_the_repository()):
            fix = (
                f"{near.short_id} worked in {near.cwd}."
                " Name that session, with `--cwd .` to go on here."
            )
        whose = f"{agent} " if agent else ""
        raise ThreadlineError(
            "not_found", f"No {whose}session has worked in {masked_name(here.worktree)}.", fix
        )

    def _ending_in(
        self, last: Session, rule: str, why: str, or_thread: pb.Thread | None = None
    ) -> list[Session]:
        """A session, after those whose work it continues.

        `or_thread` takes it in if it has no sessions yet.
        """
        self._choice.work_reason.rule = rule
        self._choice.work_reason.message = why.format(last.short_id)
        self._choice.thread_id = self._threads.id_of(last.id) or (
            or_thread.id if or_thread and not or_thread.sessions else ""
        )
        members = (
            self._threads.get(self._choice.thread_id).sessions if self._choice.thread_id else []
        )
        return [
            *(
                one
                for one in with_forerunners(self._threads, [*members, last])
                if one.id != last.id
            ),
            last,
        ]

    def _of_thread(self, thread: pb.Thread, rule: str, why: str) -> list[Session]:
        if not thread.sessions:
            raise usage(
                f"Thread {thread.id} has no session yet.",
                f"Run `threadline thread attach ID --thread {thread.id}`.",
            )
        of_agent = [
            one for one in thread.sessions if self._request.from_agent in ("", one.provider)
        ]
        sessions = self._ending_in((of_agent or thread.sessions)[-1], rule, "")
        self._choice.work_reason.message = why.format(thread.id)
        return sessions

    def _merged(self) -> list[Session]:
        named = {one.id: one for one in map(self._history.session, self._request.sessions)}
        if len(named) < 2:
            raise usage("Merging takes two sessions or more.", "Give their ids.")
        self._choice.work_reason.rule = "named_sessions"
        self._choice.work_reason.message = f"You named {len(named)} sessions."
        theirs = [
            thread
            for one in sorted(named.values(), key=updated)
            if (thread := self._threads.id_of(one.id))
        ]
        self._choice.thread_id = (
            self._threads.get(self._request.thread).id
            if self._request.thread
            else next(iter(theirs), "")
        )
        members = (
            self._threads.get(self._choice.thread_id).sessions if self._choice.thread_id else []
        )
        return with_forerunners(self._threads, [*members, *named.values()])
