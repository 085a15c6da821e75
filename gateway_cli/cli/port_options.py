"""The options of the commands that write a session for an agent to resume."""

from pathlib import Path
from typing import Annotated

import typer

from threadline import agents

_TO = {"metavar": "AGENT", "autocompletion": lambda: agents.port_targets(), "show_default": False}
To = Annotated[str, typer.Option("--to", help="The agent that will resume it.", **_TO)]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--cwd", metavar="DIR", help="Move it to this folder, with the paths that it mentions."
    ),
]
Budget = Annotated[
    str,
    typer.Option(
        metavar="SIZE",
        help="At most so many tokens, such as 60k. Default: by agent.",
        show_default=False,
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Say what would be written and lost; write nothing.")
]
