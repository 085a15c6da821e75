from agents.base import json_lines, write
from agents.qwen import QwenDocument, QwenRecords
from harness import commands, prompts, texts
from samples import check_recorded, needs_samples, scanned


def test_a_rewind_across_scans_a_fork_and_a_move_to_the_archive(machine):
    session = (
        QwenRecords(machine.home).turn("Thin the apples.").turn("Remove them all.", "Gone.").save()
    )
    session.collect(machine)
    session.step(
        "raw", record={"type": "system", "subtype": "rewind", "parentUuid": session.steps[1].id}
    )
    wrapped = {
        "id": "c",
        "name": "tool_call",
        "args": {"name": "run_shell_command", "arguments": {"command": "snip"}},
    }
    session.prompt("Leave one in five.")
    session.step(
        "raw", record={"type": "assistant", "message": {"parts": [{"functionCall": wrapped}]}}
    ).save()
    fork = QwenRecords(machine.home, start=session.now).turn("And the pears.")
    link = {"sessionId": fork.native_id, "forkedFrom": {"sessionId": session.native_id}}
    write(
        fork.path,
        json_lines([*(record | link for record in [*session.records()][:2]), *fork.records()]),
    )
    write(fork.path.with_suffix(".title.json"), {"displayName": "Pears"})
    archived = session.path.parent / "archive" / session.path.name
    archived.parent.mkdir(), session.path.rename(archived)
    assert session.collect(machine)["missing"] == 0
    events, forked = machine.events(session.id), machine.session(fork.id)
    assert (texts(events, abandoned=True), commands(events)) == (
        ["Remove them all.", "Gone."],
        [("snip", None)],
    )
    assert (forked["parent_id"], forked["title"], forked["tokens"]["output"]) == (
        session.id,
        "Pears",
        7,
    )


def test_an_old_chat_gets_its_folder_from_the_sessions_that_are_known(machine):
    QwenRecords(machine.home).turn("Thin the apples.").save().collect(machine)
    old = QwenDocument(machine.home).turn("Plant apples.").save()
    old.collect(machine)
    assert machine.session(old.id)["cwd"] == "/work/orchard"


@needs_samples
def test_the_recorded_sample(machine):
    check_recorded(machine, "qwen/real-0.24.4")
    assert [session["tokens"]["output"] for session in machine.sessions().values()] == [280]


@needs_samples
def test_the_written_samples(machine):
    sessions = {
        key[-1]: session
        for key, session in scanned(machine, "qwen/agent-sessions", clean=False).items()
    }
    events = {digit: machine.events(session["id"]) for digit, session in sessions.items()}
    assert sorted(sessions) == ["1", "3", "4", "5"]
    assert (sessions["1"]["cwd"], sessions["1"]["model"]) == (
        "/tmp/as-qwen-fixture/project",
        "synthetic-model",
    )
    assert (prompts(events["1"]), len(texts(events["1"], origin="injected"))) == (
        [sessions["1"]["title"]],
        2,
    )
    assert (sessions["4"]["title"], len(prompts(events["4"]))) == ("Active branch title", 2)
    assert sessions["4"]["cwd"] == "/tmp/as-qwen-fixture/new-project"
    assert [event["abandoned"] for event in events["4"] if event["kind"] == "assistant"] == [
        True,
        False,
    ]
    assert [event["kind"] for event in events["5"]] == ["user", "assistant"]
