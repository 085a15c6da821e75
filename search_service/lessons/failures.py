"""Reads a failed shell call: what it ran, and the line that says what went wrong."""

import re
import sqlite3
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from search_service.provenance.fixes import NAMES_A_FAULT, SUMS_UP, VARYING
from search_service.replies.excerpts import masked_end, masked_start
from search_service.sessions import steps
from threadline.model import Outcome, Tool, outcome_of
from threadline.redaction import redact
from threadline.store.blobs import load_body
from threadline.system import shell_commands, shell_syntax
from threadline.system.shell_syntax import Command

_OUTPUT_READ = 3000
LONGEST_LINE = 4000
# The command was called in the wrong way or in the wrong place, whatever state the code is in.
_MISUSE = re.compile(
    r"command not found|: not found$|is not recognized as|no matches found"
    r"|(?:unknown|unrecognized|invalid|illegal|unexpected|no such) (?:sub)?(?:command|flag|option"
    r"|argument|switch|choice)|missing script|no rule to make target|is not a \w+ command"
    r"|externally.managed.environment|operation not permitted|read-only file system"
    r"|permission denied|could not resolve host|error connecting to"
)
_NO_PROGRAM = re.compile(r"not found: (\S+)|([^\s:]+): (?:command )?not found$")
_VARIABLE = re.compile(r"""(?:[A-Z_][A-Z0-9_]*=(?:"[^"]*"|'[^']*'|[^\s;&|]*) +)+""")


class Run(NamedTuple):
    """One command of a line."""

    words: tuple[str, ...]
    """As it was written, with its variables and wrappers."""
    core: Command
    """Without them."""

    @property
    def program(self) -> str:
        return self.core.words[0]

    def __str__(self) -> str:
        return " ".join(f'"{word}"' if _needs_quotes(word) else word for word in self.words)


@dataclass(slots=True, eq=False)
class Failure:
    """Its texts are masked."""

    call: sqlite3.Row
    suspects: list[Run]
    """The commands of its line that may have given the error."""
    error: str
    is_misuse: bool
    is_unsandboxed: bool

    @property
    def signature(self) -> str:
        return signature(self.error)


def failure_of(db: sqlite3.Connection, call: sqlite3.Row) -> Failure | None:
    body = load_body(db, call["id"])
    result = steps.recorded_result(db, call, body)
    if body.echo or not (body.tool and result and result[1].tool):
        return None
    if outcome_of(result[1].tool) != Outcome.FAILED or len(body.tool.command) > LONGEST_LINE:
        return None
    error = _error_line(result[1].text)
    suspects = _suspects(runs_of(body.tool.command), error) if error else []
    if not suspects:
        return None
    is_misuse = _MISUSE.search(error.lower()) is not None
    return Failure(call, suspects, error, is_misuse, is_unsandboxed(body.tool))


def signature(error: str) -> str:
    return " ".join(VARYING.sub(" ", error.lower()).split())


def is_unsandboxed(call: Tool) -> bool:
    """Whether the agent asked to run it outside its sandbox, as Claude Code and Codex can."""
    if isinstance(call.input, dict) and call.input.get("dangerouslyDisableSandbox"):
        return True
    return "require_escalated" in str(call.input)


def runs_of(line: str) -> tuple[Run, ...]:
    return _runs_of_masked(redact(line))


@lru_cache(maxsize=4096)
def _runs_of_masked(line: str) -> tuple[Run, ...]:
    written = shell_syntax.split(line)
    cores = shell_commands.commands_of(line)
    if len(written) != len(cores):  # It hands a script to another shell.
        written = list(cores)
    runs = []
    for command, core in zip(written, cores, strict=True):
        if not (command.reads_pipe or command.script or " " in command.words[0]):
            runs.append(Run((*_variables(line, command), *command.words), core))
    return tuple(runs)


def _variables(line: str, command: Command) -> list[str]:
    """Those that are set before the command, which the parser leaves out of its words."""
    for found in _VARIABLE.finditer(line):
        is_argument = line[: found.start()].rstrip(" ")[-1:] not in ("", "&", ";", "(", "\n")
        if not is_argument and line.startswith(command.words[0], found.end()):
            return re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", found[0])
    return []


def _needs_quotes(word: str) -> bool:
    return bool(re.search(r"[\s|;&<>*]", word)) and not re.search("[\"']", word)


def _error_line(output: str) -> str:
    text = masked_start(output, 2 * _OUTPUT_READ, redact)
    if len(output) > 2 * _OUTPUT_READ:
        text = f"{text[:_OUTPUT_READ]}\n{masked_end(output, _OUTPUT_READ, redact)}"
    lines = [line.strip() for line in text.split("\n") if len(line) < 300]
    for line in lines:
        if _MISUSE.search(line.lower()):
            return line
    for line in lines:
        if NAMES_A_FAULT.search(line) and not SUMS_UP.search(line) and line[0] not in "$>✔✓":
            return line
    return ""


def _suspects(runs: tuple[Run, ...], error: str) -> list[Run]:
    if missing := _NO_PROGRAM.search(error):
        name = missing[1] or missing[2]
        return [run for run in runs if name in (run.words[0], run.program)]
    named = set(re.findall(r"--?[\w-]+|(?<=['\"`])[\w:-]+(?=['\"`])", error))
    if blamed := [run for run in runs if named.intersection(run.words)]:
        return blamed
    return [run for run in runs if not shell_commands.only_looks(run.core)]
