"""Scans, imports, sources and exclusions."""

from typing import Any

from gateway_cli.operations.exclusions import Excluded
from gateway_cli.operations.sources import Sources
from gateway_cli.replies import labels
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.output import note, say
from threadline import locations
from threadline.text import count
from threadline.v1.ingest_pb2 import ImportResult, ScanResult
from threadline.v1.search_pb2 import ProviderStatus

_NAMED = 5


def print_scan(result: ScanResult) -> None:

    counts = f"{result.added:,} added, {result.updated:,} updated, {result.unchanged:,} unchanged"
    output.say(
        f"Sessions: {counts}",
        (f", {result.missing:,} kept although their source is gone" if result.missing else ""),
    )
    blocks.problems(problem for problem in result.problems if problem.new)
    if earlier := sum(not problem.new for problem in result.problems):
        output.note(f"{count(earlier, 'earlier problem')}: see `threadline sources`.")
    if not (result.added or result.updated or result.unchanged or result.missing):
        output.note("No history was found. `threadline sources` shows where threadline looks.")


def print_import(result: ImportResult) -> None:
    formats = f" ({', '.join(result.providers)})" if result.providers else ""
    output.say(
        f"Sessions: {result.added:,} added, {result.updated:,} updated, {result.unchanged:,}"
        f" unchanged{formats}"
    )
    for session in result.session_ids[:_NAMED]:
        output.say((f"  {session}", "cyan"))
    if len(result.session_ids) > _NAMED:
        output.say((f"  and {count(len(result.session_ids) - _NAMED, 'other')}", "dim"))
    blocks.problems(result.problems)


def print_sources(reply: Sources, every: bool) -> None:
    """Print each agent's sources.

    `every` adds the places where nothing was found.
    """
    response = reply.found
    shown = [one for one in response.sources if every or _has_news(one)]
    for source in shown:
        _print_source(source, every)
    if len(response.hosts) > 1:
        for host in response.hosts:
            _print_host(host)
    for app in reply.unreadable_apps:
        output.say((f"{app.name} desktop app", "bold"), f"  {labels.tilde(app.path)}")
        blocks.prose(f"  {app.reason} {app.fix}", indent=2)
    if others := [one.provider for one in response.sources if one not in shown and one.roots]:
        blocks.prose(
            (f"Nothing found for {', '.join(others)}. --all shows where it looked.", "dim"),
            indent=2,
        )
    archive = reply.remote_address or labels.tilde(str(reply.data.path))
    output.say((f"\nArchive: {archive}\nSettings: {labels.tilde(str(reply.data.settings))}", "dim"))


def print_exclusions(reply: Excluded, remove: bool) -> None:
    for entry in reply.entries:
        path = labels.tilde(entry)
        if remove:
            say(f"{path} is no longer excluded. The next scan archives its sessions.")
        else:
            say(f"{path} is {'now' if entry in reply.added else 'already'} excluded.")
    if reply.entries:
        return
    for item in reply.excluded:
        say(labels.tilde(item))
    if not reply.excluded:
        note("Nothing is excluded. `threadline exclude DIR` keeps a project out.")


def _print_host(host: Any) -> None:
    facts = f"  {count(host.session_count, 'session')}; last heard {labels.when(host.seen_at)}"
    output.say((f"machine {host.name}", "bold"), facts, (f"  {host.id}", "dim"))


def _has_news(source: ProviderStatus) -> bool:
    return (
        bool(source.session_count or source.excluded or source.forgotten or source.problems)
        or source.provider == locations.IMPORTS
    )


def _print_source(source: ProviderStatus, absent_roots: bool) -> None:

    sessions = labels.sessions_held(source.session_count, source.subagent_count)
    facts = [sessions, count(source.event_count, "event")]
    facts += [
        f"{getattr(source, name):,} {name}"
        for name in ("missing", "excluded", "forgotten")
        if getattr(source, name)
    ]
    summary = "remembered paths" if source.provider == locations.IMPORTS else ", ".join(facts)
    output.say(
        (source.provider, "bold"),
        f"  {summary}",
        (f"; last scan {labels.when(source.scanned_at)}" if source.roots else ""),
    )
    for root in source.roots:
        place = (
            labels.on_host(root.host_name, root.path) if root.host_name else labels.tilde(root.path)
        )
        if root.exists:
            output.say(f"  {place}")
        elif absent_roots:
            output.say((f"  {place} (not there)", "dim"))
    if source.unknown_records:
        unknown = ", ".join(
            f"{name} ({total:,})" for name, total in sorted(source.unknown_records.items())
        )
        blocks.prose(f"  archived but not understood: {unknown}")
    blocks.problems(source.problems)
