"""The pieces of work that "continue" may mean in one work tree, and which of them comes first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from continuity_service.history import updated
from continuity_service.threads.thread_store import Threads
from threadline.store.lookup import json_list
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import (
    CONDITION_LIMIT,
    RELATION_FORK,
    RELATION_HANDOFF,
    RELATION_PORT,
    Session,
)
from threadline.wording import is_small_talk

RIVAL_WITHIN_MS = 30 * 60_000
_MOST_IDLE_EVENTS = 20
_MOST_CONTENDERS = 6


class Contender(NamedTuple):
    last: Session
    at: int
    """When it was last worked on, or chosen."""
    is_the_thread: bool = False
    waits_at_a_limit: bool = False


def contenders(
    threads: Threads, sessions: Sequence[Session], thread: pb.Thread | None
) -> list[Contender]:
    """The latest work and what was active beside it. `sessions` are given last active first.

    Work that a limit stopped, and that nobody has taken up, comes first. Otherwise the newest does.
    """
    found = []
    if thread and thread.sessions:
        last = thread.sessions[-1]
        found.append(
            Contender(last, threads.taken_up_at(thread), True, _waits_at_a_limit(threads, last))
        )
    covered = {one.id for one in with_forerunners(threads, thread.sessions)} if thread else set()
    for session in sessions:
        is_long_before = any(one.at - updated(session) > RIVAL_WITHIN_MS for one in found)
        if is_long_before or len(found) == _MOST_CONTENDERS:
            break
        if (
            session.id in covered
            or (found and is_unused_copy(session))
            or is_idle(threads, session)
        ):
            continue
        found.append(
            Contender(
                session, updated(session), waits_at_a_limit=_waits_at_a_limit(threads, session)
            )
        )
        covered |= {session.parent_id, *_whole_work(threads, session)}
    newest = max((one.at for one in found), default=0)
    found = [one for one in found if newest - one.at <= RIVAL_WITHIN_MS]
    return sorted(found, key=lambda one: (one.waits_at_a_limit, one.at), reverse=True)


def _waits_at_a_limit(threads: Threads, session: Session) -> bool:
    return session.state == CONDITION_LIMIT and not threads.was_carried_on(session)


def _whole_work(threads: Threads, session: Session) -> Iterator[str]:
    thread = threads.id_of(session.id)
    members = threads.get(thread).sessions if thread else []
    return (one.id for one in with_forerunners(threads, [*members, session]))


def with_forerunners(threads: Threads, sessions: Sequence[Session]) -> list[Session]:
    """The sessions, and those whose work they continue, oldest first.

    A handoff is never quoted in the next one. The sessions that it was made from are read again
    instead.
    """
    found = {one.id: one for one in sessions}
    newest = list(sessions)
    while newest:
        query = "SELECT session FROM handoffs WHERE id IN (SELECT value FROM json_each(?))"
        told = (
            "SELECT handoff FROM greeted WHERE state = 'continued' AND session IN (SELECT value"
            " FROM json_each(?))"
        )
        given = [row[0] for row in threads.db.execute(told, (json_list(one.id for one in newest),))]
        given += [one.handoff_id for one in newest]
        earlier = {row[0] for row in threads.db.execute(query, (json_list(given),))}
        earlier |= {one.parent_id for one in newest if one.relation == RELATION_HANDOFF}
        newest = threads.history.sessions(earlier - found.keys())
        found |= {one.id: one for one in newest}
    return sorted(found.values(), key=lambda one: (updated(one), one.id))


def latest_work(threads: Threads, sessions: Sequence[Session]) -> Session | None:
    """The session in which the work that comes first stopped.

    Of sessions that are given last active first. Where all are idle, the person's own comes before
    a program's.
    """
    found = contenders(threads, sessions, None)
    return found[0].last if found else min(sessions, key=lambda one: one.automated, default=None)


def is_unused_copy(session: Session) -> bool:
    """Whether a session is a fork or a port that is still unused.

    No agent has worked in it since it was written.
    """
    return session.relation in (RELATION_FORK, RELATION_PORT) and not (
        session.prompt_count or session.tokens.output
    )


def is_idle(threads: Threads, session: Session) -> bool:
    """Whether a session is no work of the person's, and so must not hide the work before it.

    That is a "hi", a "continue" that found nothing to continue, or a program's errand.
    """
    if session.event_count > _MOST_IDLE_EVENTS and not session.automated:
        return False
    if session.handoff_id or len(with_forerunners(threads, [session])) > 1:
        return False
    if session.automated:
        return True
    record = threads.history.glance([session])
    has_edits = any(outline.files for outline in record.outlines)
    return not has_edits and all(is_small_talk(step.moment.text) for step in record.prompts)
