"""Time the session-start hook against `threadline list`, then from stopped services, then fifty at
once.
"""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from continuity.workbench import Project
from harness import Machine

from benchmarks.huge_session import write_session

_RUNS, _OLDER_SESSIONS, _MEGABYTES, _AT_ONCE = 15, 300, 5, 50


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder, "services")
        project = Project(machine)
        for _ in range(_OLDER_SESSIONS):
            write_session(machine.home, 0.01, cwd=project.path)
        write_session(
            machine.home, _MEGABYTES, cwd=project.path, start=datetime.now(UTC) - timedelta(hours=2)
        )
        sent = json.dumps({"session_id": "new", "cwd": str(project.path), "source": "startup"})

        def timed(*command: str) -> tuple[float, bool]:
            start = time.perf_counter()
            out = machine.run(*command, stdin=sent).out
            return time.perf_counter() - start, "## The repository now" in out

        try:
            machine.scan()
            listing, warm = zip(
                *((timed("list"), timed("hook", "claude")) for _ in range(_RUNS)), strict=True
            )
            cold = [timed("hook", "claude") for _ in range(5) if machine.run("services", "stop")]
            machine.run("services", "stop")
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                crowd = list(pool.map(lambda _: timed("hook", "claude"), range(_AT_ONCE)))
        finally:
            machine.run("services", "stop")
    base = statistics.median(seconds for seconds, _ in listing)
    print(f"list: {base:.2f} s")
    for name, runs in {
        "services up": warm,
        "services stopped": cold,
        f"{_AT_ONCE} at once, stopped": crowd,
    }.items():
        times, whole = [seconds for seconds, _ in runs], sum(told for _, told in runs)
        median = statistics.median(times)
        print(
            f"{name}: median {median:.2f} s ({median / base:.2f} of list), longest"
            f" {max(times):.2f} s,",
            end=" ",
        )
        print(f"{whole} of {len(runs)} gave the context")


if __name__ == "__main__":
    main()
