"""The Search RPCs."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from grpc import ServicerContext

from search_service.cost import ledger, quotas
from search_service.cost import report as cost_report
from search_service.cost.prices import Prices
from search_service.lessons.report import lessons
from search_service.provenance import blame as line_blame
from search_service.provenance import diffs, file_uses, fixes
from search_service.provenance.commits import Shell
from search_service.query import candidates, in_session
from search_service.query.index_reader import IndexReader
from search_service.query.related.meaning import Meaning
from search_service.query.search import BriefSearch, ErrorSearch, Recall, Search, UnrankedSearch
from search_service.replies.messages import Presenter, masked_name
from search_service.sessions import (
    archive_status,
    new_events,
    outlines,
    session_list,
    stops,
    transcripts,
)
from search_service.sessions.secret_list import list_secrets
from search_service.stats import compactions, family, feed, statistics, tool_use, workflows
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.rpc.channels import asking, check_scope, confinement, refuse_confined
from threadline.store.checks.history import HistoryCheck
from threadline.store.database import snapshot
from threadline.store.lookup import asked_by, find_session
from threadline.store.readers import Readers
from threadline.v1 import anatomy_pb2 as anatomy
from threadline.v1 import provenance_pb2 as provenance
from threadline.v1 import reading_pb2 as reading
from threadline.v1 import search_pb2 as pb
from threadline.v1.cost_pb2 import CostResponse, QuotasResponse
from threadline.v1.lessons_pb2 import LessonsResponse
from threadline.v1.maintenance_pb2 import CheckRequest, CheckResponse
from threadline.v1.search_pb2_grpc import SearchServiceServicer
from threadline.v1.secrets_pb2 import ListSecretsResponse

Reply = TypeVar("Reply")
SearchKind = type[Search]
Asked = TypeVar(
    "Asked",
    pb.ReadRequest,
    pb.ObserveRequest,
    pb.OutlineRequest,
    provenance.FilesRequest,
    provenance.DiffRequest,
    reading.StopsRequest,
    reading.FindRequest,
)


class SearchServicer(SearchServiceServicer):
    def __init__(self, data: DataDir) -> None:
        self._data = data
        self._readers = Readers(data.history)
        self._index = IndexReader(data.index)
        self._meaning = Meaning(data)

    def Search(self, request: pb.SearchRequest, context: ServicerContext) -> pb.SearchResponse:
        has_raw_scope = check_scope(context, request.raw)
        return self._hits(context, request, Search, has_raw_scope)

    def ListSessions(
        self, request: pb.ListSessionsRequest, context: ServicerContext
    ) -> pb.ListSessionsResponse:
        check_scope(context, request.raw)

        def listing(db: sqlite3.Connection) -> pb.ListSessionsResponse:
            response = session_list.list_sessions(db, request)
            if request.with_cost:
                ledger.add_costs(db, self._prices(db), response.sessions)
            return response

        return self._answer(context, listing, request.filter.providers)

    def ListSecrets(
        self, request: pb.ListSecretsRequest, context: ServicerContext
    ) -> ListSecretsResponse:
        return self._answer(context, lambda db: list_secrets(db, request), request.filter.providers)

    def Candidates(
        self, request: pb.CandidatesRequest, context: ServicerContext
    ) -> pb.CandidatesResponse:
        may_see_secrets = check_scope(context, raw=False)
        if (confined := confinement(context)) and not request.filter.HasField("repo"):
            request.filter.repo.ParseFromString(confined)

        def find(db: sqlite3.Connection) -> pb.CandidatesResponse:
            def search(asked: pb.SearchRequest, is_ranked: bool) -> pb.SearchResponse:
                kind = BriefSearch if is_ranked else UnrankedSearch
                return kind(db, asked, may_see_secrets, self._meaning).run(self._index)

            return candidates.candidates(db, request, search)

        return self._answer(context, find, request.filter.providers)

    def Read(self, request: pb.ReadRequest, context: ServicerContext) -> pb.ReadResponse:
        check_scope(context, request.raw)

        def read(
            db: sqlite3.Connection, session: sqlite3.Row, asked: pb.ReadRequest
        ) -> pb.ReadResponse:
            response = transcripts.read(db, session, asked)
            if asked.with_cost:
                ledger.add_costs(db, self._prices(db), [response.session])
            return response

        return self._of_session(context, request, read)

    def ReadCall(
        self, request: pb.ReadCallRequest, context: ServicerContext
    ) -> pb.ReadCallResponse:
        check_scope(context, request.raw)
        with self._archive(context) as db:
            return transcripts.call(db, request)

    def Stops(
        self, request: reading.StopsRequest, context: ServicerContext
    ) -> reading.StopsResponse:
        return self._of_session(context, request, stops.stops)

    def Find(self, request: reading.FindRequest, context: ServicerContext) -> reading.FindResponse:
        return self._of_session(context, request, in_session.find)

    def ReadLabels(
        self, request: pb.ReadLabelsRequest, context: ServicerContext
    ) -> pb.ReadLabelsResponse:
        check_scope(context, request.raw)
        with self._archive(context) as db:
            session = find_session(db, request.session)
            present = Presenter(db, request.raw)
            return pb.ReadLabelsResponse(
                session=present.session(session), changes=present.label_changes(session)
            )

    def Observe(self, request: pb.ObserveRequest, context: ServicerContext) -> pb.ObserveResponse:
        return self._of_session(context, request, new_events.observe)

    def Outline(self, request: pb.OutlineRequest, context: ServicerContext) -> pb.OutlineResponse:
        return self._of_session(context, request, outlines.outline)

    def Timeline(
        self, request: pb.TimelineRequest, context: ServicerContext
    ) -> pb.TimelineResponse:
        return self._answer(context, lambda db: session_list.timeline(db, request))

    def Recall(self, request: pb.SearchRequest, context: ServicerContext) -> pb.SearchResponse:
        check_scope(context, request.raw)
        return self._hits(context, request, Recall, may_see_secrets=False)

    def SemanticStatus(
        self, request: pb.SemanticStatusRequest, context: ServicerContext
    ) -> pb.SemanticStatusResponse:
        def report(db: sqlite3.Connection) -> pb.SemanticStatusResponse:
            name = self._meaning.model_name
            (done, total) = self._meaning.progress(db)
            return pb.SemanticStatusResponse(enabled=bool(name), model=name, done=done, total=total)

        return self._answer(context, report)

    def ListSources(
        self, request: pb.ListSourcesRequest, context: ServicerContext
    ) -> pb.ListSourcesResponse:
        with self._archive(context) as db:
            notices = [
                notice for notice in archive_status.archive_notices(db) if "scan" in notice.kind
            ]
            confined = bool(confinement(context))
            sources = archive_status.provider_statuses(db, request.providers, confined)
            return pb.ListSourcesResponse(
                sources=sources, hosts=archive_status.host_statuses(db, confined), notices=notices
            )

    def FindUnarchived(
        self, request: pb.FindUnarchivedRequest, context: ServicerContext
    ) -> pb.FindUnarchivedResponse:
        refuse_confined(context)
        with self._archive(context) as db:
            return pb.FindUnarchivedResponse(
                paths=archive_status.unarchived(db, request.provider, request.files)
            )

    def ReadOriginals(
        self, request: pb.ReadOriginalsRequest, context: ServicerContext
    ) -> Iterator[pb.ReadOriginalsResponse]:
        check_scope(context, raw=True)
        with self._archive(context) as db:
            yield from transcripts.originals(db, request)

    def Files(
        self, request: provenance.FilesRequest, context: ServicerContext
    ) -> provenance.FilesResponse:
        return self._of_session(context, request, file_uses.files)

    def Diff(
        self, request: provenance.DiffRequest, context: ServicerContext
    ) -> provenance.DiffResponse:
        check_scope(context, request.raw)
        return self._of_session(context, request, diffs.diff)

    def Touched(
        self, request: provenance.TouchedRequest, context: ServicerContext
    ) -> provenance.TouchedResponse:
        return self._answer(context, lambda db: file_uses.touched(db, request))

    def Blame(
        self, request: provenance.BlameRequest, context: ServicerContext
    ) -> provenance.BlameResponse:
        def blame(db: sqlite3.Connection) -> provenance.BlameResponse:
            opened = self._index.searcher(db)
            where = session_list.matching(
                db,
                pb.SessionFilter(
                    repo=pb.RepoRef(path=request.file.repo, remote=request.file.remote)
                ),
            )
            theirs = [
                row[0] for row in db.execute(f"SELECT id FROM sessions WHERE {where}", where.values)
            ]
            response = line_blame.blame(
                db, request, Shell(db, opened[0] if opened else None, theirs)
            )
            if theirs and not opened:
                message = (
                    "Without the index, commits were not looked for. Run `threadline db reindex`."
                )
                response.notices.add(kind="index_unusable", message=message)
            return response

        return self._answer(context, blame)

    def Fix(self, request: pb.SearchRequest, context: ServicerContext) -> provenance.FixResponse:
        return self._answer(
            context,
            lambda db: fixes.fix(
                db,
                request,
                lambda asked: ErrorSearch(db, asked, False, self._meaning).run(self._index),
            ),
        )

    def Lessons(self, request: pb.LessonsRequest, context: ServicerContext) -> LessonsResponse:
        return self._answer(
            context, lambda db: lessons(db, request.filter, self._meaning), request.filter.providers
        )

    def Tree(self, request: anatomy.TreeRequest, context: ServicerContext) -> anatomy.TreeResponse:
        return self._answer(context, lambda db: family.tree(db, self._prices(db), request))

    def Workflow(
        self, request: anatomy.TreeRequest, context: ServicerContext
    ) -> anatomy.WorkflowResponse:
        return self._answer(context, lambda db: workflows.workflow(db, request))

    def Tools(self, request: pb.ToolsRequest, context: ServicerContext) -> anatomy.ToolsResponse:
        return self._answer(context, lambda db: tool_use.tools(db, request))

    def Compactions(
        self, request: anatomy.CompactionsRequest, context: ServicerContext
    ) -> anatomy.CompactionsResponse:
        return self._answer(context, lambda db: compactions.compactions(db, request))

    def Stats(self, request: pb.StatsRequest, context: ServicerContext) -> anatomy.StatsResponse:
        return self._answer(context, lambda db: statistics.stats(db, self._prices(db), request))

    def Cost(self, request: pb.CostRequest, context: ServicerContext) -> CostResponse:
        return self._answer(
            context,
            lambda db: cost_report.cost(db, self._prices(db), request),
            request.filter.providers,
        )

    def Quotas(self, request: pb.QuotasRequest, context: ServicerContext) -> QuotasResponse:
        with self._archive(context) as db:
            return QuotasResponse(quotas=quotas.latest(db, pb.SessionFilter()))

    def Feed(self, request: pb.FeedRequest, context: ServicerContext) -> anatomy.FeedResponse:
        return self._answer(context, lambda db: feed.feed(db, request))

    def Check(self, request: CheckRequest, context: ServicerContext) -> CheckResponse:
        refuse_confined(context)
        return HistoryCheck(self._data, with_index=not request.without_index).run().report

    def _prices(self, db: sqlite3.Connection) -> Prices:
        return Prices(db, settings.load(self._data.settings).prices)

    def _hits(
        self,
        context: ServicerContext,
        request: pb.SearchRequest,
        kind: SearchKind,
        may_see_secrets: bool,
    ) -> pb.SearchResponse:
        if (confined := confinement(context)) and not request.filter.HasField("repo"):
            # So that the index proposes nothing else.
            request.filter.repo.ParseFromString(confined)

        def find(db: sqlite3.Connection) -> pb.SearchResponse:
            found = kind(db, request, may_see_secrets, self._meaning).run(self._index)
            if not found.hits:
                where = session_list.matching(db, request.filter)
                if request.session:
                    where.add("id = ?", find_session(db, request.session)["id"])
                found.notices.extend(archive_status.skipped_records(db, str(where), where.values))
            return found

        response = self._answer(context, find, request.filter.providers)
        if not request.raw:
            for best in response.hits:
                for hit in (best, *best.also):
                    hit.tool = masked_name(hit.tool)
        return response

    def _answer(
        self,
        context: ServicerContext,
        make: Callable[[sqlite3.Connection], Reply],
        providers: Sequence[str] = (),
    ) -> Reply:
        with self._archive(context) as db:
            reply = make(db)
            reply.notices.extend(archive_status.archive_notices(db, providers=providers))  # type: ignore[attr-defined]
            return reply

    def _of_session(
        self,
        context: ServicerContext,
        request: Asked,
        make: Callable[[sqlite3.Connection, sqlite3.Row, Asked], Reply],
    ) -> Reply:
        """As `_answer`, with only the notices that concern the request's session."""
        with self._archive(context) as db:
            session = find_session(db, request.session)
            reply = make(db, session, request)
            reply.notices.extend(archive_status.archive_notices(db, session["id"]))  # type: ignore[attr-defined]
            return reply

    @contextmanager
    def _archive(self, context: ServicerContext) -> Iterator[sqlite3.Connection]:
        confined = confinement(context)
        with snapshot(self._data.history) if confined else self._readers.snapshot() as db:
            if confined:
                session_list.confine(db, pb.RepoRef.FromString(confined))
            with asked_by(asking(context)):
                yield db
