"""threadline works only in a folder where everything is its own."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from agents import ClaudeSession
from agents.base import write

from ingest_worker.archive import connection


def state_of(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


@pytest.mark.parametrize(
    "names",
    [
        [
            "staging/draft.txt",
            "restoring/old/photo.jpg",
            "index/pages/a.html",
            "models/user.py",
            "README.md",
        ],
        ["staging/token"],
        ["index/state.json"],
        ["run/app.pid", "logs/app.log", "models/user.py"],
        ["run/app.pid", "logs/app.log", "backups/site.sql"],
        ["config.toml", "content/post.md"],
        ["tokenizer.py"],
        ["queue.db"],
    ],
)
def test_a_folder_of_the_persons_own_is_refused_and_left_as_it_was(services, names):
    folder = services.home / "site"
    for name in names:
        write(folder / name, "# mine\n")
    folder.chmod(0o755)
    before = state_of(folder)
    for command in (["list"], ["semantic", "disable"]):
        error = services.json("--home", ".", *command, cwd=folder, status=2)["error"]
        assert error["kind"] == "usage" and str(folder) in error["message"]
    services.run("--home", ".", "hook", "claude", "start", cwd=folder, stdin="{}")
    assert state_of(folder) == before


def test_another_programs_history_db_is_no_archive(machine):
    machine.data.mkdir()
    with closing(sqlite3.connect(machine.data / "history.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE history (command)")
    before = state_of(machine.data)
    assert machine.json("scan", status=2)["error"]["kind"] == "usage"
    assert state_of(machine.data) == before


def test_a_folder_prepared_with_settings_tokens_and_certificates_opens(machine):
    for name in (
        "token",
        "read-token",
        "cert.pem",
        "tls/ca.crt",
        "laptop.secret",
        ".DS_Store",
        "config.toml~",
    ):
        write(machine.data / name, "abc")
    machine.configure(f"[remote]\ntoken_file = '{machine.data / 'laptop.secret'}'")
    ClaudeSession(machine.home).turn("Hello.").save()
    assert machine.scan()["added"] == 1


@pytest.mark.parametrize("sign", ["history.db", "index", "host"])
def test_an_unmarked_archive_opens_by_any_one_of_its_files_whatever_lies_beside_it(machine, sign):
    ClaudeSession(machine.home).turn("Hello.").save()
    machine.scan()
    for path in machine.data.iterdir():
        if path.name != sign:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    write(machine.data / "notes.txt", "mine")
    machine.scan()
    assert len(machine.sessions()) == 1


def test_only_the_writers_connection_checkpoints_and_it_syncs_fully(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_LONG_LOG", 1 << 20)
    store = connection.Archive(tmp_path / "history.db")
    monkeypatch.setattr(
        sqlite3, "connect", lambda *_, **__: pytest.fail("A second connection was opened.")
    )
    for number in range(40):
        with store.transaction() as db:
            db.execute(
                "INSERT INTO chunks (digest, size, data) VALUES (?, 1, randomblob(200000))",
                (number,),
            )
    assert (
        (tmp_path / "history.db-wal").stat().st_size
        < 4 << 20
        < (tmp_path / "history.db").stat().st_size
    )
    with store.transaction() as db:
        assert [
            db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("fullfsync", "checkpoint_fullfsync")
        ] == [1, 1]
    store.close()


def test_a_path_that_is_not_utf_8_is_refused_and_no_look_alike_is_made(machine):
    session = ClaudeSession(machine.home).turn("Hello.").save()
    machine.scan()
    folder = machine.home / "caf\udce9"
    folder.mkdir()
    before = sorted(machine.home.rglob("*"))
    machine.run("--home", folder, "scan", status=2)
    machine.run("--home", ".", "scan", cwd=folder, status=2)
    machine.run("export", session.id, f"--out={folder}.md", status=2)
    machine.run("db", "backup", folder / "copy", status=2)
    assert sorted(machine.home.rglob("*")) == before
