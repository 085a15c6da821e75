"""Runs a command inside this process, and returns what its `--json` would print.

The viewer's API stands on this, so that it has every option of the commands and cannot drift from
them.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import typer

from gateway_cli.cli.app import tree
from gateway_cli.replies.plain_json import Json
from gateway_cli.services.caller import Caller
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import well_formed

_WITHHELD = ("json", "no_redact", "format")
# An address names an argument, which a command line does not.
_ARGUMENT_NAMES = {"words": "q", "error": "q", "where": "repo"}
_YES = ("", "1", "true", "yes", "on")
_NO = ("0", "false", "no", "off")


def run(caller: Caller, command_line: str, given: Sequence[tuple[str, str]]) -> Json:
    names = command_line.split()
    # A tree of its own, because typer keeps a call's arguments in the command.
    command = tree.__wrapped__(names[0])
    for name in names:
        command = command.commands[name]
    words = _words(command, given)
    try:
        # Some commands exit with a status after they have answered.
        with (
            output.collected() as replies,
            suppress(typer.Exit),
            command.make_context(command_line, words, obj=caller) as context,
        ):
            command.invoke(context)
    except Exception as fault:
        if not hasattr(fault, "format_message"):
            raise
        message = re.sub(r" / '-\w'", "", fault.format_message())
        raise usage(message, _choose_from(_parameters(command))) from None
    return replies[0]


def _parameters(command: Any) -> dict[str, Any]:
    named = {}
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            name = _ARGUMENT_NAMES.get(parameter.name, parameter.name)
        else:
            name = parameter.opts[0].removeprefix("--").replace("-", "_")
        if name not in _WITHHELD:
            named[name] = parameter
    return named


def _words(command: Any, given: Sequence[tuple[str, str]]) -> list[str]:
    """The command line. No value can pass for an option."""
    parameters = _parameters(command)
    options = []
    arguments: dict[str, list[str]] = {name: [] for name in parameters}
    for typed, text in given:
        name, value = typed.replace("-", "_"), well_formed(text)
        if name not in parameters:
            raise usage(f"There is no parameter {typed!r}.", _choose_from(parameters))
        parameter = parameters[name]
        if parameter.param_type_name == "argument":
            if parameter.name == "error" and value == "-":
                raise usage("An address has no stdin to read.", "Give the error's text as q.")
            arguments[name].append(value)
        elif not parameter.is_flag:
            options.append(f"{parameter.opts[0]}={value}")
        elif value.lower() in _YES:
            options.append(parameter.opts[0])
        elif value.lower() not in _NO:
            raise usage(f"{name} cannot be {value!r}.", "Give true or false.")
    return [*options, "--json", "--", *(one for values in arguments.values() for one in values)]


def _choose_from(parameters: dict[str, Any]) -> str:
    return f"The parameters are: {', '.join(parameters)}."
