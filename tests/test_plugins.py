import re
import tomllib

from agents import ClaudeSession
from agents.base import json_lines, write
from harness import ROOT, Machine, commands


def test_the_documented_plugin_works_and_a_broken_one_stops_nothing(tmp_path):
    page = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/providers.md").read_text(), re.DOTALL)
    )
    [(group, points)] = tomllib.loads(page["toml"])["project"]["entry-points"].items()
    site = tmp_path / "site"
    write(site / "threadline_notebot.py", page["python"])
    write(
        site / "threadline_notebot-1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: threadline-notebot\nVersion: 1",
    )
    write(
        site / "threadline_notebot-1.dist-info/entry_points.txt",
        f"[{group}]\nnotebot = {points['notebot']}\nbroken = absent:Bot",
    )
    machine, installed = Machine(tmp_path, "no-daemon"), {"PYTHONPATH": str(site)}
    line = {
        "id": "1",
        "at": "2026-03-02T09:00:00Z",
        "cwd": "/work",
        "who": "me",
        "text": "List the quinces.",
    }
    lines = json_lines(
        [line, line | {"id": "2", "who": "shell", "command": "ls", "text": "denied", "status": 2}]
    )
    write(machine.home / ".notebot/first.jsonl", lines)
    write(machine.home / "second.jsonl", lines)
    ClaudeSession(machine.home).turn("Hello.").save()

    scanned = machine.scan(env=installed, status=3)
    assert (scanned["added"], [problem["path"] for problem in scanned["problems"]]) == (
        2,
        ["absent:Bot"],
    )
    assert machine.json("import", "second.jsonl", env=installed)["session_ids"] == [
        "notebot:second"
    ]
    assert machine.scan()["problems"] == []
    assert set(machine.found("quinces", "--provider", "notebot")) == {
        "notebot:first",
        "notebot:second",
    }
    assert commands(machine.events("notebot:first")) == [("ls", 2)]
    assert machine.json("search", "quinces")["notices"] == []
