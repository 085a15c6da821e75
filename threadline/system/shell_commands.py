"""Tells what a shell line does: which of its commands only look around, and when two lines run the
same check.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from threadline.system.shell_syntax import Command, split

_ASSIGNMENT = re.compile(r"\w+=")
# What runs the rest of its words as a command.
_WRAPPER = re.compile(
    r"(?:env|time|sudo|nice|nohup|exec|xargs|stdbuf|corepack|npx|bunx|uvx|rtk(?: proxy)?"
    r"|command(?! -[vV])"
    r"|g?timeout(?: -\S+)* \S+|(?:uv|poetry|pipenv|pdm|hatch) run|(?:pnpm|npm|yarn|bundle) exec"
    r"|python[\d.]* -m"
    r"|(?:(?:mise|fnm) (?:exec|x)|dotenv)(?: \S+)*? --)(?= )"
)
_OPTIONS_WITH_A_VALUE = ("-u", "-n", "-I", "-P", "--with")
_SHELLS = ("sh", "bash", "zsh", "dash")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "mise")
_MOST_WRAPPERS = 8

_PRINTERS = re.compile(
    r"cat|bat|head|tail|less|more|sed|awk|nl|[ef]?grep|rg|ag|jq|yq|diff|strings|journalctl|dmesg"
    r"|get-content|select-string|findstr"
)
_OTHER_LOOKS = re.compile(
    r"ls|find|fd|tree|stat|file|du|df|wc|which|type|command|pwd|echo|printf|test|\[|cmp|sleep|date"
    r"|env|printenv|ps"
    r"|pgrep|lsof|sort|uniq|cut|tr|tee|column|basename|dirname|realpath|readlink|true|:|cd|pushd"
    r"|popd|set|source|\."
    r"|mkdir|touch|chmod|cp|mv|rm|write-(?:host|output)|(?:select|where|sort|measure)-object"
    r"|out-\w+|format-\w+"
    r"|get-\w+|set-location|test-path|(?:new|copy|move|remove)-item|(?:set|add)-content"
)
_GIT_PRINTS = ("diff", "log", "show", "blame", "grep")
_GIT_LOOKS = (
    "status",
    "branch",
    "rev-parse",
    "ls-files",
    "ls-tree",
    "remote",
    "add",
    "check-ignore",
    "merge-base",
)
# Of any program, such as `docker logs`, `gh run view` and `tmux capture-pane`.
_SUBCOMMANDS_THAT_PRINT = ("log", "logs", "view", "show", "capture", "capture-pane")
# These exit with 1 to say "no": nothing matched, or the files differ.
_PROBES = re.compile(
    r"(?:[ef]?grep|rg|ag|findstr|diff|cmp|test|\[|which|type|command|ps|pgrep|pkill|lsof"
    r"|git (?:grep|diff(?!.* --check)|diff(?=.* --no-index)|check-ignore|merge-base|show-ref"
    r"|config))(?: |$)"
)
_CHECK = re.compile(
    r"(?<!la)(?<!at)test|(?<!in)spec(?!i)|lint|check(?!point|out|sum)|build|compile|clippy"
    r"|\b(?:tsc|mypy|pyright|ruff|vet|jest|mocha|bats|tox|verify|ci)\b"
)
_BUILDERS = (
    "make",
    "gmake",
    "just",
    "ninja",
    "mvn",
    "gradle",
    "gradlew",
    "gcc",
    "g++",
    "cc",
    "clang",
    "javac",
)
# With one of these a command runs nothing or only a part, or passes whatever it finds.
_PROVES_LESS = re.compile(
    r"-h|--(?:help|version|dry-run|list|co|collect-only|no-run|lib|doc|bins|exit-zero)|-short"
    r"|(?:-k|-run|-skip|--(?:ignore(?:-glob|-pattern)?|deselect|exclude|skip|filter|grep|shard"
    r"|test\w+Patterns?))(?:=.*)?"
)
# Their values say how a check runs, and not on what.
_TUNING = re.compile(
    r"-j|--?(?:jobs|tb|maxfail|timeout|count|parallel|reporter|colou?r|workers|durations)"
)
_MAY_TAKE_A_VALUE = re.compile(r"(?!-[vqxs]+$|--(?:verbose|quiet)$|.*=)-")
# Tried again, these name other files or messages, and are still the same step.
_GIT_STEPS = ("add", "commit")
_EVERYTHING = (".", "...")
_HEAD = re.compile(
    r"(?:head|select(?:-object)?(?= -first))(?: (?:-n ?|--lines[= ]|-first |-)(\d{1,9}))?",
    re.IGNORECASE,
)


@lru_cache(maxsize=2048)
def commands_of(line: str) -> tuple[Command, ...]:
    """Its commands, without their wrappers and their programs' folders."""
    found = []
    for command in split(line):
        words = _unwrapped(command.words)
        if len(words) >= 3 and words[0] in _SHELLS and re.fullmatch(r"-\w*c", words[1]):
            for inner in split(words[2]):
                inner.feeds_pipe |= command.feeds_pipe
                inner.is_passed_over |= command.is_passed_over
                found.append(replace(inner, words=_unwrapped(inner.words)))
        else:
            found.append(replace(command, words=words))
    return tuple(found)


