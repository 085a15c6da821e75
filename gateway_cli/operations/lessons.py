"""What the person keeps having to say, and the mistakes that agents keep making."""

from functools import cache
from pathlib import Path

from gateway_cli.services.connection import Connection
from gateway_cli.system import folders
from threadline.text import count
from threadline.v1.lessons_pb2 import LessonsResponse
from threadline.v1.search_pb2 import LessonsRequest, ListSessionsRequest, SessionFilter

_DEFAULT_LIMIT = 10


def find_lessons(
    connection: Connection,
    wanted: SessionFilter,
    limit: int | None = None,
    *,
    opens_folders: bool = True,
) -> LessonsResponse:
    """The lessons that their repositories' AGENTS.md and CLAUDE.md do not give yet.

    Without `opens_folders`, for history that could name any folder, those files are not read.
    """
    from gateway_cli.operations.instruction_files import InstructionFiles

    @cache
    def files_of(repo: str) -> InstructionFiles:
        return InstructionFiles(Path(folders.on_disk(repo)), bool(connection.caller.confined))

    found = connection.search().Lessons(LessonsRequest(filter=wanted))
    new = []
    for lesson in found.lessons:
        # The clone that was asked about may not be the one that the sessions ran in.
        repos = [wanted.repo.path] if wanted.repo.path else lesson.repos
        is_known = opens_folders and all(
            Path(repo).is_absolute() and files_of(repo).say(lesson) for repo in repos
        )
        if not is_known:
            new.append(lesson)
    limit = limit or _DEFAULT_LIMIT
    reply = LessonsResponse(lessons=new[:limit], notices=found.notices)
    if known := len(found.lessons) - len(new):
        message = f"Left out {count(known, 'lesson')} that AGENTS.md or CLAUDE.md already gives."
        reply.notices.add(kind="already_written", message=message)
    if len(new) > limit:
        reply.notices.add(kind="truncated", message=f"There are {len(new)} lessons; see --limit.")
    if wanted.ByteSize() and not found.lessons and not _has_sessions(connection, wanted):
        reply.notices.add(kind="nothing_relevant", message="No session passes these filters.")
    return reply


def _has_sessions(connection: Connection, wanted: SessionFilter) -> bool:
    request = ListSessionsRequest(filter=wanted, subagents=True, limit=1)
    return bool(connection.search().ListSessions(request).sessions)
