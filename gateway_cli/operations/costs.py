"""What the work would cost at list prices, and how much of a subscription is left."""

from collections.abc import Sequence

from gateway_cli.operations.filters import enum_names
from gateway_cli.services.connection import Connection
from threadline.system import time_zone
from threadline.v1.cost_pb2 import CostResponse, Grouping, Quota
from threadline.v1.search_pb2 import CostRequest, QuotasRequest, SessionFilter


def total_cost(
    connection: Connection,
    wanted: SessionFilter | None = None,
    by: Sequence[str] = (),
    limit: int | None = None,
) -> CostResponse:
    """`by` is up to two of day, week, month, repo, model, agent and session.

    Without any, there is only the total. The filter's times are exact.
    """
    request = CostRequest(
        filter=wanted,
        by=enum_names("--by", by, Grouping.keys()),
        limit=limit or 0,
        time_zone=time_zone.local(),
    )
    return connection.search().Cost(request)


def latest_quotas(connection: Connection) -> list[Quota]:
    return list(connection.search().Quotas(QuotasRequest()).quotas)
