"""Time a handoff of one very large session against `threadline list`, with the services running."""

import argparse
import random
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

from agents import ClaudeSession
from harness import Machine

_POOL = Path(__file__).with_name("handoff") / "scenarios/development/pools/en.toml"
_RUNS = 9


def write_session(home: Path, megabytes: float, **options: object) -> str:
    """Turns of a prompt, eight commands with 8 KB of output each, two edits and a reply."""
    noise, turns = random.Random(1), tomllib.loads(_POOL.read_text("utf-8"))["turns"]
    words = " ".join(turn[0] for turn in turns).split()
    session = ClaudeSession(home, **{"cwd": home, **options})
    session.path.parent.mkdir(parents=True, exist_ok=True)
    with session.path.open("wb") as file:
        while file.tell() < megabytes * 1_000_000:
            session.prompt(f"{noise.choice(turns)[0]} ({noise.randrange(10**6)})")
            for _ in range(8):
                output = "\n".join(" ".join(noise.choices(words, k=15)) for _ in range(100))
                session.shell(f"pytest tests/test_{noise.randrange(300)}.py", output, noise.random() < 0.1)
            for _ in range(2):
                session.edit(f"src/module_{noise.randrange(500)}.py", "old", "new")
            file.write(session.say(" ".join(noise.choices(words, k=60))).encoded())
            session.records.clear()
    return str(session.id)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.huge_session", description=__doc__)
    parser.add_argument("--mb", type=int, default=1000)
    megabytes = parser.parse_args().mb
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder, "services")
        session = write_session(machine.home, megabytes)
        try:
            machine.popen("scan").wait()
            commands = {"list": ["list"], "handoff": ["handoff", session, "--to", "codex"]}
            times: dict[str, list[float]] = {name: [] for name in commands}
            for _ in range(_RUNS):
                for name, command in commands.items():
                    start = time.perf_counter()
                    machine.run(*command)
                    times[name].append(time.perf_counter() - start)
            about = machine.session(session)
        finally:
            machine.run("services", "stop")
    listing, handoff = (statistics.median(times[name]) for name in commands)
    print(f"{megabytes} MB, {about['event_count']:,} events, {about['prompt_count']:,} prompts; medians of {_RUNS}")
    print(f"list {listing:.2f} s, handoff {handoff:.2f} s, ratio {handoff / listing:.2f}")


if __name__ == "__main__":
    main()
