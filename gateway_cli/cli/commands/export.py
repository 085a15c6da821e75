"""export"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline import agents, locations
from threadline.errors import ThreadlineError, usage


class Format(StrEnum):
    md = "md"
    json = "json"
    opensession = "opensession"


_ENDINGS = {".opensession.json": Format.opensession, ".json": Format.json}


def export(
    context: typer.Context,
    session: options.SessionId,
    chosen: Annotated[
        Format | None,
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
    import io

    from gateway_cli.exports.session_exports import Export
    from gateway_cli.services.connection import connect

    chosen = chosen or format_of(out)
    # With --json and no file, the Markdown goes inside the one JSON object.
    wrapped = io.BytesIO() if as_json and chosen == Format.md and not out else None
    with connect(context) as connection:
        exported = Export(connection.search(), session, raw=no_redact or chosen == Format.json)
        with destination(out, wrapped or sys.stdout.buffer) as stream:
            if chosen == Format.json:
                exported.write_json(stream, every_generation)
            else:
                (exported.write_markdown if chosen == Format.md else exported.write_opensession)(
                    stream
                )
    if as_json and (out or wrapped):
        output.print_json(
            {
                "session_id": exported.session.id,
                "format": chosen,
                "path": str(out.absolute()) if out else None,
                "text": wrapped.getvalue().decode() if wrapped else None,
                "notices": [output.plain(notice) for notice in exported.notices],
            }
        )
    elif out:
        output.note(f"Wrote {out}")
    if chosen == Format.json:
        output.remarks(["A JSON export is not masked: it may hold secrets."])
    output.notices(exported.notices)


def format_of(out: Path | None) -> Format:
    if out and out.suffix in (".html", ".htm"):
        raise usage(
            f"{out} would hold Markdown, not HTML.", "`threadline share ID --out PATH` writes HTML."
        )
    return next((one for end, one in _ENDINGS.items() if str(out).endswith(end)), Format.md)


@contextmanager
def destination(path: Path | None, otherwise: BinaryIO) -> Iterator[BinaryIO]:
    """A file appears whole or not at all, and only its owner can read it."""
    import tempfile

    if path is None:
        yield otherwise
        return
    if str(path) == "-":
        raise usage("This command writes a file, and not to stdout.", "Give --out the file's path.")
    if path.exists() and not (path.is_file() or path.is_dir()):
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ThreadlineError(
            "io", f"Cannot write a file at {path}.", "Give --out a file in a folder that exists."
        )
    if target.exists() and (agent := _owner(target)):
        raise ThreadlineError(
            "io", f"{path} is one of {agent}'s own files.", "Give --out another path."
        )
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".threadline-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _owner(file: Path) -> str:
    """The agent whose history a file is part of, if any."""
    places = locations.here()
    for agent in agents.every():
        if file.name == agent.history_file:
            return agent.name
    if "worktrees" in file.parts:  # Some agents keep work trees in their folders.
        return ""
    for agent in agents.every():
        roots = [] if agent.history_file else agents.roots(agent.name, places)
        if any(file.is_relative_to(root.resolve()) for root in roots):
            return agent.name
    return ""
