"""Runs an agent's own importer, for the agents whose sessions share a database."""

import json
import re
import sqlite3
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from gateway_cli.port import new_rows, placement
from gateway_cli.system import launchers
from threadline import agents, locations
from threadline.errors import ThreadlineError
from threadline.redaction import redact
from threadline.text import one_line
from threadline.v1.porting_pb2 import CopyPlan, PlannedFile

_PATIENCE_SECONDS = 180


def program(agent: str) -> str:
    name = agents.program(agent)
    if not (found := launchers.find(name)):
        message = (
            f"Adding a session to {agent}'s database takes {agent} itself, and `{name}`"
            " is not on PATH."
        )
        raise ThreadlineError(
            "not_installed", message, f"Install it, or use `threadline handoff --to {agent}`."
        )
    return found


def run(planned: CopyPlan) -> str:
    """Have the agent import the session. Returns the new session's native id."""
    importer = planned.importer
    if importer.database:
        _add_rows(planned)
        return planned.native_id
    with tempfile.TemporaryDirectory(prefix="threadline-") as folder:
        file = Path(folder, "session.json")
        file.write_bytes(importer.data)
        try:
            said = _call(
                planned, [str(file) if word == "{file}" else word for word in importer.arguments]
            )
            found = re.search(importer.id_pattern or re.escape(planned.native_id), said)
            if not found and importer.id_pattern:
                raise _failure(planned, said)
        except BaseException:
            with suppress(ThreadlineError):
                if importer.undo:
                    _call(planned, list(importer.undo))
            raise
    return found[1] if found and importer.id_pattern else planned.native_id


def _add_rows(planned: CopyPlan) -> None:
    root = locations.roots_here(planned.agent)[0]
    database = placement.path_of(root, PlannedFile(path=planned.importer.database))
    if not database.exists():
        _call(planned, list(planned.importer.arguments))
    try:
        new_rows.insert(database, json.loads(planned.importer.data))
    except sqlite3.Error as error:
        message = f"{database} did not take the session, and is unchanged: {error}."
        fix = (
            f"Close or upgrade {planned.agent} and try again, or use `threadline handoff --to"
            f" {planned.agent}`."
        )
        raise ThreadlineError("import_failed", message, fix) from None


def _call(planned: CopyPlan, arguments: list[str]) -> str:
    # A file, since a process that the agent leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as sink:
        try:
            command = launchers.command(program(planned.agent), arguments)
            status = subprocess.run(
                command,
                cwd=planned.cwd,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                timeout=_PATIENCE_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            raise _failure(planned, f"no answer in {_PATIENCE_SECONDS} seconds") from None
        sink.seek(0)
        said = sink.read().decode("utf-8", "replace")
    if status:
        raise _failure(planned, said)
    return said


def _failure(planned: CopyPlan, said: str) -> ThreadlineError:
    message = f"{planned.agent}'s importer failed: {one_line(redact(said))[-500:]}"
    return ThreadlineError(
        "import_failed", message, f"Upgrade it, or use `threadline handoff --to {planned.agent}`."
    )
