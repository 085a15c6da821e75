"""A full disk, a read-only one, files that vanish under a running worker, and many
clients at once.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from agents import ClaudeSession
from harness import ROOT, Machine

from faults.histories import WORDS, Histories
from faults.outcome import differences, outcome
from gateway_cli.services.slots import Slot
from threadline.config.data_dir import DataDir
from threadline.rpc.channels import RemoteChannel
from threadline.v1 import ingest_pb2, search_pb2
from threadline.v1.ingest_pb2_grpc import IngestServiceStub
from threadline.v1.search_pb2_grpc import SearchServiceStub

_COMMANDS = """
import json, sys
from gateway_cli.main import run
for command in json.loads(sys.argv[1]):
    run([*command, "--json"])
"""


@pytest.mark.linux
@pytest.mark.slow
def test_a_full_disk_is_said_and_costs_nothing(machine, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*private, "mount", "-t", "tmpfs", "tmpfs", tmp_path]).returncode
    ):
        pytest.skip("a mount namespace is not allowed here")
    command = [*private, sys.executable, "-m", "faults.full_disk", tmp_path, "8000", "2000000"]
    env = machine.env | {"PYTHONPATH": str(ROOT / "tests")}
    failures = json.loads(
        subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    )
    assert {failure[-1] for failure in failures} == {"disk_full"} and [
        2000000,
        "scan",
        "disk_full",
    ] in failures


@pytest.mark.posix
@pytest.mark.parametrize("log_files", [[], ["-wal"], ["-wal", "-shm"]])
def test_a_read_only_archive_is_searched_checked_and_backed_up(archive, tmp_path, log_files):
    frozen, prefix = tmp_path / "frozen", []
    with closing(sqlite3.connect(archive.data / "history.db", isolation_level=None)) as db:
        db.execute("UPDATE sessions SET branch = 'frost' WHERE native_id = 'large'")
        if not log_files:
            db.execute("PRAGMA wal_checkpoint")
        shutil.copytree(archive.data, frozen)
    for suffix in {"-wal", "-shm"}.difference(log_files):
        (frozen / f"history.db{suffix}").unlink()
    if os.geteuid() == 0:  # Permissions do not hold root back, until it gives up that power.
        if not (setpriv := shutil.which("setpriv")):
            pytest.skip("root ignores permissions, and setpriv is not installed")
        prefix = [setpriv, "--bounding-set=-dac_override"]
    commands = [
        ["show", "large"],
        ["search", "espalier"],
        ["db", "check"],
        ["db", "backup", f"{tmp_path}/backup"],
    ]
    command = [
        *prefix,
        sys.executable,
        "-c",
        _COMMANDS,
        json.dumps([*commands, ["db", "compact"], ["services", "stop"]]),
    ]
    before = {file: file.read_bytes() for file in frozen.rglob("*") if file.is_file()}
    subprocess.run(["chmod", "-R", "a-w", frozen], check=True)
    try:
        env = archive.env | {"THREADLINE_HOME": str(frozen), "THREADLINE_NO_DAEMON": "0"}
        lines = subprocess.run(
            command, env=env, capture_output=True, check=True
        ).stdout.splitlines()
    finally:
        subprocess.run(["chmod", "-R", "u+w", frozen], check=True)
    shown, found, checked, saved, refused, status = map(json.loads, lines)
    assert {service["state"] for service in status["services"]} == {"stopped"}
    assert (shown["session"]["branch"], found["notices"]) == ("frost", []) and found["hits"]
    assert (checked["ok"], saved["session_count"], refused["error"]["kind"]) == (
        True,
        checked["session_count"],
        "io",
    )
    assert {file: file.read_bytes() for file in frozen.rglob("*") if file.is_file()} == before


@pytest.mark.slow
def test_a_running_worker_outlives_its_queue_and_its_index_and_serves_32_clients(
    services, tmp_path
):
    data = DataDir(services.data)
    client, clean = Machine(tmp_path, "inline"), Machine(tmp_path / "clean", "inline")
    client.env, clean.env["HOME"] = services.env, str(services.home)
    services.run("services", "start")
    pids = client.pids()
    addresses = {name: Slot(data, name).record().address for name in ("ingest", "search")}
    for word, ruin in {
        "overwritten": lambda: data.queue.write_bytes(b"junk" * 5000),
        "deleted": data.queue.unlink,
        "unindexed": lambda: shutil.rmtree(data.index),
    }.items():
        client.scan()
        ruin()
        session = ClaudeSession(services.home).turn(word).save()
        client.scan()
        assert client.json("search", word)["notices"] == [] and client.found(word) == [session.id]

    def ask(number):
        """Each keeps asking until the scan has ended, and every fourth asks for a scan itself."""
        with (
            closing(RemoteChannel(addresses["search"])) as one,
            closing(RemoteChannel(addresses["ingest"])) as other,
        ):
            seen = [set()]
            while len(seen) == 1 or not scan.done():
                hits = (
                    SearchServiceStub(one)
                    .Search(search_pb2.SearchRequest(query="espalier", limit=99))
                    .hits
                )
                seen.append({hit.session_id for hit in hits})
                if number % 4 == 0:
                    list(IngestServiceStub(other).Scan(ingest_pb2.ScanRequest(quiet=True)))
            return seen

    Histories(services.home, bulk=100)
    with ThreadPoolExecutor(33) as pool, closing(RemoteChannel(addresses["ingest"])) as channel:
        scan = pool.submit(list, IngestServiceStub(channel).Scan(ingest_pb2.ScanRequest()))
        answers = pool.map(ask, range(32))
        assert client.json("db", "check")["ok"]
        assert client.json("db", "backup", tmp_path / "backup")["problems"] == []
        answers = list(answers)
    clean.scan()
    assert all(found <= set(clean.sessions()) for seen in answers for found in seen)
    assert not differences(outcome(client, WORDS), outcome(clean, WORDS))
    assert client.pids() == pids
