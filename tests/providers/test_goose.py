from datetime import timedelta

from agents.goose import GooseLines, GooseTables
from harness import commands, last_todos, prompts, texts
from samples import needs_samples, scanned


def request(call_id, name, **arguments):
    return {
        "type": "toolRequest",
        "id": call_id,
        "toolCall": {"value": {"name": name, "arguments": arguments}},
    }


def test_an_old_file_with_old_tools_merges_into_its_row(machine):
    old = GooseLines(machine.home).prompt("Oil the shears.")
    twice = [
        {"type": "text", "text": "oiled", "annotations": {"audience": [who]}}
        for who in ("assistant", "user")
    ]
    for role, block in (
        ("assistant", request("a", "developer__shell", command="oil")),
        (
            "user",
            {
                "type": "toolResponse",
                "id": "a",
                "toolResult": {"status": "success", "value": twice},
            },
        ),
        ("assistant", request("b", "todo__todo_write", content="- [x] Oil\n- [ ] Sharpen")),
        (
            "user",
            {
                "type": "toolResponse",
                "id": "b",
                "toolResult": {"status": "error", "error": "Too long."},
            },
        ),
    ):
        old.step("raw", role=role, block=block)
    old.save("Shears").collect(machine)
    new = GooseTables(machine.home, start=old.now, native_id=old.native_id)
    new.steps = list(old.steps)
    new.turn("Sharpen them.").save().collect(machine)
    [session], events = machine.sessions().values(), machine.events(old.id)
    assert (session["title"], prompts(events)) == ("Shears", ["Oil the shears.", "Sharpen them."])
    assert (commands(events), texts(events, "tool_result")) == (
        [("oil", None)],
        ["oiled", "Too long."],
    )
    assert [todo["status"] for todo in last_todos(events)] == ["completed", "pending"]


def test_tokens_come_from_one_account_and_a_forks_copies_do_not_count(machine):
    parent, older = (
        GooseTables(machine.home).turn("Oil the shears."),
        GooseTables(machine.home).turn("Rake."),
    )
    fork = GooseTables(machine.home, start=parent.now + timedelta(hours=1))
    fork.steps = list(parent.steps)
    entry = {
        "id": 1,
        "session_id": parent.native_id,
        "input_tokens": 50,
        "output_tokens": 30,
        "cache_read_tokens": 20,
    }
    parent.save([entry], accumulated_output_tokens=30), older.save(accumulated_output_tokens=99)
    fork.turn("Use whetstone.").save().collect(machine)
    sessions = machine.sessions()
    assert [sessions[one.id]["tokens"]["output"] for one in (parent, older, fork)] == [30, 99, 7]
    assert (sessions[parent.id]["tokens"]["input"], sessions[fork.id]["parent_id"]) == (
        30,
        parent.id,
    )


@needs_samples
def test_the_sample(machine):
    sessions = scanned(machine, "goose/db-and-jsonl")
    assert {
        key: (session["cwd"], len(machine.events(key))) for key, session in sessions.items()
    } == {"goose:20250724_1": ("/workspace/demo", 2), "goose:20250724_2": ("/workspace/demo", 2)}
