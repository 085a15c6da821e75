"""status and brief"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.collect import archiving_notices
from gateway_cli.terminal import output
from threadline.text import count

_AMBIGUOUS = 2


def status(
    context: typer.Context, where: options.Where = ".", as_json: options.Json = False
) -> None:
    """Show this work tree's thread. With several, it says AMBIGUOUS, lists them and exits with 2.

    Example: threadline status
    """
    from gateway_cli.git import facts as git_facts
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display, thread_display
    from threadline.v1.continuity_pb2 import StatusRequest

    with connect(context) as connection:
        request = StatusRequest(here=git_facts.existing_place(where))
        request.here.host = connection.host
        response = connection.continuity().Status(request)
    response.notices.extend(archiving_notices(connection.data))
    if as_json:
        output.print_message(response)
    elif response.candidates:
        display.prose(
            ("AMBIGUOUS", "bold yellow"),
            ": several threads are active here. Give `continue` or `switch` one with --thread,"
            " or `threadline thread close` the others.",
        )
        thread_display.rows(response.candidates)
    elif response.HasField("thread"):
        thread_display.thread(response.thread)
        if response.HasField("comes_first"):
            output.say()
            output.say(
                "`threadline continue` would take this session, which is outside the thread:"
            )
            display.session_rows([response.comes_first], "branch")
    else:
        output.say(f"No thread is active in {display.tilde(response.place.worktree)}.")
        if response.HasField("latest_session"):
            output.say(
                "`threadline continue` or `threadline switch AGENT` would take this session:"
            )
            display.session_rows([response.latest_session], "branch")
    for one in [] if as_json else response.running:
        output.say(("Still running: ", "yellow"), thread_display.running(one))
    if response.dormant and not as_json:
        output.note(f"{count(response.dormant, 'dormant thread')}: see `threadline thread stale`.")
    output.notices(response.notices)
    if response.candidates:
        raise typer.Exit(_AMBIGUOUS)


def brief(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help="From 7d, 12h, today or a date.")
    ] = "48h",
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Say what every agent did lately.

    Example: threadline brief --repo . --since 7d
    """
    from gateway_cli.git import facts as git_facts
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from threadline.v1.continuity_pb2 import BriefRequest

    place = None if repo is None else git_facts.place(options.repo_folder(context, repo))
    request = BriefRequest(place=place, limit=limit or 0, cursor=cursor or "")
    wanted = options.session_filter(providers, None, since, until, host)
    ending = None if until is None else wanted.until
    request.MergeFrom(
        BriefRequest(providers=wanted.providers, since=wanted.since, until=ending, host=wanted.host)
    )
    with connect(context) as connection:
        response = connection.continuity().Brief(request)
    if as_json:
        output.print_message(response)
    else:
        for number, episode in enumerate(response.episodes):
            session = episode.session
            about = [
                session.short_id,
                display.folder_name(session.repo),
                display.when(session.updated_at),
            ]
            about += [f"thread {episode.thread_id}"] * bool(episode.thread_id) + [
                "running"
            ] * episode.is_running
            if number:
                output.say()
            display.heading(session.title, about)
            lines = {
                "asked": episode.latest_request
                * (not episode.latest_request.startswith(session.title.rstrip("…"))),
                "agent said": episode.last_words,
                "changed": ", ".join(episode.files),
                "open": "; ".join(episode.open_items),
                "failing": "; ".join(episode.unresolved_errors),
            }
            for label, text in lines.items():
                if text:
                    display.prose((f"  {label}: ", "cyan"), text)
        if not (response.episodes or response.next_cursor):
            found = (
                "No session passes these filters"
                if providers or repo or until or host
                else "No agent has worked"
            )
            output.note(
                f"{found} since {display.when(response.since)}."
                " An earlier --since looks further back."
            )
        display.more(response.next_cursor)
    output.notices(response.notices)
