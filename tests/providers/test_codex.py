import json
import sqlite3
from contextlib import closing

import pytest
import zstandard
from agents import CodexSession
from agents.base import TOKENS_A_REPLY, new_id
from harness import commands, edited, last_todos, prompts, read, texts


@pytest.fixture
def codex(machine):
    return CodexSession(machine.home)


@pytest.fixture
def legacy(machine):
    return CodexSession(machine.home, paginated=False)


def bare_items():
    def user(text):
        return {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": text}],
        }

    output = json.dumps({"output": "no rule", "metadata": {"exit_code": 2}})
    patch = "*** Begin Patch\n*** Add File: new.py\n+x = 1\n*** End Patch"
    return [
        user("<environment_context><cwd>/work/old</cwd></environment_context>"),
        user("continue"),
        {
            "type": "function_call",
            "name": "shell",
            "call_id": "c1",
            "arguments": '{"command": ["bash", "-lc", "make"]}',
        },
        {"type": "function_call_output", "call_id": "c1", "output": output},
        {
            "type": "local_shell_call",
            "call_id": "c2",
            "action": {"command": ["apply_patch", patch]},
        },
        user("continue"),
    ]


@pytest.mark.parametrize("one_document", [True, False])
def test_the_two_oldest_formats(machine, one_document):
    thread = new_id()
    header, folder = (
        {"id": thread, "timestamp": "2025-05-01T10:00:00Z"},
        machine.home / ".codex/sessions",
    )
    folder.mkdir(parents=True)
    if one_document:
        text = json.dumps({"session": header, "items": bare_items()}, indent=2)
        (folder / f"rollout-2025-05-01-{thread}.json").write_text(text)
    else:
        text = "\n".join(map(json.dumps, [header, {"record_type": "state"}, *bare_items()]))
        (folder / f"rollout-2025-05-01T10-00-00-{thread}.jsonl").write_text(text)
    assert machine.scan()["problems"] == []
    session, events = machine.session(thread), machine.events(thread)
    assert (session["cwd"], session["started_at"]) == ("/work/old", "2025-05-01T10:00:00.000Z")
    assert prompts(events) == ["continue", "continue"]
    assert (commands(events), texts(events, "tool_result")) == ([("make", 2)], ["no rule"])
    assert edited(events) == ["/work/old/new.py"]


def test_repeated_token_counts_count_once(machine, legacy):
    read(machine, legacy.turn("One.").event("token_count", info=None).turn("Two."))
    assert machine.session(legacy.id)["tokens"] == {
        name: 2 * count for name, count in TOKENS_A_REPLY.items()
    }


def test_a_message_is_typed_when_its_event_says_so(machine, legacy):
    legacy.message("user", "<new_kind_of_context>weather</new_kind_of_context>").turn("After.")
    legacy.message("user", "Warning: use the patch tool.").say("Sorry.")
    legacy.event("user_message", message="Before.").message("developer", "Sandbox rules.").message(
        "user", "Before."
    )
    legacy.prompt("# Open tabs\n- a.py\n## My request for Codex:\nFrom the editor.")
    events = read(machine, legacy)
    assert prompts(events) == ["After.", "Before.", "From the editor."]
    assert texts(events, "system") == ["Sandbox rules."]


def test_labels_on_blocks_outrank_their_text(machine, codex):
    labels = {"content_item_kinds": ["agents_md.instructions", "user.text"]}
    codex.message(
        "user",
        "Plain rules.",
        "<skill> is a tag?",
        internal_chat_message_metadata_passthrough=labels,
    )
    assert prompts(read(machine, codex)) == ["<skill> is a tag?"]


def test_a_script_with_one_call_reads_as_that_call(machine, codex):
    call = codex.prompt("Go.").call(
        "exec", "const r = await tools.exec_command({cmd: 'echo \"a\"', tty: false});"
    )
    codex.ran("exec-1", 'echo "a"', "a\n", 3).output(call, "Script completed\nOutput:\na")
    plan = codex.call(
        "exec", 'text(await tools.update_plan({"plan": [{"step": "Dig", "status": "pending"}]}));'
    )
    events = read(machine, codex.output(plan, "Script completed\nOutput:\n{}"))
    assert commands(events) == [('echo "a"', 3)]
    assert texts(events, "tool_result") == ["a\n", "{}"]
    assert last_todos(events) == [{"text": "Dig", "status": "pending"}]


