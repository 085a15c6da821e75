"""Asks the person which work they mean, while the terminal is still theirs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from gateway_cli.replies import labels
from gateway_cli.terminal import output
from threadline.errors import ThreadlineError
from threadline.v1 import continuity_pb2 as pb

if TYPE_CHECKING:
    from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub


def chosen(continuity: "ContinuityServiceStub", request: pb.ChooseRequest) -> pb.Choice:
    try:
        choice: pb.Choice = continuity.Choose(request)
    except ThreadlineError as error:
        if error.kind != "ambiguous" or request.sessions or request.thread:
            raise
        threads = continuity.Status(pb.StatusRequest(here=request.here)).candidates
        if not threads:
            raise
        rows = [f"thread {one.id}  {labels.when(one.updated_at)}  {one.title}" for one in threads]
        request.thread = threads[_ask(rows)].id
        choice = continuity.Choose(request)
    at_work = {one.session.id for one in choice.running}
    candidates = [choice.sessions[-1], *choice.alternatives]
    if choice.alternatives:
        rows = [
            f"{one.short_id}  {'running' if one.id in at_work else labels.when(one.updated_at)}"
            f"  {one.title}"
            for one in candidates
        ]
        if picked := _ask(rows):
            request.sessions.append(candidates[picked].id)
            choice = continuity.Choose(request)
    elif candidates[0].id in at_work:
        typer.confirm(
            f"{candidates[0].short_id} seems to be still running. Go on anyway?",
            abort=True,
            err=True,
        )
    return choice


def _ask(rows: Sequence[str]) -> int:
    output.note("More than one piece of work is active here:")
    for number, row in enumerate(rows, 1):
        output.note((f"  {number}  ", "cyan"), row)
    numbers = [str(number) for number in range(1, len(rows) + 1)]
    while (typed := typer.prompt("Which one?", "1", err=True).strip()) not in numbers:
        output.note(f"Type a number from 1 to {len(rows)}.")
    return numbers.index(typed)
