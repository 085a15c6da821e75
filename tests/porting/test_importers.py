"""Agents whose sessions share a database, with stand-ins for their programs.

tests/live runs the real ones.
"""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from agents.base import write
from agents.hermes import HermesTables
from agents.opencode import OpenCodeTables1
from harness import prompts

from porting.sessions import PROMPTS, eventful, files_of

pytestmark = pytest.mark.slow

OPENCODE_IMPORTS = """
text = open(sys.argv[2]).read()
open(os.path.expanduser("~/imported.json"), "w").write(text)
print("Imported session:", json.loads(text)["info"]["id"])
"""
HERMES_COLUMNS = {"sessions": ("message_count", "tool_call_count"), "messages": ("finish_reason",)}


def refusal(project, *arguments):
    return json.loads(project.run(*arguments, "--json", status=1).out)["error"]


def imported(machine):
    return json.loads((machine.home / "imported.json").read_text())


def rows_of(database):
    with closing(sqlite3.connect(database)) as db:
        return {row for table in HERMES_COLUMNS for row in db.execute(f"SELECT * FROM {table}")}


def hermes_database(project, *widened):
    """The fixture has only the columns that are read."""
    project.install("hermes")
    database = project.session(HermesTables).prompt("Count the plums.").say("Nine.").save().path
    with closing(sqlite3.connect(database)) as db:
        for table in widened:
            for column in HERMES_COLUMNS[table]:
                db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
    return database


def test_a_missing_program_is_named_and_a_handoff_offered(project, machine):
    source, machine.env["PATH"] = eventful(project), str(machine.home / "bin")
    before = files_of(machine.home)
    for agent in ("opencode", "hermes", "openclaw"):
        error = refusal(project, "port", source.id, "--to", agent)
        assert error["kind"] == "not_installed" and f"handoff --to {agent}" in error["fix"]
    assert files_of(machine.home) == before


@pytest.mark.parametrize("status", [0, 1])
def test_a_failed_import_is_undone_whatever_its_exit_status(project, machine, status):
    project.install("opencode", then=f"print('No room for', sys.argv[2]); sys.exit({status})")
    error = refusal(project, "port", eventful(project).id, "--to", "opencode")
    assert error["kind"] == "import_failed" and not os.path.lexists(
        error["message"].partition("No room for ")[2]
    )
    assert project.ran()[:3] == [str(project.path), "session", "delete"]


def test_the_files_for_a_failed_import_are_taken_back(project, machine):
    project.install("openclaw", then="sys.exit('The gateway holds the lock')")
    error = refusal(project, "port", eventful(project).id, "--to", "openclaw")
    assert error["kind"] == "import_failed"
    assert (
        "The gateway holds the lock" in error["message"]
        and not (machine.home / ".openclaw").exists()
    )


def test_an_importer_that_would_move_another_session_is_not_run(project, machine):
    project.install("openclaw")
    write(machine.home / ".openclaw/agents/main/sessions/older.jsonl", "")
    error = refusal(project, "port", eventful(project).id, "--to", "openclaw")
    assert "older.jsonl" in error["message"] and not (machine.home / "ran.json").exists()


def test_opencode_gets_the_model_that_it_is_set_to_or_else_advice(project, machine):
    project.install("opencode", then=OPENCODE_IMPORTS)
    source = eventful(project)
    assert "--model" in str(project.json("port", source.id, "--to", "opencode")["notices"])
    for path, settings, provider in [
        (
            machine.home / ".local/state/opencode/model.json",
            {"recent": [{"providerID": "a", "modelID": "m/1"}]},
            "a",
        ),
        (machine.home / ".config/opencode/opencode.jsonc", '// Mine\n{"model": "b/m/1"}', "b"),
        (project.path / "opencode.json", {"model": "c/m/1"}, "c"),
        (project.path / "opencode.jsonc", "{broken", "c"),
    ]:
        write(path, settings)
        assert "--model" not in str(project.json("port", source.id, "--to", "opencode")["notices"])
        assert imported(machine)["messages"][0]["info"]["model"] == {
            "providerID": provider,
            "modelID": "m/1",
        }


def test_a_deleted_database_session_is_restored_through_the_writer(project, machine):
    project.install("opencode", then=OPENCODE_IMPORTS)
    lost = project.session(OpenCodeTables1).prompt("Count the plums.").say("Nine.").save()
    machine.scan()
    assert refusal(project, "restore", lost.id)["kind"] == "present"
    lost.remove()
    restored = project.json("restore", lost.id)
    assert "rewritten" in [notice["kind"] for notice in restored["notices"]]
    assert (
        lost.native_id
        != restored["native_id"]
        == imported(machine)["info"]["id"]
        == restored["resume"][-1]
    )
    assert [one["parts"][0]["text"] for one in imported(machine)["messages"]] == [
        "Count the plums.",
        "Nine.",
    ]


def test_hermes_gets_only_new_rows_in_its_active_profile(project, machine):
    database, profile = (
        hermes_database(project, *HERMES_COLUMNS),
        machine.home / ".hermes/profiles/grower",
    )
    profile.mkdir(parents=True)
    database = database.rename(profile / database.name)
    write(machine.home / ".hermes/active_profile", "grower\n")
    source, before = eventful(project), rows_of(database)
    events = project.json("show", project.json("port", source.id, "--to", "hermes")["session_id"])[
        "events"
    ]
    assert [one for one in prompts(events, inherited=True) if "compacted" not in one] == PROMPTS
    assert before < rows_of(database) and machine.found("probe two") == [source.id]


def test_rows_that_do_not_all_fit_are_all_taken_back(project):
    database = hermes_database(project, "sessions")
    before = rows_of(database)
    error = refusal(project, "port", eventful(project).id, "--to", "hermes")
    assert error["kind"] == "import_failed"
    assert (
        "finish_reason" in error["message"]
        and "handoff" in error["fix"]
        and rows_of(database) == before
    )


@pytest.mark.parametrize("is_folder_gone", [False, True])
def test_resume_runs_a_deleted_database_session_under_its_new_id(project, machine, is_folder_gone):
    hermes_database(project, *HERMES_COLUMNS)
    folder = machine.home / "nursery"
    folder.mkdir()
    lost = HermesTables(machine.home, folder).prompt("Count the pears.").say("Four.").save()
    machine.scan()
    with closing(sqlite3.connect(lost.path)) as db, db:
        db.execute("DELETE FROM messages WHERE session_id = ?", (lost.native_id,))
        db.execute("DELETE FROM sessions WHERE id = ?", (lost.native_id,))
    moved = []
    if is_folder_gone:
        folder.rmdir()
        assert refusal(project, "resume", lost.id, "--launch")["kind"] == "not_found"
        folder, moved = project.path, ["--cwd", project.path]
    resumed = project.json("resume", lost.id, "--launch", *moved)["session_id"]
    assert resumed != lost.id
    assert machine.session(resumed)["title"] == "Count the pears."
    assert (project.ran()[0], f"hermes:{project.ran()[-1]}") == (str(folder), resumed)
