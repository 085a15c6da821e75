import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest
from agents import ClaudeSession, CodexSession
from continuity.workbench import Project
from harness import commands, prompts, texts
from systems import is_private

from porting.sessions import KEY, PROMPTS, eventful, files_of


def say_more(path, prompt):
    """As Codex appends to a rollout that it resumed."""
    message = {
        "type": "message",
        "role": "user",
        "content": [{"type": "input_text", "text": prompt}],
    }
    lines = {"response_item": message, "event_msg": {"type": "user_message", "message": prompt}}
    with Path(path).open("a") as file:
        for kind, payload in lines.items():
            print(
                json.dumps(
                    {"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}
                ),
                file=file,
            )


def test_a_port_lists_its_losses_and_porting_again_carries_the_new_turns(project, machine):
    source = eventful(project)
    before = files_of(machine.home)
    assert (
        project.json("port", source.id, "--to", "codex", "--dry-run")["files"]
        and files_of(machine.home) == before
    )
    ported = project.json("port", source.id, "--to", "codex")
    assert ported["resume"] == ["codex", "resume", ported["native_id"]] and is_private(
        Path(ported["path"])
    )
    assert set(ported["losses"]) == {
        "1 thinking block",
        "1 masked secret",
        "1 piece of the agent's own context",
    }
    events = machine.events(ported["session_id"])
    assert (
        commands(events)[1][0] == "make test" and "Exit code 3" in texts(events, "tool_result")[-1]
    )
    say_more(ported["path"], "Net the cherries.")
    back = project.json("port", ported["session_id"], "--to", "claude")
    assert prompts(machine.events(back["session_id"]), inherited=True)[-2:] == [
        PROMPTS[2],
        "Net the cherries.",
    ]
    assert (
        machine.found("cherries") == [ported["session_id"]]
        and machine.session(ported["session_id"])["prompt_count"] == 1
    )
    project.run("db", "reparse")
    assert machine.found("probe two") == [source.id]
    remains = project.json("forget", source.id, "--yes")["remains"]
    assert ported["session_id"] in [one["where"] for one in remains] and machine.found(
        "probe two"
    ) == [ported["session_id"]]


def test_a_budget_keeps_the_first_request_the_summary_and_the_end(project, machine):
    source = project.session().turn("Water the pears.").compact("Pears are half done.")
    for number in range(40):
        source.prompt(f"Check row {number}.").shell(
            f"probe {number}", f"row {number} is dry\n" * 400
        ).say("Dry.")
    ported = project.json("port", source.save().id, "--to", "codex", "--budget", "6k")
    written = Path(ported["path"]).read_text()
    assert ported["estimated_tokens"] <= 6000 and any(
        "earlier turns, to fit" in loss for loss in ported["losses"]
    )
    assert all(
        part in written for part in ("Water the pears.", "Pears are half done.", "row 39 is dry")
    )
    assert "row 0 is dry" not in written


@pytest.mark.parametrize("below", ["", "beds"])
@pytest.mark.parametrize("command", ["port", "switch"])
def test_a_port_whose_folder_is_gone_is_written_for_this_clone(project, machine, command, below):
    (project.path / "beds").mkdir()
    source = CodexSession(machine.home, project.path / below).prompt("Look.")
    source.shell(f"cat {project.path}/soil.py", "DRY = 3").say("Dry.").save()
    machine.scan()
    (machine.home / "new").mkdir()
    project.path = project.path.rename(machine.home / "new/orchard")
    if command == "port":
        ported = project.json("port", source.id, "--to", "claude")
        copy = ported["session_id"]
    else:
        ported = project.json("switch", "claude", source.id, "--mode", "transcript")
        copy = ported["ported_id"]
    assert ported["cwd"] == machine.session(copy)["cwd"] == str(project.path / below)
    assert commands(machine.events(copy))[0][0] == f"cat {project.path}/soil.py"
    [said] = [one["message"] for one in ported["notices"] if one["kind"] == "folder_missing"]
    assert "in this clone" in said


def test_cwd_moves_the_paths_and_offers_instruction_files_without_replacing_any(project, machine):
    source, moved = eventful(project), Project(machine, "orchard two")
    for folder, name in ((project, "AGENTS.md"), (project, "CLAUDE.md"), (moved, "CLAUDE.md")):
        (folder.path / name).write_text(folder.path.name)
    offered = project.json("port", source.id, "--to", "claude", "--cwd", moved.path)
    assert (
        offered["instruction_files"] == [str(project.path / "AGENTS.md")]
        and not (moved.path / "AGENTS.md").exists()
    )
    assert commands(machine.events(offered["session_id"]))[0][0] == f"cat {moved.path}/soil.py"
    assert machine.session(offered["session_id"])["repo"] == str(moved.path)
    project.run("port", source.id, "--to", "claude", "--cwd", moved.path, "--copy-instructions")
    assert [(moved.path / name).read_text() for name in ("AGENTS.md", "CLAUDE.md")] == [
        "orchard",
        "orchard two",
    ]


def test_a_splice_and_a_loom_compose_spans_and_only_new_words_are_hits(project, machine):
    first, second = (
        eventful(project),
        project.session(CodexSession).turn("Paint the shed.").turn("Oil the gate.").save(),
    )
    machine.scan()
    start = machine.hits("Oil the gate")[0]["seq"]
    spliced = project.json(
        "splice", f"{first.id}:0..3", f"{second.native_id[:8]}:{start}..", "--to", "claude"
    )
    assert prompts(machine.events(spliced["session_id"]), inherited=True) == [
        PROMPTS[0],
        "Oil the gate.",
    ]
    assert [one["session_id"] for one in machine.session(spliced["session_id"])["sources"]] == [
        first.id,
        second.id,
    ]
    woven = project.json(
        "loom", first.id, "--at", 5, "--graft", second.id, "--prompt", "Try a drip line."
    )
    events = machine.events(woven["session_id"])
    assert prompts(events, inherited=True) == [PROMPTS[0], "Paint the shed.", "Oil the gate."]
    assert machine.found("drip line") == [woven["session_id"]] and woven["session_id"].startswith(
        "claude:"
    )
    assert machine.found("Oil the gate") == [second.id]


def test_a_switch_can_move_the_transcript_with_the_thread_and_its_lease(project):
    source = eventful(project)
    plan = project.json("switch", "codex", "--mode", "transcript")
    thread = project.json("status")["thread"]
    assert (
        plan["launch"] == ["codex", "resume", plan["ported_id"].partition(":")[2]]
        and plan["losses"]
    )
    assert [one["id"] for one in thread["sessions"]] == [source.id, plan["ported_id"]] and thread[
        "lease"
    ]["agent"] == "codex"
    assert project.json("handoff", "--to", "pi")["text"].count(PROMPTS[1]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        (["port", "ID", "--to", "cursor"], "usage"),
        (["port", "ID", "--to", "codex", "--cwd", "/no/such/folder"], "not_found"),
        (["port", "ID", "--to", "codex", "--budget", "lots"], "usage"),
        (["splice", "ID:900..", "--to", "codex"], "usage"),
        (["splice", "ID:0..900", "--to", "codex"], "usage"),
        (["loom", "ID", "--at", "900"], "usage"),
        (["splice", "ID:a..b", "--to", "codex"], "usage"),
        (["splice", "ID:1..2", "--to", "codex"], "empty"),
        (["cat", "ID", "no-such-call"], "not_found"),
    ],
)
def test_a_bad_request_says_what_to_do_and_writes_nothing(project, machine, arguments, kind):
    source = eventful(project)
    machine.scan()
    before = files_of(machine.home)
    error = project.json(*(word.replace("ID", source.id) for word in arguments), status=None)[
        "error"
    ]
    assert (error["kind"], bool(error["fix"]), files_of(machine.home)) == (kind, True, before)


