from agents.base import write
from agents.grok import GrokChatSession, GrokSession, text
from harness import commands, edited, prompts, texts
from samples import needs_samples, own, scanned


def test_a_log_takes_over_from_the_chat_and_chunks_join_across_scans(machine):
    chat = GrokChatSession(machine.home).turn("Thin the apples.").save()
    chat.collect(machine)
    log = (
        GrokSession(machine.home, native_id=chat.native_id)
        .turn("Thin the apples.")
        .prompt("How many?")
    )
    log.update("agent_message_chunk", content=text("About ")).save().collect(machine)
    log.update("agent_message_chunk", content=text("forty.")).save().collect(machine)
    assert texts(machine.events(chat.id)) == [
        "Thin the apples.",
        "Done.",
        "How many?",
        "About forty.",
    ]
    assert machine.found("forty") == [chat.id]


def test_a_rewind_a_fork_whose_original_is_gone_and_cut_output(machine):
    original = GrokSession(machine.home).turn("Net the cherries.")
    fork = GrokSession(machine.home, start=original.now)
    fork.steps = original.steps
    fork.summary = {
        "parent_session_id": original.native_id,
        "generated_title": "Birds",
        "title_is_manual": True,
    }
    fork.turn("Use tinsel.").update("rewind_marker", target_prompt_index=1).turn("Use a kite.")
    fork.update(
        "tool_call", toolCallId="c1", title="run_terminal_command", rawInput={"command": "count"}
    )
    fork.update(
        "tool_call_update",
        toolCallId="c1",
        status="completed",
        rawOutput={"exit_code": 1, "truncated": True},
    )
    write(fork.path.parent / "terminal/c1.log", "nine starlings")
    write(fork.path.parent / "summary.json.lock", "held-by-grok")
    fork.save().collect(machine)
    session, events = machine.session(fork.id), machine.events(fork.id)
    assert (session["parent_id"], session["title"], session["tokens"]["output"]) == (
        original.id,
        "Birds",
        21,
    )
    assert prompts(events, inherited=True) == ["Net the cherries."]
    assert (prompts(events, abandoned=True), prompts(events)) == (["Use tinsel."], ["Use a kite."])
    assert texts(events, "tool_result") == ["nine starlings"]
    assert b"held-by-grok" not in machine.stored_bytes()


@needs_samples
def test_the_recorded_fork_compaction_and_sub_agent(machine):
    sessions = scanned(machine, "grok/real-1.0.41-fork-compact")
    first, fork, parent, child = (sessions[name] for name in sorted(sessions))
    events = machine.events(first["id"])
    assert (first["title"], first["branch"], first["model"]) == (
        "Fix retry limit",
        "fix/retry",
        "demo-model",
    )
    assert first["tokens"] == {"input": 3600, "cache_read": 2400, "cache_write": 0, "output": 300}
    assert (len(prompts(events)), len(texts(events, "tool_call")), commands(events)[0][1]) == (
        3,
        4,
        3,
    )
    assert edited(events) == ["/home/dev/demo/retry.py", "/home/dev/demo/notes.txt"]
    [summary] = texts(events, "compaction")
    assert summary.startswith("1. ")
    assert (fork["parent_id"], fork["relation"], len(prompts(own(machine, fork["id"])))) == (
        first["id"],
        "fork",
        1,
    )
    assert fork["tokens"] == {"input": 600, "cache_read": 400, "cache_write": 0, "output": 50}
    assert (child["parent_id"], child["relation"], child["parent_call_id"]) == (
        parent["id"],
        "subagent",
        "call_11_0",
    )
    assert prompts(machine.events(child["id"])) == []
    assert parent["tokens"]["output"] + child["tokens"]["output"] == 3 * 50


@needs_samples
def test_sessions_without_a_log(machine):
    sessions = scanned(machine, "grok/agentsview-goldens")
    new, old = sorted(sessions)
    assert (sessions[new]["cwd"], sessions[new]["relation"]) == (
        "/workspace/grok-worktrees/parser-audit",
        "fork",
    )
    assert (sessions[new]["title"], sessions[old]["model"]) == (
        "Audit Grok compatibility",
        "grok-4.5",
    )
    for name, typed, calls in (
        (new, 2, ["ws_1", "call_1", "call_1"]),
        (old, 1, ["call_1", "call_1"]),
    ):
        events = machine.events(name)
        assert (len(prompts(events)), len(texts(events, "thinking"))) == (typed, 1)
        assert [event["tool"]["call_id"] for event in events if event["tool"]] == calls
