"""Workers, Redis and the archive go away in the middle of things, and nothing is lost
or doubled.
"""

import pickle
import random
import shutil
import signal

import pytest
from agents import ClaudeSession, CodexSession
from harness import Machine, eventually, prompts

from threadline.store.bodies import load_body
from threadline.store.database import snapshot

_EVENTS = (
    "SELECT provider, native_id, seq, place, kind, origin, at, failed, inherited, abandoned,"
    " dropped, events.id FROM events JOIN sessions ON sessions.id = session"
    " ORDER BY 1, 2, 3"
)
_SESSIONS = (
    "SELECT provider, native_id, title, cwd, repo, parent, relation, started_at, updated_at,"
    " event_count, input, output"
    " FROM sessions ORDER BY 1, 2"
)
_ORIGINALS = (
    "SELECT name, start, digest FROM files JOIN pieces ON file = files.id JOIN chunks ON"
    " chunks.id = chunk"
    " ORDER BY 1, 2"
)


def events_of(machine):
    with snapshot(machine.data / "history.db") as db:
        return [(*row[:-1], load_body(db, row["id"])) for row in db.execute(_EVENTS).fetchall()]


def fill(home, seed):
    """Its newest session, which goes first, takes several batches."""
    chance = random.Random(seed)
    for number in range(25):
        session = (ClaudeSession, CodexSession)[number % 2](home).turn(
            f"Count quince row {seed}-{number}."
        )
        for step in range(130 if number == 24 else 3):
            session.shell(
                f"count {step}", f"{chance.random()} {'.' * 200}\n" * (400 if number == 24 else 2)
            )
        session.save()


@pytest.mark.posix
@pytest.mark.slow
def test_three_machines_through_a_killed_worker_and_a_killed_redis_equal_one_scan(
    site, broker, tmp_path
):
    hosts = [
        site.host(name, "services", THREADLINE_BROKER_URL=broker.url)
        for name in ("desk", "laptop", "runner")
    ]
    single = Machine(tmp_path / "single", "inline")
    for seed, host in enumerate(hosts):
        fill(host.home, seed)
        shutil.copytree(host.home, single.home, dirs_exist_ok=True)
    (archive,) = site.serve("ingest")
    workers = [site.spawn(host, "serve", "ingest") for host in hosts]
    site.spawn(hosts[1], "serve", "parser")
    half_sent = (
        "SELECT name FROM sources JOIN hosts ON hosts.id = host WHERE read AND stamp IS NULL"
    )

    def held_mid_scan():
        archive.send_signal(signal.SIGSTOP)
        queues = [
            broker.client().zrange(key, 0, -1) for key in broker.client().keys("huey.redis.*")
        ]
        if any(queues) and (names := site.archive.sql(half_sent)):
            return names[0][0], b"".join(job for queue in queues for job in queue)
        archive.send_signal(signal.SIGCONT)
        return None

    name, jobs = eventually(held_mid_scan, 90)
    assert b"read_source" in jobs and b"quince" not in jobs
    victim = next(
        number for number, host in enumerate(hosts) if host.env["THREADLINE_HOST_NAME"] == name
    )
    workers[victim].kill()
    broker.kill()
    archive.send_signal(signal.SIGCONT)
    workers[victim].wait()
    broker.start()
    site.spawn(hosts[victim], "serve", "ingest")

    assert single.scan()["added"] == 75
    eventually(lambda: site.archive.sql("SELECT count(stamp) FROM sources") == [(75,)], 90)
    for query in (_SESSIONS, _ORIGINALS):
        assert site.archive.sql(query) == single.sql(query)
    assert events_of(site.archive) == events_of(single)
    assert [
        len(site.archive.sessions("--host", name)) for name in ("desk", "laptop", "runner")
    ] == [25] * 3
    assert len(eventually(lambda: site.archive.found("quince row 2-24", "--exact"))) == 1
    assert "quince" not in str([site.log(process) for process in site.processes])


@pytest.mark.slow
def test_a_worker_waits_out_the_archive_and_both_stop_cleanly(site):
    laptop = site.host("laptop", "services")
    session = ClaudeSession(laptop.home).turn("Before the outage.").save()
    worker = site.spawn(laptop, "serve", "ingest")
    eventually(lambda: any(line.get("outcome") == "unreachable" for line in site.log(worker)))
    assert f"localhost:{site.ports['ingest']}" in laptop.json("scan", status=1)["error"]["message"]
    (archive,) = site.serve("ingest")
    eventually(lambda: site.archive.found("outage"))
    session.turn("After the rain.").save()
    eventually(lambda: site.archive.found("rain"))
    assert prompts(site.archive.events(session.id)) == ["Before the outage.", "After the rain."]
    for process in (archive, worker):
        process.terminate()
        assert process.wait(30) == 0
        assert site.log(process)[-1]["message"] == "stopped"
    assert {"time", "level", "service", "method", "outcome", "ms"} <= site.log(archive)[1].keys()


class _Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.posix
def test_nothing_on_the_queue_is_unpickled_and_a_parser_goes_on(site, broker, tmp_path):
    laptop = site.host("laptop", THREADLINE_BROKER_URL=broker.url, THREADLINE_HOST_ID="laptop")
    session = ClaudeSession(laptop.home).turn("Net the cherries.").save()
    laptop.configure(f"[roots]\nclaude = ['{laptop.home / '.claude'}']")
    site.serve("ingest")
    jobs = [
        pickle.dumps(_Trap(tmp_path / "sprung")),
        b'["ingest_worker.jobs.read.read_source", ["../x"]]',
        b'["ingest_worker.jobs.read.read_source", [7]]',
        b'["ingest_worker.fleet.collector.send_round", [7]]',
    ]
    queue = "huey.redis.threadline-laptop"
    broker.client().zadd(queue, {bytes(8) + one: rank for rank, one in enumerate(jobs)})
    parser = site.spawn(laptop, "serve", "parser")
    eventually(lambda: not broker.client().zcard(queue))
    laptop.scan()
    assert site.archive.found("cherries") == [session.id]
    assert not (tmp_path / "sprung").exists()
    parser.terminate()
    assert parser.wait(30) == 0

    broker.kill()
    session.turn("And the plums.").save()
    assert [notice["kind"] for notice in laptop.scan()["notices"]].count("broker_unreachable") == 1
    assert site.archive.found("plums") == [session.id]
