"""Turns search by meaning on and off."""

import shutil
from collections.abc import Callable

from gateway_cli.config import embedding_models
from gateway_cli.services.connection import Connection
from threadline.v1.ingest_pb2 import MAINTENANCE_EMBED, MaintainRequest
from threadline.v1.search_pb2 import SemanticStatusRequest, SemanticStatusResponse


def enable_semantic(
    connection: Connection, model: str, background: bool, on_download: Callable[[str], None]
) -> None:
    """Turn search by meaning on.

    `on_download` is given the model's name if it has to be fetched.
    """
    connection.require_local("Semantic search is turned on")
    embedding_models.choose(
        connection.data, embedding_models.fetched(connection.data, model, on_download)
    )
    _update_vectors(connection, wait=not (background and connection.has_worker()))


def disable_semantic(connection: Connection) -> None:
    connection.require_local("Semantic search is turned off")
    embedding_models.choose(connection.data, "")
    _update_vectors(connection, wait=True)
    shutil.rmtree(connection.data.models, ignore_errors=True)


def semantic_status(connection: Connection) -> SemanticStatusResponse:
    return connection.search().SemanticStatus(SemanticStatusRequest())


def _update_vectors(connection: Connection, wait: bool) -> None:
    connection.refresh(patience=None if wait else 0)
    request = MaintainRequest(operation=MAINTENANCE_EMBED, background=not wait)
    connection.caller.follow(connection.ingest().Maintain(request))
