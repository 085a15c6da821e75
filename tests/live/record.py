"""What `make record` runs in isolation: plays the script to each agent and keeps what it saved."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
import recordings

from live.desk import Desk
from live.dumping import dump
from live.recorded_agents import ENVIRONMENT, OPTIONS, STORES, calls
from live.story import CHOSEN, name_of


@pytest.fixture
def folder():
    folder = Path(recordings.DESK)
    folder.mkdir(mode=0o700)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("driver", CHOSEN, ids=name_of)
def test_record(folder, driver):
    with closing(Desk(folder, [driver])) as desk:
        desk.env |= ENVIRONMENT.get(driver.name, {})
        desk.commit(recordings.FILES)
        options, answer = OPTIONS.get(driver.name, ()), recordings.ANSWER
        turn = desk.ask(driver, recordings.PROMPT, *calls(driver), options=options, answer=answer)
    # The tests take the script for the truth, so the agent must have carried all of it out.
    assert recordings.PASSING_OUTPUT in turn.last
    assert recordings.FAILING_OUTPUT in turn.last
    edited = (desk.repository / recordings.EDITED).read_text("utf-8")
    assert edited == f"{recordings.NEW}\n", turn.last[-3000:]

    files = {}
    for pattern in STORES[driver.name]:
        for path in sorted(filter(Path.is_file, desk.home.glob(pattern))):
            files[path.relative_to(desk.home).as_posix()] = dump(path)
    assert files
    recording = recordings.pack(f"{driver.package} {driver.version}", files)
    recordings.path_of(driver.name).write_bytes(recording.encode())
