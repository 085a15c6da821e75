import json
from datetime import timedelta

import pytest
from agents.base import START, write
from agents.opencode import OpenCodeProjectTree, OpenCodeTables1, OpenCodeTables2, OpenCodeTree
from harness import commands, prompts, texts
from samples import SAMPLES, check_recorded, needs_samples, scanned


def test_four_generations_are_one_session_and_the_latest_copy_wins(machine):
    oldest = OpenCodeProjectTree(machine.home).turn("Graft the plum.").save()
    machine.scan("-p", "opencode")
    assert prompts(machine.events(oldest.id)) == ["Graft the plum."]
    tree, first, second = (
        store(machine.home, native_id=oldest.native_id).turn("Graft the plum.")
        for store in (OpenCodeTree, OpenCodeTables1, OpenCodeTables2)
    )
    for copy in (tree, first, second.turn("Wrap the graft.")):
        copy.save()
    machine.scan("-p", "opencode")
    assert prompts(machine.events(oldest.id)) == ["Graft the plum.", "Wrap the graft."]
    first.turn("Wrap the graft.").turn("Back in the old version.").save()
    machine.scan("-p", "opencode")
    assert prompts(machine.events(oldest.id)) == [
        "Graft the plum.",
        "Wrap the graft.",
        "Back in the old version.",
    ]
    assert [session["tokens"]["output"] for session in machine.sessions().values()] == [21]


def test_a_call_that_ends_in_place_an_undo_and_a_fork_without_a_link(machine):
    session = OpenCodeTables1(machine.home).turn("Graft the plum.").prompt("Check the tape.")
    state = {"status": "running", "input": {"command": "tape"}}
    call = {"type": "tool", "callID": "c", "tool": "bash", "state": state}
    session.step("raw", info={"role": "assistant"}, parts=[call]).save()
    machine.scan("-p", "opencode")
    state |= {"status": "completed", "output": "torn", "metadata": {"exit": 2}}
    assert session.save().collect(machine)["updated"] == 1
    session.revert = {"messageID": f"msg_{session.steps[2].id}_0"}
    fork = OpenCodeTables1(machine.home).turn("Graft the plum.").turn("Use wax.")
    fork.start = START + timedelta(hours=1)
    session.save(), fork.save(), machine.scan("-p", "opencode")
    events, forked = machine.events(session.id), machine.json("show", fork.id)
    assert (commands(events), prompts(events, abandoned=True)) == (
        [("tape", 2)],
        ["Check the tape."],
    )
    assert (forked["session"]["parent_id"], forked["session"]["tokens"]["output"]) == (
        session.id,
        7,
    )
    assert prompts(forked["events"]) == ["Use wax."]


def test_a_named_database_with_the_second_generations_own_messages(machine):
    session = OpenCodeTables2(machine.home)
    session.step(
        "raw",
        type="user",
        data={"text": "See.", "files": [{"mime": "image/png", "name": "leaf.png"}]},
    )
    session.step(
        "raw", type="shell", data={"command": "rake", "exit": 1, "output": {"output": "no rake"}}
    )
    session.step("raw", type="idle", data={}).step("raw", type="assistant", data="{torn")
    session.step(
        "raw", type="assistant", data={"error": {"type": "api", "message": "Overloaded."}}
    ).save()
    moved = session.path.rename(machine.home / "mine.db")
    [problem] = machine.scan("-p", "opencode", env={"OPENCODE_DB": str(moved)}, status=3)[
        "problems"
    ]
    events = machine.events(session.id)
    assert problem["reason"].startswith("record 4:")
    assert (prompts(events), events[0]["attachments"][0]["name"]) == (["See.", "!rake"], "leaf.png")
    assert (commands(events), texts(events, "system")) == ([("rake", 1)], ["Overloaded."])


@needs_samples
def test_the_recorded_sample(machine):
    events = check_recorded(machine, "opencode/real-1.19.5")
    assert len(texts(events, "thinking")) == 2
    assert [session["tokens"]["input"] for session in machine.sessions().values()] == [8400]


@needs_samples
def test_the_tree_sample(machine):
    sessions = scanned(machine, "opencode/json-tree")
    small = sessions["opencode:s_stage0_small"]
    assert (small["title"], small["cwd"]) == ("OpenCode Small", "/tmp/repo")
    assert [[code for _, code in commands(machine.events(key))] for key in sorted(sessions)] == [
        [1],
        [0],
    ]
    assert all(session["model"] for session in sessions.values())


@needs_samples
@pytest.mark.parametrize(("name", "thoughts"), [("sqlite-v1", 0), ("sqlite-v2", 1)])
def test_the_database_samples(machine, name, thoughts):
    [session] = scanned(machine, f"opencode/{name}").values()
    assert (session["cwd"], session["model"]) == ("/workspace/registry-demo", "demo" * thoughts)
    assert [event["kind"] for event in machine.events(session["id"])] == [
        "user",
        *["thinking"] * thoughts,
        "assistant",
    ]


@needs_samples
@pytest.mark.parametrize("name", ["cleanup.json", "tool-calls.json"])
def test_the_exported_samples(machine, name):
    folder = SAMPLES / "opencode/trajectory"
    write(
        machine.home / ".local/share/opencode/exports" / name,
        (folder / "exports" / name).read_bytes(),
    )
    meta, *records = json.loads((folder / "expected" / name).read_text("utf-8"))["records"]
    machine.scan("-p", "opencode")
    [session] = machine.sessions().values()
    assert (session["cwd"], session["model"]) == (meta["cwd"], meta["model"])
    for event, record in zip(machine.events(session["id"]), records, strict=True):
        assert event["at"][:19] == record["timestamp"][:19]
        assert (
            event["text"] == record["content"]
            or event["tool"]["call_id"] == record["tool_calls"][0]["id"]
        )
        assert "ok" not in record or event["tool"]["is_error"] != record["ok"]
