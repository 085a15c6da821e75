import json

import pytest
from agents import ClaudeSession
from agents.base import TOKENS_A_REPLY
from agents.claude import USAGE
from harness import commands, last_todos, prompts, read, texts


@pytest.fixture
def claude(machine):
    return ClaudeSession(machine.home)


@pytest.mark.parametrize(
    ("content", "fields", "typed"),
    [
        ("<system-reminder>be brief</system-reminder>\nPick the apples.", {}, ["Pick the apples."]),
        ("Pick them.\n<system-reminder>be brief</system-reminder>", {}, ["Pick them."]),
        (
            "What is <system-reminder>x</system-reminder> for?",
            {},
            ["What is <system-reminder>x</system-reminder> for?"],
        ),
        (
            [
                {"type": "text", "text": "<ide_selection>a</ide_selection>"},
                {"type": "text", "text": "Why?"},
            ],
            {},
            ["Why?"],
        ),
        (
            "<command-name>/audit</command-name><command-args>the ladders</command-args>",
            {},
            ["/audit the ladders"],
        ),
        ("<bash-input>ls</bash-input>", {}, ["!ls"]),
        ("<bash-stdout>a.py</bash-stdout>", {}, []),
        ("<local-command-stdout>ok</local-command-stdout>", {}, []),
        ("[Request interrupted by user]", {}, []),
        ("Stop hook feedback: tests fail", {}, []),
        ("<task-notification>done</task-notification>\nThe output is in a file.", {}, []),
        ("Expanded command text", {"isMeta": True}, []),
        ("From a teammate", {"origin": {"kind": "peer"}}, []),
        ("A timer fired", {"promptSource": "system"}, []),
        ("Headless", {"promptSource": "sdk"}, ["Headless"]),
    ],
)
def test_only_what_a_person_typed_is_human(machine, claude, content, fields, typed):
    assert prompts(read(machine, claude.prompt(content, **fields).say("Yes."))) == typed


def test_a_prompt_typed_mid_turn_is_kept_once(machine, claude):
    claude.prompt("Start.").note(
        "queue-operation", operation="enqueue", content="Mind the bees."
    ).shell("sleep 9", "")
    claude.add("attachment", attachment={"type": "queued_command", "prompt": "Mind the bees."})
    claude.add(
        "attachment",
        attachment={"type": "queued_command", "prompt": "<task-notification>x</task-notification>"},
    )
    assert prompts(read(machine, claude)) == ["Start.", "Mind the bees."]


def test_a_reply_split_over_lines_counts_once_at_its_largest(machine, claude):
    claude.prompt("Go.")
    for output in (1, 50, 1):
        claude.say("Part.", message_id="msg_1", usage=USAGE | {"output_tokens": output}).save()
        machine.scan()
    assert machine.session(claude.id)["tokens"] == TOKENS_A_REPLY | {"output": 50}


def test_a_local_notice_is_no_reply_and_no_model(machine, claude):
    events = read(machine, claude.turn("Go.").say("Usage limit reached.", model="<synthetic>"))
    assert texts(events, "system") == ["Usage limit reached."]
    assert machine.session(claude.id)["model"] == "claude-test"


def test_titles_go_from_prompt_to_summary_to_generated_to_given(machine, claude):
    claude.turn("Graft the cherries.").save()
    other = ClaudeSession(machine.home).note(
        "summary", summary="Cherry grafts", leafUuid=claude.tip
    )
    other.note("summary", summary="API Error: 401", leafUuid=other.turn("Something else.").tip)
    steps = [
        (claude.save, "Graft the cherries."),
        (other.save, "Cherry grafts"),
        (lambda: claude.note("ai-title", aiTitle="Grafting").save(), "Grafting"),
        (
            lambda: (
                claude.note("custom-title", customTitle="Mine")
                .note("ai-title", aiTitle="Late")
                .save()
            ),
            "Mine",
        ),
        (lambda: claude.side_file("custom-title.json", '{"customTitle": "Renamed"}'), "Renamed"),
    ]
    for change, title in steps:
        change()
        machine.scan()
        assert machine.session(claude.id)["title"] == title
    assert machine.session(other.id)["title"] == "Something else."
    assert [(hit["session_id"], hit["in_title"]) for hit in machine.hits("renamed")] == [
        (claude.id, True)
    ]
    assert machine.hits("grafting", "--exact") == []


def spill(session, path):
    stub = (
        f"<persisted-output>\nFull output saved to: {path}\n\nPreview: row 1\n</persisted-output>"
    )
    return session.prompt("Count.").tool("Bash", {"command": "seq 9000"}, stub)


