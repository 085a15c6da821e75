"""Histories that the real Claude Code and Codex wrote."""

import json
from pathlib import Path

import pytest
from harness import commands, edited, last_todos, prompts, texts
from samples import SAMPLES, needs_samples, own, scanned

pytestmark = needs_samples


@pytest.mark.parametrize("name", ["claude/real-2.1.358", "codex/real-0.177.3"])
def test_the_current_versions_give_their_recorded_answers(machine, name):
    sessions, truth = (
        scanned(machine, name),
        json.loads((SAMPLES / name / "expected.json").read_text("utf-8")),
    )
    agent = truth["agent"]
    assert set(sessions) == {f"{agent}:{expected['id']}" for expected in truth["sessions"]}
    for expected in truth["sessions"]:
        session = sessions[f"{agent}:{expected['id']}"]
        everything, events = machine.events(session["id"]), own(machine, session["id"])
        assert session["cwd"] == expected["cwd"]
        assert session["title"] == (expected["title"] or session["title"])
        assert session["parent_id"] == (expected["parent"] and f"{agent}:{expected['parent']}")
        assert (session["relation"] or "main") == expected["kind"]
        assert prompts(events) == expected["prompts"]
        assert prompts(everything, inherited=True) == expected.get("inherited_prompts", [])
        assert prompts(everything, abandoned=True) == expected.get("rewound", {}).get("prompts", [])
        assert texts(events, "assistant") == expected["assistant_texts"]
        assert texts(events, "thinking") == expected["thinking"]
        assert texts(events, "compaction") == [
            compaction["summary"] for compaction in expected["compactions"]
        ]
        assert commands(events) == [(run["command"], run["exit_code"]) for run in expected["shell"]]
        assert edited(events) == expected["files_edited"]
        assert last_todos(events) == expected.get("todos", [])
        if "task" in expected:
            assert texts(events, "user", origin="agent") == [expected["task"]]
        # Neither agent writes a title's usage into the transcript, nor Claude Code a compaction's.
        purposes = ["turns", "rewound", *["compaction"] * (agent == "codex")]
        spent = [
            expected["tokens"][purpose] for purpose in purposes if purpose in expected["tokens"]
        ]
        names = {
            "input": "input_uncached",
            "cache_read": "cache_read",
            "cache_write": "cache_write",
            "output": "output",
        }
        assert session["tokens"] == {
            ours: sum(part[theirs] for part in spent) for ours, theirs in names.items()
        }
        if "large_output" in expected:
            word = expected["large_output"]["word_on_last_line"]
            assert machine.found(word, "--kind", "tool_result") == [session["id"]]
    assert {
        hit["origin"] for hit in machine.hits(truth["injected_text"]["contains"], "--exact")
    } == {"injected"}


def test_claude_1_replays_are_one_line_of_forks(machine):
    sessions = {
        name[7:11]: session for name, session in scanned(machine, "claude/real-1.0.60").items()
    }
    parents = {name: (session["parent_id"] or "")[7:11] for name, session in sessions.items()}
    assert parents == {
        "6715": "",
        "4bd8": "6715",
        "fef8": "4bd8",
        "85ba": "fef8",
        "10cd": "",
        "20b6": "10cd",
    }
    assert sessions["6715"]["tokens"] == {
        "input": 1800,
        "cache_read": 1200,
        "cache_write": 0,
        "output": 52,
    }
    assert [
        sessions[name]["prompt_count"] for name in ("6715", "4bd8", "fef8", "85ba", "10cd")
    ] == [1, 1, 0, 1, 1]
    assert [code for _, code in commands(machine.events(sessions["6715"]["id"]))] == [None]
    assert machine.found("raise the retry limit", "--exact") == [sessions["6715"]["id"]]
    assert not any("API key" in session["title"] for session in sessions.values())


def test_claude_2_0_hides_its_warm_ups(machine):
    sessions = {
        name[7:11]: session for name, session in scanned(machine, "claude/real-2.0.50").items()
    }
    assert set(sessions) == {"aff6", "1a0c", "ccce"}
    assert sessions["ccce"]["parent_id"] == sessions["1a0c"]["id"]
    assert sessions["aff6"]["tokens"] == {
        "input": 3600,
        "cache_read": 2400,
        "cache_write": 0,
        "output": 104,
    }
    events = machine.events(sessions["aff6"]["id"])
    assert (
        len(prompts(events)),
        len(texts(events, "compaction")),
        len(texts(events, "thinking")),
    ) == (3, 1, 1)
    assert [code for _, code in commands(events)] == [3]


@pytest.mark.parametrize(
    ("name", "sent"), [("real-0.20.0", 0), ("real-0.47.0", 2400), ("archived-zst", 2400)]
)
def test_older_codex(machine, name, sent):
    [session] = scanned(machine, f"codex/{name}").values()
    events = machine.events(session["id"])
    assert (
        len(prompts(events)),
        len(texts(events, "assistant")),
        len(texts(events, "thinking")),
    ) == (1, 2, 1)
    assert [event["tool"]["exit_code"] for event in events if event["kind"] == "tool_result"] == [
        0,
        0,
        3,
    ]
    assert [Path(path).name for path in edited(events)] == ["retry.py"]
    assert (session["branch"], session["tokens"]["input"]) == ("fix/retry", sent)


@pytest.mark.parametrize("name", ["claude/agent-sessions-2.1", "codex/agent-sessions-0.146"])
def test_catalogues_of_record_types_are_all_known(machine, name):
    session = max(scanned(machine, name).values(), key=lambda one: one["event_count"])
    assert session["title"]
    assert {"tool_call", "tool_result"} <= {
        event["kind"] for event in machine.events(session["id"])
    }