@pytest.mark.parametrize(
    ("text", "structured", "expected"),
    [
        ("Done.", {"pull": {"title": "Mend\nthe gate"}}, "Done.\ntitle: Mend\nthe gate"),
        ('{"title": "gate"}', {"title": "gate"}, '{"title": "gate"}'),
        ("the gate", {"result": "the gate"}, "the gate"),
    ],
    ids=["only structured", "repeated as JSON", "wrapped"],
)
def test_a_scripted_mcp_call_is_told_once_and_whole(machine, codex, text, structured, expected):
    call = codex.prompt("Go.").call("exec", "text(await tools.mcp__apps__forge_open({draft: 1}));")
    result = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
    codex.shown(
        "McpToolCall", id="exec-1", server="apps", tool="forge.open", arguments={}, result=result
    )
    events = read(machine, codex.output(call, f"Script completed\nOutput:\n{text}"))
    assert (len(texts(events, "tool_call")), texts(events, "tool_result")) == (1, [expected])
    assert machine.found("gate") == [codex.id]


def test_the_calls_inside_a_longer_script_come_from_its_events(machine, codex):
    script = (
        'await tools.update_plan({plan: [{step: "Sow", status: "completed"}]});\n'
        "await tools.exec_command({cmd});"
    )
    call = codex.prompt("Go.").call("exec", script)
    codex.ran("exec-1", "cat a.py", "x", parsed_cmd=[{"type": "read", "path": "a.py"}]).ran(
        "exec-2", "false", "", 1
    )
    codex.shown(
        "FileChange", id="exec-3", changes={"/work/orchard/b.py": {"type": "add", "content": "y\n"}}
    )
    failure = {"content": [{"type": "text", "text": "no such shed"}], "isError": True}
    codex.shown(
        "McpToolCall", id="exec-4", server="shed", tool="open", arguments={}, result=failure
    )
    events = read(machine, codex.output(call, "Script completed\nOutput:\n"))
    assert commands(events) == [("cat a.py", 0), ("false", 1)]
    assert edited(events) == ["/work/orchard/b.py"]
    assert last_todos(events) == [{"text": "Sow", "status": "completed"}]
    assert (
        machine.found("", "--file", "a.py")
        == machine.found("shed", "--tool", "mcp__shed__open", "--failed")
        == [codex.id]
    )


def test_a_command_that_ends_later_completes_its_result(machine, codex):
    call = codex.prompt("Go.").call("exec_command", {"cmd": "slow"})
    codex.output(call, "Process running with session ID 7\nOutput:\nbegin")
    assert commands(read(machine, codex)) == [("slow", None)]
    events = read(machine, codex.turn("Meanwhile.").ran(call, "slow", "begin\nfrost warning", 9))
    assert commands(events) == [("slow", 9)]
    assert machine.found("frost warning", "--failed") == [codex.id]


def test_a_rollback_abandons_the_last_turns(machine, legacy):
    legacy.turn("One.").turn("Two.").turn("Three.").event("thread_rolled_back", num_turns=2).turn(
        "Four."
    )
    events = read(machine, legacy)
    assert (prompts(events), prompts(events, abandoned=True)) == (
        ["One.", "Four."],
        ["Two.", "Three."],
    )


def test_reverts_continue_one_session_in_other_files(machine, codex):
    after_one = codex.turn("One.").mark()
    read(machine, codex.turn("Two."))
    second = codex.revert(after_one)
    after_three = second.turn("Three.").mark()
    read(machine, second.turn("Four."))
    events = read(machine, second.revert(after_three).turn("Five."))
    assert list(machine.sessions()) == [codex.id]
    assert (prompts(events), prompts(events, abandoned=True)) == (
        ["One.", "Three.", "Five."],
        ["Two.", "Four."],
    )
    machine.run("db", "reparse")
    assert machine.events(codex.id) == events


@pytest.mark.parametrize("paginated", [True, False])
def test_a_fork_inherits_up_to_its_branch_point(machine, paginated):
    parent = CodexSession(machine.home, paginated=paginated).turn("Net the figs.", "Netted.")
    fork = parent.fork().turn("continue")
    grandchild = fork.fork().turn("Deeper.").save()
    parent.turn("continue").save()
    events = read(machine, fork)
    assert (prompts(events, inherited=True), prompts(events)) == (["Net the figs."], ["continue"])
    assert prompts(machine.events(grandchild.id), inherited=True) == ["Net the figs.", "continue"]
    assert (
        machine.session(fork.id)["tokens"]
        == machine.session(grandchild.id)["tokens"]
        == TOKENS_A_REPLY
    )
    assert machine.found("netted") == [parent.id]
    parent.remove()
    machine.run("db", "reparse")
    assert machine.events(fork.id) == events


