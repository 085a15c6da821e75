import pytest
from agents.base import json_lines, write
from agents.copilot import CopilotChat, CopilotChatLog, CopilotEvents
from harness import commands, edited, prompts, texts
from samples import check_recorded, needs_samples, scanned


@pytest.mark.parametrize("runs_in_last_total", [1, 2])
def test_shutdown_totals_count_once_whether_or_not_they_are_cumulative(machine, runs_in_last_total):
    session = CopilotEvents(machine.home)
    for runs in (1, runs_in_last_total):
        usage = {"inputTokens": 100 * runs, "cacheReadTokens": 60 * runs, "outputTokens": 9 * runs}
        session.event("session.resume").prompt("Weigh them.").event(
            "assistant.message", content="Ten.", outputTokens=5
        )
        session.event(
            "session.shutdown", modelMetrics={"m": {"requests": {"count": runs}, "usage": usage}}
        )
        session.save().collect(machine)
    assert machine.session(session.id)["tokens"] == {
        "input": 80,
        "cache_read": 120,
        "cache_write": 0,
        "output": 18,
    }


def test_three_generations_of_the_cli_are_one_session(machine):
    session = CopilotEvents(machine.home).turn("Weigh them.").save()
    asked = (
        "<current_datetime>noon</current_datetime>\n\nWeigh them.\n\n<reminder>Be brief.</reminder>"
    )
    chat = [{"role": "user", "content": asked}, {"role": "assistant", "content": "Done."}]
    first = machine.home / f".copilot/history-session-state/session_{session.native_id}_17.json"
    write(first, {"sessionId": session.native_id, "chatMessages": chat})
    session.path.unlink(), session.collect(machine)
    assert prompts(machine.events(session.id)) == ["Weigh them."]
    session.save().path.rename(session.path.parent.with_suffix(".jsonl"))
    write(
        session.path.with_name("workspace.yaml"),
        "name: 'Anne''s: harvest\r\n  weights'\r\nuser_named: true\r\n",
    )
    session.turn("Box them.").save().collect(machine)
    assert [one["title"] for one in machine.sessions().values()] == ["Anne's: harvest weights"]
    assert prompts(machine.events(session.id)) == ["Weigh them.", "Box them."]


def test_a_chat_log_with_an_undone_request_and_tools_known_only_as_shown(machine):
    chat = CopilotChatLog(machine.home).turn("Weigh them.").turn("Eat them.").save()
    CopilotChat(machine.home, native_id=chat.native_id).turn("Weigh them.").save()
    terminal = {"command": "box", "terminalCommandState": {"exitCode": 2}}
    response = [
        {"value": "See "},
        {"kind": "inlineReference", "inlineReference": {"path": "/work/orchard/box.py"}},
        {
            "kind": "toolInvocationSerialized",
            "toolId": "run_in_terminal",
            "toolSpecificData": terminal,
        },
        {
            "kind": "textEditGroup",
            "uri": {"path": "/work/orchard/box.py"},
            "edits": [[{"text": "SIZE = 2"}]],
        },
    ]
    result = {
        "errorDetails": {"message": "Rate limited."},
        "metadata": {"promptTokens": 50, "outputTokens": 4},
    }
    request = {
        "requestId": "r",
        "message": "Box them.",
        "modelId": "copilot/m",
        "response": response,
        "result": result,
    }
    patches = [
        {"kind": 2, "k": ["requests"], "i": 1, "v": [request]},
        {"kind": 1, "k": ["requests", 7, "x"], "v": 1},
    ]
    write(chat.path, chat.encoded() + json_lines(patches))
    assert len(chat.collect(machine, status=3)["problems"]) == 1
    [session], events = machine.sessions().values(), machine.events(chat.id)
    assert (prompts(events), prompts(events, abandoned=True)) == (
        ["Weigh them.", "Box them."],
        ["Eat them."],
    )
    assert (commands(events), edited(events)) == ([("box", 2)], ["/work/orchard/box.py"])
    assert (texts(events, "assistant")[-1], texts(events, "system")) == (
        "See /work/orchard/box.py",
        ["Rate limited."],
    )
    assert (session["model"], session["tokens"]["input"], session["tokens"]["output"]) == (
        "m",
        50,
        4,
    )


@needs_samples
def test_the_recorded_sample(machine):
    check_recorded(machine, "copilot/real-1.0.102")
    assert [(s["tokens"]["input"], s["tokens"]["output"]) for s in machine.sessions().values()] == [
        (7200, 240)
    ]


@needs_samples
def test_the_cli_samples(machine):
    sessions = scanned(machine, "copilot/cli")
    small = sessions["copilot:copilot_stage0_small"]
    assert sorted(session["relation"] or "" for session in sessions.values()) == [
        "",
        "",
        "",
        "",
        "subagent",
    ]
    assert (small["model"], small["cwd"]) == ("gpt-5-mini", "/tmp/repo")
    assert (
        commands(machine.events(small["id"]))
        == commands(machine.events("copilot:aaaabbbb"))
        == [("ls", None)]
    )


@needs_samples
def test_the_editor_samples(machine):
    log, transcript = (session for _, session in sorted(scanned(machine, "copilot/vscode").items()))
    assert (log["title"], log["cwd"], transcript["cwd"]) == (
        "fix the retry loop",
        *["/tmp/registry-demo"] * 2,
    )
    assert [event["kind"] for event in machine.events(log["id"])] == ["user", "assistant"]
    assert [e["kind"] for e in machine.events(transcript["id"])] == [
        "user",
        "assistant",
        "tool_call",
        "tool_result",
    ]
    assert machine.hits("someone") == []
