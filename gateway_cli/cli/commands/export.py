"""threadline export"""

import io
import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import ExportFormat
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output


def export(
    context: typer.Context,
    session: options.SessionId,
    chosen: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format",
            "-f",
            help="json alone is not masked: it holds the events and the agent's own records.",
        ),
    ] = None,
    out: options.OutOrStdout = None,
    every_generation: Annotated[
        bool, typer.Option("--all-generations", help="With json: also what each rewrite replaced.")
    ] = False,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Write a session as Markdown, JSON or OpenSession.

    Example: threadline export 3f2a9c1e --format json --out session.json
    """
    from gateway_cli.operations.exports import export_session, format_of

    chosen = chosen or format_of(out)
    # With --json and no file, the Markdown goes inside the one JSON object.
    wrapped = io.BytesIO() if as_json and chosen == ExportFormat.md and not out else None
    with connected(context) as connection:
        exported = export_session(
            connection,
            session,
            chosen,
            out,
            wrapped or sys.stdout.buffer,
            every_generation,
            no_redact,
        )
    if as_json and (out or wrapped):
        output.print_json(
            {
                "session_id": exported.session.id,
                "format": chosen,
                "path": str(out.absolute()) if out else None,
                "text": wrapped.getvalue().decode() if wrapped else None,
                "notices": [plain(notice) for notice in exported.notices],
            }
        )
    elif out:
        output.note(f"Wrote {out}")
    if chosen == ExportFormat.json:
        output.remarks(["A JSON export is not masked: it may hold secrets."])
    output.notices(exported.notices)
