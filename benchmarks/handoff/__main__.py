"""Count the planted facts that a handoff keeps, beside the transcript's tail and the last compaction summary."""

import argparse
import json
import sys
import tempfile
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

from harness import Machine, prompts

from benchmarks.handoff.builder import BUDGET, FLOOR, KINDS, SETS, Built, ScenarioError, Table, build_set, holds
from continuity_service.handoff.tokens import estimate

METHODS = ("handoff", "tail", "summary")


@dataclass
class Outcome:
    built: Built
    person_tokens: int
    texts: dict[str, str]
    problem: str

    def kept(self, method: str, kind: str) -> bool:
        return holds(self.texts[method], self.built.planted[kind])


def fitting(text: str, from_end: bool) -> str:
    """As much of one end of the text as the budget holds."""

    def cut(length: int) -> str:
        return text[len(text) - length :] if from_end else text[:length]

    return cut(bisect_right(range(len(text) + 1), BUDGET, key=lambda length: estimate(cut(length))) - 1)


def line(event: Table) -> str:
    """No ids, times or JSON, so that the tail spends its budget on content."""
    parts = [event["text"]]
    if event["kind"] == "tool_call":
        tool = event["tool"]
        parts = [tool["command"]] if tool["command"] else [*tool["paths"], *(todo["text"] for todo in tool["todos"])]
    return f"{event['kind']}: {' '.join(parts)}"


def measure(machine: Machine, built: Built) -> Outcome:
    events = [event for event in machine.events(built.session_id, "--full") if not event["abandoned"]]
    # Checked again here, since the archive is what the three methods read.
    if (person_tokens := estimate("\n".join(prompts(events)))) < FLOOR:
        raise ScenarioError(f"{built.name}: the archive holds {person_tokens} of the person's tokens, under {FLOOR}")
    result = machine.run("handoff", built.session_id, "--to", "codex", "--budget", "2k", "--json", status=None)
    handoff, problem = "", ""
    if result.status:
        problem = f"handoff exited with {result.status}: {' '.join((result.err or result.out).split())[:200]}"
    elif (tokens := estimate(handoff := json.loads(result.out)["text"])) > BUDGET:
        problem = f"the handoff has {tokens} tokens, and only the first {BUDGET} are scored"
    summaries = [event["text"] for event in events if event["kind"] == "compaction" and event["text"]]
    # Relative paths, so that the tail is the same wherever the home was built.
    transcript = "\n".join(map(line, events)).replace(f"{machine.session(built.session_id)['cwd']}/", "")
    texts = {
        "handoff": fitting(handoff, from_end=False),
        "tail": fitting(transcript, from_end=True),
        "summary": fitting(summaries[-1], from_end=False),
    }
    return Outcome(built, person_tokens, texts, problem)


def report(name: str, outcomes: list[Outcome]) -> None:
    sizes = [outcome.person_tokens for outcome in outcomes]
    print(f"{name}: {len(outcomes)} model-written sessions, facts kept in {BUDGET:,} tokens")
    print(f"The person's own text is {min(sizes):,} to {max(sizes):,} tokens a session.\n")
    print(f"{'':18}" + "".join(f"{method:>14}" for method in METHODS))
    for label, kinds in [*((kind, (kind,)) for kind in KINDS), ("total", KINDS)]:
        total = len(outcomes) * len(kinds)
        counts = [sum(outcome.kept(method, kind) for outcome in outcomes for kind in kinds) for method in METHODS]
        print(f"{label.replace('_', ' '):18}" + "".join(f"{f'{n}/{total} {n / total:4.0%}':>14}" for n in counts))
    misses = [
        f"  {outcome.built.name}: {kind.replace('_', ' ')} ({outcome.built.planted[kind]})"
        for outcome in outcomes
        for kind in KINDS
        if outcome.texts["handoff"] and not outcome.kept("handoff", kind)
    ]
    if misses:
        print("\nThe handoff missed:", *misses, sep="\n")
    print()


def show(outcome: Outcome) -> None:
    for method, text in outcome.texts.items():
        missed = ", ".join(kind for kind in KINDS if not outcome.kept(method, kind)) or "nothing"
        print(f"===== {outcome.built.name}: {method}, {estimate(text)} tokens, missed {missed}\n{text}\n")


def run(name: str, folder: Path, only: str | None) -> list[Outcome]:
    machine = Machine(folder / name, "no-daemon")
    sessions = build_set(name, machine.home, machine.env)
    machine.scan()
    return [measure(machine, built) for built in sessions if only in (None, built.name)]


def main() -> int:
    sets = sorted({path.parent.name for path in SETS.glob("*/*.toml")})
    parser = argparse.ArgumentParser(prog="python -m benchmarks.handoff", description=__doc__)
    parser.add_argument("--set", choices=sets, help="run only this set")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the homes in this new folder and leave them")
    parser.add_argument("--show", metavar="SCENARIO", help="print this scenario's three texts instead of the table")
    options = parser.parse_args()
    names = [options.set] if options.set else sets
    if options.show and not (names := [name for name in names if (SETS / name / f"{options.show}.toml").exists()]):
        parser.error(f"no scenario is named {options.show}")
    if options.keep and options.keep.exists() and (options.keep.is_file() or any(options.keep.iterdir())):
        parser.error(f"{options.keep} is not an empty folder")

    problems = []
    with tempfile.TemporaryDirectory() as temporary:
        for name in names:
            try:
                outcomes = run(name, (options.keep or Path(temporary)).resolve(), options.show)
            except ScenarioError as error:
                sys.exit(f"Bad scenario: {error}")
            if options.show:
                show(outcomes[0])
            else:
                report(name, outcomes)
            problems += [f"{name}/{outcome.built.name}: {outcome.problem}" for outcome in outcomes if outcome.problem]
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
