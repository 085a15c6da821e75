"""One kill for each operation. `python -m faults` runs as many as it is asked to."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from faults.kills import OPERATIONS, Trial


@pytest.mark.skipif(sys.platform == "win32", reason="it needs process groups and SIGKILL")
def test_a_killed_operation_is_whole_or_absent_and_a_scan_then_equals_a_clean_run(tmp_path):
    trial = Trial(tmp_path, seed=1, bulk=80)
    midway = [operation for operation in OPERATIONS if trial.round(operation)]
    assert midway


def test_a_commit_of_deletions_that_was_cut_short_can_be_repeated(archive, tmp_path):
    shutil.copytree(archive.data, tmp_path / "before")
    archive.run("forget", "doomed", "--yes")
    deletions = [(file.relative_to(archive.data), file.read_bytes()) for file in archive.data.glob("index/*/*.del")]
    shutil.rmtree(archive.data)
    shutil.copytree(tmp_path / "before", archive.data)
    left = [(name, data) for name, data in deletions if not (archive.data / name).exists()]
    assert left
    for name, data in left:
        (archive.data / name).write_bytes(data)
    archive.run("forget", "doomed", "--yes")
    assert archive.found("doomed") == [] and archive.json("db", "check")["ok"]


def test_a_write_to_work_db_that_was_cut_short_is_not_read(archive, tmp_path):
    killed = tmp_path / "killed"
    with closing(sqlite3.connect(archive.data / "work.db", isolation_level=None)) as db:
        # With so small a cache, pages reach the file before the commit.
        db.executescript("PRAGMA cache_size = 1; BEGIN; DROP TABLE board; CREATE TABLE ballast (data)")
        db.executemany("INSERT INTO ballast VALUES (?)", [(bytes(3000),)] * 100)
        shutil.copytree(archive.data, killed)
    assert archive.json("db", "check", env={"THREADLINE_HOME": str(killed)})["ok"]
    archive.run("db", "backup", tmp_path / "backup", env={"THREADLINE_HOME": str(killed)})
    with closing(sqlite3.connect(tmp_path / "backup/work.db")) as db:
        assert db.execute("SELECT text FROM board").fetchall() == [("Mind the frost.",)]
