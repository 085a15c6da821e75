"""Scans of many forks, and of many small sessions."""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress

import pytest
from agents import ClaudeSession


@pytest.mark.parametrize("newest_file", ["original", "last fork"])
def test_a_chain_of_forks_counts_each_turn_once_in_either_order(machine, newest_file):
    chain = [ClaudeSession(machine.home).turn("Dig the quince bed.")]
    for number in range(8):
        chain.append(chain[-1].fork("plain").turn(f"Plant row {number}."))
    in_order = chain if newest_file == "last fork" else chain[::-1]
    for number, session in enumerate(in_order):
        written_at = chain[-1].now.timestamp() + number
        os.utime(session.save().path, (written_at, written_at))
    machine.scan()
    listed = machine.sessions()
    assert [listed[one.id]["prompt_count"] for one in chain] == [1] * 9
    parents = dict(machine.sql("SELECT provider || ':' || native_id, parent FROM sessions"))
    assert [parents[one.id] for one in chain] == [None, *(one.id for one in chain[:-1])]
    assert machine.json("stats")["totals"]["prompt_count"] == 9
    assert machine.found("quince") == [chain[0].id]
    assert not machine.sql("SELECT id FROM sessions WHERE stale")


def test_a_small_session_that_cannot_be_stored_fails_none_of_the_others(machine):
    machine.scan()
    sessions = [ClaudeSession(machine.home).turn(f"Plant row {n}.").save() for n in range(30)]
    bad = sessions.pop(15)
    with closing(sqlite3.connect(machine.data / "history.db", isolation_level=None)) as db:
        db.execute(
            f"CREATE TRIGGER fault BEFORE INSERT ON sessions WHEN new.native_id = '{bad.native_id}'"
            " BEGIN SELECT RAISE(ABORT, 'no room for this one'); END"
        )
        machine.run("scan", status=1)
        assert machine.sessions().keys() == {one.id for one in sessions}
        db.execute("DROP TRIGGER fault")
    machine.scan()
    assert machine.json("stats")["totals"]["prompt_count"] == 30
    assert machine.json("db", "check")["ok"]


@pytest.mark.slow
def test_a_first_scan_queues_each_read_once(services):
    """The worker scans as it starts, and both the command and the watcher then ask for a scan."""
    for number in range(400):
        ClaudeSession(services.home).turn(f"Plant row {number}.").save()
    table = f"{(services.data / 'run/jobs.db').as_uri()}?mode=ro"
    query = "SELECT count(DISTINCT run) FROM jobs WHERE task = 'read_source'"
    scan, runs_with_reads = services.popen("scan", "--json"), set()
    while scan.poll() is None:
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(table, uri=True)) as db:
            runs_with_reads.update(db.execute(query).fetchone())
        time.sleep(0.02)
    assert json.loads(scan.communicate()[0])["added"] == 400
    assert max(runs_with_reads) == 1
