"""Kills the services at random points: `PYTHONPATH=tests python -m faults --rounds
200 --seed 1`.
"""

import argparse
import shutil
import sys
import tempfile
import traceback
from itertools import cycle, islice
from pathlib import Path

from faults.kills import OPERATIONS, Trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=20, help="kills, shared evenly between the operations"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--only", choices=OPERATIONS, action="append", help="an operation; default: all"
    )
    chosen = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="threadline-kills-"))
    trial = Trial(folder, chosen.seed)
    for number, operation in enumerate(islice(cycle(chosen.only or OPERATIONS), chosen.rounds), 1):
        try:
            is_midway = trial.round(operation)
        except AssertionError:
            traceback.print_exc()
            sys.exit(
                f"Round {number}, {operation}, failed with seed {chosen.seed}."
                f" Its files are kept in {folder}."
            )
        print(
            f"{number:4} {operation:10} killed {'midway' if is_midway else 'after its end'}",
            flush=True,
        )
    shutil.rmtree(folder)
    print(f"\n{'':10} {'kills':>6} {'midway':>7} {'acknowledged notes':>19}")
    for operation, counts in trial.counts.items():
        print(f"{operation:10} {counts['kills']:6} {counts['midway']:7} {counts['notes']:19}")
    if sum(2 * counts["midway"] - counts["kills"] for counts in trial.counts.values()) < 0:
        sys.exit("Most kills came after their operation had ended, so they show little.")
    for operation, counts in trial.counts.items():
        if counts["kills"] >= 8 and 4 * counts["midway"] < counts["kills"]:
            sys.exit(
                f"Hardly a kill came during a {operation}, so the harness has lost sight"
                " of its start."
            )


main()
