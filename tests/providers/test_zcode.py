from agents.base import write
from agents.zcode import ZCodeTables
from harness import commands, prompts, texts
from samples import needs_samples, scanned


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def test_a_rewind_and_a_rename_change_only_the_sessions_row(machine):
    session = (
        ZCodeTables(machine.home)
        .turn("Net the cherries.")
        .turn("Use foil.")
        .turn("Use a kite.")
        .save()
    )
    session.collect(machine)
    ids = [f"msg_{step.id}_0" for step in session.steps]
    session.revert, session.title = (
        {"keptMessageIDs": ids[:2], "branchCutAfterMessageID": ids[3]},
        "Birds",
    )
    session.columns["title_source"] = "custom"
    session.save().collect(machine)
    shown = machine.json("show", session.id)
    assert (shown["session"]["title"], prompts(shown["events"], abandoned=True)) == (
        "Birds",
        ["Use foil."],
    )
    assert prompts(shown["events"]) == ["Net the cherries.", "Use a kite."]
    session.columns["time_deleted"] = 1
    assert session.save().collect(machine)["missing"] == 1


def test_a_fork_with_old_injections_reordered_blocks_and_spilled_output(machine):
    parent, fork = (
        ZCodeTables(machine.home).turn("Net the cherries.").save(),
        ZCodeTables(machine.home),
    )
    fork.columns |= {"task_type": "fork", "parent_id": parent.native_id}
    fork.step(
        "raw",
        info={"role": "user", "metadata": {"forkOrigin": {"id": "x"}}},
        parts=[text("Net the cherries.")],
    )
    by_plugin = {"metadata": {"conversationInputIntent": {"source": {"kind": "pluginUi"}}}}
    for marks in ({"source": "todo_reminder"}, {"visibility": "model-only"}, by_plugin):
        fork.step("raw", info={"role": "user"} | marks, parts=[text("Not typed.")])
    stored = {"serialization": {"truncated": True, "artifactPath": "C:\\elsewhere\\long.json"}}
    state = {
        "status": "completed",
        "input": {"command": "count"},
        "output": "<persisted-output>",
        "metadata": stored,
    }
    call = {"type": "tool", "callID": "c", "tool": "Bash", "state": state, "blockIndex": 1}
    reply = {"role": "assistant", "modelID": "stale", "modelId": "fresh"}
    fork.prompt("Count.").step(
        "raw", info=reply, parts=[call, text("Counting.", blockIndex=0)]
    ).save()
    write(machine.home / f".zcode/cli/artifacts/{fork.native_id}/long.json", "nine hundred")
    fork.collect(machine)
    session, events = machine.session(fork.id), machine.events(fork.id)
    assert (session["parent_id"], session["relation"], session["model"]) == (
        parent.id,
        "fork",
        "fresh",
    )
    assert (prompts(events), prompts(events, inherited=True)) == (["Count."], ["Net the cherries."])
    assert texts(events)[-3:] == ["Counting.", "count", "nine hundred"]


@needs_samples
def test_the_sample(machine):
    session = scanned(machine, "zcode/sessionflow-seed")["zcode:sess_z1"]
    events = machine.events(session["id"])
    assert (session["title"], session["cwd"], session["model"]) == (
        "zcode title",
        "E:/proj/demo",
        "m",
    )
    # Its 200 tokens of input include the 20 from the cache.
    assert session["tokens"] == {"input": 180, "cache_read": 20, "cache_write": 0, "output": 60}
    assert (len(prompts(events)), len(texts(events, "thinking")), commands(events)) == (
        1,
        1,
        [("ls", 0)],
    )
