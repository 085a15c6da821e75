"""The tree of commands, and the options that go before any of them."""

import os
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from keyword import iskeyword
from typing import Annotated, Any

import typer

from gateway_cli.cli.help_screens import RootGroup
from gateway_cli.services.caller import Caller
from gateway_cli.terminal import pager
from gateway_cli.terminal.progress import follow
from threadline import __version__

# By help panel. Each name is a module in `commands`.
_TOPICS = {
    "Find and read": [
        "pick",
        "search",
        "list",
        "show",
        "label",
        "repo",
        "export",
        "observe",
        "await-message",
        "pack",
        "semantic",
    ],
    "In a browser": ["ui", "dashboard", "share"],
    "What was done": ["blame", "touched", "fix", "lessons", "files", "diff"],
    "How a run went": ["tree", "workflow", "tools", "compaction", "stats", "cost", "feed"],
    "Carry work between agents": [
        "status",
        "brief",
        "continue",
        "switch",
        "handoff",
        "resume",
        "merge",
        "thread",
        "brain",
        "task",
        "board",
    ],
    "Move conversations": [
        "port",
        "restore",
        "prune",
        "cat",
        "splice",
        "loom",
        "redact",
        "dataset",
    ],
    "Collect": ["setup", "scan", "watch", "sources", "import", "sync"],
    "Inside the agents": ["context", "mcp", "schema", "hook", "verify", "integrate", "skill"],
    "Maintain": ["doctor", "exclude", "forget", "secrets", "db"],
    "Run": ["demo", "serve", "services"],
}
_COMMANDS = {name: topic for topic, names in _TOPICS.items() for name in names}


def named_in(arguments: Sequence[str]) -> str | None:
    """The command that a line runs, when that is plain to see."""
    words = iter(arguments)
    for word in words:
        if word == "--home":
            next(words, None)
        elif word not in ("--no-daemon", "--no-pager"):
            return word if word in _COMMANDS else None
    return None


@cache
def tree(only: str | None = None) -> Any:
    """Build the tree, or with `only` just that command's branch.

    Building every command takes longer than most take to run.
    """
    app = typer.Typer(
        cls=RootGroup,
        help=(
            "One local, searchable archive of your coding agents' history.\n\n"
            "Start with: threadline setup"
        ),
        add_completion=not only,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_globals)
    names = [only] if only else list(_COMMANDS)
    for name in names:
        _add(app, name)
    root = typer.main.get_command(app)
    _unwrap_summaries(root)
    return root


def _unwrap_summaries(group: Any) -> None:
    """In a list of commands, typer would break each summary where its docstring's lines end."""
    for command in getattr(group, "commands", {}).values():
        command.short_help = " ".join(command.help.partition("\n\n")[0].split())
        _unwrap_summaries(command)


def _add(app: typer.Typer, name: str) -> None:
    """Add a module's group, or its function. An underscore follows a name that Python has taken."""
    word = name.replace("-", "_")
    module = import_module(f"gateway_cli.cli.commands.{f'{word}_' if iskeyword(word) else word}")
    if hasattr(module, "app"):
        app.add_typer(module.app, name=name, rich_help_panel=_COMMANDS[name])
    else:
        function = getattr(module, f"{word}_", None) or getattr(module, word)
        app.command(name, rich_help_panel=_COMMANDS[name])(function)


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
    no_pager: Annotated[
        bool, typer.Option("--no-pager", help="Print long output without a pager.")
    ] = False,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    if no_pager:
        os.environ[pager.VARIABLE] = ""
    context.obj = Caller(home, no_daemon, follow=follow)
