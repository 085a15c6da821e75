import os

from agents.amp import AmpThread
from agents.base import START, write
from harness import commands, prompts, texts
from samples import needs_samples, scanned


def test_runs_usage_and_the_threads_that_are_on_the_server(machine):
    def run(call_id, **fields):
        return {"type": "tool_result", "toolUseID": call_id, "run": fields}

    calls = [
        {"type": "tool_use", "id": name, "name": "Bash", "input": {"cmd": name}} for name in "abc"
    ]
    runs = [
        run("a", status="done", result={"output": "killed", "exitCode": -1}),
        run("b", status="error", error={"message": "no shell"}),
        run("c", status="in-progress"),
    ]
    by_hand = {
        "args": {"cmd": "d"},
        "toolRun": {"status": "done", "result": {"output": "oops", "exitCode": 1}},
    }
    messages = [
        {
            "role": "assistant",
            "content": calls,
            "usage": {"model": "gpt-9", "cacheCreationInputTokens": 50},
        },
        {"role": "user", "content": runs},
        {"role": "info", "content": [{"type": "manual_bash_invocation", **by_hand}]},
    ]
    thread = AmpThread(machine.home)
    write(
        thread.path, {"messages": messages, "usageLedger": {"events": [{"tokens": {"input": 50}}]}}
    )
    os.utime(thread.path, (START.timestamp(),) * 2)
    [note] = machine.scan("-p", "amp")["problems"]
    events, tokens = machine.events(thread.id), machine.session(thread.id)["tokens"]
    assert "amp threads export" in note["reason"]
    assert commands(events) == [("a", None), ("b", None), ("c", None), ("d", 1)]
    assert (texts(events, "tool_result"), prompts(events)) == (["killed", "no shell", "oops"], [])
    assert (tokens["input"], tokens["cache_write"]) == (50, 0)


@needs_samples
def test_samples(machine):
    scanned(machine, "amp/doc-example")
    sessions = scanned(machine, "amp/ledger")
    documented, ledger = sessions["amp:T-0001"], sessions["amp:test-thread-1"]
    assert (documented["cwd"], commands(machine.events("amp:T-0001"))) == ("/w", [("ls", 0)])
    assert (ledger["model"], "login form" in ledger["title"]) == ("claude-sonnet-4-20250514", True)
    assert (ledger["tokens"]["input"], ledger["tokens"]["output"]) == (1000, 965)
    edge = machine.events("amp:test-thread-edge")
    assert (len(prompts(edge)), len(texts(edge, "assistant"))) == (2, 1)
