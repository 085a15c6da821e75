import json

import pytest
from agents import ClaudeSession
from agents.base import write
from agents.exports import ChatGptExport, ClaudeExport, ContinuumSnapshot
from harness import Machine, commands, edited, prompts, texts
from samples import SAMPLES, needs_samples


def node(parent, role, content, at, **fields):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    return {
        "parent": parent,
        "message": {"author": {"role": role}, "content": content, "create_time": at, **fields},
    }


def test_chatgpt_branches_tools_voice_and_citations(machine):
    voice = {
        "content_type": "multimodal_text",
        "parts": [{"content_type": "audio_transcription", "text": "Sum it."}],
    }
    mapping = {
        "ask": node("absent", "user", voice, 1e9),
        "code": node(
            "ask", "assistant", {"content_type": "code", "text": "2+2"}, 1e9 + 3, recipient="python"
        ),
        "out": node("code", "tool", {"content_type": "execution_output", "text": "4"}, 1e9 + 4),
        "say": node(
            "out", "assistant", "Four.【1†source】", 1e9 + 5, metadata={"model_slug": "m1"}
        ),
        "retried": node("ask", "assistant", "Five.", 1e9 + 2),
        "loop": node("loop", "assistant", "In a cycle.", 1e9),
    }
    write(machine.home / "c.json", {"conversations": [{"title": "Sums", "mapping": mapping}]})
    [session] = machine.json("import", "c.json")["session_ids"]
    events = machine.events(session)
    assert texts(events, abandoned=False) == ["Sum it.", "2+2", "4", "Four."]
    assert texts(events, abandoned=True) == ["Five.", "In a cycle."]
    assert [event["tool"]["name"] for event in events if event["tool"]] == ["python", "python"]


def test_claude_retries_and_results_without_ids(machine):
    blocks = [{"type": "tool_use", "name": name, "input": {}} for name in ("a", "b")]
    blocks += [
        {"type": "tool_result", "name": name, "content": f"from {name}"} for name in ("b", "a")
    ]
    chat = [
        {"uuid": "1", "parent_message_uuid": "0", "sender": "human", "text": "Go."},
        {"uuid": "2", "parent_message_uuid": "1", "sender": "assistant", "text": "First try."},
        {"uuid": "3", "parent_message_uuid": "1", "sender": "assistant", "content": blocks},
    ]
    write(
        machine.home / "c.json",
        [{"uuid": "c", "chat_messages": chat}, {"uuid": "empty", "chat_messages": []}],
    )
    assert machine.json("import", "c.json")["session_ids"] == ["claude-export:c"]
    events = machine.events("c")
    assert texts(events, abandoned=True) == ["First try."]
    assert [(event["tool"]["name"], event["text"]) for event in events[-2:]] == [
        ("b", "from b"),
        ("a", "from a"),
    ]


@pytest.mark.parametrize("writer", [ChatGptExport, ClaudeExport])
def test_the_later_export_wins_in_either_order(machine, writer):
    chat = writer(machine.home).turn("First.")
    title = "title" if writer is ChatGptExport else "name"
    write(machine.home / "old.json", [chat.conversation() | {title: "Old"}])
    write(machine.home / "new.json", [chat.turn("Second.").conversation() | {title: "New"}])
    assert [machine.json("import", name)["unchanged"] for name in ("new.json", "old.json")] == [
        0,
        1,
    ]
    assert (machine.session(chat.id)["title"], prompts(machine.events(chat.id))) == (
        "New",
        ["First.", "Second."],
    )


def test_a_cut_off_export_gives_what_is_whole(machine):
    whole, cut = (ChatGptExport(machine.home).turn('Brackets "]}" \\').conversation() for _ in "ab")
    write(machine.home / "c.json", json.dumps([whole, cut])[:-40])
    reply = machine.json("import", "c.json", status=3)
    assert (reply["added"], reply["problems"][0]["reason"]) == (
        1,
        "cannot be read to its end: the JSON is cut off",
    )


