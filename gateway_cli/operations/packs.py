"""Gathers what past sessions know about a task."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gateway_cli.operations.choices import PackForm
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.connection import Connection
from threadline import agents
from threadline.errors import usage
from threadline.text import well_formed
from threadline.v1.history_pb2 import Notice
from threadline.v1.pack_pb2 import Form, PackRequest, PackResponse
from threadline.v1.search_pb2 import SessionFilter


class Pack(NamedTuple):
    packed: PackResponse
    written: Json | None
    """The outcome of writing it as a session."""

    @property
    def notices(self) -> Sequence[Notice]:
        return self.packed.notices

    def as_json(self) -> Json:
        shown = plain(self.packed)
        del shown["plan"], shown["chat"]
        return {**shown, "written": self.written}


def make_pack(
    connection: Connection,
    task: str,
    wanted: SessionFilter,
    budget: str,
    form: PackForm | None = None,
    to: str = "",
    generate: bool = False,
) -> Pack:
    to = to.lower()
    form = form or (PackForm.session if to else PackForm.digest)
    if (form == PackForm.session) != bool(to):
        raise usage(
            "--format session and --to go together.",
            "Give --to AGENT for a session, and neither for text.",
        )
    request = PackRequest(
        task=task,
        filter=wanted,
        budget=budget,
        form=Form.Value(f"FORM_{form.upper()}"),
        asking=connection.asking,
        to_agent=to,
    )
    written = None
    if agents.get(to).has_writer:
        from gateway_cli.port import copies, destinations

        request.cwd = str(Path.cwd())
        request.facts.update(
            destinations.facts(to, destinations.root(to, connection.data), request.cwd)
        )
    packed = _generated(connection, request) if generate else connection.continuity().Pack(request)
    if packed.HasField("plan"):
        written = copies.carry_out(connection, packed.plan, dry_run=False)
        packed.ClearField("plan")
    return Pack(packed, written)


def _generated(connection: Connection, request: PackRequest) -> PackResponse:
    from gateway_cli.port import model_calls

    endpoint = model_calls.endpoint(connection.data)
    request.as_chat = True
    packed: PackResponse = connection.continuity().Pack(request)
    if packed.relevant:
        request.as_chat = False
        request.reply = well_formed(model_calls.reply(endpoint, packed.chat))
        packed = connection.continuity().Pack(request)
    return packed
