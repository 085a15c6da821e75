"""Decides what happened to a call: by what its agent recorded, then by its exit code, and last by
its output.
"""

import re
from collections.abc import Iterator, Sequence

from ingest_worker.provider_kit import refusals
from threadline.model import Action, Outcome, Tool
from threadline.system import shell_commands
from threadline.system.run_reports import Report
from threadline.system.shell_syntax import Command

_INTERRUPTED_CODES = (130, -2)
_XARGS_FAILED = 123
_STILL_RUNNING = re.compile(
    r"<command (?:started in|with shellId: \S+ is still running)"
    r"|^Command (?:is )?(?:still )?running in (?:the )?backg",
    re.MULTILINE,
)
_COMPLAINT = re.compile(
    r"^(?:[\w./()-]+:(?:\w+:)?(?:\d+:)? .*(?:[Nn]o such file|no matches found|not permitted"
    r"|Permission denied"
    r"|command not found|parse error|syntax error|unmatched|unrecognized|invalid option"
    r"|Is a directory)|fatal: )",
    re.MULTILINE,
)
# A program names itself as it complains: "rm: ", "/bin/sh: ", "(eval):cd:1: ", "Get-Content : ".
_SPEAKER = re.compile(r"^(?:/[\w/.-]*/)?([\w()-]+)(?::\w+){0,2} ?: (?!warning)", re.MULTILINE)
# A line that starts with one of these is more often a key in a file that was printed.
_ALSO_KEYS = ("test", "env", "type", "command", "source", "file", "date")
_ECHOES_STATUS = re.compile(r"\$\?|\$LASTEXITCODE|PIPESTATUS", re.IGNORECASE)
_ECHOED_FAILURE = re.compile(
    r"^[^\n]{0,40}?\b(?:exit|rc)(?:[ _]?(?:code|status))?[:= ]+[1-9]\d{0,2}\W*$",
    re.IGNORECASE | re.MULTILINE,
)
# These say so whenever they fail.
_PLAIN_SPOKEN = ("git", "gh")
_GIT_OR_GH_FAILED = re.compile(
    r"^(?:CONFLICT |Aborting|nothing (?:added )?to commit|no changes added|usage: |GraphQL: "
    r"|HTTP [45]\d\d|X |unknown "
    r"|could not |failed |error |no \w+ (?:\w+ )?(?:found|reported)|To get started|\S.*\t(?:fail"
    r"|pending)\t| ! \[)"
    r"|already exists|\bfailed\b",
    re.MULTILINE | re.IGNORECASE,
)
_SHELLS = ("sh", "bash", "zsh", "(eval)")
_ENDS = 2000


def judge(result: Tool, text: str, line: str | None, stated: Outcome | None = None) -> Outcome:
    """Decide how a call ended.

    `line` is the shell line that ran: empty if it is not known, and None for another kind of tool.

    `stated` is what the record's structure says. There, PASSED is as good as an exit code of 0, and
    UNKNOWN means that the command is still running.
    """
    code = result.exit_code
    if stated == Outcome.INTERRUPTED:
        return refusals.stop_in(text) or stated  # Some agents have one status for both.
    if stated in (Outcome.REFUSED, Outcome.FAILED):
        return stated
    # Not every agent flags a refusal. A file that was read may quote one.
    may_be_stopped = result.is_error or (
        code is None and result.action in (Action.SHELL, Action.EDIT)
    )
    if may_be_stopped and (stop := refusals.stop_in(text)):
        return stop
    if line is None:
        return Outcome.FAILED if result.is_error else stated or Outcome.PASSED
    if code in _INTERRUPTED_CODES:
        return Outcome.INTERRUPTED
    says_no = code == 1 or (code == _XARGS_FAILED and "xargs" in line)
    if says_no and _only_said_no(line, text):
        return Outcome.PASSED
    if result.is_error or code:
        return Outcome.FAILED
    if code == 0 or stated == Outcome.PASSED:
        if _shows_failure(line, text, exited_well=True):
            return Outcome.FAILED
        return Outcome.UNKNOWN if _hides_verdict(line, text) else Outcome.PASSED
    if stated == Outcome.UNKNOWN or _STILL_RUNNING.search(_ends(text)):
        # It may yet get over an error, but not over a failed test or build.
        has_failed = Report(text).has_failure() and _shows_failure(line, text, exited_well=False)
        return Outcome.FAILED if has_failed else Outcome.UNKNOWN
    if _shows_failure(line, text, exited_well=False):
        return Outcome.FAILED
    return Outcome.PASSED if _shows_success(line, text) else Outcome.UNKNOWN


