"""Scan, show and hand off one very large session: peak memory, and times against
`threadline list`.
"""

import argparse
import random
import statistics
import tempfile
import tomllib
from pathlib import Path

from agents import ClaudeSession

from benchmarks.meters import peak_memory, timed
from benchmarks.speed.contestants import Threadline

_POOL = Path(__file__).with_name("relevance") / "padding.toml"
_RUNS = 9


def write_session(home: Path, megabytes: float, **options: object) -> str:
    """Turns of a prompt, eight commands with 8 KB of output each, two edits and a reply."""
    noise, pool = random.Random(1), tomllib.loads(_POOL.read_text("utf-8"))
    words = [*pool["nouns"], *pool["verbs"], *pool["folders"]]
    session = ClaudeSession(home, **{"cwd": home, **options})
    session.path.parent.mkdir(parents=True, exist_ok=True)
    with session.path.open("wb") as file:
        while file.tell() < megabytes * 1_000_000:
            session.prompt(f"{' '.join(noise.choices(words, k=14))} ({noise.randrange(10**6)})")
            for _ in range(8):
                output = "\n".join(" ".join(noise.choices(words, k=15)) for _ in range(100))
                session.shell(
                    f"pytest tests/test_{noise.randrange(300)}.py", output, noise.random() < 0.1
                )
            for _ in range(2):
                session.edit(f"src/module_{noise.randrange(500)}.py", "old", "new")
            file.write(session.say(" ".join(noise.choices(words, k=60))).encoded())
            session.records.clear()
    return str(session.id)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.huge_session", description=__doc__)
    parser.add_argument("--mb", type=int, default=2000)
    megabytes = parser.parse_args().mb
    with tempfile.TemporaryDirectory() as folder:
        machine = Threadline(Path(folder))
        session = write_session(machine.home, megabytes)
        commands = {
            "list": ["list"],
            "show": ["show", session],
            "show --last": ["show", session, "--last", "20"],
            "handoff": ["handoff", session, "--to", "codex"],
        }
        try:
            with peak_memory(machine.data) as peak:
                scan = timed(machine.long_scan)
            machine.run("services", "stop")
            with peak_memory(machine.data) as reading:
                rounds = [
                    {name: timed(machine.run, *words) for name, words in commands.items()}
                    for _ in range(_RUNS)
                ]
            about = machine.session(session)
        finally:
            machine.run("services", "stop")
    print(
        f"{megabytes} MB, {about['event_count']:,} events: scan {scan:.0f} s, peak memory"
        f" {peak.megabytes:.0f} MB"
    )
    print(f"peak memory of the commands below, with their services: {reading.megabytes:.0f} MB")
    times = {name: statistics.median(one[name] for one in rounds) for name in commands}
    for name, seconds in times.items():
        print(
            f"{name:12}{seconds:.2f} s, {seconds / times['list']:.2f} times list"
            f" (medians of {_RUNS})"
        )


if __name__ == "__main__":
    main()
