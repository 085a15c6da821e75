"""Connects a command to the services."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection


@contextmanager
def connected(context: typer.Context) -> Iterator["Connection"]:
    """A connection for a person's own command. It first finishes a killed `forget` or scrub.

    No other caller does so, not even the viewer's API: to a confined one, a session that
    stays may look forgotten.
    """
    from gateway_cli.services.connection import connect

    with connect(context.obj) as connection:
        # pathlib raises when access is denied.
        if connection.caller.raw and os.path.exists(connection.data.forgetting):  # noqa: PTH110
            from gateway_cli.operations import derived, scrubbing

            derived.finish_interrupted(connection)
            scrubbing.finish_interrupted(connection)
        yield connection
