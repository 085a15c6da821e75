"""What `forget` would delete, and what it did."""

from collections.abc import Sequence

from gateway_cli.operations.erasure import Erasure
from gateway_cli.replies import labels
from gateway_cli.terminal import output
from gateway_cli.terminal.output import note, say
from threadline.text import count


def describe_erasure(erasure: Erasure) -> str:
    """Count what goes, as in "3 sessions and 1 thread"."""
    sessions = len(erasure.response.session_ids)
    *most, last = [
        count(sessions, "session"),
        *(count(number, noun) for noun, number in erasure.work.items() if number),
    ]
    return f"{', '.join(most)} and {last}" if most else last


def print_matched(erasure: Erasure, repo: str | None) -> None:
    if matched := erasure.matched:
        output.note(f"{repo} matches:")
        output.choices(
            [labels.tilde(one["repo"]) for one in matched], [one["remote"] for one in matched]
        )


def print_doomed(sessions: Sequence[str], titles: Sequence[str]) -> None:
    """Name as many of the sessions as there are titles."""
    note(f"{count(len(sessions), 'session')} to forget:")
    output.choices(sessions[: len(titles)], titles)
    if len(sessions) > len(titles):
        note(f"  and {count(len(sessions) - len(titles), 'other')}")


def print_erasure(erasure: Erasure, what: str, undo: bool, purge: bool) -> None:
    if erasure.dry_run:
        say(f"Would forget {what}.")
        return
    if undo:
        say(f"Brought back {what}.")
    else:
        say(f"{'Forgot and purged' if purge else 'Forgot'} {what}.")
    if erasure.response.remains:
        output.say("What remains:")
    for remnant in erasure.response.remains:
        output.say("  " + ": ".join(filter(None, [remnant.note, labels.tilde(remnant.where)])))
