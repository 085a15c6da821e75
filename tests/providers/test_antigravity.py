from agents.antigravity import ROOT, SCHEMA, AntigravityDatabase, AntigravityTranscript
from agents.base import json_lines, write, write_rows
from agents.protobuf import encoded
from harness import commands, edited, prompts, texts
from hypothesis import given
from hypothesis import strategies as st
from samples import needs_samples, scanned

from ingest_worker.providers.formats.protobuf import Message


def scan(machine, **options):
    return machine.scan("-p", "antigravity", **options)


@given(st.binary(max_size=30))
def test_the_fields_before_damage_are_kept(damage):
    message = Message(encoded({901: -1, 902: {1: ["梨", "b"]}}) + damage)
    assert (message.integers(901)[0], message.blobs(902, 1)[0]) == (2**64 - 1, "梨".encode())


def test_the_database_outranks_the_transcript_unless_it_cannot_be_decoded(machine):
    for name in ("both", "moved"):
        AntigravityTranscript(machine.home, native_id=name).turn("Net the figs.", "Cut sho").save()
    both = (
        AntigravityDatabase(machine.home, native_id="both").turn("Net the figs.", "Netted.").save()
    )
    later = [
        {"idx": 2, "step_type": 23, "step_payload": encoded({30: {10: "Fig nets"}})},
        {
            "idx": 3,
            "step_type": 14,
            "step_payload": encoded({19: {2: "And the peaches too."}})[:-5],
        },
    ]
    write_rows(both.path, SCHEMA, steps=later)
    moved = both.path.with_stem("moved")
    write_rows(
        moved,
        SCHEMA,
        steps=[{"idx": 0, "step_type": 14, "step_payload": encoded({77: {2: "Net the figs."}})}],
    )
    for name in ("both", "secret"):
        write(both.path.with_name(f"{name}.pb"), b"\x8f\x01")
    write(machine.home / ROOT / "brain/both/task.md", "- [ ] buy nets-qzx")
    problems = {one["path"]: one["reason"] for one in scan(machine, status=3)["problems"]}
    assert "none of its steps" in problems[str(moved)]
    assert (
        "encrypted conversations that only Antigravity can read (1)" in problems[str(moved.parent)]
    )
    session = machine.session(both.id)
    assert (session["title"], session["model"], session["tokens"]["input"]) == (
        "Fig nets",
        "Orchard Pro",
        10,
    )
    assert texts(machine.events(both.id)) == ["Net the figs.", "Netted.", "And the peaches"]
    assert texts(machine.events("antigravity:moved")) == ["Net the figs.", "Cut sho"]
    assert b"nets-qzx" in machine.stored_bytes()


def test_tokens_come_from_the_generations_when_the_steps_have_none(machine):
    chat = (
        AntigravityDatabase(machine.home, cwd=f"/home/a/{ROOT}/scratch")
        .prompt("Net the figs.")
        .save()
    )
    titles = [{"conversation_id": chat.native_id, "title": "Figs"}]
    schema = "CREATE TABLE conversation_summaries (conversation_id, title)"
    write_rows(
        machine.home / ROOT / "conversation_summaries.db", schema, conversation_summaries=titles
    )
    scan(machine)
    session = machine.session(chat.id)
    assert (session["tokens"]["input"], session["cwd"], session["title"]) == (999, "", "Figs")


def test_the_full_transcript_wins_and_results_find_their_calls(machine):
    chat = AntigravityTranscript(machine.home).prompt("Cut sho").save()
    calls = [
        {"name": "write_to_file", "args": {"TargetFile": "/w/n.json", "CodeContent": '"quoted"'}},
        *(
            {"name": "run_command", "args": {"CommandLine": command}}
            for command in ("true", "serve")
        ),
    ]
    lines = [
        {
            "source": "USER_EXPLICIT",
            "type": "USER_INPUT",
            "content": "<USER_REQUEST>Cut short</USER_REQUEST><ADDITIONAL_METADATA>x",
        },
        {"type": "PLANNER_RESPONSE", "tool_calls": calls},
        {
            "type": "RUN_COMMAND",
            "content": "The command completed successfully.\nOutput:\nfailed with exit code: 9",
        },
        {"type": "RUN_COMMAND", "status": "RUNNING"},
        {"source": "SYSTEM", "type": "SYSTEM_MESSAGE", "content": "task-3 exited with code 5"},
    ]
    write(
        chat.path.with_stem("transcript_full"),
        json_lines({"step_index": n, **one} for n, one in enumerate(lines)),
    )
    write(chat.path.parent.parent / "tasks/task-3.log", "port taken")
    scan(machine)
    events = machine.events(chat.id)
    assert (prompts(events), commands(events)) == (["Cut short"], [("true", 0), ("serve", 5)])
    assert (events[2]["tool"]["input"]["CodeContent"], texts(events, "tool_result")[1]) == (
        '"quoted"',
        "port taken",
    )


@needs_samples
def test_sample(machine):
    [session] = scanned(machine, "antigravity/agent-sessions-transcript").values()
    events = machine.events(session["id"])
    call, result = [event["tool"] for event in events if event["tool"]][:2]
    assert (session["model"], len(prompts(events))) == ("Gemini 3.5 Flash (Medium)", 1)
    assert (call["name"], call["input"]["DirectoryPath"], call["call_id"]) == (
        "list_dir",
        "/tmp/repo",
        result["call_id"],
    )
    assert [len(texts(events, kind)) for kind in ("assistant", "thinking", "compaction")] == [
        1,
        3,
        1,
    ]
    assert edited(events) == ["/tmp/repo/notes.md"]
