"""Lists the secrets that have leaked into history."""

from gateway_cli.services.connection import Connection, connect
from threadline.errors import ThreadlineError
from threadline.v1.search_pb2 import ListSecretsRequest, SessionFilter
from threadline.v1.secrets_pb2 import FindSecretsRequest, ListSecretsResponse


def list_secrets(
    connection: Connection,
    wanted: SessionFilter | None = None,
    *,
    guesses: bool = False,
    limit: int | None = None,
    cursor: str | None = None,
    patience: int | None = None,
) -> ListSecretsResponse:
    """Have new events searched first, for at most `patience` seconds if that is given."""
    request = ListSecretsRequest(filter=wanted, all=guesses, limit=limit or 0, cursor=cursor or "")
    found: ListSecretsResponse = connection.search().ListSecrets(request)
    is_incomplete = any(notice.kind == "secrets_incomplete" for notice in found.notices)
    if not is_incomplete or cursor or connection.only_reads:
        return found
    try:
        # A connection of its own, so that a worker inside this command lets go of the archive.
        with connect(connection.caller) as finding:
            asked = FindSecretsRequest(patience_seconds=patience)
            connection.caller.follow(finding.ingest().FindSecrets(asked))
    except ThreadlineError as error:
        found.notices.add(kind="not_refreshed", message=f"They could not be searched: {error}")
        return found
    return connection.search().ListSecrets(request)