def _only_said_no(line: str, text: str) -> bool:
    """Whether the exit code of 1 is a search's that found nothing, or a comparison's that found a
    difference.
    """
    every = shell_commands.commands_of(line)
    stops_early = any(command.words[0] == "set" for command in every)
    deciding = [command for command in every if stops_early or not command.is_hidden]
    if not any(map(shell_commands.is_probe, deciding)) or _has_complaint(every, text):
        return False
    if not all(
        shell_commands.is_probe(command) or shell_commands.only_looks(command)
        for command in deciding
    ):
        return False
    return not _shows_failure(line, text, exited_well=True)


def _shows_failure(line: str, text: str, exited_well: bool) -> bool:
    report = Report(text)
    has_summary, has_error = report.has_failure(), report.ends_in_error()
    echoed = _ECHOES_STATUS.search(line) and _ECHOED_FAILURE.search(_ends(text))
    only_complains = _only_complains(text)
    if not (has_summary or has_error or echoed or only_complains):
        return False  # As for most results, whose line is then never parsed.
    every = shell_commands.commands_of(line)
    doubted = [command for command in every if command.is_hidden or not exited_well]
    if only_complains and any(command.feeds_pipe or not exited_well for command in doubted):
        # The last lines of a log may be complaints too, but of other programs.
        speaker = text.strip().partition(":")[0].rpartition("/")[2].replace("fatal", "git")
        if speaker in _SHELLS or any(command.words[0] == speaker for command in doubted):
            return True
    suspects = [command for command in doubted if not shell_commands.only_looks(command)]
    if suspects and echoed:
        return True
    if any(map(shell_commands.prints_text, _shown_sources(every))) and not any(
        command.writes for command in suspects
    ):
        return has_summary and any(map(shell_commands.is_check, suspects))
    return bool(suspects) and (has_summary or has_error)


def _hides_verdict(line: str, text: str) -> bool:
    """Whether `head` took a check's exit code, and may have cut off its summary."""
    if "head" not in line and "-first" not in line.lower():
        return False  # As for most lines, which are then never parsed.
    is_cut = any(map(shell_commands.is_check, shell_commands.cut_short(line, text)))
    return is_cut and not Report(text).has_pass()


def _shown_sources(every: Sequence[Command]) -> Iterator[Command]:
    """The commands whose own text reaches the output, at most filtered.

    `cat` with a here-document has none.
    """
    is_consumed = False
    for command in reversed(every):
        if command.reads_pipe:
            is_consumed |= command.writes or not (
                shell_commands.only_looks(command) or shell_commands.is_one_liner(command)
            )
            continue
        if not (is_consumed or command.script or command.writes):
            yield command
        is_consumed = False


def _has_complaint(every: Sequence[Command], text: str) -> bool:
    """Whether the shell or one of the line's own programs complained, in whatever words."""
    programs = {command.words[0].lower() for command in every}.difference(_ALSO_KEYS).union(_SHELLS)
    if "git" in programs:
        programs |= {"fatal", "error"}
    return any(speaker.lower() in programs for speaker in _SPEAKER.findall(_ends(text)))


def _only_complains(text: str) -> bool:
    lines = text.strip().split("\n") if len(text) < _ENDS else []
    return bool(lines) and all(map(_COMPLAINT.match, lines))


def _shows_success(line: str, text: str) -> bool:
    """Whether the output shows that a command succeeded.

    Without an exit code: a runner's summary of success, or output with no complaint from programs
    that make one.
    """
    work = shell_commands.work_of(line)
    if all(command.words[0] in _PLAIN_SPOKEN for command in work):
        has_complaint = _COMPLAINT.search(_ends(text)) or _has_complaint(
            shell_commands.commands_of(line), text
        )
        return (
            bool(text.strip())
            and not has_complaint
            and not (work and _GIT_OR_GH_FAILED.search(_ends(text)))
        )
    checks = [shell_commands.is_check(command) for command in work]
    # A check's summary says nothing of the work that follows it.
    return (checks[-1] or not any(checks)) and Report(text).has_pass()


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"
