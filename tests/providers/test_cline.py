import json
from datetime import timedelta

from agents.cline import ClineSession, ClineTask, text
from harness import commands, last_todos, prompts, texts
from samples import needs_samples, scanned


def test_tags_in_files_and_prose_are_neither_prompts_nor_calls(machine):
    task = (
        ClineTask(machine.home)
        .prompt("Label the seed trays.")
        .shell("make", "no labels", 2)
        .shell("make", "ok")
    )
    page = "<p>1 < 2</p>\n<content>beans</content>"
    plan = "<task_progress>\n- [x] Print\n- [ ] Stick\n</task_progress>"
    task.raw(
        "assistant",
        text(
            f"No <read_file> yet.\n<write_to_file><path>a.xml</path><content>{page}</"
            f"content>{plan}</write_to_file>"
        ),
    )
    denial = (
        "The user denied this operation and provided the following feedback:\n<feedback>\n"
        "Use chalk.\n</feedback>"
    )
    task.raw("user", text("[write_to_file for 'a.xml'] Result:"), text(denial))
    task.raw("assistant", text("<read_file>\n<path>quiz.xml</path>\n</read_file>"))
    task.raw(
        "user",
        text("[read_file for 'quiz.xml'] Result:"),
        text("<task>Name a bean.</task><answer>Fava</answer>"),
    )
    task.save().collect(machine)
    events = machine.events(task.id)
    assert (prompts(events), texts(events, "assistant")) == (
        ["Label the seed trays.", "Use chalk."],
        ["No <read_file> yet."],
    )
    assert commands(events) == [("make", 2), ("make", 0)]
    call, result = (
        event["tool"]
        for event in events
        if event["tool"] and event["tool"]["name"] == "write_to_file"
    )
    assert (call["input"]["content"], result["is_error"], result["edits"]) == (page, True, [])
    assert [(todo["text"], todo["status"]) for todo in last_todos(events)] == [
        ("Print", "completed"),
        ("Stick", "pending"),
    ]


def test_a_converted_task_is_one_session_and_a_fork_names_its_original(machine):
    task = ClineTask(machine.home).turn("Oil the shears.").save()
    task.collect(machine)
    session = ClineSession(machine.home, native_id=task.native_id)
    for message in json.loads(task.path.read_text()):
        session.raw(message["role"], *message["content"])
    session.raw("user", text("Warning: this is a legacy conversation.")).turn(
        "Sharpen them.", "Sharp."
    ).save()
    fork = ClineSession(machine.home, start=session.now + timedelta(seconds=1))
    fork.steps, fork.metadata = (
        list(session.steps),
        {"fork": {"forkedFromSessionId": task.native_id}},
    )
    fork.turn("Hang them up.").save().collect(machine)
    sessions, events = machine.sessions(), machine.events(task.id)
    assert (sessions.keys(), sessions[fork.id]["parent_id"]) == ({task.id, fork.id}, task.id)
    assert (prompts(events), texts(events, "assistant")) == (
        ["Oil the shears.", "Sharpen them."],
        ["Done.", "Sharp."],
    )
    assert prompts(machine.events(fork.id)) == ["Hang them up."]


def test_the_session_folder_can_be_moved(machine):
    session = ClineSession(machine.home / "elsewhere").turn("Rake up.").save()
    assert (
        session.collect(machine, env={"CLINE_SESSION_DATA_DIR": str(session.path.parents[1])})[
            "added"
        ]
        == 1
    )


@needs_samples
def test_the_written_samples(machine):
    for name in ("both-stores", "doc-example", "ui-only", "vendor-contract"):
        sessions = {
            session["native_id"]: session for session in scanned(machine, f"cline/{name}").values()
        }
    events = {name: machine.events(session["id"]) for name, session in sessions.items()}
    kinds = {
        name: " ".join(e["kind"] for e in found if e["origin"] != "injected")
        for name, found in events.items()
    }
    assert kinds == {
        "1767225600000": "user assistant",
        "session_synthetic_01": "user assistant thinking",
        "1750000000000": "user thinking tool_call tool_result",
        "test-task-1": "user assistant user thinking assistant assistant",
        "fixture-success-01": "user thinking tool_call tool_result assistant",
    }
    assert (
        prompts(events["1767225600000"]) == prompts(events["session_synthetic_01"]) == ["Say hello"]
    )
    task, vendors = sessions["1767225600000"], sessions["fixture-success-01"]
    assert (task["cwd"], task["model"], task["tokens"]["input"]) == (
        "/home/example/work/demo",
        "synthetic-model",
        10,
    )
    assert (sessions["1750000000000"]["cwd"], sessions["test-task-1"]["tokens"]["input"]) == (
        "/w",
        750,
    )
    assert vendors["model"] == "claude-sonnet-4-6"
    assert vendors["tokens"] == {
        "input": 21 - 3 - 1,
        "cache_read": 3,
        "cache_write": 1,
        "output": 8,
    }
