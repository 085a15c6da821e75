"""Finds the session that a person means by a few words, and what to show of it."""

import re
from typing import NamedTuple

from gateway_cli.operations.filters import repo_ref
from gateway_cli.operations.sessions import find_session
from gateway_cli.services.connection import Connection
from threadline import agents
from threadline.errors import ThreadlineError
from threadline.store.lookup import LAST
from threadline.system import git_repository
from threadline.text import one_line
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

# A mistyped id must stay an error: the session that mentions it is not the one that was meant.
_LIKE_AN_ID = re.compile(r"(?=.*\d)(?:[0-9a-f-]{4,}|\w+[-_]\w{12,})", re.IGNORECASE)
_SURE_MATCHES = (pb.MATCH_EXACT, pb.MATCH_WORDS)
_COMPARED = 10
_LAST_EVENTS = 40


class Ending(NamedTuple):
    """Where a session's work stopped. Either text may be empty."""

    prompt: str
    answer: str


def repository_at(folder: str) -> pb.RepoRef | None:
    """The repository that holds a folder. None outside git, where no work is nearer than other."""
    ref = repo_ref(folder)
    return ref if git_repository.find(ref.path) else None


def find_candidates(
    connection: Connection,
    text: str,
    wanted: pb.SessionFilter,
    preferred: pb.RepoRef | None,
    limit: int,
) -> pb.CandidatesResponse:
    request = pb.CandidatesRequest(
        query=text, filter=wanted, preferred=preferred, limit=limit, asking=connection.asking
    )
    return connection.search().Candidates(request)


def session_meant(
    connection: Connection, typed: str, wanted: pb.SessionFilter, can_ask: bool
) -> str:
    """The id of the one session that an id, a name or some words stand for.

    When words leave any doubt, the error is `ambiguous`, and names the likeliest sessions. With
    `can_ask`, so is that for a word such as "feed", which starts some id by chance.
    """
    connection.refresh()
    if wanted.providers and typed.casefold() == LAST:
        return _last_of(connection, wanted)
    try:
        session = find_session(connection, typed)
    except ThreadlineError as error:
        if error.kind != "not_found" or is_whole_id(typed) or _LIKE_AN_ID.fullmatch(typed):
            raise
        return _by_words(connection, typed, wanted)
    is_a_word = typed.isalpha() and session.native_id.startswith(typed)
    if can_ask and is_a_word and typed != session.native_id:
        raise ThreadlineError("ambiguous", f"{typed} may be a word or an id.", "Choose a session.")
    return session.id


def is_whole_id(typed: str) -> bool:
    """Whether the text names its provider, as no words would."""
    provider, colon, rest = typed.partition(":")
    return bool(colon) and agents.is_built_in(provider) and " " not in rest


def ending(connection: Connection, session: str) -> Ending:
    request = pb.OutlineRequest(session=session, prompts=2, window=_LAST_EVENTS)
    prompt = answer = ""
    for moment in connection.search().Outline(request).moments:
        if moment.kind == history.KIND_USER and moment.origin == history.ORIGIN_HUMAN:
            prompt, answer = moment.text, ""
        elif moment.kind == history.KIND_ASSISTANT:
            answer = moment.text
    return Ending(prompt, answer)


def archived_agents(connection: Connection) -> list[str]:
    """The agents that have sessions in the archive, the most used first."""
    sources = connection.search().ListSources(pb.ListSourcesRequest()).sources
    used = sorted((one for one in sources if one.session_count), key=lambda one: -one.session_count)
    return [one.provider for one in used]


def _last_of(connection: Connection, wanted: pb.SessionFilter) -> str:
    found = find_candidates(connection, "", wanted, None, limit=1).candidates
    if not found:
        message = f"There is no session of {wanted.providers[0]} for `last` to stand for."
        raise ThreadlineError("not_found", message, "`threadline list` shows what is archived.")
    return found[0].session.id


def _by_words(connection: Connection, typed: str, wanted: pb.SessionFilter) -> str:
    found = find_candidates(connection, typed, wanted, None, _COMPARED).candidates
    shown = one_line(typed, 80)
    if not found:
        message = f"No session has the id, the name or the words {shown!r}."
        raise ThreadlineError("not_found", message, "Try other words, or `threadline list`.")
    if [one for one in found if one.hit.match in _SURE_MATCHES] == [found[0]]:
        return found[0].session.id
    titles = {one.session.short_id: one_line(one.session.title, 60) for one in found}
    message = f"It is not clear which session {shown!r} means."
    raise ThreadlineError("ambiguous", message, "Give its id, or more words.", titles)
