"""redact and dataset"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.export import Format, destination, format_of
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import count

if TYPE_CHECKING:
    from threadline.v1.history_pb2 import Session
    from threadline.v1.search_pb2 import ListSessionsRequest
    from threadline.v1.search_pb2_grpc import SearchServiceStub

_SHOWN = 10


def redact(
    context: typer.Context,
    session: options.SessionId,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="PATH", help="Default: ID.redacted.md, in this folder."
        ),
    ] = None,
    chosen: Annotated[
        Format | None, typer.Option("--format", "-f", help="Default: by the file's ending.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a copy with secrets, email addresses and home folders' names masked, and say where they
    were.

    It goes by patterns, so read the copy before you publish it.

    Example: threadline redact 3f2a9c1e --out session.opensession.json
    """
    from gateway_cli.exports.session_exports import Export
    from gateway_cli.services.connection import connect

    chosen = chosen or format_of(out)
    with connect(context) as connection:
        notices = connection.refresh(patience=5)
        exported = Export(connection.search(), session, raw=False, home=str(Path.home()))
        ending = "opensession.json" if chosen == Format.opensession else chosen
        out = out or Path(
            f"{re.sub(r'[^A-Za-z0-9_-]', '-', exported.session.short_id)}.redacted.{ending}"
        )
        with destination(out, sys.stdout.buffer) as stream:
            writers = {
                Format.md: exported.write_markdown,
                Format.opensession: exported.write_opensession,
            }
            writers.get(chosen, exported.write_events)(stream)
    notices += exported.notices
    found = [
        {"kind": kind, "count": len(events), "seqs": events}
        for kind, events in exported.masked.items()
    ]
    if as_json:
        about = {
            "session_id": exported.session.id,
            "path": str(out.absolute()),
            "format": chosen,
            "found": found,
        }
        output.print_json({**about, "notices": [output.plain(notice) for notice in notices]})
    else:
        for kind, events in exported.masked.items():
            where = ", ".join(f"#{seq}" for seq in events[:_SHOWN]) + ", …" * (len(events) > _SHOWN)
            output.say(
                f"{kind.replace('_', ' ')}: {count(len(events), 'event')}",
                f" ({where})" * bool(events),
            )
        output.note(f"Wrote {out}")
    output.notices(notices)


def dataset(
    context: typer.Context,
    sessions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Default: every session that passes the filters."),
    ] = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    subagents: Annotated[
        bool, typer.Option("--subagents", help="Add each sub-agent's run as a chat.")
    ] = False,
    out: options.OutOrStdout = None,
    as_json: options.Json = False,
) -> None:
    """Write sessions as chat JSONL, one a line, masked as `redact` does.

    Example: threadline dataset --repo . --since 30d --out chats.jsonl
    """
    from gateway_cli.exports import datasets
    from gateway_cli.services.connection import connect
    from threadline.v1.porting_pb2 import ChatRequest
    from threadline.v1.search_pb2 import ListSessionsRequest, OutlineRequest

    if as_json and not out:
        raise usage("With --json, stdout holds the report.", "Add --out PATH for the dataset.")
    if sessions and any((providers, repo, since, until, host)):
        raise usage("Ids and filters exclude each other.", "Give one or the other.")
    wanted, written, messages = options.session_filter(providers, repo, since, until, host), [], 0
    with connect(context) as connection:
        notices, search = connection.refresh(patience=5), connection.search()
        named = [search.Outline(OutlineRequest(session=one)).session for one in sessions or []]
        chosen = named or list(listed(search, ListSessionsRequest(filter=wanted)))[::-1]
        for session in chosen:  # It grows by sub-agents of any depth.
            if subagents and session.subagent_count:
                children = listed(search, ListSessionsRequest(parent=session.id, subagents=True))
                chosen += [
                    one
                    for one in children
                    if output.plain(one)["relation"] == "subagent" and one not in chosen
                ]
        with destination(out, sys.stdout.buffer) as stream:
            for session in {one.id: one for one in chosen}.values():
                chat = connection.continuity().Chat(
                    ChatRequest(session=session.id, home=str(Path.home()))
                )
                notices += [notice for notice in chat.notices if notice not in notices]
                if chat.messages:
                    about = {"id": session.id, "provider": session.provider, "model": session.model}
                    line = {**about, "parent_id": session.parent_id or None}
                    stream.write(
                        output.dump({**line, "messages": [*map(datasets.message, chat.messages)]})
                        + b"\n"
                    )
                    written.append(session.id)
                    messages += len(chat.messages)
    if as_json and out:
        report = {"path": str(out.absolute()), "session_ids": written, "message_count": messages}
        output.print_json({**report, "notices": [output.plain(notice) for notice in notices]})
    else:
        where = f" to {out}" if out else ""
        output.note(
            f"Wrote {count(messages, 'message')} of {count(len(written), 'session')}{where}."
        )
    output.notices(notices)


def listed(search: "SearchServiceStub", request: "ListSessionsRequest") -> Iterator["Session"]:
    request.limit = 2000
    while True:
        page = search.ListSessions(request)
        yield from page.sessions
        if not page.next_cursor:
            return
        request.cursor = page.next_cursor
