import shutil

import pytest
from continuity.workbench import Project
from harness import Machine

from faults.histories import WORDS, Histories
from faults.outcome import outcome


@pytest.fixture(scope="session")
def _prepared(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("prepared"), "inline")
    histories = Histories(machine.home, bulk=4)
    machine.scan()
    histories.go_on()
    machine.scan()
    Project(machine).run("board", "post", "Mind the frost.", env={"USER": "ada"})
    return machine, outcome(machine, WORDS)


@pytest.fixture
def archive(machine, _prepared):
    """A copy of a scanned archive. The agents' files are shared, so they must not be changed."""
    original, machine.clean = _prepared
    shutil.copytree(original.data, machine.data)
    machine.env["HOME"], machine.home = str(original.home), original.home
    return machine
