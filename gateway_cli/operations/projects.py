"""The work in a repository that the archive names, whose folder need not be on this machine."""

from gateway_cli.brain.brains import Brain
from gateway_cli.services.connection import Connection
from threadline.system.clock import timestamp
from threadline.v1 import continuity_pb2 as pb


def project_threads(connection: Connection, place: pb.Place, limit: int) -> pb.ListThreadsResponse:
    return connection.continuity().ListThreads(pb.ListThreadsRequest(repo=place.repo, limit=limit))


def project_checkpoints(connection: Connection, thread_id: str) -> pb.ListCheckpointsResponse:
    return connection.continuity().ListCheckpoints(pb.GetThreadRequest(thread=thread_id))


def project_brief(
    connection: Connection, place: pb.Place, since_ms: int, limit: int
) -> pb.BriefResponse:
    request = pb.BriefRequest(place=place, since=timestamp(since_ms), limit=limit)
    return connection.continuity().Brief(request)


def project_brain(connection: Connection, place: pb.Place) -> pb.EditBrainResponse:
    _, shown = Brain(connection, place).edit(pb.EditBrainRequest(operation=pb.OPERATION_SHOW))
    return shown
