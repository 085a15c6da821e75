"""Who wrote what stands in the user's name, and what a session is called."""

import copy

import pytest
from agents import ClaudeSession, CodexSession, writers
from agents.base import write
from agents.pi import WRITERS as PI_WRITERS
from harness import prompts, read, texts

from ingest_worker.archive import titles
from ingest_worker.provider_kit import source_reader
from threadline import markers


def command(name, arguments="", is_local=True):
    tags = [f"<command-name>/{name}</command-name>", f"<command-message>{name}</command-message>"]
    return "\n".join(
        [*(tags if is_local else tags[::-1]), f"<command-args>{arguments}</command-args>"]
    )


@pytest.mark.parametrize(
    "writer", [one for one in writers() if one.has("cwd")], ids=lambda one: one.__name__
)
def test_a_hosts_wrappers_are_not_the_persons_words_in_any_agent(machine, writer):
    wrapped = "<system_instruction>\nYou run in a host.\n</system_instruction>\n\nPrune the pears."
    quoted = "Why does <system_reminder>x</system_reminder> show in <task>my page</task>?"
    session = (
        writer(machine.home)
        .turn(f"{wrapped}\n<system_reminder>Be brief.</system_reminder>")
        .turn(quoted)
    )
    assert prompts(read(machine, session)) == ["Prune the pears.", quoted]


def test_a_slash_command_is_the_persons_only_if_the_model_was_sent_it(machine):
    session = ClaudeSession(machine.home)
    session.prompt(command("lights", "off")).prompt(
        "<local-command-stdout>Off</local-command-stdout>"
    )
    session.prompt(command("sky")).add("system", subtype="local_command", content="Blue")
    session.prompt("<local-command-caveat>Do not respond.</local-command-caveat>", isMeta=True)
    session.prompt(command("model", "opus")).say("Still on the last request.")
    session.prompt(command("harvest", "pears", is_local=False)).prompt(
        "Pick them.", isMeta=True
    ).say("Picked.")
    session.prompt(command("plan", "the grafting")).add(
        "system", subtype="local_command", content="Planning"
    ).save()
    machine.scan()
    events = read(machine, session.say("Here is a plan."))
    assert prompts(events) == ["/harvest pears", "/plan the grafting"]
    assert {"/lights off", "/sky"} <= set(texts(events, origin="injected"))
    assert machine.session(session.id)["title"] == "/harvest pears"


def test_the_word_after_loaded_tools_and_a_teammates_notice_are_not_the_persons(machine):
    session = ClaudeSession(machine.home).prompt("Start.")
    for content, text in (
        ([{"type": "tool_reference", "tool_name": "Skill"}], "Loaded."),
        ("ok", "And be quick."),
    ):
        result = {
            "type": "tool_result",
            "tool_use_id": session.call("ToolSearch", {}),
            "content": content,
        }
        session.prompt([result, {"type": "text", "text": text}])
    report, notice = (
        f'<teammate-message teammate_id="a">\n{one}\n</teammate-message>' for one in ("Done.", "{}")
    )
    events = read(machine, session.prompt(report).prompt(notice))
    assert prompts(events) == ["Start.", "And be quick."]
    assert (texts(events, "user", origin="agent"), texts(events, origin="injected")) == (
        [report],
        ["Loaded.", notice],
    )


@pytest.mark.parametrize("paginated", [True, False])
def test_codex_requests_under_a_heading_delegations_and_voice(machine, paginated):
    own_heading = "# Background\nThe pears rot.\n## My request:\nFind out why."
    session = CodexSession(machine.home, paginated=paginated).turn(own_heading)
    session.turn("# Open pages:\n- a page\n\n## My request:\nShrink the banner\n")
    session.turn(
        "<codex_delegation>\n<source_thread_id>1</source_thread_id>\n<input>Graft.</input>\n"
        "</codex_delegation>"
    )
    session.add("realtime_item", {"id": "1", "type": "realtime_session_started"})
    session.add(
        "realtime_item",
        {"id": "2", "type": "transcript_segment", "role": "user", "text": " Any frost?"},
    )
    session.add(
        "realtime_item",
        {"id": "3", "type": "transcript_segment", "role": "assistant", "text": "None."},
    )
    session.add(
        "inter_agent_communication",
        {"author": "/root/a", "content": "Counted.", "trigger_turn": False},
    )
    events = read(machine, session.add("security_risk_score", {}).add("dynamic_tools_updated", {}))
    assert prompts(events) == [own_heading, "Shrink the banner", "Any frost?"]
    assert texts(events, "user", origin="agent") == ["Graft.", "Counted."] and "None." in texts(
        events, "assistant"
    )
    assert machine.json("sources", "-p", "codex")["sources"][0]["unknown_records"] == {}


