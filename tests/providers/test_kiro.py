from datetime import timedelta

from agents.base import LOGIN_TOKEN, START, json_lines, write, write_rows
from agents.kiro import KiroChat, KiroCli, KiroDatabase, KiroIde, KiroWorkspace
from harness import commands, prompts, texts
from samples import needs_samples, scanned


def scan(machine, **options):
    return machine.scan("-p", "kiro", **options)


def test_of_the_clis_two_stores_the_one_updated_last_wins(machine):
    later = START + timedelta(hours=1)
    for name, newer, older in (("a", KiroCli, KiroDatabase), ("b", KiroDatabase, KiroCli)):
        older(machine.home, native_id=name).turn("Stake the plum.", "Old answer.").save()
        newer(machine.home, start=later, native_id=name).turn(
            "Stake the plum.", "New answer."
        ).save()
    KiroDatabase(machine.home, cwd="/work/earlier", native_id="b").turn("Stale.").save()
    scan(machine)
    assert {name: one["cwd"] for name, one in machine.sessions().items()} == dict.fromkeys(
        ("kiro:a", "kiro:b"), "/work/orchard"
    )
    assert [texts(machine.events(f"kiro:{name}"), "assistant") for name in "ab"] == [
        ["New answer."]
    ] * 2


def test_the_old_table_with_a_summary_a_cancelled_call_and_a_damaged_row(machine):
    path = KiroDatabase(machine.home).path
    call = {
        "id": "t",
        "name": "fs_write",
        "args": {"command": "append", "path": "log", "new_str": "rain"},
    }
    results = [{"tool_use_id": "t", "status": "Error", "content": [{"Text": "cancelled"}]}]
    history = [
        [
            {"content": {"Prompt": {"prompt": "Note it."}}},
            {"ToolUse": {"content": "", "tool_uses": [call]}},
        ],
        [
            {
                "content": {
                    "CancelledToolUses": {"prompt": "No, stop.", "tool_use_results": results}
                }
            },
            {},
        ],
    ]
    value = {"conversation_id": "q", "history": history, "latest_summary": ["It rained.", {}]}
    rows = [{"key": "/w/a b", "value": value}, {"key": "/w/torn", "value": "{"}]
    write_rows(path, "CREATE TABLE conversations (key PRIMARY KEY, value)", conversations=rows)
    [problem] = scan(machine, status=3)["problems"]
    events = machine.events("kiro:q")
    assert "/w/torn" in problem["reason"]
    assert (prompts(events), texts(events, "compaction")) == (
        ["Note it.", "No, stop."],
        ["It rained."],
    )
    assert (events[2]["tool"]["paths"], events[3]["tool"]["is_error"]) == (["/w/a b/log"], True)
    assert LOGIN_TOKEN.encode() not in machine.stored_bytes()


def test_flat_lines_lost_executions_and_chat_files_that_repeat_each_other(machine):
    flat = KiroIde(machine.home)
    write(
        flat.path,
        json_lines(
            [{"role": "user", "content": "Weed."}, {"role": "assistant", "content": "Weeded."}]
        ),
    )
    lost = KiroWorkspace(machine.home).turn("Dig.").save()
    logs = [{"prompt": "the whole prompt", "completion": "Dug."}]
    reply = {
        "message": {"role": "assistant", "content": "On it."},
        "executionId": "gone",
        "promptLogs": logs,
    }
    write(lost.path, {"history": [{"message": {"role": "user", "content": "Dig."}}, reply]})
    first = KiroChat(machine.home).turn("Sow.", "Sown.").save()
    second = (
        KiroChat(machine.home, start=first.now)
        .turn("Sow.", "Sown.")
        .turn("Reap.", "Reaped.")
        .save()
    )
    assert scan(machine)["problems"] == []
    assert (texts(machine.events(flat.id)), texts(machine.events(lost.id))) == (
        ["Weed.", "Weeded."],
        ["Dig.", "Dug."],
    )
    shown = machine.json("show", second.id)
    assert (shown["session"]["cwd"], shown["session"]["parent_id"]) == ("/work/orchard", first.id)
    assert prompts(shown["events"]) == ["Reap."]


@needs_samples
def test_samples(machine):
    for name in ("agentsview-sqlite", "deja-vu-cli-and-ide", "sessionflow-workspace"):
        sessions = scanned(machine, f"kiro/{name}")
    events = {one["native_id"][:8]: machine.events(name) for name, one in sessions.items()}
    assert {
        one["native_id"][:8]: (
            one["cwd"],
            len(prompts(mine)),
            len(texts(mine, "assistant")),
            len(commands(mine)),
        )
        for one, mine in zip(sessions.values(), events.values(), strict=True)
    } == {
        "sqlite-s": ("/home/user/code/kiro-app", 2, 1, 1),
        "registry": ("/w/api", 1, 1, 0),
        "sess_000": ("/w/api", 1, 1, 0),
        "k1": ("E:/proj/demo", 1, 1, 0),
    }
    assert " it needs <=" in events["registry"][1]["text"]
    assert "a.md" in events["k1"][0]["text"]
    assert (sessions["kiro:k1"]["title"], sessions["kiro:k1"]["started_at"][:19]) == (
        "kiro demo",
        "2025-09-04T15:33:20",
    )
