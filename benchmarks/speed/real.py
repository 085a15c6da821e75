"""The measures on real people's sessions."""

import os
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.meters import size_of
from benchmarks.speed import prompt
from benchmarks.speed.contestants import Bench, Threadline, first_scan, undisturbed
from benchmarks.speed.figures import Figure, medians, ratio
from threadline.store import index_schema

_STORES = (".claude/projects", ".codex/sessions")
_ROUNDS, _QUERIES, _POLL_SECONDS = 5, 21, 0.05
_INDEXED_EVENT = (
    "SELECT 1 FROM events JOIN sessions ON sessions.id = session"
    " WHERE native_id = ? AND events.id <= ? LIMIT 1"
)


def measure(bench: Bench, given: Path) -> Iterator[Figure]:
    sessions = bench.folder / "real-sessions"
    _gather(given, sessions)
    rounds = []
    for _ in range(_ROUNDS):
        with bench.home("real") as (ours, peers):
            shutil.copytree(sessions, ours.home, dirs_exist_ok=True)
            theirs, fast = undisturbed(peers.sync), undisturbed(peers.fast_resume, "the")
            rounds.append((*first_scan(ours), theirs, fast, size_of(ours.data) / 1e6))
    seconds, memory, theirs, fast, stored = medians(rounds)
    yield ratio("Real: first scan / agentsview's (s)", seconds, theirs, 0.6)
    yield ratio("Real: first scan / fast-resume's, of prose alone (s)", seconds, fast)
    yield ratio("Real: on disk / source (MB)", stored, size_of(sessions) / 1e6, 0.42)
    yield Figure("Real: peak memory (MB)", memory, 300)
    with bench.home("real") as (ours, peers):
        shutil.copytree(sessions, ours.home, dirs_exist_ok=True)
        yield Figure("Real: until the newest session is found (s)", until_first_hit(ours), 2)
        ours.long_scan()
        titles = [one["title"] for one in ours.sessions("--limit", _QUERIES).values()]
        yield from prompt.measure(ours, peers, [" ".join(one.split()[:3]) for one in titles])


def until_first_hit(ours: Threadline) -> float:
    """From the start of a first scan until a search finds the newest session."""
    files = [file for store in _STORES for file in (ours.home / store).rglob("*.jsonl")]
    # Tar files may give every session one date, so that of median size is made the newest.
    file = sorted(files, key=lambda file: file.stat().st_size)[len(files) // 2]
    file.touch()
    newest = file.stem[-36:]  # Both agents end a file's name with its session's id.

    def is_indexed() -> bool:
        # Searching again and again would take one of the scan's two cores.
        state = index_schema.read_state(ours.data / "index")
        return bool(state and ours.sql(_INDEXED_EVENT, newest, state.last_event))

    def finds_one() -> bool:
        return bool(ours.hits("the", "--session", newest, "--limit", 1))

    start = time.perf_counter()
    scan = ours.popen("scan")
    while True:
        has_ended = scan.poll() is not None
        if is_indexed() and finds_one():
            break
        assert not has_ended, "The newest session was not found."
        time.sleep(_POLL_SECONDS)
    seconds = time.perf_counter() - start
    scan.communicate()
    return seconds


def _gather(given: Path, home: Path) -> None:
    """Make one home of every Claude Code and Codex store in a folder, or in its tar files."""
    with tempfile.TemporaryDirectory(dir=home.parent) as unpacked:
        for archive in given.rglob("*.tar*"):
            with tarfile.open(archive) as members:
                members.extractall(unpacked, filter="data")
        for folder, _, _ in (*os.walk(given), *os.walk(unpacked)):
            for store in _STORES:
                if Path(folder, store).is_dir():
                    shutil.copytree(Path(folder, store), home / store, dirs_exist_ok=True)
    assert home.exists(), f"{given} holds no {' and no '.join(_STORES)}."