def test_a_snapshot_of_a_later_schema_says_so(machine):
    write(
        machine.home / "s.json", ContinuumSnapshot(machine.home).document() | {"schema_version": 2}
    )
    assert "schema 2" in machine.json("import", "s.json", status=3)["problems"][0]["reason"]


def test_opensession_0_2(machine):
    messages = [
        {"role": "user", "content": [{"kind": "text", "text": "List."}]},
        {
            "role": "assistant",
            "content": [{"kind": "toolUse", "id": "c", "name": "bash", "input": {"command": "ls"}}],
        },
        {
            "role": "tool",
            "content": [
                {"kind": "toolResult", "toolUseId": "c", "content": "Exit code 2", "isError": True}
            ],
        },
    ]
    write(machine.home / "old.json", {"openSession": "0.2", "id": "s", "messages": messages})
    events = machine.events(machine.json("import", "old.json")["session_ids"][0])
    assert (prompts(events), commands(events)) == (["List."], [("ls", 2)])


def test_opensession_is_the_way_back_out(machine, tmp_path):
    session = ClaudeSession(machine.home).inject("Rules.").prompt("Graft the medlar.").think("Hm.")
    session.shell("make", "no wax", 4).edit("a.py", "x", "y").say("Grafted.").compact(
        "So far."
    ).turn("More.").save()
    machine.scan()
    path = tmp_path / "out.opensession.json"
    machine.run("export", session.id, "--out", path)
    assert next(iter(json.loads(path.read_bytes()))) == "open_session"
    elsewhere = Machine(tmp_path / "elsewhere", "inline")
    [copy] = elsewhere.json("import", path)["session_ids"]
    before, after = machine.events(session.id), elsewhere.events(copy)
    for view in (
        prompts,
        commands,
        edited,
        lambda events: [(e["kind"], e["origin"], e["text"], e["at"]) for e in events],
    ):
        assert view(after) == view(before)
    assert elsewhere.session(copy)["tokens"] == machine.session(session.id)["tokens"]
    machine.run("import", path)
    assert (machine.session(copy)["parent_id"], machine.found("medlar")) == (
        session.id,
        [session.id],
    )


@needs_samples
@pytest.mark.parametrize("name", ["chatgpt-export", "claude-export"])
def test_the_account_samples(machine, name):
    expected = json.loads(
        (SAMPLES / name / "minimal/expected/all-conversations.json").read_text("utf-8")
    )
    shown = [
        machine.json("show", one)
        for one in machine.json("import", SAMPLES / name / "minimal")["session_ids"]
    ]
    assert {
        one["session"]["title"]: [(e["kind"], e["text"], e["at"]) for e in one["events"]]
        for one in shown
    } == {
        one["title"]: [(m["role"], m["content"], m["timestamp"]) for m in one["messages"]]
        for one in expected["conversations"]
    }
    assert machine.json("import", SAMPLES / name / "doc-example")["session_ids"] == [f"{name}:c1"]
    middle = ["thinking", "tool_call", "tool_result"] * (name == "claude-export")
    assert [event["kind"] for event in machine.events(f"{name}:c1")] == [
        "user",
        *middle,
        "assistant",
    ]


@needs_samples
def test_the_interchange_samples(machine):
    [snapshot] = machine.json("import", SAMPLES / "continuum-snapshot/synthetic")["session_ids"]
    assert [event["kind"] for event in machine.events(snapshot)] == ["user", "assistant", "user"]
    assert [hit["seq"] for hit in machine.hits("数据库锁", "--session", snapshot)] == [0]
    assert machine.json("import", SAMPLES / "opensession/doc-example")["session_ids"] == [
        "opensession:s1"
    ]
    events = machine.events("s1")
    assert (prompts(events), commands(events), events[-1]["text"]) == (
        ["list files"],
        [("ls", None)],
        "a.py",
    )
