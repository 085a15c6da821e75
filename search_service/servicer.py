"""The Search RPCs."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import ServicerContext

from search_service import observing, outlines, sessions, status, transcripts
from search_service.index_reader import IndexReader
from search_service.search import Search
from threadline.data_dir import DataDir
from threadline.rpc.channels import check_scope, confinement
from threadline.store.database import snapshot
from threadline.store.lookup import find_session
from threadline.v1 import search_pb2 as pb
from threadline.v1.search_pb2_grpc import SearchServiceServicer


class SearchServicer(SearchServiceServicer):
    def __init__(self, data: DataDir) -> None:
        self._history = data.history
        self._index = IndexReader(data.index)

    def Search(self, request: pb.SearchRequest, context: ServicerContext) -> pb.SearchResponse:
        has_raw_scope = check_scope(context, request.raw)
        with self._archive(context) as db:
            if (confined := confinement(context)) and not request.filter.HasField("repo"):
                request.filter.repo.ParseFromString(confined)  # So that the index proposes nothing else.
            response = Search(db, request, has_raw_scope).run(self._index)
            response.notices.extend(status.archive_notices(db))
            return response

    def ListSessions(self, request: pb.ListSessionsRequest, context: ServicerContext) -> pb.ListSessionsResponse:
        check_scope(context, request.raw)
        with self._archive(context) as db:
            response = sessions.list_sessions(db, request)
            response.notices.extend(status.archive_notices(db))
            return response

    def Read(self, request: pb.ReadRequest, context: ServicerContext) -> pb.ReadResponse:
        check_scope(context, request.raw)
        with self._archive(context) as db:
            response = transcripts.read(db, request)
            response.notices.extend(status.archive_notices(db, find_session(db, request.session)["id"]))
            return response

    def ReadCall(self, request: pb.ReadCallRequest, context: ServicerContext) -> pb.ReadCallResponse:
        check_scope(context, request.raw)
        with self._archive(context) as db:
            return transcripts.call(db, request)

    def Observe(self, request: pb.ObserveRequest, context: ServicerContext) -> pb.ObserveResponse:
        with self._archive(context) as db:
            response = observing.observe(db, request)
            response.notices.extend(status.archive_notices(db, find_session(db, request.session)["id"]))
            return response

    def Outline(self, request: pb.OutlineRequest, context: ServicerContext) -> pb.OutlineResponse:
        with self._archive(context) as db:
            session = find_session(db, request.session)
            response = outlines.outline(db, session, request)
            response.notices.extend(status.archive_notices(db, session["id"]))
            return response

    def Timeline(self, request: pb.TimelineRequest, context: ServicerContext) -> pb.TimelineResponse:
        with self._archive(context) as db:
            response = sessions.timeline(db, request)
            response.notices.extend(status.archive_notices(db))
            return response

    def ListSources(self, request: pb.ListSourcesRequest, context: ServicerContext) -> pb.ListSourcesResponse:
        with self._archive(context) as db:
            notices = [notice for notice in status.archive_notices(db) if "scan" in notice.kind]
            sources = status.provider_statuses(db, request.providers)
            for source in sources if confinement(context) else ():
                del source.problems[:]  # Their paths name other projects.
            return pb.ListSourcesResponse(sources=sources, notices=notices)

    def FindUnarchived(self, request: pb.FindUnarchivedRequest, context: ServicerContext) -> pb.FindUnarchivedResponse:
        with self._archive(context) as db:
            return pb.FindUnarchivedResponse(paths=status.unarchived(db, request.provider, request.files))

    def ReadOriginals(
        self, request: pb.ReadOriginalsRequest, context: ServicerContext
    ) -> Iterator[pb.ReadOriginalsResponse]:
        check_scope(context, raw=True)
        with self._archive(context) as db:
            yield from transcripts.originals(db, request)

    @contextmanager
    def _archive(self, context: ServicerContext) -> Iterator[sqlite3.Connection]:
        with snapshot(self._history) as db:
            if confined := confinement(context):
                sessions.confine(db, pb.RepoRef.FromString(confined))
            yield db
