"""The questions that this service asks the search service, within one request."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from continuity_service import places
from continuity_service.handoff.record import Record
from threadline.config import machines
from threadline.system.clock import timestamp
from threadline.v1 import continuity_pb2 as pb
from threadline.v1 import search_pb2
from threadline.v1.cost_pb2 import GROUPING_REPO, CostResponse
from threadline.v1.history_pb2 import RELATION_SUBAGENT, Event, Notice, Session
from threadline.v1.search_pb2_grpc import SearchServiceStub

_PROMPTS, _WINDOW = 600, 4000
_GLANCE_PROMPTS, _GLANCE_WINDOW = 60, 400
_PERIOD_PROMPTS, _PERIOD_WINDOW = 2000, 20_000
_MOST_OF_A_REPOSITORY = 500


class History:
    def __init__(self, search: SearchServiceStub) -> None:
        self._search = search
        self._notices: dict[str, Notice] = {}

    @property
    def notices(self) -> list[Notice]:
        """What any of the answers so far may lack."""
        return list(self._notices.values())

    def notice(self, kind: str, message: str) -> None:
        self._notices[message] = Notice(kind=kind, message=message)

    def pass_on(self, notices: Iterable[Notice]) -> None:
        self._notices |= {notice.message: notice for notice in notices}

    def session(self, typed: str) -> Session:
        return self.outline(typed, 0, 0, files=False).session

    def sessions(self, ids: Iterable[str] = (), handoffs: Iterable[str] = ()) -> list[Session]:
        """Those with these whole ids, or that were given these handoffs. Oldest first."""
        request = search_pb2.ListSessionsRequest(
            ids=ids, handoff_ids=handoffs, subagents=True, limit=2000
        )
        return list(self._all(request))[::-1] if request.ids or request.handoff_ids else []

    def of_repository(self, place: pb.Place, since: int | None = None) -> list[Session]:
        """A repository's sessions. Last active first."""
        request = search_pb2.ListSessionsRequest(
            filter=session_filter(place, since), limit=_MOST_OF_A_REPOSITORY
        )
        return list(islice(self._all(request), _MOST_OF_A_REPOSITORY))

    def of_worktree(self, place: pb.Place) -> list[Session]:
        """The sessions of one work tree, last active first.

        Another machine's work trees have paths of their own, so there the branch decides.
        """
        masked = places.masked(place)
        return [
            one
            for one in self.of_repository(place)
            if one.worktree in ("", masked.worktree)
            or (machines.is_elsewhere(one, place.host) and one.branch in ("", masked.branch))
        ]

    def page(self, request: search_pb2.ListSessionsRequest) -> search_pb2.ListSessionsResponse:
        response = self._search.ListSessions(request)
        self.pass_on(response.notices)
        return response

    def outline(
        self, session: str, prompts: int, window: int, files: bool = True
    ) -> search_pb2.OutlineResponse:
        return self._outline(
            search_pb2.OutlineRequest(session=session, prompts=prompts, window=window, files=files)
        )

    def recall(self, request: search_pb2.SearchRequest) -> Sequence[search_pb2.Hit]:
        response = self._search.Recall(request)
        self.pass_on(response.notices)
        return response.hits

    def subagents(
        self, session: str, period: search_pb2.SessionFilter | None = None
    ) -> list[Session]:
        request = search_pb2.ListSessionsRequest(parent=session, subagents=True, limit=2000)
        if period:
            request.filter.CopyFrom(period)
            request.filter.ClearField("repo")  # A sub-agent may have worked in another folder.
        return [one for one in self._all(request) if one.relation == RELATION_SUBAGENT]

    def cost_by_repository(self, wanted: search_pb2.SessionFilter) -> CostResponse:
        response = self._search.Cost(search_pb2.CostRequest(filter=wanted, by=[GROUPING_REPO]))
        self.pass_on(response.notices)
        return response

    def last_model(self, agent: str) -> str:
        request = search_pb2.ListSessionsRequest(
            filter=search_pb2.SessionFilter(providers=[agent]), limit=20
        )
        return next(
            (one.model for one in self.page(request).sessions if one.model and not one.sources), ""
        )

    def events(
        self, session: str, first: int, last: int | None, raw: bool, home: str = ""
    ) -> Iterator[Event]:
        request = search_pb2.ReadRequest(
            session=session, first=first or None, last=last, raw=raw, personal_home=home, limit=2000
        )
        while True:
            response = self._search.Read(request)
            yield from response.events
            if not response.next_cursor:
                return
            request.cursor = response.next_cursor

    def originals(self, session: str) -> list[search_pb2.OriginalFile]:
        request = search_pb2.ReadOriginalsRequest(
            session=session, every_generation=True, headers_only=True
        )
        return [part.file for part in self._search.ReadOriginals(request)]

    def original_lines(self, session: str, file: search_pb2.OriginalFile) -> Iterator[bytes]:
        held: list[bytes] = []
        for part in self._search.ReadOriginals(
            search_pb2.ReadOriginalsRequest(session=session, handle=file.handle)
        ):
            *lines, rest = part.data.split(b"\n")
            for line in lines:
                yield b"".join([*held, line])
                held = []
            held.append(rest)
        yield b"".join(held)

    def record(self, sessions: Sequence[Session]) -> Record:
        """Reads the sessions for a handoff.

        Many sessions share what one would get, so that the cost stays bounded. The last gets all of
        it.
        """
        share = max(len(sessions) // 3, 1)
        requests = [
            *(whole_outline(one.id, share) for one in sessions[:-1]),
            whole_outline(sessions[-1].id),
        ]
        return Record([self._outline(request) for request in requests])

    def glance(self, sessions: Sequence[Session]) -> Record:
        return Record([self.outline(one.id, _GLANCE_PROMPTS, _GLANCE_WINDOW) for one in sessions])

    def during(self, session: Session, period: search_pb2.SessionFilter) -> Record:
        """What a session did between a filter's `since` and `until`."""
        request = search_pb2.OutlineRequest(
            session=session.id,
            prompts=_PERIOD_PROMPTS,
            window=_PERIOD_WINDOW,
            files=True,
            since=period.since,
            until=period.until if period.HasField("until") else None,
        )
        return Record([self._outline(request)])

    def _outline(self, request: search_pb2.OutlineRequest) -> search_pb2.OutlineResponse:
        response = self._search.Outline(request)
        self.pass_on(response.notices)
        return response

    def _all(self, request: search_pb2.ListSessionsRequest) -> Iterator[Session]:
        while True:
            response = self.page(request)
            yield from response.sessions
            if not response.next_cursor:
                return
            request.cursor = response.next_cursor


def whole_outline(session: str, shared_among: int = 1) -> search_pb2.OutlineRequest:
    prompts = max(_PROMPTS // shared_among, _GLANCE_PROMPTS)
    window = max(_WINDOW // shared_among, _GLANCE_WINDOW)
    return search_pb2.OutlineRequest(
        session=session, prompts=prompts, window=window, files=True, skim=True
    )


def session_filter(place: pb.Place | None, since: int | None) -> search_pb2.SessionFilter:
    repo = search_pb2.RepoRef(path=place.repo, remote=place.remote) if place else None
    return search_pb2.SessionFilter(repo=repo, since=timestamp(since))


def place_of(session: Session) -> pb.Place:
    worktree = session.worktree or session.cwd
    return pb.Place(
        repo=session.repo, worktree=worktree, branch=session.branch, remote=session.remote
    )


def updated(session: Session) -> int:
    return session.updated_at.ToMilliseconds()
