"""Writes sessions out: exports, redacted copies and datasets. `stdout` stands in for a path."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gateway_cli.exports import datasets
from gateway_cli.exports.destinations import destination
from gateway_cli.exports.session_exports import Export
from gateway_cli.operations.choices import ExportFormat
from gateway_cli.operations.sessions import every_session
from gateway_cli.replies.plain_json import Json, dump, plain, plain_list
from gateway_cli.services.connection import Connection
from threadline.errors import usage
from threadline.v1.history_pb2 import Notice
from threadline.v1.porting_pb2 import ChatRequest
from threadline.v1.search_pb2 import ListSessionsRequest, OutlineRequest, SessionFilter

_ENDINGS = {".opensession.json": ExportFormat.opensession, ".json": ExportFormat.json}


class Redacted(NamedTuple):
    session_id: str
    path: Path
    format: ExportFormat
    masked: dict[str, list[int]]
    """The events that held each kind of text."""
    notices: list[Notice]

    def as_json(self) -> Json:
        found = [
            {"kind": kind, "count": len(events), "seqs": events}
            for kind, events in self.masked.items()
        ]
        return {
            "session_id": self.session_id,
            "path": str(self.path.absolute()),
            "format": self.format,
            "found": found,
            "notices": plain_list(self.notices),
        }


class Dataset(NamedTuple):
    path: Path | None
    session_ids: list[str]
    message_count: int
    notices: list[Notice]

    def as_json(self) -> Json:
        return {
            **self._asdict(),
            "path": self.path and str(self.path.absolute()),
            "notices": plain_list(self.notices),
        }


def format_of(out: Path | None) -> ExportFormat:
    if out and out.suffix in (".html", ".htm"):
        raise usage(
            f"{out} would hold Markdown, not HTML.", "`threadline share ID --out PATH` writes HTML."
        )
    return next((one for end, one in _ENDINGS.items() if str(out).endswith(end)), ExportFormat.md)


def export_session(
    connection: Connection,
    session: str,
    chosen: ExportFormat,
    out: Path | None,
    stdout: BinaryIO,
    every_generation: bool = False,
    raw: bool = False,
) -> Export:
    exported = Export(connection.search(), session, raw=raw or chosen == ExportFormat.json)
    with destination(out, stdout) as stream:
        if chosen == ExportFormat.json:
            exported.write_json(stream, every_generation)
        elif chosen == ExportFormat.md:
            exported.write_markdown(stream)
        else:
            exported.write_opensession(stream)
    return exported


def redact_session(
    connection: Connection,
    session: str,
    chosen: ExportFormat | None,
    out: Path | None,
    stdout: BinaryIO,
) -> Redacted:
    chosen = chosen or format_of(out)
    notices = connection.refresh(patience=5)
    exported = Export(connection.search(), session, raw=False, home=str(Path.home()))
    ending = "opensession.json" if chosen == ExportFormat.opensession else chosen
    out = out or Path(
        f"{re.sub(r'[^A-Za-z0-9_-]', '-', exported.session.short_id)}.redacted.{ending}"
    )
    with destination(out, stdout) as stream:
        writers = {
            ExportFormat.md: exported.write_markdown,
            ExportFormat.opensession: exported.write_opensession,
        }
        writers.get(chosen, exported.write_events)(stream)
    return Redacted(
        exported.session.id, out, chosen, exported.masked, [*notices, *exported.notices]
    )


def write_dataset(
    connection: Connection,
    sessions: Sequence[str] | None,
    wanted: SessionFilter,
    subagents: bool,
    out: Path | None,
    stdout: BinaryIO,
) -> Dataset:
    if sessions and wanted.ByteSize():
        raise usage("Ids and filters exclude each other.", "Give one or the other.")
    written = []
    messages = 0
    notices = connection.refresh(patience=5)
    search = connection.search()
    named = [search.Outline(OutlineRequest(session=one)).session for one in sessions or []]
    chosen = named or list(every_session(connection, ListSessionsRequest(filter=wanted)))[::-1]
    for session in chosen:  # It grows by sub-agents of any depth.
        if subagents and session.subagent_count:
            children = every_session(
                connection, ListSessionsRequest(parent=session.id, subagents=True)
            )
            chosen += [
                one
                for one in children
                if plain(one)["relation"] == "subagent" and one not in chosen
            ]
    with destination(out, stdout) as stream:
        for session in {one.id: one for one in chosen}.values():
            chat = connection.continuity().Chat(
                ChatRequest(session=session.id, home=str(Path.home()))
            )
            notices += [notice for notice in chat.notices if notice not in notices]
            if chat.messages:
                about = {"id": session.id, "provider": session.provider, "model": session.model}
                line = {**about, "parent_id": session.parent_id or None}
                stream.write(
                    dump({**line, "messages": [*map(datasets.message, chat.messages)]}) + b"\n"
                )
                written.append(session.id)
                messages += len(chat.messages)
    return Dataset(out, written, messages, notices)
