"""scan, watch and sources"""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline import locations
from threadline.errors import PARTLY_DONE, usage
from threadline.text import count

if TYPE_CHECKING:
    from threadline.config.data_dir import DataDir
    from threadline.v1.history_pb2 import Notice
    from threadline.v1.ingest_pb2 import ScanResult
    from threadline.v1.search_pb2 import ProviderStatus


def scan(
    context: typer.Context,
    providers: options.Providers = None,
    background: Annotated[
        bool, typer.Option("--background", help="Return at once; the worker goes on.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Archive and index what is new, and wait until it is searchable.

    The counts are sessions, since the previous scan. The exit status is 3 when something could not
    be read.

    Example: threadline scan --provider claude
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal.progress import follow
    from threadline.v1.ingest_pb2 import ScanRequest

    if background and context.obj.no_daemon:
        raise usage(
            "--background needs the worker that --no-daemon turns off.", "Leave out one of them."
        )
    request = ScanRequest(
        environment=locations.client_environment(),
        providers=options.provider_names(providers),
        background=background,
    )
    with connect(context) as connection:
        # Where no service can run, nothing would go on after this command.
        request.background = background and connection.has_worker()
        result = follow(connection.ingest().Scan(request), quiet_seconds=0)
    if result.added and not (result.updated or result.unchanged or result.missing):
        result.notices.extend(archiving_notices(connection.data))
    if as_json:
        output.print_message(result)
    elif not request.background:
        print_scan(result)
    output.notices(result.notices)
    if any(problem.new and problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)


def archiving_notices(data: "DataDir") -> list["Notice"]:
    from gateway_cli import install
    from gateway_cli.services.login import login_service
    from gateway_cli.services.slots import Slot
    from threadline.config import delivery_status, settings
    from threadline.v1.history_pb2 import Notice

    far = settings.load(data.settings).remote
    if (unsent := delivery_status.notices(data, far)) or (far.is_set and not far.ingest):
        return unsent
    message = (
        "History is archived only while you use threadline, and some agents delete theirs"
        " after 30 days."
        " `threadline integrate install` or `threadline services install` keeps it archived."
    )
    worker = Slot(data, "ingest")
    is_served = (
        (record := worker.record())
        and record.address
        and not record.on_demand
        and worker.is_taken()
    )
    is_kept = is_served or login_service.is_installed(data) or install.any_hooks(data)
    return [] if is_kept else [Notice(kind="not_continuous", message=message)]


def print_scan(result: "ScanResult") -> None:
    from gateway_cli.terminal import display

    counts = f"{result.added:,} added, {result.updated:,} updated, {result.unchanged:,} unchanged"
    output.say(
        f"Sessions: {counts}",
        f", {result.missing:,} kept although their source is gone" * bool(result.missing),
    )
    display.problems(problem for problem in result.problems if problem.new)
    if earlier := sum(not problem.new for problem in result.problems):
        output.note(f"{count(earlier, 'earlier problem')}: see `threadline sources`.")
    if not (result.added or result.updated or result.unchanged or result.missing):
        output.note("No history was found. `threadline sources` shows where threadline looks.")


def watch(
    context: typer.Context,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON object on a line for each change.")
    ] = False,
) -> None:
    """Keep the archive current, and print each session as it changes.

    Example: threadline watch
    """
    import signal

    from gateway_cli.services.connection import connect
    from threadline.errors import ThreadlineError
    from threadline.v1.ingest_pb2 import WatchRequest
    from threadline.v1.search_pb2 import ReadRequest

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), connect(context) as connection:
        for update in connection.ingest().Watch(
            WatchRequest(environment=locations.client_environment())
        ):
            if not update.changes:
                output.note("Watching. Press Ctrl-C to stop.")
            elif as_json:
                output.print_message(update)
                continue
            for change in update.changes:
                with suppress(ThreadlineError):  # It may have been forgotten since.
                    session = (
                        connection.search()
                        .Read(ReadRequest(session=change.session_id, limit=1))
                        .session
                    )
                    what = (
                        f"+{count(change.new_events, 'event')}" if change.new_events else "changed"
                    )
                    output.say(
                        (time.strftime("%H:%M:%S  "), "dim"),
                        (session.short_id, "cyan"),
                        f"  {what}  {session.title}",
                    )
            sys.stdout.flush()


def sources(
    context: typer.Context,
    providers: options.Providers = None,
    every: Annotated[
        bool, typer.Option("--all", help="Also show the places where nothing was found.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show where threadline looks, what it found, and what it could not read.

    Example: threadline sources --provider cursor
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.system import desktop_apps
    from gateway_cli.terminal import display
    from threadline.config import delivery_status
    from threadline.v1.search_pb2 import ListSourcesRequest

    request = ListSourcesRequest(providers=options.provider_names(providers))
    with connect(context) as connection:
        response = connection.search().ListSources(request)
    data = connection.data
    response.notices.extend(delivery_status.notices(data, connection.remote))
    apps = [] if providers else desktop_apps.installed(locations.here())
    if as_json:
        here = {
            "unreadable_apps": [app._asdict() for app in apps],
            "data_dir": str(data.path),
            "settings": str(data.settings),
        }
        output.print_json({**output.plain(response), **here})
    else:
        every = every or bool(providers)
        shown = [one for one in response.sources if every or _has_news(one)]
        for source in shown:
            _print_source(source, every)
        for host in response.hosts if len(response.hosts) > 1 else ():
            facts = (
                f"  {count(host.session_count, 'session')}; last heard {display.when(host.seen_at)}"
            )
            output.say((f"machine {host.name}", "bold"), facts, (f"  {host.id}", "dim"))
        for app in apps:
            output.say((f"{app.name} desktop app", "bold"), f"  {display.tilde(app.path)}")
            display.prose(f"  {app.reason} {app.fix}", indent=2)
        if others := [one.provider for one in response.sources if one not in shown and one.roots]:
            display.prose(
                (f"Nothing found for {', '.join(others)}. --all shows where it looked.", "dim"),
                indent=2,
            )
        archive = connection.remote.search or display.tilde(str(data.path))
        output.say((f"\nArchive: {archive}\nSettings: {display.tilde(str(data.settings))}", "dim"))
    output.notices(response.notices)


def _has_news(source: "ProviderStatus") -> bool:
    return (
        bool(source.session_count or source.excluded or source.forgotten or source.problems)
        or source.provider == locations.IMPORTS
    )


def _print_source(source: "ProviderStatus", absent_roots: bool) -> None:
    from gateway_cli.terminal import display

    facts = [count(source.session_count, "session"), count(source.event_count, "event")]
    facts += [
        f"{getattr(source, name):,} {name}"
        for name in ("missing", "excluded", "forgotten")
        if getattr(source, name)
    ]
    summary = "remembered paths" if source.provider == locations.IMPORTS else ", ".join(facts)
    output.say(
        (source.provider, "bold"),
        f"  {summary}",
        f"; last scan {display.when(source.scanned_at)}" * bool(source.roots),
    )
    for root in source.roots:
        place = (
            display.on_host(root.host_name, root.path)
            if root.host_name
            else display.tilde(root.path)
        )
        if root.exists:
            output.say(f"  {place}")
        elif absent_roots:
            output.say((f"  {place} (not there)", "dim"))
    if source.unknown_records:
        unknown = ", ".join(
            f"{name} ({total:,})" for name, total in sorted(source.unknown_records.items())
        )
        display.prose(f"  archived but not understood: {unknown}")
    display.problems(source.problems)
