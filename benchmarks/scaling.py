"""Time questions at the RPC, on an archive and on one with ten times the sessions."""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from agents import ClaudeSession, CodexSession
from agents.base import START
from harness import Machine

from gateway_cli.services.slots import Slot
from threadline.config.data_dir import DataDir
from threadline.rpc.channels import RemoteChannel
from threadline.v1 import anatomy_pb2, provenance_pb2, search_pb2
from threadline.v1.search_pb2_grpc import SearchServiceStub

_REPOS, _DAYS, _FILES = 10, 90, 40
# The price of the last changes within those days.
_MODELS = ("claude-haiku-4-5", "claude-opus-4-7", "claude-sonnet-4-6")
_ROUNDS, _SUBAGENTS = 101, 20
_FILE = "/work/repo-0/src/module_0.py"


def write_archive(home: Path, sessions: int) -> str:
    """Every session edits its repository's module_0.py, so that file's history grows too.

    Returns a family's root.
    """
    noise = random.Random(1)
    for number in range(sessions):
        start = START + timedelta(days=noise.randrange(_DAYS), minutes=noise.randrange(600))
        is_claude = noise.random() < 0.7
        session = (ClaudeSession if is_claude else CodexSession)(
            home, f"/work/repo-{number % _REPOS}", start
        )
        model = {"model": noise.choice(_MODELS)} if is_claude else {}
        for turn in range(4):
            session.prompt(f"Step {turn} of task {number}.").shell(
                "make test", "done", int(noise.random() < 0.1)
            )
            session.edit("src/module_0.py", "old", "new").edit(
                f"src/module_{noise.randrange(_FILES)}.py", "a", "b"
            )
            session.say("Done.", **model)
        if number % 20 == 0:
            session.shell("env", f"GITHUB_TOKEN=ghp_{noise.randbytes(18).hex()}")
        if is_claude and number % 5 == 0:
            session.subagent("Look into it.").shell("ls", "").say("Seen.", **model).save()
        session.save()
    root = ClaudeSession(home, "/work/repo-1").turn("Fan out.").save()
    for number in range(_SUBAGENTS):
        root.subagent(f"Part {number}.").shell("ls", "").say("Seen.").save()
    root.fork().turn("Try another way.").save()
    return str(root.id)


def serve(stack: ExitStack, sessions: int) -> dict[str, Callable[[], object]]:
    """Each question, ready to ask over the search service's socket."""
    machine = Machine(stack.enter_context(tempfile.TemporaryDirectory()), "services")
    root = write_archive(machine.home, sessions)
    stack.callback(machine.run, "services", "stop")
    machine.popen("scan").communicate()
    totals = machine.json("stats")["totals"]
    print(
        "{session_count:,} sessions, {subagent_count:,} sub-agents,"
        " {tool_calls:,} tool calls".format(**totals)
    )
    for run in ("first", "second"):
        print(f"The {run} `secrets`: {_milliseconds(partial(machine.json, 'secrets')):,.0f} ms")
    record = Slot(DataDir.locate(str(machine.data)), "search").record()
    assert record
    channel = RemoteChannel(record.address, record.token, False)
    stack.callback(channel.close)
    search = SearchServiceStub(channel)

    def cost(*by: str, **wanted: Any) -> Callable[[], object]:
        groupings: list[Any] = [f"GROUPING_{one.upper()}" for one in by]
        return partial(search.Cost, search_pb2.CostRequest(by=groupings, filter=wanted))

    last_hours = START + timedelta(_DAYS - 1, hours=-2, minutes=7)
    return {
        "cost": cost("day"),
        "cost --by month,model": cost("month", "model"),
        "cost --by repo": cost("repo"),
        "cost --by repo, 12h": cost("repo", since=last_hours),
        "cost --by session": cost("session"),
        "the command, by session": partial(machine.run, "cost", "--by", "session", "--json"),
        "the command `brief`": partial(machine.run, "brief", "--since", str(last_hours.date())),
        "list": partial(search.ListSessions, search_pb2.ListSessionsRequest(with_cost=True)),
        "list without cost": partial(search.ListSessions, search_pb2.ListSessionsRequest()),
        "touched": partial(search.Touched, provenance_pb2.TouchedRequest(file={"path": _FILE})),
        "stats": partial(search.Stats, search_pb2.StatsRequest()),
        "tree": partial(search.Tree, anatomy_pb2.TreeRequest(session=root)),
        "tools": partial(search.Tools, search_pb2.ToolsRequest()),
        "secrets": partial(search.ListSecrets, search_pb2.ListSecretsRequest(limit=10)),
        "stats --repo": partial(
            search.Stats, search_pb2.StatsRequest(filter={"repo": {"path": "/work/repo-0"}})
        ),
        "stats --since": partial(
            search.Stats, search_pb2.StatsRequest(filter={"since": START + timedelta(_DAYS - 30)})
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--sessions", type=int, default=500, help="in the smaller archive")
    parser.add_argument("--rounds", type=int, default=_ROUNDS)
    arguments = parser.parse_args()
    sessions = arguments.sessions
    with ExitStack() as stack:
        archives = [serve(stack, sessions), serve(stack, 10 * sessions)]
        print(f"Medians of {arguments.rounds}:")
        for name in archives[0]:
            # In turns, so that other load falls on both alike.
            rounds = [
                [_milliseconds(archive[name]) for archive in archives]
                for _ in range(arguments.rounds)
            ]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:24}{small:7.2f} ms {large:7.2f} ms   ratio {large / small:.2f}")


def _milliseconds(ask: Callable[[], object]) -> float:
    start = time.perf_counter()
    ask()
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    main()