def test_a_failure_half_way_leaves_nothing_behind(project, machine, monkeypatch):
    source = eventful(project, writer=ClaudeSession)
    source.side_file("tool-results/long.txt", "spilled")
    machine.scan()
    source.path.parent.parent.rename(machine.home / "gone")
    before, link, linked = files_of(machine.home), os.link, []

    def link_once(draft, path):
        linked.append(path)
        return link(draft, path) if len(linked) == 1 else (_ for _ in ()).throw(KeyboardInterrupt)

    monkeypatch.setattr(os, "link", link_once)
    project.run("restore", source.id, status=130)
    assert len(linked) == 2 and files_of(machine.home) == before


@pytest.mark.parametrize(
    "rest", ["", f" with {KEY}", " and so on" * 20], ids=["plain", "masked", "cut"]
)
def test_the_title_of_a_copy_is_no_second_hit(project, machine, rest):
    source = project.session().turn(f"Water the medlars{rest}", "Watered.").save()
    project.run("prune", source.id)
    assert machine.found("medlars") == [source.id]


def test_a_span_loses_only_the_sub_agents_that_it_started(project, machine):
    session = project.session().turn("Paint the shed.").prompt("Count the trees.")
    helper = session.subagent("Count them.").say("Forty.").save()
    session.tool(
        "Agent", {"prompt": "Count them."}, "Forty.", details={"agentId": helper.native_id}
    ).save()
    machine.scan()
    for span, is_lost in (("0..1", False), ("2..", True)):
        losses = project.json("splice", f"{session.id}:{span}", "--to", "codex", "--dry-run")[
            "losses"
        ]
        assert any("1 sub-agent" in loss for loss in losses) == is_lost


def test_a_summary_and_another_agents_message_do_not_become_the_persons_words(project, machine):
    source = project.session(CodexSession).turn("Graft the pear.")
    source.item(
        "agent_message",
        author="/root/helper",
        content=[{"type": "input_text", "text": "Fell the oak."}],
    )
    source.say("Heard.").compact("Burn the prunings.").turn("Tie it up.").save()
    for agent in ("claude", "codex", "gemini"):
        ported = project.json("port", source.id, "--to", agent)["session_id"]
        events = machine.events(ported)
        assert "Fell the oak." in str(texts(events, "user")) and "Burn the prunings." in str(
            texts(events, "user")
        )
        assert prompts(events, inherited=True) == ["Graft the pear.", "Tie it up."]
