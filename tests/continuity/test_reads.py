"""A read never writes, and shows what a write would have recorded."""

import sqlite3
from contextlib import closing

from agents import CodexSession

from continuity.workbench import launched
from continuity_service import work_db
from threadline.config.data_dir import DataDir

DAY_MS = 86_400_000


def sql(project, script):
    with closing(sqlite3.connect(project.machine.data / "work.db")) as db, db:
        return db.execute(script).fetchall()


def test_reading_commands_make_no_work_db(project):
    project.session().turn("Graft the medlar.").save()
    project.machine.scan()
    for words in (
        "status",
        "brief",
        "context",
        "thread list",
        "task list",
        "board read",
        "pack medlar",
        "db check",
    ):
        project.run(*words.split())
    project.run("brain", "show")
    assert not (project.machine.data / "work.db").exists()


def test_a_launched_session_that_only_reads_have_seen_stays_in_its_thread(project):
    first = project.session().turn("Graft the medlar.").save()
    second = launched(
        project.session(CodexSession, minutes_ago=1), project.json("switch", "codex")
    ).save()
    project.machine.scan()
    assert project.members() == [first.id, second.id]
    assert project.json("thread", "activity") == project.json("thread", "activity")
    assert sql(project, "SELECT session FROM members") == [(first.id,)]
    sql(project, f"UPDATE pending SET created_at = created_at - {30 * DAY_MS}")
    assert project.members() == [first.id, second.id]
    project.run("thread", "note", "--next", "Bind the graft")
    assert {row[0] for row in sql(project, "SELECT session FROM members")} == {first.id, second.id}


def test_the_writer_syncs_fully_and_never_uses_a_wal(project):
    project.run("thread", "create", "Medlars")
    assert sql(project, "PRAGMA journal_mode = WAL") == [("wal",)]
    with work_db.opened(DataDir(project.machine.data)) as db:
        names = ("journal_mode", "fullfsync", "checkpoint_fullfsync")
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == ["delete", 1, 1]