def prints_text(command: Command) -> bool:
    """Whether it shows a file or a log, so that an error in its output may be only a quotation."""
    program, *arguments = command.words
    if program == "git":
        return bool(arguments) and arguments[0] in _GIT_PRINTS
    if _PRINTERS.fullmatch(program.lower()):
        return True
    if program == "gh" and arguments[:1] == ["api"]:
        return any(word.endswith("/logs") for word in arguments)
    return any(word in _SUBCOMMANDS_THAT_PRINT for word in arguments[:2])


def only_looks(command: Command) -> bool:
    """Whether it looks around or tidies up. When it fails, nothing is broken."""
    program, *arguments = command.words
    if program == "git" and arguments and arguments[0] in _GIT_LOOKS:
        return True
    return prints_text(command) or _OTHER_LOOKS.fullmatch(program.lower()) is not None


def is_one_liner(command: Command) -> bool:
    """Whether its program is written on the line, as that of a filter is: `python
    -c`, `perl -ne`.
    """
    return any(re.fullmatch(r"-c|-[lnp]*e", word) for word in command.words[1:3])


def is_probe(command: Command) -> bool:
    return _PROBES.match(" ".join(command.words)) is not None


def is_check(command: Command) -> bool:
    """Whether it tests, lints or builds."""
    if command.words[0] in _BUILDERS:
        return True
    if command.words[0] in ("git", "gh") or only_looks(command):
        return False
    return any(_CHECK.search(word.lower()) for word in _operands(command)[:3] if " " not in word)


def work_of(line: str) -> list[Command]:
    """The commands that do more than look."""
    return [command for command in commands_of(line) if not only_looks(command)]


def is_look(line: str) -> bool:
    return not work_of(line)


def changes_files(line: str) -> bool:
    """Of a line that `is_look`: whether it writes, moves or removes a file."""
    for command in commands_of(line):
        program, *arguments = command.words
        if command.writes or program in ("mkdir", "touch", "cp", "mv", "rm", "tee"):
            return True
        if program == "sed" and any(word.startswith("-i") for word in arguments):
            return True
    return False


def plain_command(line: str) -> str:
    """The same for two lines that do the same work, however it is wrapped and shown.

    Empty for a look.
    """
    return " && ".join(" ".join(_operands(command)) for command in work_of(line))


def goals_of(line: str, exit_code: int | None) -> list[Command]:
    """What must pass for a line that failed to count as mended: its checks, or else
    all its work.
    """
    work = work_of(line) or [command for command in commands_of(line) if not command.reads_pipe]
    if exit_code:
        work = [command for command in work if not command.is_passed_over] or work
    return [command for command in work if is_check(command)] or work


def proven_by(line: str) -> list[Command]:
    """What passed if the line did."""
    return [command for command in commands_of(line) if not command.is_passed_over]


def cut_short(line: str, output: str) -> list[Command]:
    """The commands whose last lines `head` may have kept from this output of the line."""
    # Agents trim blank lines, so output that was cut can be shorter than `head` allowed.
    shown = 2 * len(output.splitlines())
    found: list[Command] = []
    pipeline: list[Command] = []
    for command in commands_of(line):
        if not command.reads_pipe:
            pipeline = []
        if (head := _HEAD.fullmatch(" ".join(command.words))) and shown > int(head[1] or 10):
            found += pipeline
        pipeline.append(command)
    return found


