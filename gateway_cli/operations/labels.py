"""Names, tags and stars sessions."""

from collections.abc import Sequence

from gateway_cli.operations.filters import tag_names
from gateway_cli.services.connection import Connection
from threadline.text import well_formed
from threadline.v1.ingest_pb2 import LabelRequest
from threadline.v1.search_pb2 import ReadLabelsRequest, ReadLabelsResponse


def label_session(
    connection: Connection,
    session: str,
    *,
    name: str | None = None,
    tags: Sequence[str] = (),
    untags: Sequence[str] = (),
    star: bool | None = None,
) -> ReadLabelsResponse:
    """Change a session's labels, and return them. An empty name removes the name.

    With nothing to change, it only reads.
    """
    labelled = connection.search().ReadLabels(ReadLabelsRequest(session=session))
    if name is None and star is None and not tags and not untags:
        return labelled
    # The name that found the session may be the one that changes.
    whole_id = labelled.session.id
    request = LabelRequest(
        session=whole_id,
        name=name and well_formed(name),
        tags=tag_names(tags),
        untags=tag_names(untags),
        star=star,
    )
    connection.ingest().Label(request)
    return connection.search().ReadLabels(ReadLabelsRequest(session=whole_id))
