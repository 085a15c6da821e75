from agents.base import write
from agents.gemini import GeminiDocument, GeminiLog
from harness import commands, prompts, texts
from samples import check_recorded, needs_samples, scanned

from ingest_worker.provider_kit.sample import Sample
from ingest_worker.providers.gemini import Gemini


def test_rewinds_snapshots_and_patches_lose_and_repeat_nothing(machine):
    session = GeminiLog(machine.home).turn(
        "<hook_context>Frost tonight.</hook_context>\n\nCover the figs.", "Covered."
    )
    session.turn("Use plastic.", "Wrapped.").save().collect(machine)
    session.step("raw", line={"$rewindTo": session.steps[2].id})
    session.step("raw", line={"$patch": {"removeIds": [session.steps[0].id]}})
    compacted = [
        {
            "id": "a",
            "type": "user",
            "content": "<state_snapshot>Figs are covered.</state_snapshot>",
        },
        {"id": "b", "type": "gemini", "content": [{"text": "Covered."}]},
    ]
    session.step("raw", line={"$set": {"messages": compacted, "summary": "Figs"}}).prompt("/stats")
    session.prompt("/etc/frost is wrong, see @a\n--- Content from referenced files ---\nminus four")
    session.shell("echo", "Exit Code: 9\nonly printed").save().collect(machine)
    events = machine.events(session.id)
    assert prompts(events) == ["Cover the figs.", "/etc/frost is wrong, see @a"]
    assert texts(events, abandoned=True) == ["Use plastic.", "Wrapped."]
    assert (texts(events, "assistant"), texts(events, "compaction")) == (
        ["Covered.", "Wrapped."],
        ["Figs are covered."],
    )
    assert (commands(events), machine.session(session.id)["title"]) == ([("echo", 0)], "Figs")


def test_twins_the_prompt_log_and_saved_chats(machine):
    old = GeminiDocument(machine.home).turn("Cover the figs.").save()
    GeminiLog(machine.home, native_id=old.native_id).inject("An otherwise empty twin.").save()
    (old.project / ".project_root").unlink()
    write(machine.home / ".gemini/projects.json", {"projects": {"/work/orchard": "orchard"}})
    logged = {
        "messageId": 0,
        "type": "user",
        "timestamp": "2025-07-01T10:00:00Z",
        "message": "Cover the figs.",
    }
    write(
        old.project / "logs.json",
        [logged | {"sessionId": old.native_id}, logged | {"sessionId": "earliest"}],
    )
    answer = {
        "name": "run_shell_command",
        "response": {"output": "Stdout: \nExit Code: 1\nSignal: (none)"},
    }
    saved = [
        {"role": "user", "parts": [{"text": "Pick them."}]},
        {
            "role": "model",
            "parts": [{"functionCall": {"name": "run_shell_command", "args": {"command": "pick"}}}],
        },
        {"role": "user", "parts": [{"functionResponse": answer}]},
    ]
    write(old.project / "checkpoint-ripe.json", saved)
    assert (
        Gemini().place(Sample(old.project / "checkpoint-ripe.json")) == "tmp/-/checkpoint-ripe.json"
    )
    assert Gemini().place(Sample(old.project / "logs.json")) == "tmp/-/logs.json"
    old.collect(machine)
    sessions = machine.sessions()
    assert [session["cwd"] for session in sessions.values()] == ["/work/orchard"] * 3
    assert (
        prompts(machine.events(old.id))
        == prompts(machine.events("gemini:earliest"))
        == ["Cover the figs."]
    )
    assert sessions[old.id]["tokens"]["output"] == 7
    assert commands(machine.events("gemini:checkpoint-ripe")) == [("pick", 1)]


@needs_samples
def test_the_recorded_sample(machine):
    events = check_recorded(machine, "gemini/real-0.72.0")
    assert (len(texts(events, "thinking")), len(texts(events, "tool_result"))) == (2, 4)
    assert [session["tokens"]["input"] for session in machine.sessions().values()] == [7200]


@needs_samples
def test_the_written_samples(machine):
    for name in ("jsonl", "set-snapshot", "legacy-json"):
        sessions = scanned(machine, f"gemini/{name}")
    assert {
        key.removeprefix("gemini:"): " ".join(e["kind"] for e in machine.events(key))
        for key in sessions
    } == {
        "gemini_stage0_jsonl": "user tool_call tool_result assistant",
        "reg-gem-set-001": "user assistant",
        "sess-uuid-1": "user assistant user assistant",
        "sess-uuid-2": "user thinking assistant tool_call",
        "sess-uuid-thinking": "user thinking assistant",
        "sess-uuid-tool-results": (
            "user thinking assistant tool_call tool_result tool_call tool_result"
        ),
    }
    assert sessions["gemini:gemini_stage0_jsonl"]["model"] == "gemini-3-flash-preview"
