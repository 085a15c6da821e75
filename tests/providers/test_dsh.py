from datetime import timedelta

from agents.dsh import DshFormat0Session, DshSession, text
from harness import commands, edited, prompts, texts
from samples import needs_samples, own, scanned


def test_an_upgraded_log_is_the_same_session_and_a_newer_format_is_named(machine):
    old = DshFormat0Session(machine.home, native_id="pear~0020~68A8").turn("Graft the pear.").save()
    machine.scan("-p", "dsh")
    new = (
        DshSession(machine.home, native_id=old.native_id)
        .turn("Graft the pear.")
        .turn("Tie it.", "Tied.")
    )
    new.version, new.ending = 10, ".v10.jsonl.zstd"
    new.event("session/title", {"title": "Grafting", "source": {"kind": "provider"}}).save()
    [problem] = machine.scan("-p", "dsh")["problems"]
    assert "format 10 is newer" in problem["reason"]
    [session] = machine.sessions().values()
    assert (session["id"], session["title"], session["tokens"]["output"]) == (
        "dsh:pear 梨",
        "Grafting",
        14,
    )
    assert texts(machine.events(session["id"])) == ["Graft the pear.", "Done.", "Tie it.", "Tied."]


def test_a_fork_of_a_fork_inherits_both_seeds_and_indirect_commands_have_exit_codes(machine):
    fork = (
        DshSession(machine.home)
        .turn("First.")
        .event("session/end-seed", {"inherited": True})
        .turn("Second.")
    )
    fork.start, fork.header = (
        fork.now + timedelta(seconds=0.5),
        {"parentSession": "gone", "isSeeded": True},
    )
    fork.event("session/end-seed", {"inherited": True}).turn("Third.").event("session/end-seed", {})
    inner = {"subCallId": "inner", "name": "bash", "arguments": {"command": "make"}}
    fork.event("tool/ptc-dispatch", inner | {"content": text("oops\n[exit code: 2]")})
    fork.shell("sleep 99", "[timed out after 5ms]").shell("serve", "started background job 1")
    fork.event("job/settled", {"toolCall": {"callId": fork.steps[-1].id}, "detail": "exit code: 9"})
    fork.save().collect(machine)
    session, events = machine.session(fork.id), machine.events(fork.id)
    # With the parent absent, what it spent counts for the fork.
    assert (session["parent_id"], session["relation"], session["tokens"]["output"]) == (
        "dsh:gone",
        "fork",
        21,
    )
    assert (prompts(events, inherited=True), prompts(events)) == (["First.", "Second."], ["Third."])
    assert commands(events) == [("make", 2), ("sleep 99", None), ("serve", 9)]


@needs_samples
def test_the_recorded_format_0(machine):
    sessions = {
        session["title"]: session for session in scanned(machine, "dsh/real-0.1.0-rc.8").values()
    }
    fix, child = sessions["Fix retry limit"], sessions["Count files"]
    events = machine.events(fix["id"])
    assert (len(sessions), fix["model"]) == (3, "deepseek-v4-flash")
    assert fix["tokens"] == {"input": 2400, "cache_read": 1600, "cache_write": 0, "output": 200}
    assert [
        len(found)
        for found in (prompts(events), texts(events, "thinking"), texts(events, "tool_call"))
    ] == [1, 1, 3]
    assert (commands(events)[0][1], edited(events)) == (3, ["/home/dev/demo/retry.py"])
    assert (child["parent_id"], child["relation"]) == (
        sessions["Survey the repository"]["id"],
        "subagent",
    )
    assert prompts(machine.events(child["id"])) == []


@needs_samples
def test_the_vendors_format_4(machine):
    [session] = scanned(machine, "dsh/format-4-excerpt").values()
    events = machine.events(session["id"])
    assert (prompts(events)[0][:20], texts(events, "assistant")[-1]) == (
        session["title"][:20],
        "DONE",
    )
    assert commands(events) == [("echo TERMINAL_OK", 0)]
    assert session["tokens"] == {"input": 3045, "cache_read": 2816, "cache_write": 0, "output": 115}


@needs_samples
def test_the_vendors_fork_and_compaction(machine):
    parent, child, compacted = (
        own(machine, name) for name in sorted(scanned(machine, "dsh/vendor-snapshots"))
    )
    assert (len(prompts(parent)), texts(parent, "assistant")[-1]) == (2, "PARENT_DONE")
    assert (len(texts(child, "user", origin="agent")), texts(child, "assistant")) == (
        1,
        ["MARMALADE"],
    )
    assert (len(prompts(compacted)), len(texts(compacted, "compaction"))) == (1, 1)
