from itertools import permutations

import pytest
from agents import ClaudeSession
from agents.pi import PiSession


def counts(machine):
    totals = machine.json("stats")["totals"]
    assert totals["prompt_count"] == sum(one["prompt_count"] for one in machine.sessions().values())
    assert machine.json("db", "check")["ok"]
    touches = machine.json("touched", "/work/orchard/a.py")["touches"]
    return totals["prompt_count"], totals["tool_calls"], totals["tokens"]["output"], len(touches)


def claude_fork(parent):
    return parent.fork()


def pi_fork(parent):
    fork = PiSession(parent.home, start=parent.now.replace(minute=30))
    fork.header, fork.steps = {"parentSession": str(parent.path)}, list(parent.steps)
    return fork


FORMATS = pytest.mark.parametrize(
    ("writer", "fork_of"), [(ClaudeSession, claude_fork), (PiSession, pi_fork)]
)


def family(machine, writer, fork_of):
    parent = writer(machine.home).prompt("Dig.").edit("a.py", "a", "b").say("Dug.")
    early = fork_of(parent).turn("Left.")
    late = fork_of(parent.turn("Rake.")).turn("Right.")
    return parent, early, late


@FORMATS
def test_a_fork_without_its_parent_has_the_inherited_work(machine, writer, fork_of):
    _, fork, _ = family(machine, writer, fork_of)
    fork.save().collect(machine)
    assert counts(machine) == (2, 1, 14, 1)
    for command in ("files", "diff"):
        assert [one["path"] for one in machine.json(command, fork.id)["files"]] == [
            "/work/orchard/a.py"
        ]


@FORMATS
@pytest.mark.parametrize("order", list(permutations((1, 2))))
def test_inherited_work_counts_once_as_relatives_come_and_go(machine, writer, fork_of, order):
    members = family(machine, writer, fork_of)
    for number in order:
        members[number].save().collect(machine)
    assert counts(machine) == (4, 1, 28, 1)
    members[0].save().collect(machine)
    assert counts(machine) == (4, 1, 28, 1)
    assert [machine.session(one.id)["prompt_count"] for one in members] == [2, 1, 1]
    machine.run("forget", members[0].id, "--yes")
    assert counts(machine) == (4, 1, 28, 1)
    machine.run("forget", members[order[0]].id, "--yes")
    assert counts(machine) == {1: (3, 1, 21, 1), 2: (2, 1, 14, 1)}[order[0]]
