"""The state of the work: in one work tree, and across agents."""

from collections.abc import Sequence

from gateway_cli.git import facts as git_facts
from gateway_cli.operations.collection import archiving_notices
from gateway_cli.operations.costs import latest_quotas
from gateway_cli.operations.filters import repo_folder, session_filter
from gateway_cli.operations.projects import absent_place
from gateway_cli.services.connection import Connection
from threadline.v1.continuity_pb2 import BriefRequest, BriefResponse, StatusRequest, StatusResponse


def work_status(connection: Connection, where: str) -> StatusResponse:
    here = absent_place(connection, where) or git_facts.existing_place(where)
    request = StatusRequest(here=here)
    request.here.host = connection.host
    response: StatusResponse = connection.continuity().Status(request)
    response.quotas.extend(latest_quotas(connection))
    response.notices.extend(archiving_notices(connection.data))
    return response


def recent_work(
    connection: Connection,
    providers: Sequence[str] | None = None,
    repo: str | None = None,
    since: str | None = None,
    until: str | None = None,
    host: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> BriefResponse:
    place = None if repo is None else git_facts.place(repo_folder(connection, repo))
    wanted = session_filter(providers, None, since, until, host)
    request = BriefRequest(
        place=place,
        providers=wanted.providers,
        since=None if since is None else wanted.since,
        until=None if until is None else wanted.until,
        host=wanted.host,
        limit=limit or 0,
        cursor=cursor or "",
    )
    return connection.continuity().Brief(request)
