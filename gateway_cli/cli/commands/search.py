"""search"""

from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import usage

_KINDS = ("user", "assistant", "thinking", "tool_call", "tool_result", "compaction", "system")
_ORIGINS = ("human", "agent", "injected", "unknown")


def search(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT", help="Plain text: code, a path, an error or a question."),
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Only the text as typed.")] = False,
    substring: Annotated[
        bool, typer.Option("--substring", help="Also match in the middle of words.")
    ] = False,
    semantic: Annotated[
        bool, typer.Option("--semantic", help="By meaning alone, once that is enabled.")
    ] = False,
    lexical: Annotated[bool, typer.Option("--lexical", help="By words alone.")] = False,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            autocompletion=lambda: list(_KINDS),
            help=f"One of {', '.join(_KINDS)}. Repeatable.",
        ),
    ] = None,
    origins: Annotated[
        list[str] | None,
        typer.Option(
            "--origin",
            metavar="WHO",
            autocompletion=lambda: list(_ORIGINS),
            help=f"One of {', '.join(_ORIGINS)}. Repeatable.",
        ),
    ] = None,
    human_only: Annotated[
        bool, typer.Option("--human-only", help="Only what a person typed.")
    ] = False,
    tools: Annotated[
        list[str] | None,
        typer.Option(
            "--tool",
            metavar="NAME",
            help="Only this tool (Bash) or action (shell, edit). Repeatable.",
        ),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Only sessions that read or edited this file or folder."),
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only tool calls that failed, and their output.")
    ] = False,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Every match in one session.")
    ] = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Search every agent's history.

    Exact matches come first, then events with all the words. When neither is found, related events
    are. With filters and no text, the newest events that pass are listed.

    Example: threadline search "connection refused" --repo . --since 7d
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from threadline.config import delivery_status
    from threadline.v1.history_pb2 import Kind, Origin
    from threadline.v1.search_pb2 import SearchRequest

    text = " ".join(words or [])
    filters = (
        providers,
        repo,
        since,
        until,
        host,
        kinds,
        origins,
        human_only,
        tools,
        file,
        failed,
        session,
    )
    if not text.strip() and not any(filters):
        raise usage(
            "There is nothing to search for.", 'Give some text: threadline search "flaky test"'
        )
    if human_only and origins:
        raise usage("--human-only and --origin exclude each other.", "Give one of them.")
    request = SearchRequest(
        query=text,
        filter=options.session_filter(providers, repo, since, until, host),
        kinds=options.enum_names("--kind", kinds, Kind.keys()),
        origins=options.enum_names("--origin", ["human"] if human_only else origins, Origin.keys()),
        tools=tools,
        file=str(Path(file).expanduser().resolve())
        if file and file.startswith(("./", "../", "~/"))
        else file or "",
        failed=failed,
        session=session or "",
        exact=exact,
        semantic=semantic,
        lexical=lexical,
        substring=substring,
        limit=limit or 0,
        cursor=cursor or "",
        raw=no_redact,
        asking=context.obj.asking,
    )
    with connect(context) as connection:
        response = connection.search().Search(request)
    response.notices.extend(delivery_status.notices(connection.data, connection.remote))
    if as_json:
        output.print_message(response)
    else:
        display.hits(response.hits, connection.command)
        if not response.hits:
            hint = (
                "Try without the filters."
                if any(filters)
                else "`threadline sources` shows what was read."
            )
            if "*" in text:
                hint = "There is no query syntax: the start of a word needs no *."
            output.note(f"Nothing found. {hint}")
        display.more(response.next_cursor)
    output.notices(response.notices)
