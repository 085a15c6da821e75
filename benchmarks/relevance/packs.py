"""How often `pack` finds a session that helps, and how often it says so when none does."""

from benchmarks.relevance.builder import Benchmark


def report(benchmark: Benchmark, name: str) -> None:
    outcomes: dict[str, list[bool]] = {"related": [], "unrelated": []}
    for task in benchmark.tasks:
        if task.set == name:
            packed = benchmark.machine.json("pack", "--", task.text)
            helps = any(span["session_id"] in task.answers for span in packed["sources"])
            outcomes[task.kind].append(helps if task.answers else not packed["relevant"])
    related, unrelated = (f"{sum(one)} of {len(one)}" for one in outcomes.values())
    print(
        f'pack held a helpful session for {related} related tasks, and said "nothing relevant"'
        f" for {unrelated}"
        f" others.\n"
    )
