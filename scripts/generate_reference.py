"""Write docs/commands.md from the commands' --help. With --check, fail if it is out of date."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Plain help, the same on every terminal.
os.environ["TYPER_USE_RICH"] = "0"

import typer

from gateway_cli.app import tree

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
HEAD = """\
# Command reference

Generated from `--help` by `make generate`. [The guide](guide.md) explains what the commands share.
"""


def sections(command: Any, name: str, parent: typer.Context | None = None) -> Iterator[str]:
    context = typer.Context(command, info_name=name, parent=parent, terminal_width=100, max_content_width=100)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from sections(child, child_name, context)


def main() -> None:
    page = HEAD + "".join(sections(tree(), "threadline"))
    if "--check" not in sys.argv:
        PAGE.write_text(page, "utf-8")
    elif PAGE.read_text("utf-8") != page:
        sys.exit("docs/commands.md differs from --help. Run `make generate`.")


if __name__ == "__main__":
    main()
