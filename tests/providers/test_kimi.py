from datetime import timedelta

from agents.base import write
from agents.kimi import KimiCliSession, KimiCodeSession
from harness import commands, prompts, texts
from samples import needs_samples, scanned


def test_a_migrated_session_is_one_session_and_the_copy_leads_once_it_goes_on(machine):
    old = KimiCliSession(machine.home).turn("Mulch the figs.").save()
    copy = KimiCodeSession(machine.home, native_id=f"ses_{old.native_id}")
    for role, words in (("user", "Mulch the figs."), ("assistant", "Done.")):
        copy.record("context.append_message", message={"role": role, "content": words})
    copy.state = {
        "updatedAt": "2026-03-02T09:00:05Z",
        "custom": {"imported_at": "2026-04-01T00:00:00Z"},
    }
    copy.save().collect(machine)
    [session] = machine.sessions().values()
    assert (session["id"], session["tokens"]["output"]) == (old.id, 7)
    copy.state["updatedAt"] = "2026-04-02T00:00:00Z"
    copy.turn("With straw.", "Spread.").save().collect(machine)
    assert list(machine.sessions()) == [old.id]
    assert texts(machine.events(old.id)) == ["Mulch the figs.", "Done.", "With straw.", "Spread."]


def test_kimi_code_undoes_forks_and_spills(machine):
    fork = KimiCodeSession(machine.home).turn("Pick the plums.")
    fork.start, fork.state = fork.now + timedelta(seconds=0.5), {"forkedFrom": "ses_gone"}
    fork.turn("Make jam.").record("context.undo", count=1).turn("Dry them.")
    fork.shell("weigh", "Too long.\noutput_path: /elsewhere/tool-results/Bash-1.txt")
    write(fork.path.parent / "tool-results/Bash-1.txt", "eleven kilos")
    fork.save().collect(machine)
    events = machine.events(fork.id)
    assert (machine.session(fork.id)["parent_id"], prompts(events, inherited=True)) == (
        "kimi:gone",
        ["Pick the plums."],
    )
    assert (prompts(events, abandoned=True), prompts(events)) == (["Make jam."], ["Dry them."])
    assert texts(events, "tool_result") == ["eleven kilos"]


def test_kimi_cli_rotates_its_context_and_once_kept_it_flat(machine):
    rotated = KimiCliSession(machine.home).turn("Sow clover.").turn("Mow it.").save()
    rotated.collect(machine)
    rotated.rewind(2).turn("Leave it.").compact("Clover stays.").turn("Add bees.").save()
    write(
        rotated.path.parents[1] / "oldest.jsonl", '{"role": "user", "content": "Lime the soil."}\n'
    )
    rotated.collect(machine)
    events = machine.events(rotated.id)
    assert (prompts(events, abandoned=True), prompts(events)) == (
        ["Mow it."],
        ["Sow clover.", "Leave it.", "Add bees."],
    )
    assert (len(events), machine.session(rotated.id)["tokens"]["output"]) == (9, 28)
    assert machine.session("kimi:oldest")["cwd"] == "/work/orchard"


@needs_samples
def test_a_kimi_code_capture(machine):
    sessions = scanned(machine, "kimi/kimi-code")
    child, main = (sessions[name] for name in sorted(sessions))
    events = machine.events(main["id"])
    assert [
        len(texts(events, kind)) for kind in ("assistant", "thinking", "tool_call", "compaction")
    ] == [6, 22, 19, 1]
    assert (main["cwd"], commands(events)[0]) == (
        "/private/tmp/as-agent-lab/kimi/project",
        ("ls", 0),
    )
    assert (child["parent_id"], child["parent_call_id"]) == (main["id"], "Agent_3")


@needs_samples
def test_the_vendors_kimi_cli_sessions(machine):
    sessions = scanned(machine, "kimi/kimi-cli", clean=False)
    assert (len(sessions), {session["cwd"] for session in sessions.values()}) == (
        9,
        {"/Users/example/proj"},
    )
    assert sessions["kimi:with-tool-calls"]["title"] == "run echo hi"
    assert [
        e["tool"]["is_error"]
        for e in machine.events("kimi:with-tool-calls")
        if e["kind"] == "tool_result"
    ] == [True]
    assert machine.events("kimi:with-image")[0]["attachments"][0]["media_type"] == "image/png"
    assert sessions["kimi:legacy-protocol-1.3"]["tokens"]["cache_read"] == 5632


@needs_samples
def test_kimi_cli_folders_are_found_by_their_hash(machine):
    folders = {
        name: session["cwd"] for name, session in scanned(machine, "kimi/kimi-cli-workdirs").items()
    }
    assert folders == {
        "kimi:uuid-a1": "/proj-a",
        "kimi:uuid-a2": "/proj-a",
        "kimi:uuid-c1": "/proj-c",
    }
