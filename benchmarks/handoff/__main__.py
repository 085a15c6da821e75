"""Cut an archive's sessions mid-task, and count how much of what the agent used next a handoff
holds.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import mean

from benchmarks.handoff.cuts import CALLS_AHEAD, copy_of, cuts, evidence_at
from benchmarks.handoff.needs import KINDS, baselines, needs
from threadline.store.lookup import full_id


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.handoff", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a data directory; its history.db is copied, and never changed"
    )
    parser.add_argument("--budget", type=int, default=2000, help="in tokens")
    parser.add_argument(
        "--sessions", type=int, default=100, help="how many of the latest sessions to cut"
    )
    parser.add_argument("--cuts", type=int, default=3, help="how often to cut each")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="write each handoff into this folder, to read"
    )
    options = parser.parse_args()
    if not (archive := options.data.resolve() / "history.db").is_file():
        parser.error(f"{options.data} holds no history.db")

    shares: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    made = 0
    with tempfile.TemporaryDirectory() as folder, closing(copy_of(archive, Path(folder))) as db:
        for cut in cuts(db, options.sessions, options.cuts):
            made += 1
            handoff = evidence_at(db, cut).handoff("", options.budget).text
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                heading = f"{full_id(cut.session)}, cut after #{cut.before[-1].row['seq']}"
                (options.keep / f"{made:04}.md").write_text(f"{heading}\n{handoff}", "utf-8")
            texts = {"handoff": handoff, **baselines(cut.before, options.budget)}
            for kind, names in needs(cut).items():
                for method, text in texts.items() if names else ():
                    shares[method][kind].append(mean(name in text for name in names))

    print(
        f"{made} cuts, {options.budget:,} tokens."
        f" Already seen, used in the next {CALLS_AHEAD} calls, and kept:"
    )
    print(f"{'':26}" + "".join(f"{kind:>13}" for kind in KINDS))
    for method, of_kind in shares.items():
        figures = (f"{mean(of_kind[kind]):.0%}" if of_kind[kind] else "none" for kind in KINDS)
        print(f"{method:26}" + "".join(f"{figure:>13}" for figure in figures))


if __name__ == "__main__":
    main()
