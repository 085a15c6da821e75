"""The first help screen, with the everyday commands, and the whole one behind it."""

from typing import Any

from typer.core import TyperGroup

from gateway_cli.terminal.output import say
from gateway_cli.terminal.pager import paged

# With the lines around it, this must fit a terminal of 80 by 24.
EVERYDAY = {
    "setup": "Archive your history, and keep it archived. Start here.",
    "pick": "Find a session as you type, and resume it.",
    "search": "Search everything that was said and run.",
    "list": "List sessions, newest first.",
    "show": "Read a session.",
    "resume": "Reopen a session in its own agent.",
    "continue": "Go on with the latest work here, in any agent.",
    "brief": "Say what every agent did lately.",
    "ui": "Browse the archive in a browser.",
    "doctor": "Check this installation, and say what to mend.",
}
_WANTS_ALL = "threadline.help_all"


class RootGroup(TyperGroup):
    """Only its help is short. Completion and suggestions see every command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if set(args) - set(ctx.help_option_names) == {"--all"}:
            ctx.meta[_WANTS_ALL] = True
            args = ["--help"]
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        if ctx.meta.get(_WANTS_ALL):
            with paged():
                super().format_help(ctx, formatter)
            return
        say(("Usage: ", "yellow"), ("threadline [OPTIONS] COMMAND [ARGS]...", "bold"))
        say()
        say((self.help or "").partition("\n")[0])
        say()
        for name, summary in EVERYDAY.items():
            say((f"  {name:10}", "bold cyan"), summary)
        say()
        everything = f"All {len(self.commands)} commands, and the options that go before them."
        say(("  threadline help --all    ", "cyan"), everything)
        say(("  threadline help COMMAND  ", "cyan"), "One command's options, with an example.")
