"""Sets a machine up: a scan, the integrations and the login worker.

Each step stands alone, so one that fails does not stop the others.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gateway_cli import install as integrations
from gateway_cli.install import installer
from gateway_cli.operations.collection import is_kept_archived, scan_history
from gateway_cli.replies.plain_json import Json, plain, plain_error
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import Connection, connect
from gateway_cli.services.login import login_service
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, explain
from threadline.v1.history_pb2 import Notice
from threadline.v1.ingest_pb2 import ScanResult

State = Literal["planned", "done", "partly_done", "unchanged", "skipped", "failed"]


@dataclass
class Step:
    name: Literal["scan", "integrate", "login"]
    state: State = "planned"
    agent: str = ""
    paths: list[str] = field(default_factory=list)
    """The files that it changes."""
    reason: str = ""
    """Why it is skipped."""
    errors: list[ThreadlineError] = field(default_factory=list)
    left_to_do: list[str] = field(default_factory=list)
    scanned: ScanResult | None = None

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as fault:
            self.state = "failed"
            self.errors.append(explain(fault))

    def as_json(self) -> Json:
        return {
            "step": self.name,
            "state": self.state,
            "agent": self.agent or None,
            "paths": self.paths,
            "reason": self.reason or None,
            "errors": [plain_error(error)["error"] for error in self.errors],
            "scan": None if self.scanned is None else plain(self.scanned),
        }


class Report(NamedTuple):
    steps: list[Step]
    dry_run: bool
    protected: bool
    notices: list[Notice]

    @property
    def left_to_do(self) -> list[str]:
        """What only the person can do, each with the agent that it concerns."""
        left = []
        for step in self.steps:
            about = f"{step.agent}: " if step.agent else ""
            left += [about + text for text in step.left_to_do]
        return left

    def as_json(self) -> Json:
        return {
            "dry_run": self.dry_run,
            "protected": self.protected,
            "steps": [step.as_json() for step in self.steps],
            "left_to_do": self.left_to_do,
            "notices": [plain(notice) for notice in self.notices],
        }


def is_protected(connection: Connection) -> bool:
    """Whether history is archived without the person's running commands. It calls no service."""
    return is_kept_archived(connection.data)


def plan_setup(caller: Caller) -> Report:
    """What `set_up` would do. It writes nothing, and starts nothing."""
    data = DataDir.locate(caller.home)
    scan = _skipped_by_reader("scan", data) or Step("scan")
    steps = [scan, *_integrate(data, dry_run=True), _login(data, dry_run=True)]
    return Report(steps, True, is_kept_archived(data), [])


def set_up(caller: Caller, on_step: Callable[[Step], None]) -> Report:
    """Take each step, and tell `on_step` how it ended."""
    data = DataDir.locate(caller.home)
    steps = []
    for step in _take_steps(caller, data):
        on_step(step)
        steps.append(step)
    scanned = steps[0].scanned
    notices = []
    if scanned:
        # The later steps have answered this one, or the report says that they could not.
        notices = [notice for notice in scanned.notices if notice.kind != "not_continuous"]
        scanned.ClearField("notices")
    return Report(steps, False, is_kept_archived(data), notices)


def _take_steps(caller: Caller, data: DataDir) -> Iterator[Step]:
    # The scan must end first: the login worker replaces the one that does it.
    yield _skipped_by_reader("scan", data) or _scan(caller)
    yield from _integrate(data, dry_run=False)
    yield _login(data, dry_run=False)


def _skipped_by_reader(name: Literal["scan", "login"], data: DataDir) -> Step | None:
    remote = settings.load(data.settings).remote
    if remote.is_set and not remote.ingest:
        return Step(name, "skipped", reason="This machine only reads a remote archive.")
    return None


def _scan(caller: Caller) -> Step:
    step = Step("scan", "done")
    with step.noting_failure(), connect(caller) as connection:
        step.scanned, _ = scan_history(connection)
        if any(problem.new and problem.incomplete for problem in step.scanned.problems):
            step.state = "partly_done"
            step.left_to_do.append("See what could not be read with `threadline sources`.")
    return step


def _integrate(data: DataDir, dry_run: bool) -> list[Step]:
    whole = Step("integrate")
    with whole.noting_failure():
        if agents := integrations.chosen(None):
            return [_in_agent(one, dry_run) for one in installer.install(data, agents, dry_run)]
        whole.state = "skipped"
        whole.reason = "No agent was found."
        whole.left_to_do.append("Run `threadline setup` again after you install an agent.")
    return [whole]


def _in_agent(outcome: installer.Outcome, dry_run: bool) -> Step:
    paths = list(dict.fromkeys(change.path for change in outcome.changes))
    step = Step("integrate", "unchanged", outcome.agent, paths, errors=outcome.errors)
    step.left_to_do = outcome.steps
    if outcome.errors:
        step.state = "partly_done" if paths else "failed"
    elif paths:
        step.state = "planned" if dry_run else "done"
    return step


def _login(data: DataDir, dry_run: bool) -> Step:
    if skipped := _skipped_by_reader("login", data):
        return skipped
    step = Step("login", "unchanged")
    with step.noting_failure():
        report = login_service.install(data, dry_run)
        if report.commands:
            login_service.require_manager(data)
            step.state = "planned" if dry_run else "done"
            step.paths = [report.path]
    return step
