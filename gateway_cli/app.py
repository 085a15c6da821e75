"""The command tree. Command modules import gRPC and the rest inside their functions, to keep start-up short."""

from typing import Annotated, Any

import typer

from gateway_cli.caller import Caller
from gateway_cli.commands import (
    anatomy,
    anatomy_feed,
    archive,
    brain,
    browse,
    checking,
    checkpoints,
    collect,
    continuing,
    demo,
    export,
    importing,
    inside,
    integrate,
    observing,
    overview,
    pack,
    porting,
    provenance,
    search,
    semantic,
    services,
    sharing,
    tasks,
    threads,
    viewing,
)
from threadline import __version__

_CARRY = "Carry work between agents"
_MOVE = "Move conversations"
_INSIDE = "Inside the agents"

app = typer.Typer(
    help="One local, searchable archive of your coding agents' history.\n\nStart with: threadline scan",
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _topic(topic: str, *commands: Any) -> None:
    for command in commands:
        app.command(command.__name__.rstrip("_").replace("_", "-"), rich_help_panel=topic)(command)


_topic("Find and read", search.search, browse.list_, browse.show, browse.repo, export.export)
_topic("Find and read", observing.observe, observing.await_message, pack.pack)
_topic("In a browser", viewing.ui, viewing.dashboard, viewing.share)
_topic("What was done", provenance.blame, provenance.touched, provenance.fix, provenance.files, provenance.diff)
_topic("How a run went", anatomy.tree, anatomy.workflow, anatomy.tools, anatomy.compaction, anatomy.stats)
_topic("How a run went", anatomy_feed.feed)
_topic(_CARRY, overview.status, overview.brief, continuing.continue_, continuing.switch)
_topic(_CARRY, continuing.handoff, continuing.resume, continuing.merge)
_topic(_MOVE, porting.port, porting.restore, porting.prune, porting.cat, porting.splice, porting.loom)
_topic(_MOVE, sharing.redact, sharing.dataset)
_topic("Collect", collect.scan, importing.import_, collect.watch, collect.sources)
_topic(_INSIDE, inside.context_, inside.mcp, inside.schema, inside.hook, checking.verify)
_topic("Maintain", checking.doctor, archive.forget)
_topic("Run", demo.demo, services.serve)
threads.app.add_typer(checkpoints.app, name="checkpoint")
app.add_typer(threads.app, name="thread", rich_help_panel=_CARRY)
app.add_typer(brain.app, name="brain", rich_help_panel=_CARRY)
app.add_typer(tasks.app, name="task", rich_help_panel=_CARRY)
app.add_typer(tasks.board, name="board", rich_help_panel=_CARRY)
app.add_typer(integrate.app, name="integrate", rich_help_panel=_INSIDE)
app.add_typer(integrate.skill_app, name="skill", rich_help_panel=_INSIDE)
app.add_typer(semantic.app, name="semantic", rich_help_panel="Find and read")
app.add_typer(archive.db, name="db", rich_help_panel="Maintain")
app.add_typer(services.app, name="services", rich_help_panel="Run")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"threadline {__version__}")
        raise typer.Exit


@app.callback()
def _globals(
    context: typer.Context,
    home: Annotated[
        str | None, typer.Option(envvar="THREADLINE_HOME", metavar="DIR", help="The data directory.")
    ] = None,
    no_daemon: Annotated[
        bool,
        typer.Option("--no-daemon", envvar="THREADLINE_NO_DAEMON", help="Work inside this command; start no services."),
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    context.obj = Caller(home, no_daemon)