def test_spilled_output_is_read_even_late_and_survives_its_file(machine, claude):
    spill(claude, "/another/machine/tool-results/big.txt").save()
    machine.scan()
    file = claude.side_file("tool-results/big.txt", "row\n" * 9000 + "medlar at the end")
    machine.scan()
    assert machine.found("medlar") == [claude.id]
    file.unlink()
    claude.records.insert(0, {"type": "mode"})
    assert texts(read(machine, claude), "tool_result")[0].endswith("medlar at the end")


def test_a_transcript_cannot_name_a_file_outside_its_folder(machine, claude):
    private = machine.home / "private.txt"
    private.write_text("loquat")
    spill(claude, private)
    spill(claude, "../../../../../private.txt")
    link = claude.side_file("tool-results/link.txt", "")
    link.unlink()
    link.symlink_to(private)
    read(machine, spill(claude, link))
    assert b"loquat" not in machine.stored_bytes()


def test_exit_codes_are_never_invented(machine, claude):
    claude.prompt("Go.").tool("Bash", {"command": "old"}, "boom", is_error=True)
    claude.tool("Bash", {"command": "grep x"}, "", details={"exitMeaning": "no_match"})
    claude.shell("echo Exit code 9", "Exit code 9")
    call = claude.call("Bash", {"command": "slow"})
    claude.result(call, "Started.", details={"backgroundTaskId": "b1"})
    assert commands(read(machine, claude)) == [
        ("old", None),
        ("grep x", None),
        ("echo Exit code 9", 0),
        ("slow", None),
    ]
    ended = f"<tool-use-id>{call}</tool-use-id><summary>It failed with exit code 5</summary>"
    claude.prompt(f"<task-notification>{ended}</task-notification>")
    assert commands(read(machine, claude))[-1] == ("slow", 5)
    assert machine.found("slow", "--failed") == [claude.id]


def test_both_todo_tools_give_the_whole_list(machine, claude):
    claude.prompt("Plan.").tool(
        "TodoWrite", {"todos": [{"content": "Dig", "status": "in_progress"}]}, "ok"
    )
    assert last_todos(read(machine, claude)) == [{"text": "Dig", "status": "in_progress"}]
    for number, subject in enumerate(["Plant", "Water"], 7):
        claude.tool("TaskCreate", {"subject": subject}, "ok", details={"task": {"id": str(number)}})
    claude.tool("TaskUpdate", {"taskId": "7", "status": "completed"}, "ok")
    assert last_todos(read(machine, claude)) == [
        {"text": "Plant", "status": "completed"},
        {"text": "Water", "status": "pending"},
    ]


def test_an_image_is_described_and_not_indexed(machine, claude):
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "QUJDREVG"},
    }
    [event] = read(
        machine, claude.prompt([image, {"type": "text", "text": "What blight is this?"}])
    )
    assert event["attachments"] == [{"media_type": "image/png", "name": "", "size": 6}]
    assert machine.hits("QUJDREVG") == []


def test_a_rewind_abandons_the_branch_and_returning_to_it_revives_it(machine, claude):
    fork_point = claude.turn("One.").add("system", subtype="turn_duration").tip
    first_branch = claude.turn("Two.").turn("Three.").tip
    read(machine, claude)
    claude.tip = fork_point
    events = read(machine, claude.turn("Two again."))
    assert (prompts(events), prompts(events, abandoned=True)) == (
        ["One.", "Two again."],
        ["Two.", "Three."],
    )
    claude.tip = first_branch
    assert prompts(read(machine, claude.turn("Four."))) == ["One.", "Two.", "Three.", "Four."]
    claude.tip = None
    assert prompts(read(machine, claude.turn("From the top."))) == ["From the top."]


def test_parallel_calls_and_absent_parents_undo_nothing(machine, claude):
    claude.prompt("One.")
    first, first_record = claude.call("Read", {"file_path": "a"}), claude.tip
    second = claude.call("Read", {"file_path": "b"})
    claude.result(second, "b").result(first, "a", parentUuid=first_record).say("Read both.")
    events = read(machine, claude.prompt("Two.", parentUuid="never-written").say("Yes."))
    assert len(events) == 8 and not any(event["abandoned"] for event in events)


