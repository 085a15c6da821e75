"""The plan of `setup`, how each step ended, and what is left to do."""

from gateway_cli.operations.setup import Report, Step
from gateway_cli.replies.labels import tilde
from gateway_cli.terminal.blocks import prose
from gateway_cli.terminal.output import say
from threadline.text import count
from threadline.v1.ingest_pb2 import ScanResult

_MARGIN = 11
_LABELS = {
    "planned": ("to do", "cyan"),
    "done": ("done", "green"),
    "partly_done": ("in part", "yellow"),
    "unchanged": ("in place", "green"),
    "skipped": ("skipped", "dim"),
    "failed": ("failed", "red"),
}


def print_plan(plan: Report) -> None:
    say(("The plan", "bold"))
    for step in plan.steps:
        label = ("cannot", "red") if step.state == "failed" else _LABELS[step.state]
        _print_line(step, label)
        if step.paths:
            _detail(", ".join(map(tilde, step.paths)), "dim")
    if any(step.paths for step in plan.steps):
        say()
        prose(
            "An agent gets a skill, an MCP server and hooks, as far as it allows, and its settings"
            " are backed up first. `threadline integrate remove` and"
            " `threadline services uninstall` undo the changes.",
            indent=0,
        )


def print_step(step: Step) -> None:
    _print_line(step, _LABELS[step.state])
    if step.scanned:
        _detail(_totals(step.scanned))
        if unread := {one.path for one in step.scanned.problems if one.new and one.incomplete}:
            _detail(f"{count(len(unread), 'file')} could not be read whole.")


def print_ending(report: Report) -> None:
    left = report.left_to_do
    for step in report.steps:
        about = f"{step.agent or step.name}: "
        if step.name == "login":
            about += "`threadline services install` tries again. "
        left += [about + error.fix for error in step.errors]
    say()
    if not report.protected:
        prose(("History is still archived only while you use threadline.", "yellow"), indent=0)
    elif any(step.name == "login" and step.errors for step in report.steps):
        prose("Hooks or a lasting worker keep the archive current all the same.", indent=0)
    if left:
        say(("Left to do", "bold"))
        for text in left:
            prose(f"  - {text}")
    else:
        say("Nothing is left to do. Run `threadline` to find a session and resume it.")


def _print_line(step: Step, label: tuple[str, str]) -> None:
    word, colour = label
    prose((f"  {word}".ljust(_MARGIN), colour), _purpose(step), indent=_MARGIN)
    if step.reason:
        _detail(step.reason)
    for error in step.errors:
        _detail(error.message)


def _detail(text: str, style: str = "") -> None:
    prose(" " * _MARGIN, (text, style), indent=_MARGIN)


def _purpose(step: Step) -> str:
    if step.name == "scan":
        return "Archive and index your agents' history"
    if step.name == "login":
        return "Keep archiving from login, before agents delete their sessions"
    return f"Add threadline to {step.agent or 'your agents'}"


def _totals(scanned: ScanResult) -> str:
    total = scanned.added + scanned.updated + scanned.unchanged + scanned.missing
    if not total:
        return "No history was found. `threadline sources` shows where threadline looks."
    return f"{count(total, 'session')}, {scanned.added:,} of them new"
