"""Records that a hook fired. Every hook imports this, so it imports next to nothing."""

from gateway_cli.services.connection import Connection
from threadline.v1.hooks_pb2 import Firing


def record_firing(connection: Connection, firing: Firing) -> None:
    connection.continuity().RecordFiring(firing)