@pytest.mark.parametrize("style", ["stamped", "plain", "replayed"])
@pytest.mark.parametrize("fork_first", [False, True])
def test_a_fork_inherits_and_counts_only_its_own(machine, claude, style, fork_first):
    claude.prompt("Net the figs.").shell("ls nets", "green net").say("Netted.")
    fork = claude.fork(style).turn("Try foil instead.")
    claude.turn("Now the vines.")
    for session in (fork, claude) if fork_first else (claude, fork):
        read(machine, session)
        assert len(machine.found("green net")) == 1
    sessions, events = machine.sessions(), machine.events(fork.id)
    assert (sessions[fork.id]["parent_id"], sessions[fork.id]["relation"]) == (claude.id, "fork")
    assert sessions[claude.id]["parent_id"] is None
    assert (prompts(events, inherited=True), prompts(events)) == (
        ["Net the figs."],
        ["Try foil instead."],
    )
    assert (sessions[fork.id]["tokens"], sessions[fork.id]["title"]) == (
        TOKENS_A_REPLY,
        "Try foil instead.",
    )
    assert machine.found("green net") == [claude.id]


def test_sessions_that_only_reuse_a_message_id_are_not_forks(machine):
    for prompt in ("Apples.", "Pears."):
        ClaudeSession(machine.home).prompt(prompt).say("Done.", message_id="msg_1").save()
    machine.scan()
    assert [(s["parent_id"], s["tokens"]) for s in machine.sessions().values()] == [
        (None, TOKENS_A_REPLY)
    ] * 2


def test_inline_sub_agents_are_told_apart_by_their_chains(machine, claude):
    claude.prompt("Delegate.")
    calls = {
        task: claude.call("Task", {"description": f"About {task}", "prompt": task})
        for task in ("east", "west")
    }
    main, tips = claude.tip, {}
    for task in calls:
        tips[task] = claude.prompt(task, isSidechain=True, parentUuid=None).tip
    for task, tip in tips.items():
        claude.say(f"Nothing {task}.", isSidechain=True, parentUuid=tip)
    claude.tip = main
    assert prompts(read(machine, claude.say("Both done."))) == ["Delegate."]
    for task, tip in tips.items():
        child = machine.json("show", tip)
        assert texts(child["events"]) == [task, f"Nothing {task}."]
        assert (child["session"]["title"], child["session"]["parent_call_id"]) == (
            f"About {task}",
            calls[task],
        )


def test_warm_up_agents_and_files_without_messages_are_no_sessions(machine, claude):
    real = claude.prompt("Delegate.").subagent("", folder=None).say("A real answer.").save()
    claude.subagent("", folder=None).say("Ready to help.").save()
    claude.subagent("Warmup", folder=None).say("Ready to help.").save()
    ClaudeSession(machine.home).note("file-history-snapshot", snapshot={}).save()
    read(machine, claude)
    assert set(machine.sessions()) == {claude.id}
    read(
        machine,
        claude.tool(
            "Task", {"prompt": "Look."}, "A real answer.", details={"agentId": real.native_id}
        ),
    )
    assert set(machine.sessions()) == {claude.id, real.id}
    assert machine.hits("ready to help") == []


def test_workflow_agents_and_side_files_are_found(machine, claude):
    child = claude.turn("Run it.").subagent("Step one.", folder="subagents/workflows/run1").save()
    meta = {"agentType": "planner", "description": "First step", "toolUseId": "toolu_1"}
    child.path.with_suffix(".meta.json").write_text(json.dumps(meta))
    claude.side_file("subagents/workflows/run1/journal.jsonl", '{"type": "started"}\n')
    backup = machine.home / ".claude/file-history" / claude.native_id / "abc@v1"
    backup.parent.mkdir(parents=True)
    backup.write_bytes(b"\xff\x00 before")
    read(machine, claude)
    session = machine.sessions()[child.id]
    assert (session["title"], session["agent_type"], session["parent_call_id"]) == (
        "First step",
        "planner",
        "toolu_1",
    )
    originals = {
        one["path"]: one["records"]
        for one in machine.json("export", claude.id, "-f", "json")["originals"]
    }
    assert len(machine.sessions()) == 2 and len(originals) == 3
    assert originals[str(backup)] == [{"base64": "/wAgYmVmb3Jl"}]


@pytest.mark.parametrize(
    "home", [".config/claude", ".config/Claude/local-agent-mode-sessions/org/user/local_1/.claude"]
)
def test_the_other_homes_are_scanned(machine, claude, home):
    claude.path = machine.home / home / "projects/-work" / claude.path.name
    assert prompts(read(machine, claude.turn("Here too."))) == ["Here too."]