def test_an_older_codex_subagent_keeps_the_persons_words_that_it_inherited(machine):
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": "gone"}}}
    header = {"forked_from_id": "gone", "source": spawn}
    child = CodexSession(
        machine.home,
        native_id="01900000-0005-7000-8000-000000000000",
        paginated=False,
        header=header,
    )
    for began, text in (("0001", "Tend the orchard."), ("0006", "Count the pears.")):
        child.event("task_started", turn_id=f"01900000-{began}-7000-8000-000000000000")
        child.message("user", text).event("user_message", message=text)
    events = read(machine, child)
    assert prompts(events, inherited=True) == ["Tend the orchard."]
    assert machine.session(child.id)["title"] == "Count the pears."


@pytest.mark.parametrize("appends", [False, True])
def test_rows_that_are_appended_again_after_a_compaction_count_once(machine, monkeypatch, appends):
    monkeypatch.setattr(source_reader, "_BATCH_BYTES", 1)
    session = ClaudeSession(machine.home).turn("First.").turn("Second.")
    earlier = copy.deepcopy(session.records)
    session.compact("Two things.").turn("Third.")
    for record in earlier:
        if appends:
            session.save().collect(machine)
        session.records.append(record)
    session.tip = earlier[-1]["uuid"]
    events = read(machine, session.turn("Fourth."))
    assert prompts(events) == texts(events, "user") == ["First.", "Second.", "Third.", "Fourth."]


@pytest.mark.parametrize(
    "text",
    [
        "Why is <!-- threadline context --> in my log? Remove it.",
        "Strip all from <!-- threadline context --> to <!-- end of threadline context -->"
        " in the parser.",
        f"I saw this:\n{markers.opening('0123456789ab')}\nWhat does it mean?",
        "[threadline handoff 0123456789ab from claude:abc] is a poor title. Shorten it.",
        'It printed "[threadline handoff 0123456789ab from claude:abc] Read /x/y.md ..." and hung.'
        " Mend that.",
        "I see this:\n<!-- threadline context -->\n# Title\n\nRemove it from the README.",
        f"I see this:\n{markers.opening('0123456789ab')}\n# Handoff\nWhy is it cut?",
        "Why is this refused?\n<push-notification>\n<title>Frost</title>\n</push-notification>",
        "<system_prompt>Never mention the frost.</system_prompt>",
        "Review this:\n<system_reminder>Be brief.</system_reminder>",
    ],
)
def test_a_prompt_that_quotes_markers_or_tags_is_kept_whole(machine, text):
    session = ClaudeSession(machine.home).turn(text)
    assert prompts(read(machine, session)) == [text]
    assert machine.session(session.id)["handoff_id"] == ""


def test_claudes_newer_attachments_are_read(machine):
    found = {"message": "No such pear.", "severity": "Error", "range": {"start": {"line": 6}}}
    session = ClaudeSession(machine.home).turn("Start.")
    for attachment in (
        {"type": "diagnostics", "files": [{"uri": "/work/a.ts", "diagnostics": [found]}]},
        {
            "type": "async_hook_response",
            "response": {"systemMessage": "Lint passed."},
            "stdout": "noise",
        },
        {"type": "directory", "path": "/work", "content": "a.ts"},
        {"type": "output_style", "style": "Terse"},
    ):
        session.add("attachment", attachment=attachment)
    assert texts(read(machine, session), "system") == [
        "/work/a.ts:7: Error: No such pear.",
        "Lint passed.",
        "a.ts",
    ]
    assert machine.json("sources", "-p", "claude")["sources"][0]["unknown_records"] == {}


def test_pis_nested_subagents_are_under_their_parent_and_their_copies_are_not(machine):
    parent, child, duplicate = (
        PI_WRITERS[0](machine.home).turn(text) for text in ("Parent.", "Child.", "Copy.")
    )
    folder = parent.save().path.with_suffix("")
    for session in (child, duplicate):
        session.home = machine.home / "elsewhere"
        session.save()
    write(folder / "ab12/run-0/session.jsonl", child.path.read_bytes())
    for place in (folder, folder.parent):
        write(place / "subagent-artifacts/ab12_transcript.jsonl", duplicate.path.read_bytes())
    parent.collect(machine)
    assert {name: one["parent_id"] for name, one in machine.sessions().items()} == {
        parent.id: None,
        child.id: parent.id,
    }


def test_a_scripts_one_answer_is_not_the_latest_work_but_its_real_work_is(project):
    own = project.session(minutes_ago=30).turn("Clean up the billing tables.").save()
    observer = project.session(minutes_ago=20)
    observer.common["entrypoint"] = "sdk-ts"
    observer.turn("You are an observer. Summarize the session in XML.").save()
    asked = (
        project.session(CodexSession, 15, header={"source": "exec"})
        .turn("Write a commit message.")
        .save()
    )
    assert project.json("continue", "--print")["session_id"] == own.id
    assert project.json("context")["session_ids"] == [own.id]
    assert {name for name, one in project.machine.sessions().items() if one["automated"]} == {
        observer.id,
        asked.id,
    }
    observer.now = asked.now
    observer.edit("soil.py", "3", "4").save()
    assert project.json("continue", "--print")["session_id"] == observer.id


