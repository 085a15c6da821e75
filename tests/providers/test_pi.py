from datetime import timedelta

from agents.base import json_lines, write
from agents.pi import PiSession
from harness import commands, prompts, texts
from samples import check_trajectories, needs_samples, scanned


def test_a_branch_is_abandoned_and_taken_up_again(machine):
    session = PiSession(machine.home).turn("Plan the hedge.")
    fork_point, hawthorn = session.tip, session.turn("Hawthorn.").tip
    session.entry("branch_summary", parentId=fork_point, summary="Tried thorns.").turn("Beech.")
    session.save().collect(machine)
    assert prompts(machine.events(session.id), abandoned=True) == ["Hawthorn."]
    session.entry("session_info", parentId=hawthorn, name="Hedging").entry("label", parentId="lost")
    session.prompt('<skill name="dig" location="/s">\nDig deep.\n</skill>\n\nStart now.')
    session.entry(
        "message",
        message={"role": "bashExecution", "command": "false", "output": "", "exitCode": 1},
    )
    session.save().collect(machine)
    events = machine.events(session.id)
    assert prompts(events) == ["Plan the hedge.", "Hawthorn.", "Start now.", "!false"]
    assert (prompts(events, abandoned=True), commands(events)) == (["Beech."], [("false", 1)])
    assert machine.session(session.id)["title"] == "Hedging"


def test_migrating_version_1_changes_nothing_and_a_fork_can_have_any_name(machine):
    old = PiSession(machine.home).turn("Stake the vines.")
    old.version = 1
    old.save().collect(machine)
    before = machine.json("show", old.id)
    old.version = 3
    old.save()
    fork = PiSession(machine.home, start=old.now + timedelta(seconds=1))
    fork.steps, fork.header = list(old.steps), {"parentSession": f"C:\\pi\\{old.path.name}"}
    write(machine.home / "chosen/notes.jsonl", json_lines(fork.turn("Wire them.").entries()))
    old.collect(machine, env={"PI_CODING_AGENT_SESSION_DIR": str(machine.home / "chosen")})
    assert machine.json("show", old.id) == before
    shown = machine.json("show", fork.id)
    assert (shown["session"]["parent_id"], shown["session"]["tokens"]["output"]) == (old.id, 7)
    assert prompts(shown["events"]) == ["Wire them."]


@needs_samples
def test_a_compacted_capture(machine):
    [session] = scanned(machine, "pi/agent-sessions").values()
    events = machine.events(session["id"])
    assert (session["native_id"], session["model"]) == (
        "019e19b4-eb48-746a-aa6b-8dfcfa37954b",
        "pi-fixture-model",
    )
    assert (session["cwd"], session["title"]) == (
        "/tmp/as-agent-fixture/project",
        prompts(events)[0],
    )
    assert [len(texts(events, kind)) for kind in ("user", "assistant", "compaction")] == [2, 2, 2]


@needs_samples
def test_another_readers_answers(machine):
    check_trajectories(machine, "pi/trajectory")
