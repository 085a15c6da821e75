"""Run threadline beside agentsview and ripgrep, without a network, and print ratios.

Needs Linux.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from live.isolation import is_isolated, run_isolated

from benchmarks.speed.measures import Bench

_PARTS = ("main", "growth", "rescan")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", choices=_PARTS, action="append", help="repeatable; default: all")
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--sessions", type=int, default=20_000, help="for the rescan")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--corpus", type=Path, help="for `main`, a copy of this home, which has a needles.json"
    )
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    programs = {
        name: os.path.abspath(found)  # noqa: PTH100
        for name in ("agentsview", "rg")
        if (found := shutil.which(name))
    }
    if len(programs) < 2:
        sys.exit("agentsview and rg must be on the PATH. Install ripgrep, and run `make bench`.")
    if not (chosen.inside and is_isolated()):
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            command = [sys.executable, "-m", "benchmarks.speed", *sys.argv[1:], "--inside", folder]
            sys.exit(
                run_isolated(command, {"HOME": folder, "PATH": os.environ["PATH"]}, Path.cwd())
            )
    bench = Bench(chosen.inside, programs, chosen.seed)
    parts = (
        bench.main(chosen.mb, chosen.corpus),
        bench.growth(chosen.mb),
        bench.rescan(chosen.sessions),
    )
    for name, figures in zip(_PARTS, parts, strict=True):
        for figure in figures if name in (chosen.only or _PARTS) else ():
            print(figure, flush=True)


if __name__ == "__main__":
    main()
