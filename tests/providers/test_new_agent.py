"""An agent is added by new files alone. tests/toy_agent holds those of one with every ability."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from agents.base import write
from continuity.workbench import Project
from harness import ROOT, Machine, prompts
from inside.hooking import GOAL, UNHURRIED, worked

from continuity_service.port import writers
from threadline import agents
from threadline.system import agent_modules

TOY = ROOT / "tests/toy_agent"
PACKAGES = ("threadline", "ingest_worker", "search_service", "continuity_service", "gateway_cli")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the project, with the toy's files added."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in (*PACKAGES, "tests"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "pyproject.toml", copy)
    for file in TOY.rglob("*.py"):
        assert file.name == "toy.py" and not (copy / file.relative_to(TOY)).exists()
        shutil.copy(file, copy / file.relative_to(TOY))
    return copy


@pytest.mark.slow
def test_a_new_agent_has_every_ability(checkout, tmp_path):
    machine = Machine(tmp_path, "no-daemon")
    project = Project(machine)
    home, work = machine.home / "moved toy", project.path
    machine.env |= {"PYTHONPATH": str(checkout), "TOY_HOME": str(home), **UNHURRIED}
    write(home / "settings.json", '{"model": "tiny", /* short */ "keepDays": 10}')
    source = worked(project)

    ported = machine.json("port", source.id, "--to", "toy")
    [chat] = (home / "chats").iterdir()
    assert ported["resume"] == ["toy", "--resume", chat.stem]
    assert json.loads(chat.read_bytes().splitlines()[0])["model"] == "tiny"
    copied = prompts(machine.events(ported["session_id"]), inherited=True)
    assert GOAL in copied[0]

    content = chat.read_bytes()
    chat.unlink()
    machine.run("restore", ported["session_id"])
    assert chat.read_bytes() == content

    assert "toy" in [one["agent"] for one in machine.json("integrate", "install")["agents"]]
    [status] = machine.json("integrate", "status", "toy")["agents"]
    assert {status["skill"], status["mcp"], status["hooks"]} == {"installed"}
    sent = json.dumps({"session_id": "new", "cwd": str(work)})
    assert GOAL in json.loads(machine.run("hook", "toy", "start", stdin=sent).out)["whisper"]

    machine.run("board", "post", "Mind the frost.", env={"TOY_SESSION": "seven"}, cwd=work)
    assert "toy:seven" in machine.run("board", "read", "--json", cwd=work).out

    old = chat.with_name("old.jsonl")
    old.write_bytes(content)
    os.utime(old, (time.time() - 5 * 86_400,) * 2)
    assert "toy will delete 1 session" in machine.run("doctor", "--json", status=1).out


@pytest.mark.slow
def test_the_shared_suites_find_a_new_agent(checkout, tmp_path):
    suites = ["providers/test_contract.py", "porting/test_targets.py", "porting/test_api_rules.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "-k", "toy or has_a_writer", *suites],
        cwd=checkout / "tests",
        env={**os.environ, "PYTHONPATH": str(checkout), "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=140,
    )
    assert done.returncode == 0, done.stdout
    for suite in suites:
        assert re.search(rf"{suite}::\w+\[(toy|ToyChat)\] PASSED", done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("check", [["mypy"], ["lint-imports", "--no-cache"]], ids=" ".join)
def test_a_new_agent_passes_the_projects_checks(checkout, check):
    program = Path(sys.executable).with_name(check[0])
    env = {**os.environ, "PYTHONPATH": str(checkout)}
    done = subprocess.run([program, *check[1:]], cwd=checkout, env=env, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_the_packages_agree_on_the_agents():
    assert sorted(agents.names()) == list(agent_modules.names("threadline.agents"))
    assert set(agent_modules.names(writers.__name__)) == set(agents.port_targets())
    assert set(agent_modules.names("gateway_cli.agents")) <= set(agents.names())


def test_the_stated_orders_hold():
    assert agents.names()[:3] == ["claude", "codex", "aider"]
    assert list(agents.launchable())[:5] == ["claude", "codex", "opencode", "gemini", "copilot"]


def test_reading_a_hooks_input_imports_only_its_agent():
    script = (
        "import sys; from gateway_cli.hooks import dialects;"
        " dialects.read(b'{}', 'gemini', 'turn').output('text');"
        " print(*(name for name in sys.modules if '.agents.' in name or '.editors' in name))"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert imported.split() == ["gateway_cli.agents.gemini"]
