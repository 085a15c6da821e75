"""Write docs/commands.md from the commands' --help. With --check, fail if it is out of date."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

# Plain help, the same on every terminal.
os.environ["TYPER_USE_RICH"] = "0"

import typer

from gateway_cli.cli.app import tree

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
# What at least this many commands describe in the same words is stated once.
SHARED_BY = 3
HEAD = """\
# Command reference

This page is generated from `--help` by `make generate`. Every command takes `-h` or `--help`, \
and an argument in
square brackets is optional. [The guide](guide.md) explains how the commands work together, and
[the reference](reference.md#json-and-exit-statuses) describes their JSON and exit statuses.

{contents}

## Global options

These go before the command's name, as in `threadline --no-daemon scan`.

{global_options}

## Shared arguments and options

Many commands share these, so they are described once. A command's heading shows its arguments, \
and "Also takes" lists
its shared options. Where a command's own table has the same name, that description applies instead.

{shared}
"""


class Parameter(NamedTuple):
    name: str
    meaning: str

    @property
    def is_option(self) -> bool:
        return self.name.startswith("-")


@dataclass
class Entry:
    path: str
    paragraphs: list[str]
    parameters: list[Parameter]
    is_group: bool


def plain_ranges(meaning: str) -> str:
    """typer writes the range of a number as `x>=1` or `0<=x<=600`."""
    return re.sub(r"x>=(\d+)", r"at least \1", re.sub(r"(\d+)<=x<=(\d+)", r"\1 to \2", meaning))


def parameters(command: Any) -> Iterator[Parameter]:
    context = typer.Context(command)
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            name, meaning = record
            if parameter.param_type_name == "argument":
                # The heading shows whether an argument is required, so every argument is spelled
                # one way.
                name = name if name[0] == "[" or parameter.required else f"[{name}]"
                meaning = meaning.removesuffix("[required]")
            yield Parameter(name, plain_ranges(" ".join(meaning.split())))


def entries(command: Any, path: str) -> Iterator[Entry]:
    children = getattr(command, "commands", {})
    paragraphs = [" ".join(paragraph.split()) for paragraph in command.help.split("\n\n")]
    yield Entry(path, paragraphs, [*parameters(command)], bool(children))
    for name, child in children.items():
        if not child.hidden:
            yield from entries(child, f"{path} {name}")


def shared_by(commands: Iterable[Entry]) -> list[Parameter]:
    """Only the commonest meaning of a name is shared, so that the name alone identifies it."""
    by_name: dict[str, Parameter] = {}
    for parameter, count in Counter(
        one for entry in commands for one in entry.parameters
    ).most_common():
        if count >= SHARED_BY:
            by_name.setdefault(parameter.name, parameter)
    return sorted(by_name.values(), key=lambda one: (one.is_option, long_name(one).strip("[")))


def long_name(parameter: Parameter) -> str:
    return parameter.name.rpartition(", ")[2]


def table(rows: Iterable[Parameter]) -> str:
    cells = [
        ("Name", "Meaning"),
        ("---", "---"),
        *((f"`{name}`", meaning) for name, meaning in rows),
    ]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells
    )


def section(entry: Entry, shared: list[Parameter]) -> Iterator[str]:
    arguments = [one.name for one in entry.parameters if not one.is_option]
    examples = [
        text.removeprefix("Example: ") for text in entry.paragraphs if text.startswith("Example: ")
    ]
    lines = [text for text in entry.paragraphs if not text.startswith("Example: ")]
    # A group's example is that of one of its commands, unless it also runs alone.
    if not entry.is_group or entry.parameters:
        lines += [f"Example: `{example}`." for example in examples]
    if also := [
        f"`{long_name(one)}`" for one in entry.parameters if one in shared and one.is_option
    ]:
        lines.append(f"Also takes {', '.join(also)}.")
    yield f"{'####' if ' ' in entry.path else '###'} `{' '.join([entry.path, *arguments])}`"
    yield " ".join(lines)
    if own := [one for one in entry.parameters if one not in shared]:
        yield table(own)


def reference() -> str:
    root = tree()
    topics: dict[str, list[Entry]] = {}
    for name, command in root.commands.items():
        if not command.hidden:
            topics.setdefault(command.rich_help_panel, []).extend(entries(command, name))
    shared = shared_by(entry for commands in topics.values() for entry in commands)
    contents = ["| Topic | Commands |", "| --- | --- |"]
    blocks = []
    for topic, commands in topics.items():
        names = ", ".join(f"`{entry.path}`" for entry in commands if " " not in entry.path)
        contents.append(f"| [{topic}](#{topic.lower().replace(' ', '-')}) | {names} |")
        blocks += [
            f"## {topic}",
            *(block for entry in commands for block in section(entry, shared)),
        ]
    head = HEAD.format(
        contents="\n".join(contents), global_options=table(parameters(root)), shared=table(shared)
    )
    return head + "".join(f"\n{block}\n" for block in blocks)


def main() -> None:
    page = reference()
    if "--check" not in sys.argv:
        PAGE.write_text(page, "utf-8")
    elif PAGE.read_text("utf-8") != page:
        sys.exit("docs/commands.md differs from --help. Run `make generate`.")


if __name__ == "__main__":
    main()
