from agents.base import write
from agents.continue_ import ContinueSession
from harness import commands, prompts, texts
from samples import check_recorded, needs_samples, scanned


def test_a_fork_is_known_by_the_calls_that_it_copied(machine):
    original = (
        ContinueSession(machine.home).prompt("Spray.").shell("spray", "done").say("Sprayed.").save()
    )
    fork = ContinueSession(machine.home, start=original.now)
    fork.steps = list(original.steps)
    fork.turn("Rinse.", "Rinsed.").save()
    machine.scan("-p", "continue")
    shown = machine.json("show", fork.id)
    assert (shown["session"]["parent_id"], shown["session"]["tokens"]["output"]) == (original.id, 7)
    assert (prompts(shown["events"]), shown["session"]["started_at"][:19]) == (
        ["Rinse."],
        "2026-03-02T09:00:03",
    )


def test_calls_that_the_model_numbered_make_no_fork(machine):
    for command in ("spray", "rinse"):
        session = ContinueSession(machine.home).prompt("Go on.").shell(command, "done").say("Done.")
        session.steps[1].id = "functions.run_terminal_command:0"
        session.save()
    machine.scan("-p", "continue")
    assert [prompts(machine.events(session)) for session in machine.sessions()] == [["Go on."]] * 2
    assert not any(session["parent_id"] for session in machine.sessions().values())


def test_an_editors_session(machine):
    call = {
        "id": "1",
        "function": {"name": "builtin_run_terminal_command", "arguments": '{"command": "hoe"}'},
    }
    state = {
        "toolCall": call,
        "status": "done",
        "output": [{"content": "", "status": "Command failed with exit code 2"}],
    }
    read = {"id": "2", "function": {"name": "read_file", "arguments": "{}"}}
    history = [
        {
            "message": {"role": "user", "content": "Hoe."},
            "contextItems": [{"name": "a.py", "content": "its body"}],
        },
        {
            "message": {"role": "assistant", "content": ""},
            "toolCallState": state,
            "reasoning": {"text": "Hm."},
        },
        {"message": {"role": "assistant", "content": "", "toolCalls": [read]}},
        {"message": {"role": "tool", "toolCallId": "2", "content": "pass"}},
    ]
    session = ContinueSession(machine.home)
    write(
        session.path,
        {"history": history, "workspaceDirectory": "file:///c%3A/w", "usage": {"promptTokens": 9}},
    )
    machine.scan("-p", "continue")
    shown = machine.json("show", session.id)
    events = shown["events"]
    assert (shown["session"]["cwd"], shown["session"]["tokens"]["input"]) == ("C:\\w", 9)
    assert (commands(events), texts(events, "tool_result")) == ([("hoe", 2)], ["", "pass"])
    assert (texts(events, origin="injected"), texts(events, "thinking")) == (["its body"], ["Hm."])


@needs_samples
def test_recorded_sample(machine):
    check_recorded(machine, "continue/real-1.5.47")
    [session] = machine.sessions().values()
    assert (session["model"], session["tokens"]["input"], session["tokens"]["output"]) == (
        "scripted",
        8400,
        280,
    )


@needs_samples
def test_sample_with_a_call_only_in_its_state(machine):
    [session] = scanned(machine, "continue/registry").values()
    events = machine.events(session["id"])
    assert [event["kind"] for event in events] == ["user", "assistant", "tool_call", "tool_result"]
    assert (events[2]["tool"]["paths"], session["started_at"][:10]) == (
        [f"{session['cwd']}/retry.go"],
        "2026-08-02",
    )
