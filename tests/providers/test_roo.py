import json

from agents.base import write
from agents.cline import text
from agents.roo import RooTask
from harness import edited, last_todos, prompts, texts
from samples import needs_samples, scanned


def test_an_answer_seen_first_on_the_screen_is_stored_once(machine):
    task = RooTask(machine.home).prompt("Count the hives.").save()
    screen = task.path.with_name("ui_messages.json")
    answer = {
        "ts": task.steps[-1].ms + 500,
        "type": "say",
        "say": "completion_result",
        "text": "Six.",
    }
    write(screen, [*json.loads(screen.read_text()), answer])
    task.collect(machine)
    assert texts(machine.events(task.id)) == ["Count the hives.", "Six."]
    task.say("Six.").turn("And frames?", "Sixty.").save().collect(machine)
    assert texts(machine.events(task.id)) == ["Count the hives.", "Six.", "And frames?", "Sixty."]


def test_an_old_task_with_calls_as_tags_and_words_typed_in_between(machine):
    task = RooTask(machine.home).inject("Open tabs: none").prompt("Move the hives.")
    task.shell("haul", "loading\n<user_message>\nGently!\n</user_message>")
    task.raw(
        "assistant",
        text("<update_todo_list><todos>\n[-] Smoke\n</todos></update_todo_list>"),
        reasoning_content="Hm.",
    )
    task.raw(
        "assistant",
        text(
            "<apply_diff><args><file><path>map.txt</path><diff>x</diff></file></args></apply_diff>"
        ),
    )
    refusal = json.dumps({"status": "denied", "feedback": "Not by the road."})
    task.raw("user", text("[apply_diff for 'map.txt'] Result:"), text(refusal)).save()
    task.path.with_name("history_item.json").unlink()
    task.path.rename(task.path.with_name("claude_messages.json"))
    write(task.path.parent / "checkpoints/config", "shadow-repository")
    task.collect(machine)
    session, events = machine.session(task.id), machine.events(task.id)
    assert (session["cwd"], session["model"], edited(events)) == (
        "/work/orchard",
        "roo-pear",
        ["/work/orchard/map.txt"],
    )
    assert prompts(events) == ["Move the hives.", "Gently!", "Not by the road."]
    assert (texts(events, "thinking"), last_todos(events)) == (
        ["Hm."],
        [{"text": "Smoke", "status": "in_progress"}],
    )
    assert b"shadow-repository" not in machine.stored_bytes()


@needs_samples
def test_the_recorded_tasks(machine):
    sessions = scanned(machine, "roo/cli-0.1.17")
    child, bare, parent = sorted(sessions)
    assert {session["cwd"] for session in sessions.values()} == {"/home/corpus/project"}
    assert (sessions[child]["parent_id"], texts(machine.events(child), "assistant")) == (
        parent,
        ["ok"],
    )
    events = machine.events(parent)
    assert [e["kind"] for e in events if e["origin"] == "agent"] == [
        "thinking",
        "tool_call",
        "tool_result",
        "assistant",
    ]
    assert (sessions[parent]["tokens"]["output"], sessions[child]["parent_call_id"]) == (
        181,
        events[3]["tool"]["call_id"],
    )
    events = machine.events(bare)
    assert (len(prompts(events)), len(texts(events, "assistant"))) == (3, 2)


@needs_samples
def test_an_old_task(machine):
    [session] = scanned(machine, "roo/old-task").values()
    assert (session["id"], session["cwd"]) == ("roo:1767225700000", "/home/example/work/demo")
    assert [event["kind"] for event in machine.events(session["id"])] == ["user", "assistant"]
