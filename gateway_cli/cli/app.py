"""The command tree. Command modules import gRPC and the rest inside their functions, to keep
start-up short.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer

from gateway_cli.services.caller import Caller
from threadline import __version__

# By help panel, then by module in `commands`. NAME=GROUP names a module's group of subcommands.
_TOPICS = {
    "Find and read": {
        "search": "search",
        "browse": "list show repo",
        "export": "export",
        "observing": "observe await-message",
        "pack": "pack",
        "semantic": "semantic=app",
    },
    "In a browser": {"viewing": "ui dashboard share"},
    "What was done": {"provenance": "blame touched fix files diff"},
    "How a run went": {"anatomy": "tree workflow tools compaction stats", "anatomy_feed": "feed"},
    "Carry work between agents": {
        "overview": "status brief",
        "continuing": "continue switch handoff resume merge",
        "checkpoints": "thread=thread_commands",
        "brain": "brain=app",
        "tasks": "task=app board=board",
    },
    "Move conversations": {
        "porting": "port restore prune cat splice loom",
        "sharing": "redact dataset",
    },
    "Collect": {"collect": "scan watch sources", "importing": "import"},
    "Inside the agents": {
        "inside": "context mcp schema hook",
        "checking": "verify",
        "integrate": "integrate=app skill=skill_app",
    },
    "Maintain": {
        "checking": "doctor",
        "exclude": "exclude",
        "forget": "forget",
        "database": "db=db",
    },
    "Run": {"demo": "demo", "services": "serve services=app"},
}
_COMMANDS = {
    entry.partition("=")[0]: (topic, module, entry.partition("=")[2])
    for topic, modules in _TOPICS.items()
    for module, entries in modules.items()
    for entry in entries.split()
}


def named_in(arguments: Sequence[str]) -> str | None:
    """The command that a line runs, when that is plain to see."""
    words = iter(arguments)
    for word in words:
        if word == "--home":
            next(words, None)
        elif word != "--no-daemon":
            return word if word in _COMMANDS else None
    return None


@cache
def tree(only: str | None = None) -> Any:
    """Building every command takes longer than most take to run, so a line gets just its own."""
    app = typer.Typer(
        help=(
            "One local, searchable archive of your coding agents' history.\n\n"
            "Start with: threadline scan"
        ),
        add_completion=not only,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_globals)
    for name in [only] if only else _COMMANDS:
        topic, module_name, group = _COMMANDS[name]
        module, function = (
            vars(import_module(f"gateway_cli.cli.commands.{module_name}")),
            name.replace("-", "_"),
        )
        if group:
            app.add_typer(module[group], name=name, rich_help_panel=topic)
        else:
            app.command(name, rich_help_panel=topic)(module.get(f"{function}_") or module[function])
    return typer.main.get_command(app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"threadline {__version__}")
        raise typer.Exit


def _globals(
    context: typer.Context,
    home: Annotated[
        str | None,
        typer.Option(envvar="THREADLINE_HOME", metavar="DIR", help="The data directory."),
    ] = None,
    no_daemon: Annotated[
        bool,
        typer.Option(
            "--no-daemon",
            envvar="THREADLINE_NO_DAEMON",
            help="Work inside this command; start no services.",
        ),
    ] = False,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    context.obj = Caller(home, no_daemon)
