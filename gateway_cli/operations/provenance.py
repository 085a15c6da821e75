"""What was done to files, by whom, and how errors were fixed."""

import os
import re
from pathlib import Path

from gateway_cli.git import blame as git_blame
from gateway_cli.services.connection import Connection
from threadline.v1.provenance_pb2 import (
    BlameRequest,
    BlameResponse,
    DiffRequest,
    DiffResponse,
    FilesRequest,
    FilesResponse,
    FixResponse,
    TouchedRequest,
    TouchedResponse,
)
from threadline.v1.search_pb2 import SearchRequest, SessionFilter


def session_files(connection: Connection, session: str) -> FilesResponse:
    return connection.search().Files(FilesRequest(session=session))


def session_diff(
    connection: Connection,
    session: str,
    path: str = "",
    limit: int | None = None,
    cursor: str | None = None,
    raw: bool = False,
) -> DiffResponse:
    return connection.search().Diff(
        DiffRequest(session=session, path=path, limit=limit or 0, cursor=cursor or "", raw=raw)
    )


def find_touches(
    connection: Connection,
    path: str,
    where: str,
    edits: bool = False,
    limit: int | None = None,
    cursor: str | None = None,
) -> TouchedResponse:
    request = TouchedRequest(
        file=git_blame.file_ref(path, where, connection.caller.raw),
        edits_only=edits,
        ending="" if path.startswith(("/", ".", "~")) else path,
        limit=limit or 0,
        cursor=cursor or "",
    )
    return connection.search().Touched(request)


def blame_lines(connection: Connection, file: str, lines: str | None, where: str) -> BlameResponse:
    at_line = re.fullmatch(r"(.+?):(\d+)(?::\d+)?", file)  # As compilers and editors write a place.
    if at_line and lines is None and not os.path.lexists(Path(where).expanduser() / file):
        file, lines = at_line[1], at_line[2]
    ref = git_blame.file_ref(file, where, connection.caller.raw, bool(connection.caller.confined))
    request = BlameRequest(file=ref, chunks=git_blame.chunks(ref, lines))
    return connection.search().Blame(request)


def find_fixes(
    connection: Connection, error: str, wanted: SessionFilter, limit: int | None = None
) -> FixResponse:
    return connection.search().Fix(
        SearchRequest(query=error, filter=wanted, limit=limit or 0, asking=connection.asking)
    )
