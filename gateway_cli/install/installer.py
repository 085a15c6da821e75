"""Installs and removes, agent by agent. One agent's failure does not stop the others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gateway_cli import install as integrations
from gateway_cli.install import files, program, skill
from gateway_cli.install.declaration import Setup
from gateway_cli.install.editors.entry import Entry
from gateway_cli.install.workspace import Change, Workspace
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.locations import here


@dataclass
class Outcome:
    agent: str
    changes: list[Change] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    errors: list[ThreadlineError] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        errors = [
            {"kind": error.kind, "message": error.message, "fix": error.fix}
            for error in self.errors
        ]
        changes = [change._asdict() for change in self.changes]
        return {"agent": self.agent, "changes": changes, "steps": self.steps, "errors": errors}

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except ThreadlineError as error:
            self.errors.append(error)


def install(
    data: DataDir, names: Sequence[str], dry_run: bool, only_skill: bool = False
) -> list[Outcome]:
    setups = _setups(data)
    outcomes = {name: Outcome(name) for name in names}
    with _opened(data, dry_run) as workspace:
        for name, outcome in outcomes.items():
            with outcome.noting_errors():
                _install(workspace, setups[name], outcome, only_skill)
        for name, setup in setups.items():
            with suppress(ThreadlineError):
                if skill.borrowed(setup, workspace.read) and (
                    changes := workspace.apply(workspace.removing([skill.copy_in(setup.skills)]))
                ):
                    outcomes.setdefault(name, Outcome(name)).changes += changes
    return list(outcomes.values())


def remove(data: DataDir, names: Sequence[str], dry_run: bool) -> list[Outcome]:
    setups = _setups(data)
    outcomes = {name: Outcome(name) for name in names}
    with _opened(data, dry_run) as workspace:
        staying = [
            name for name in setups if name not in names and _needs_skill(workspace, setups[name])
        ]
        for name, outcome in outcomes.items():
            _remove(workspace, setups[name], outcome)
        # An agent that used the copy of one that was removed now gets its own.
        for name in staying:
            outcome = Outcome(name)
            with outcome.noting_errors():
                if not _has(workspace, skill.in_use(setups[name], workspace.read)):
                    _install(workspace, setups[name], outcome, only_skill=True)
            if outcome.changes or outcome.errors:
                outcomes[name] = outcome
    return list(outcomes.values())


def _install(workspace: Workspace, setup: Setup, outcome: Outcome, only_skill: bool) -> None:
    hooks = None if only_skill else setup.hooks
    entries = [skill.in_use(setup, workspace.read), None if only_skill else setup.mcp, hooks]
    # Every file is checked before any is written, so that a refusal leaves no half installation.
    edits = [workspace.adding(group) for group in _by_file(entries)]
    misplaced = setup.misplaced_hooks
    if only_skill or not (misplaced and _has(workspace, misplaced)):
        misplaced = None
    for edit in edits:
        workspace.check(edit)
    moved_up = []
    if misplaced:
        workspace.check(workspace.removing([misplaced]))
        moved_up = setup.after_hooks_removal(workspace.read)
    hooks_change = hooks is not None and hooks.state(workspace.read(hooks.path)) != "installed"
    for edit in edits:
        outcome.changes += workspace.apply(edit)
    if misplaced:
        outcome.changes += workspace.apply(workspace.removing([misplaced]))
    if hooks:
        prompted = [setup.after_hooks_change] if hooks_change and setup.after_hooks_change else []
        outcome.steps = list(dict.fromkeys([*prompted, *moved_up, *setup.steps(workspace.read)]))


def _remove(workspace: Workspace, setup: Setup, outcome: Outcome) -> None:
    with suppress(ThreadlineError, ValueError):
        outcome.steps = setup.after_hooks_removal(workspace.read)
    entries = [skill.copy_in(setup.skills), setup.mcp, setup.hooks]
    if setup.misplaced_hooks and _has(workspace, setup.misplaced_hooks):
        entries.append(setup.misplaced_hooks)
    for group in _by_file(entries):
        with outcome.noting_errors():
            outcome.changes += workspace.apply(workspace.removing(group))


def _needs_skill(workspace: Workspace, setup: Setup) -> bool:
    return _has(workspace, skill.in_use(setup, workspace.read)) and _has(workspace, setup.mcp)


def _has(workspace: Workspace, entry: Entry) -> bool:
    with suppress(ThreadlineError), files.blamed_on(entry.path):
        return entry.state(workspace.read(entry.path)) != "absent"
    return False


def _by_file(entries: Iterable[Entry | None]) -> Iterable[list[Entry]]:
    groups: dict[Path, list[Entry]] = {}
    for entry in filter(None, entries):
        groups.setdefault(entry.path, []).append(entry)
    return groups.values()


def _setups(data: DataDir) -> dict[str, Setup]:
    places, running = here(), program.running(data)
    return {name: integrations.agent(name).setup(places, running) for name in integrations.names()}


@contextmanager
def _opened(data: DataDir, dry_run: bool) -> Iterator[Workspace]:
    if dry_run:
        yield Workspace(data, dry_run)
        return
    from filelock import FileLock

    data.create()
    with FileLock(data.run / "integrate.lock", timeout=60):
        yield Workspace(data, dry_run)
