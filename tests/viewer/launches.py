"""Starts viewers, for the tests that change the archive or restart the viewer."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from continuity.workbench import Project
from harness import Machine


@contextmanager
def launched(machine, *arguments, port=0):
    with machine.popen("ui", "--no-open", "--port", str(port), "--json", *arguments) as process:
        try:
            viewer = SimpleNamespace(**json.loads(process.stdout.readline()))
            viewer.origin = f"http://127.0.0.1:{viewer.port}"
            yield viewer
        finally:
            process.terminate()


@contextmanager
def own_project(folder):
    machine = Machine(folder, "services")
    project = Project(machine)
    machine.scan()
    # Commands in this process, which ask the same services.
    machine.mode = "inline"
    try:
        yield project
    finally:
        machine.mode = "services"
        machine.run("services", "stop")
