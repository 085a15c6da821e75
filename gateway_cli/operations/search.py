"""Searches the archive."""

from collections.abc import Sequence
from pathlib import Path

from gateway_cli.operations.filters import enum_names
from gateway_cli.services.connection import Connection
from threadline.config import delivery_status
from threadline.errors import usage
from threadline.v1.history_pb2 import Kind, Origin
from threadline.v1.search_pb2 import SearchRequest, SearchResponse, SessionFilter


def search_history(
    connection: Connection,
    text: str,
    wanted: SessionFilter,
    *,
    exact: bool = False,
    substring: bool = False,
    semantic: bool = False,
    lexical: bool = False,
    regex: bool = False,
    any_word: bool = False,
    without: Sequence[str] | None = None,
    kinds: Sequence[str] | None = None,
    origins: Sequence[str] | None = None,
    human_only: bool = False,
    tools: Sequence[str] | None = None,
    file: str | None = None,
    failed: bool = False,
    session: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
    raw: bool = False,
    with_asking: bool = False,
) -> SearchResponse:
    """Find events by text, filters or both. `with_asking` includes the caller's own session."""
    filters = (wanted.ByteSize(), kinds, origins, human_only, tools, file, failed, session)
    if not text.strip() and not any(filters):
        raise usage(
            "There is nothing to search for.", 'Give some text: threadline search "flaky test"'
        )
    if human_only and origins:
        raise usage("--human-only and --origin exclude each other.", "Give one of them.")
    if file and file.startswith(("./", "../", "~/")):
        file = str(Path(file).expanduser().resolve())
    request = SearchRequest(
        query=text,
        filter=wanted,
        kinds=enum_names("--kind", kinds, Kind.keys()),
        origins=enum_names("--origin", ["human"] if human_only else origins, Origin.keys()),
        tools=tools,
        file=file or "",
        failed=failed,
        session=session or "",
        exact=exact,
        semantic=semantic,
        lexical=lexical,
        regex=regex,
        any=any_word,
        without=without,
        substring=substring,
        limit=limit or 0,
        cursor=cursor or "",
        raw=raw,
        asking=[] if with_asking else connection.asking,
    )
    response: SearchResponse = connection.search().Search(request)
    response.notices.extend(delivery_status.notices(connection.data, connection.remote))
    return response
