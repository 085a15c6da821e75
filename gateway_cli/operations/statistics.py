"""How a run went: its family, workflows, tool calls, compactions and totals."""

from gateway_cli.services.connection import Connection
from threadline.system import time_zone
from threadline.v1.anatomy_pb2 import (
    CompactionsRequest,
    CompactionsResponse,
    StatsResponse,
    ToolsResponse,
    TreeRequest,
    TreeResponse,
    WorkflowResponse,
)
from threadline.v1.search_pb2 import SessionFilter, StatsRequest, ToolsRequest


def session_tree(
    connection: Connection, session: str, limit: int | None = None, cursor: str | None = None
) -> TreeResponse:
    return connection.search().Tree(
        TreeRequest(session=session, limit=limit or 0, cursor=cursor or "")
    )


def workflow_runs(
    connection: Connection, session: str, limit: int | None = None, cursor: str | None = None
) -> WorkflowResponse:
    return connection.search().Workflow(
        TreeRequest(session=session, limit=limit or 0, cursor=cursor or "")
    )


def list_compactions(
    connection: Connection, session: str, limit: int | None = None, cursor: str | None = None
) -> CompactionsResponse:
    return connection.search().Compactions(
        CompactionsRequest(session=session, limit=limit or 0, cursor=cursor or "")
    )


def tool_use(
    connection: Connection,
    session: str = "",
    wanted: SessionFilter | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> ToolsResponse:
    request = ToolsRequest(
        session=session,
        filter=wanted,
        limit=limit or 0,
        cursor=cursor or "",
        time_zone=time_zone.local(),
    )
    return connection.search().Tools(request)


def total_usage(
    connection: Connection, wanted: SessionFilter | None = None, limit: int | None = None
) -> StatsResponse:
    return connection.search().Stats(
        StatsRequest(filter=wanted, limit=limit or 0, time_zone=time_zone.local())
    )
