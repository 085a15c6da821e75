"""A session keeps one id when its file moves, and a new session never inherits an old one's."""

import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

from agents.aider import AiderChat
from agents.base import START
from agents.goose import GooseTables
from harness import prompts


def goose(machine, number, start, text, **options):
    return (
        GooseTables(machine.home, start=start, native_id=f"2026030{number}_1", **options)
        .turn(text)
        .save()
    )


def delete_all(session):
    with closing(sqlite3.connect(session.path)) as db:
        db.executescript("DELETE FROM sessions; DELETE FROM messages")


def as_format_1(machine):
    """As the archive stands just after it is migrated."""
    machine.sql("DELETE FROM births")
    machine.sql("DELETE FROM marks")
    machine.sql("INSERT INTO meta VALUES ('identities_pending', '')")


def test_a_reused_goose_id_is_another_session_with_its_own_subagents(machine):
    old = goose(machine, 2, START, "Prune the pears.")
    goose(machine, 3, START + timedelta(minutes=1), "Count the pears.", parent=old)
    machine.scan()
    as_format_1(machine)
    assert machine.found("Prune") == [old.id]
    delete_all(old)
    new = goose(machine, 2, START + timedelta(hours=1), "Graft the plums.")
    goose(machine, 3, START + timedelta(hours=2), "Count the plums.", parent=new)
    assert machine.scan()["added"] == 2
    [new_id], [helper_id] = machine.found("Graft"), machine.found("Count the plums", "--exact")
    sessions = machine.sessions()
    assert (
        prompts(machine.events(old.id)) == ["Prune the pears."]
        and sessions[old.id]["source_missing"]
    )
    assert (
        prompts(machine.events(new_id)) == ["Graft the plums."]
        and not sessions[new_id]["source_missing"]
    )
    assert (sessions["goose:20260303_1"]["parent_id"], sessions[helper_id]["parent_id"]) == (
        old.id,
        new_id,
    )
    assert sessions[new_id]["resume_id"] == new.native_id
    new.turn("And the quinces.").save()
    machine.scan()
    machine.run("db", "reparse")
    assert prompts(machine.events(new_id)) == ["Graft the plums.", "And the quinces."]
    assert machine.sessions().keys() == sessions.keys()


def test_a_new_goose_session_is_not_taken_for_a_forgotten_one(machine):
    old = goose(machine, 2, START, "Private.")
    machine.scan()
    machine.run("forget", old.id, "--yes")
    assert machine.scan()["added"] == 0
    delete_all(old)
    goose(machine, 2, START + timedelta(hours=1), "Public.")
    assert machine.scan()["added"] == 1


def test_what_format_1_forgot_stays_forgotten_and_its_id_is_free_afterwards(machine):
    old, chat = (
        goose(machine, 2, START, "Private."),
        AiderChat(machine.home / "a").turn("Private.").save(),
    )
    machine.scan(cwd=chat.home)
    machine.run("forget", old.id, chat.id, "--yes")
    as_format_1(machine)
    assert machine.scan()["added"] == 0
    delete_all(old)
    goose(machine, 2, datetime.now(UTC) + timedelta(minutes=1), "Public.")
    machine.scan(cwd=chat.home.rename(machine.home / "b"))
    assert [session["title"] for session in machine.sessions().values()] == ["Public."]


def two_launches(folder):
    kept = AiderChat(folder).turn("Water the roses.")
    private = AiderChat(folder, start=START + timedelta(hours=1)).turn("A private matter.")
    folder.mkdir()
    kept.path.write_text(private.text() + kept.text())
    return kept, private


def test_a_moved_aider_repository_keeps_its_sessions_and_what_was_forgotten(machine):
    kept, private = two_launches(machine.home / "a-long-name")
    machine.scan(cwd=kept.home)
    machine.run("forget", private.id, "--yes")
    moved = kept.home.rename(machine.home / "b")
    assert machine.scan(cwd=moved)["added"] == 0
    assert {
        name: (one["cwd"], one["source_missing"]) for name, one in machine.sessions().items()
    } == {kept.id: (str(moved), False)}
    (moved / kept.path.name).write_text(private.text() + kept.turn("And the tulips.").text())
    machine.scan()
    machine.run("db", "reparse")
    assert prompts(machine.events(kept.id)) == ["Water the roses.", "And the tulips."]
    assert [one["cwd"] for one in machine.sessions().values()] == [str(moved)]


def test_an_aider_repository_that_moved_before_the_upgrade(machine):
    chat = AiderChat(machine.home / "a").turn("Water the roses.").save()
    machine.scan(cwd=chat.home)
    as_format_1(machine)
    machine.scan(cwd=chat.home.rename(machine.home / "b"))
    assert list(machine.sessions()) == [chat.id]


def test_an_aider_zip_is_the_same_under_any_name_and_with_any_line_ends(machine):
    kept, _ = two_launches(machine.home / "a")
    for name, ending in (("first.zip", "\n"), ("second.zip", "\r\n")):
        with zipfile.ZipFile(machine.home / name, "w") as packed:
            packed.writestr(f"repo/{kept.path.name}", kept.path.read_text().replace("\n", ending))
    machine.run("import", "first.zip")
    machine.run("forget", *machine.found("private"), "--yes")
    before = list(machine.sessions())
    assert "forgotten" in [
        notice["kind"] for notice in machine.json("import", "second.zip")["notices"]
    ]
    machine.scan(cwd=kept.home)
    assert {name: one["cwd"] for name, one in machine.sessions().items()} == {
        before[0]: str(kept.home)
    }


def test_aider_runs_that_one_script_started_together_stay_apart(machine):
    now = datetime.now(UTC)
    chats = [
        AiderChat(machine.home / name, start=now).prompt("Add a licence.").save() for name in "ab"
    ]
    for chat in chats:
        machine.scan(cwd=chat.home)
    for chat in chats:
        chat.say(f"Added to {chat.home.name}.").save()
    machine.scan()
    assert set(machine.sessions()) == {chat.id for chat in chats}


def test_aider_runs_that_open_alike_and_then_part_stay_apart_even_if_one_is_forgotten(machine):
    a, b, c = (
        AiderChat(machine.home / name).turn("Add a licence.").turn(f"Now in {name}.").save()
        for name in "abc"
    )
    for chat in (a, b):
        machine.scan(cwd=chat.home)
    machine.run("forget", a.id, "--yes")
    machine.scan(cwd=c.home)
    assert set(machine.sessions()) == {b.id, c.id}


def test_a_running_aider_session_keeps_its_id_when_its_repository_is_renamed(machine):
    chat = AiderChat(machine.home / "a", start=datetime.now(UTC)).prompt("Add a licence.").save()
    machine.scan(cwd=chat.home)
    machine.scan(cwd=chat.home.rename(machine.home / "b"))
    assert list(machine.sessions()) == [chat.id]


def test_an_aider_session_that_was_kept_out_stays_out_when_its_repository_is_renamed(machine):
    chat = AiderChat(machine.home / "a").turn("A private matter.").save()
    machine.run("exclude", chat.home)
    machine.scan(cwd=chat.home)
    machine.scan(cwd=chat.home.rename(machine.home / "b"))
    assert machine.sessions() == {}