def covers(passed: Command, failed: Command) -> bool:
    """Whether it is the same command with other options, or a wider run of the same check."""
    if not _limits(passed) <= _limits(failed):
        return False
    wide, narrow = _operands(passed), _operands(failed)
    if wide == narrow:
        return True
    # A builder's further words are other targets, and not a part of the first.
    if not is_check(passed) or wide[0] in _BUILDERS:
        return False
    check_length = next(at for at, word in enumerate(wide, 1) if _CHECK.search(word.lower()))
    if wide[:check_length] != narrow[:check_length]:
        return False
    wide_targets, wide_values = _scope(passed, wide[check_length:])
    narrow_targets, narrow_values = _scope(failed, narrow[check_length:])
    if not wide_values <= narrow_values:
        return False  # It may be a filter that leaves out what failed.
    if wide[0] == "go" and wide_targets <= {"."}:  # That is one package, without those below it.
        return narrow_targets <= {"."}
    if not wide_targets or wide_targets.intersection(_EVERYTHING):
        return True
    return bool(narrow_targets) and all(
        _is_within(target, wide_targets) for target in narrow_targets
    )


def _limits(command: Command) -> set[str]:
    """The options that make a pass prove less, and their values.

    `--skip a` and `--skip=a` are the same.
    """
    found = set()
    for word, following in pairwise([*command.words, ""]):
        if _PROVES_LESS.fullmatch(word):
            found.update(word.split("=", 1))
            # A path after these would pass for a target.
            if word in ("--ignore", "--deselect", "--exclude"):
                found.add(following)
    return found


def _scope(command: Command, operands: list[str]) -> tuple[set[str], set[str]]:
    """What a check runs on, and apart from that the values of its options, such as a test's name
    after `-k`.
    """
    values = {
        word
        for option, word in pairwise(command.words)
        if _MAY_TAKE_A_VALUE.match(option) and word in operands
    }
    values -= {word for word in values if "/" in word or word in _EVERYTHING}
    return set(operands) - values, values


def _is_within(target: str, others: set[str]) -> bool:
    folders = [other.removesuffix("/...") for other in others]
    return any(
        target == other or target.startswith((f"{other}/", f"{other}::")) for other in folders
    )


def _operands(command: Command) -> list[str]:
    """The program and what it works on, without options."""
    program, *arguments = command.words
    if program == "git" and arguments and arguments[0] in _GIT_STEPS:
        return ["git", arguments[0]]
    operands = [
        word.removeprefix("./").rstrip("/") or word[:1]
        for before, word in pairwise(command.words)
        if not (
            word.startswith("-")
            or _TUNING.fullmatch(before)
            or (program, before) == ("pytest", "-n")
        )
    ]
    if program in _SCRIPT_RUNNERS and operands[:1] == ["run"]:
        del operands[0]
    return [program, *operands, *filter(None, [command.script])]


def _unwrapped(words: list[str]) -> list[str]:
    for _ in range(_MOST_WRAPPERS):
        words = [_program(words[0]), *words[1:]]
        wrapper = _WRAPPER.match(" ".join(word.replace(" ", "_") for word in words[:12]))
        if not wrapper or not (rest := _after_options(words[wrapper[0].count(" ") + 1 :])):
            break
        words = rest
    if words[0] == "git":
        return ["git", *_after_options(words[1:], ("-C", "-c"))]
    return words


def _after_options(
    words: list[str], with_a_value: tuple[str, ...] = _OPTIONS_WITH_A_VALUE
) -> list[str]:
    at = 0
    while at < len(words) and (words[at].startswith("-") or _ASSIGNMENT.match(words[at])):
        at += 2 if words[at] in with_a_value else 1
    return words[at:]


def _program(word: str) -> str:
    if " " in word:  # It may be a whole line that could not be parsed.
        return word
    name = re.split(r"[/\\]", word)[-1].removesuffix(".exe") or word
    return "python" if re.fullmatch(r"python[\d.]+", name) else name
