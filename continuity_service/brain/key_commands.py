"""The commands that a brain offers for testing, linting and building its repository."""

import re
import shlex

from continuity_service.handoff import checks
from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record
from threadline.system.shell_commands import commands_of, plain_command

# Agents will run these lines, so a word such as "check" somewhere in one is not enough: the program
# must be known.
_TOOL = (
    r"pytest|unittest|tox|nox|mypy|pyright|tsc|eslint|jest|vitest|mocha|bats|rspec|rubocop"
    r"|phpunit|ctest|ninja"
)
_RUNNER = (
    r"g?make|just|task|rake|mise|npm|pnpm|yarn|bun|deno|cargo|go|mvnw?|gradlew?|dotnet|swift|mix"
    r"|zig|bazel|composer"
    r"|ruff|biome|next|playwright"
)
_TARGET = r"(?:tests?|lint|check|typecheck|tsc|build|compile|clippy|vet|verify)(?:[:_-]\S+)?"
_CHECK = re.compile(
    rf"(?:{_TOOL}|golangci-lint run|(?:{_RUNNER}) (?:\S+ )?{_TARGET})(?: |$)|g?make$"
)
_RUNS_NOTHING = {"-h", "--help", "--version", "--dry-run"}
_HOW_IT_IS_SHOWN = re.compile(r"(?: +2>&1)?(?: *\| *(?:tail|head)(?: +[-\d][\w-]*)*)? *$")
_STAYS_INSIDE = re.compile(r"\w[\w./-]*")


def of(record: Record, folder: str) -> list[str]:
    """Lines that do nothing but check this repository, and that passed. The latest first."""
    lines = []
    for line in checks.passing(record):
        line = re.sub(rf"""^cd ["']?{re.escape(folder)}["']? *&& *""", "", line)
        line = _HOW_IT_IS_SHOWN.sub("", relative(line, folder), count=1)
        if all(_belongs(command.words) for command in commands_of(line)):
            lines.append(line)
    return list(dict.fromkeys(lines))


def _belongs(words: list[str]) -> bool:
    if words[0] == "cd":
        return _STAYS_INSIDE.fullmatch(words[-1]) is not None
    return (
        _RUNS_NOTHING.isdisjoint(words)
        and _CHECK.match(plain_command(shlex.join(words))) is not None
    )
