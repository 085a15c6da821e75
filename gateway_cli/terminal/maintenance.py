"""Checks, backups, repairs and rebuilds of the archive, and the state of its vectors."""

from collections.abc import Sequence

from gateway_cli.operations.maintenance import Checked, Copied, Repairs
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.layout import size
from gateway_cli.terminal.output import say
from threadline.text import count
from threadline.v1.ingest_pb2 import MaintainResult
from threadline.v1.maintenance_pb2 import CompactResult, Damage
from threadline.v1.search_pb2 import SemanticStatusResponse

_NAMED = 5


def print_check(checked: Checked) -> None:
    report = checked.report
    if report.problems:
        _say_problems(report.problems)
    else:
        output.say(
            f"No problems in {count(report.session_count, 'session')} with"
            f" {count(report.event_count, 'event')}."
        )


def print_backup(saved: Copied) -> None:
    sessions = count(saved.report.session_count, "session")
    say(f"Saved {sessions} to {saved.path} ({size(saved.details['bytes'])}).")
    _say_problems(saved.report.problems)


def print_restored(restored: Copied) -> None:
    has_history = "history.db" in restored.details["files"]
    what = count(restored.report.session_count, "session") if has_history else "work.db"
    say(f"Restored {what} from {restored.path}.")
    _say_problems(restored.report.problems)


def print_repairs(reply: Repairs) -> None:
    for one in reply.repairs:
        output.say(
            ("repaired: ", "green") if reply.applied else ("would repair: ", "yellow"),
            f"{one.path}: {one.reason}",
        )
        output.say(f"  {one.repair}")
    _say_problems(reply.problems)
    if reply.repairs and not reply.applied:
        output.say("Nothing was changed. Add --apply to carry this out.")
    elif not (reply.repairs or reply.problems):
        output.say("There is nothing to repair.")


def print_compacted(result: CompactResult) -> None:
    output.say(
        f"The archive took {size(result.bytes_before)}, and takes {size(result.bytes_after)}."
    )


def print_rebuilt(result: MaintainResult, done: str) -> None:
    output.say(
        f"{done} {count(result.event_count, 'event')} in {count(result.session_count, 'session')}."
    )
    blocks.problems(result.problems)


def print_semantic_status(state: SemanticStatusResponse) -> None:
    if not state.enabled:
        say("Off. `threadline semantic enable` turns it on.")
        return
    percent = 100 * state.done // state.total if state.total else 100
    say(f"On, with {state.model}. It covers {percent}% of the archive.")
    if state.done < state.total:
        output.note(
            "`threadline semantic enable` waits for the rest, and downloads the model if"
            " it is missing."
        )


def _say_problems(problems: Sequence[Damage]) -> None:
    for problem in problems:
        say(("problem: ", "bold red"), f"{problem.path}: {problem.reason}")
        for name in problem.session_ids[:_NAMED]:
            say((f"  {name}", "dim"))
        if len(problem.session_ids) > _NAMED:
            say(("  …", "dim"))
        say(f"  {problem.fix}")
