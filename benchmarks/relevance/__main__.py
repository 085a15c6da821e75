"""Score threadline's search on model-labelled queries, beside plain per-event BM25."""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.relevance import packs
from benchmarks.relevance.baseline import Baseline
from benchmarks.relevance.builder import KINDS, SETS, Benchmark, DataError, Query, build

DEPTH = 10


@dataclass
class Outcome:
    query: Query
    threadline: list[str]
    bm25: list[str]
    confident: bool
    """Whether a hit claims to hold the text or all its words, which misleads when
    nothing answers.
    """


def measure(benchmark: Benchmark, baseline: Baseline, query: Query, flags: list[str]) -> Outcome:
    hits = benchmark.machine.hits(query.text, "--limit", DEPTH, *flags)
    found = list(dict.fromkeys(hit["session_id"] for hit in hits))
    confident = any(hit["match"] in ("exact", "words") for hit in hits)
    return Outcome(query, found, baseline.search(query.text, DEPTH), confident)


def rank(query: Query, found: list[str]) -> int | None:
    return next(
        (place for place, session_id in enumerate(found[:DEPTH], 1) if session_id in query.answers),
        None,
    )


def figures(ranks: list[int | None]) -> str:
    hits = [fmean(place is not None and place <= depth for place in ranks) for depth in (1, 5)]
    return "".join(
        f"{value:8.3f}" for value in (*hits, fmean(1 / place if place else 0 for place in ranks))
    )


def report(name: str, outcomes: list[Outcome], session_count: int) -> None:
    print(
        f"{name}: {len(outcomes)} model-labelled queries over {session_count}"
        " model-written sessions\n"
    )
    print(f"{'':23}{'threadline':>24}    {'per-event BM25':>24}")
    columns = f"{'hit@1':>8}{'hit@5':>8}{'MRR':>8}"
    print(f"{'':16}{'queries':>7}{columns}    {columns}")
    answerable = [outcome for outcome in outcomes if outcome.query.answers]
    groups = {
        kind: [outcome for outcome in answerable if outcome.query.kind == kind] for kind in KINDS
    }
    for label, group in (groups | {"overall": answerable}).items():
        if group:
            ours = figures([rank(outcome.query, outcome.threadline) for outcome in group])
            plain = figures([rank(outcome.query, outcome.bm25) for outcome in group])
            print(f"{label.replace('_', ' '):16}{len(group):7}{ours}    {plain}")
    claims = [outcome.confident for outcome in outcomes if not outcome.query.answers]
    print(f"\n{sum(claims)} of {len(claims)} queries with no answer got an exact or words hit.\n")


def list_misses(outcomes: list[Outcome], benchmark: Benchmark) -> None:
    print(f"Not at rank 1 (- is outside the first {DEPTH}):")
    for outcome in outcomes:
        query = outcome.query
        if query.answers and (place := rank(query, outcome.threadline)) != 1:
            wanted = ", ".join(benchmark.sessions[answer].name for answer in query.answers)
            first = (
                benchmark.sessions[outcome.threadline[0]].name if outcome.threadline else "nothing"
            )
            print(f"{place or '-':>3} {query.kind}: {query.text}")
            print(
                f"      wanted {wanted}; got {first}; BM25 rank {rank(query, outcome.bm25) or '-'}"
            )
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relevance", description=__doc__)
    parser.add_argument("--set", choices=(*SETS, "all"), default="all", help="run only this set")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="build the machine here, or reuse today's build"
    )
    parser.add_argument(
        "--semantic", action="store_true", help="turn semantic search on, which downloads its model"
    )
    parser.add_argument(
        "--misses", action="store_true", help="list the tuning queries that are not at rank 1"
    )
    parser.add_argument(
        "--search-flag",
        action="append",
        default=[],
        metavar="FLAG",
        help="pass this on to search, written as --search-flag=--exact; repeatable",
    )
    options = parser.parse_args()
    if options.misses and options.set == "held_out":
        parser.error("--misses lists the tuning set only")

    with tempfile.TemporaryDirectory() as temporary:
        try:
            benchmark = build((options.keep or Path(temporary)).resolve())
        except DataError as error:
            sys.exit(f"Cannot build the benchmark: {error}")
        # This gives the download the person's own network settings.
        network = {
            name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))
        }
        benchmark.machine.run("semantic", "enable" if options.semantic else "disable", env=network)
        baseline = Baseline(benchmark.machine, benchmark.sessions)
        for name in SETS if options.set == "all" else (options.set,):
            queries = [query for query in benchmark.queries if query.set == name]
            outcomes = [
                measure(benchmark, baseline, query, options.search_flag) for query in queries
            ]
            report(name, outcomes, len(benchmark.sessions))
            packs.report(benchmark, name)
            if options.misses and name == "tuning":
                list_misses(outcomes, benchmark)


if __name__ == "__main__":
    main()
