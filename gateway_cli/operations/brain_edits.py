"""Reads and changes a repository's brain."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from gateway_cli.brain.brains import Brain
from gateway_cli.git import facts as git_facts
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.connection import Connection
from threadline.text import well_formed
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Notice


class BrainReply(NamedTuple):
    path: str
    response: pb.EditBrainResponse
    details: Json
    """What this operation adds to the JSON."""

    @property
    def notices(self) -> Sequence[Notice]:
        return self.response.notices

    def as_json(self) -> Json:
        shown = plain(self.response)
        return {
            **self.details,
            "path": self.path,
            "brain": shown["brain"],
            "notices": shown["notices"],
        }


def init_brain(connection: Connection, where: str) -> BrainReply:
    return _edit(connection, where, pb.EditBrainRequest(operation=pb.OPERATION_INIT))


def update_brain(connection: Connection, where: str) -> BrainReply:
    reply = _edit(connection, where, pb.EditBrainRequest(operation=pb.OPERATION_UPDATE))
    return reply._replace(details={"session_ids": list(reply.response.session_ids)})


def update_stored_brain(
    connection: Connection, folder: str, guard: AbstractContextManager[object]
) -> None:
    """Update the brain within `guard`, if it has ever been written to.

    A hook stores no brain of its own accord, or every later session would be told of work long
    past.
    """
    brain = Brain(connection, git_facts.place(folder), folder)
    if brain.is_stored():
        with guard:
            brain.edit(pb.EditBrainRequest(operation=pb.OPERATION_UPDATE))


def read_brain(connection: Connection, where: str) -> BrainReply:
    return _edit(connection, where, pb.EditBrainRequest(operation=pb.OPERATION_SHOW))


def next_steps(connection: Connection, where: str) -> BrainReply:
    reply = read_brain(connection, where)
    working = plain(reply.response)["brain"]["working_set"]
    return reply._replace(
        details={"next": next(iter(working["current_plan"]), None), "working_set": working}
    )


def record_decision(
    connection: Connection,
    where: str,
    decision: str,
    why: str = "",
    implications: Sequence[str] | None = None,
) -> BrainReply:
    request = pb.EditBrainRequest(operation=pb.OPERATION_DECIDE)
    request.decision.decision = decision
    request.decision.rationale = why
    request.decision.implications.extend(implications or ())
    return _edit(connection, where, request)


def find_decisions(connection: Connection, where: str, keyword: str) -> BrainReply:
    reply = _edit(
        connection, where, pb.EditBrainRequest(operation=pb.OPERATION_WHY, keyword=keyword)
    )
    return reply._replace(details={"decisions": plain(reply.response)["decisions"]})


def set_brain_field(
    connection: Connection, where: str, field: str, values: Sequence[str] | None, append: bool
) -> BrainReply:
    return _edit(
        connection,
        where,
        pb.EditBrainRequest(operation=pb.OPERATION_SET, field=field, values=values, append=append),
    )


def reset_brain(connection: Connection, where: str) -> BrainReply:
    return _edit(connection, where, pb.EditBrainRequest(operation=pb.OPERATION_RESET))


def _edit(connection: Connection, where: str, request: pb.EditBrainRequest) -> BrainReply:
    folder, response = Brain(connection, git_facts.existing_place(where), where).edit(request)
    return BrainReply(well_formed(str(folder / "brain.json")), response, {})