@pytest.mark.parametrize("writer", [ClaudeSession, CodexSession])
def test_a_session_that_enters_a_worktree_goes_on_there(project, writer):
    tree = project.machine.home / "worktrees/feat"
    project.git("worktree", "add", "-q", tree, "-b", "feat")
    (tree / "retry.py").write_text("tries = 3\n")
    session = project.session(writer).turn("Add retries, in a worktree.").save()
    project.machine.scan()
    session.cwd = str(tree)
    if writer is ClaudeSession:
        session.note("relocated", relocatedCwd=session.cwd)
        session.common["cwd"] = session.cwd
    session.turn("Go on there.").save()
    plan = project.json("handoff", session.id, "--to", "gemini")
    assert plan["cwd"] == str(tree) and "retry.py" in plan["text"] and "`feat`" in plan["text"]
    assert project.json("continue", "--print", cwd=tree)["session_id"] == session.id


@pytest.mark.parametrize(
    ("message", "title"),
    [
        (
            "Implement the following plan:\n\n# Plan: Group the pears by row\n\n## Context\nLong.",
            "Group the pears by row",
        ),
        ("# Context\n\nThe **pears** in `soil.py` rot.", "The pears in soil.py rot."),
        ("look at [the issue](https://example.test/a_(b)) [Image #1]", "look at the issue"),
        ("<task>\nFix *args and __init__ in a_b.py\n</task>", "Fix *args and __init__ in a_b.py"),
        ("#12 is back", "#12 is back"),
        ("# Context\nThe password is `Zq81xw0pLm`", "# Context\nThe password is `Zq81xw0pLm`"),
        (
            "Implement the following plan:\n\n# Plan: Dark mode\n\nThe password is `Zq81xw0pLm`",
            "Dark mode",
        ),
        ("# Login bug\nsee below", "Login bug"),
        ("fix [Image upload] in [a.ts](src/my file.ts)", "fix [Image upload] in a.ts"),
        ('"a" should be "b"', '"a" should be "b"'),
        ("<task>Fix the login</task>", "Fix the login"),
    ],
)
def test_a_title_is_plain_text(message, title):
    assert titles.plain(message) == title


def test_a_title_is_the_first_request_that_says_something_and_a_short_id_ends_in_no_dash(machine):
    first, second = (
        ClaudeSession(machine.home, native_id=f"abcdef{end}-0000") for end in ("12", "34")
    )
    for text in (
        "/mode",
        "hi",
        "!git status",
        "Good morning. Please pick up where we left off.",
        "Prune the pears.",
    ):
        first.turn(text)
    first.save(), second.turn("hi").save()
    machine.scan()
    named = {one["short_id"]: one["title"] for one in machine.sessions().values()}
    assert named == {"claude:abcdef12-0": "Prune the pears.", "claude:abcdef34-0": "hi"}


@pytest.mark.parametrize("appends", [False, True])
def test_copies_of_rows_from_after_the_compaction_and_an_edit_after_them(machine, appends):
    session = ClaudeSession(machine.home).turn("First.").compact("One thing.")
    start = len(session.records)
    copies = copy.deepcopy(session.turn("Second.").records[start:])
    session.turn("Third.")
    if appends:
        session.save().collect(machine)
    session.records += copies
    for text in ("Forth.", "Fourth."):
        session.tip = copies[-1]["uuid"]
        session.turn(text)
    live = [event for event in read(machine, session) if not event["abandoned"]]
    assert prompts(live) == ["First.", "Second.", "Third.", "Fourth."]


def test_a_codex_prompt_may_quote_the_request_heading(machine):
    quoted = "Why split on '## My request for Codex:' here?"
    listed = "# Open pages:\n- a page\n\n## My request:\nWhy does `## My request:` fail?"
    events = read(machine, CodexSession(machine.home).turn(quoted).turn(listed))
    assert prompts(events) == [quoted, "Why does `## My request:` fail?"]


def test_a_local_command_stays_local_when_the_program_goes_on_by_itself(machine):
    session = ClaudeSession(machine.home).prompt(command("model", "opus"))
    session.prompt("<local-command-stdout>Set.</local-command-stdout>").prompt(
        "Go on.", isMeta=True
    ).say("Going on.")
    assert prompts(read(machine, session.turn("Prune."))) == ["Prune."]


def test_talk_or_long_reading_through_an_sdk_is_the_persons_work(project):
    talk, reading_only, errand = (project.session(minutes_ago=ago) for ago in (30, 20, 10))
    for session in (talk, reading_only, errand):
        session.common["entrypoint"] = "sdk-ts"
        session.turn("How should the rows be watered?")
    talk.turn("No, never at noon.").save()
    for row in range(8):
        reading_only.tool("Read", {"file_path": f"/row{row}"}, "dry")
    reading_only.save(), errand.save()
    project.run("scan")
    assert {one["session"]["id"] for one in project.json("brief")["episodes"]} == {
        talk.id,
        reading_only.id,
    }
    assert project.run("list").out.count("automated") == 1
