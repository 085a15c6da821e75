"""threadline search"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import EVENT_KINDS, EVENT_ORIGINS
from gateway_cli.terminal import output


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
    regex: Annotated[
        bool, typer.Option("--regex", help="The text is a regular expression, in RE2's syntax.")
    ] = False,
    any_word: Annotated[bool, typer.Option("--any", help="One of the words is enough.")] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Leave out the sessions that speak of this. Repeatable."),
    ] = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    tags: options.Tags = None,
    starred: options.Starred = False,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            autocompletion=lambda: list(EVENT_KINDS),
            help=f"One of {', '.join(EVENT_KINDS)}. Repeatable.",
        ),
    ] = None,
    origins: Annotated[
        list[str] | None,
        typer.Option(
            "--origin",
            metavar="WHO",
            autocompletion=lambda: list(EVENT_ORIGINS),
            help=f"One of {', '.join(EVENT_ORIGINS)}. Repeatable.",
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

    Exact matches come first, and then the sessions that hold the words. Typos are forgiven. With
    filters and no text, the newest events that pass are listed.

    Example: threadline search "connection refused" --repo . --since 7d
    """
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.search import search_history
    from gateway_cli.terminal.hits import print_search

    text = " ".join(words or [])
    wanted = session_filter(providers, repo, since, until, host, tags=tags, starred=starred)
    is_filtered = any((wanted.ByteSize(), kinds, origins, human_only, tools, file, failed, session))
    with connected(context) as connection:
        reply = search_history(
            connection,
            text,
            wanted,
            exact=exact,
            substring=substring,
            semantic=semantic,
            lexical=lexical,
            regex=regex,
            any_word=any_word,
            without=without,
            kinds=kinds,
            origins=origins,
            human_only=human_only,
            tools=tools,
            file=file,
            failed=failed,
            session=session,
            limit=limit,
            cursor=cursor,
            raw=no_redact,
        )
    output.answer(reply, as_json, print_search, connection.command, text, is_filtered)