def test_a_fork_whose_parent_is_gone_says_so(machine, codex):
    fork = codex.turn("Lost.").fork().turn("Kept.").save()
    [problem] = machine.scan(status=3)["problems"]
    assert problem["path"] == str(fork.path) and codex.native_id in problem["reason"]
    assert prompts(machine.events(fork.id)) == ["Kept."]


def test_a_sub_agent_may_open_with_its_parents_history(machine, codex):
    codex.turn("Count the bees.").save()
    header = {
        "parent_thread_id": codex.native_id,
        "subagent_history_start_ordinal": len(codex.records) + 1,
    }
    child = CodexSession(machine.home, header=header | {"forked_from_id": codex.native_id})
    for record in codex.records:
        child.add(record["type"], record["payload"])
    parts = [
        {"type": "input_text", "text": "Sender: /root\nPayload:\n"},
        {"encrypted_content": "Count hive two."},
    ]
    read(machine, child.item("agent_message", content=parts).say("Forty."))
    session = machine.session(child.id)
    assert (session["relation"], session["title"], session["tokens"]) == (
        "subagent",
        "Count hive two.",
        TOKENS_A_REPLY,
    )
    assert machine.found("count the bees", "--exact") == [codex.id]


def test_archiving_and_compressing_keep_one_session(machine, codex):
    before, data = read(machine, codex.turn("One.")), codex.encoded()
    packed = machine.home / ".codex/archived_sessions" / f"{codex.path.name}.zst"
    packed.parent.mkdir()
    packed.write_bytes(zstandard.compress(data[:100]) + zstandard.compress(data[100:]))
    codex.remove()
    scanned = machine.scan()
    assert (scanned["unchanged"], scanned["missing"], scanned["problems"]) == (1, 0, [])
    assert machine.events(codex.id) == before
    assert prompts(read(machine, codex.turn("Two."))) == ["One.", "Two."]
    assert len(machine.json("export", codex.id, "-f", "json")["originals"]) == 1


def test_a_cut_off_compressed_rollout_is_reported(machine, codex):
    packed = codex.turn("One.").save().path.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(codex.encoded())[:-9])
    codex.remove()
    [problem] = machine.scan(status=3)["problems"]
    assert problem["path"] == str(packed) and "cut off" in problem["reason"]


def test_a_migration_in_place_duplicates_nothing(machine, legacy):
    before = read(machine, legacy.turn("continue").shell("make", "ok").turn("continue"))
    legacy.records = [{"ordinal": number} | record for number, record in enumerate(legacy.records)]
    assert read(machine, legacy) == before
    assert machine.session(legacy.id)["tokens"]["output"] == 2 * TOKENS_A_REPLY["output"]


def test_names_come_from_the_side_stores_and_nothing_else_does(machine, codex):
    read(machine, codex.turn("Prune."))
    names = [{"id": codex.native_id, "thread_name": name} for name in ("Old name", "New name")]
    lines = [*names, {"id": "other", "thread_name": "someone else's"}]
    (machine.home / ".codex/session_index.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert machine.scan()["updated"] == 1
    assert machine.session(codex.id)["title"] == "New name"
    with closing(
        sqlite3.connect(machine.home / ".codex/state_5.sqlite", isolation_level=None)
    ) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE threads (id, name, access_token)")
        db.execute(
            "INSERT INTO threads VALUES (?, 'Only in the WAL', 'login-secret')", (codex.native_id,)
        )
        machine.scan()
    assert machine.session(codex.id)["title"] == "Only in the WAL"
    machine.scan()
    assert [path.name for path in (machine.home / ".codex").glob("state*")] == ["state_5.sqlite"]
    stored = machine.stored_bytes()
    assert b"login-secret" not in stored and b"someone else" not in stored


def test_a_request_before_a_forks_first_event_is_its_own(machine, codex):
    usage = next(
        record
        for record in codex.turn("Start.").save().records
        if record["type"] == "token_usage_record"
    )
    fork = (
        codex.fork()
        .add(usage["type"], usage["payload"] | {"response_id": "first"})
        .turn("Go on.")
        .save()
    )
    machine.scan()
    assert machine.session(fork.id)["tokens"]["output"] == 2 * TOKENS_A_REPLY["output"]
