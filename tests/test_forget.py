import subprocess
import sys
from pathlib import Path

import pytest
from agents import ClaudeSession, CodexSession

CANARY = "xqzcanarywvk"


@pytest.fixture(params=[ClaudeSession, CodexSession])
def doomed(request, machine):
    session = request.param(machine.home).prompt(f"About {CANARY}.")
    session.shell(f"cat {CANARY}", f"{CANARY} line\n" * 5000).edit(f"{CANARY}.py", "a", "b").say("Done.").save()
    session.child = session.subagent(f"Study {CANARY}.").say("Studied.").save()
    session.kept = request.param(machine.home).turn("Keep the rowan.").save()
    machine.scan()
    return session


def test_forgetting_needs_a_yes(machine, doomed):
    asked = machine.run("forget", doomed.id, status=2).err
    assert "2 sessions" in asked and f"About {CANARY}." in asked and f"Study {CANARY}." in asked
    assert len(machine.sessions()) == 3


def test_a_forgotten_session_stays_out_until_undone(machine, doomed):
    reply = machine.json("forget", doomed.id, "--yes")
    assert reply["session_ids"] == [doomed.id, doomed.child.id]
    files = {remnant["where"] for remnant in reply["remains"] if remnant["kind"] == "agent_file"}
    assert files == {str(doomed.path), str(doomed.child.path)} and doomed.path.exists()
    doomed.turn(f"More {CANARY}.").save()
    late = doomed.subagent(f"A late {CANARY} helper.").save()
    for step in (["sources"], ["scan"], ["db", "reindex"], ["db", "reparse"], ["scan"]):
        machine.run(*step)
        assert (list(machine.sessions()), machine.hits(CANARY)) == ([doomed.kept.id], [])
    assert "--undo" in machine.json("show", doomed.id, status=1)["error"]["fix"]

    back = machine.json("forget", "--undo", doomed.native_id[:8])["session_ids"]
    assert set(back) == set(machine.found(CANARY)) == {doomed.id, doomed.child.id, late.id}


def test_a_purge_leaves_no_trace(machine, doomed):
    assert CANARY.encode() in machine.stored_bytes()
    machine.run("forget", doomed.id, "--purge", "--yes")
    machine.scan()
    assert CANARY.encode() not in machine.stored_bytes()
    assert machine.found("rowan") == [doomed.kept.id]
    assert "rowan" in machine.run("export", doomed.kept.id, "-f", "json").out


def test_a_purge_leaves_no_trace_while_the_services_run(services):
    session = ClaudeSession(services.home).turn(f"About {CANARY}.").note("custom-title", customTitle=CANARY).save()
    services.scan()
    assert services.found(CANARY) == [session.id]
    services.run("forget", session.id, "--yes")
    services.run("forget", "--purge")
    assert CANARY.encode() not in services.stored_bytes()


def test_a_fork_is_listed_and_its_copy_becomes_the_hit(machine, doomed):
    fork = doomed.fork().turn("Go on.").save()
    machine.scan()
    reply = machine.json("forget", doomed.id, "--yes")
    assert [remnant["where"] for remnant in reply["remains"] if remnant["kind"] == "fork"] == [fork.id]
    assert [(hit["session_id"], hit["inherited"]) for hit in machine.hits(CANARY)] == [(fork.id, True)]


def test_missing_forgets_only_what_has_vanished(machine, doomed):
    doomed.kept.remove()
    assert "1 session to forget" in machine.run("forget", "--missing", status=2).err
    assert machine.json("forget", "--missing", "--yes", "--purge", "--dry-run")["session_ids"] == [doomed.kept.id]
    assert machine.run("forget", doomed.id, "--dry-run").out == "Would forget 2 sessions.\n"
    assert machine.json("forget", "--missing", "--yes")["session_ids"] == [doomed.kept.id]
    assert set(machine.sessions()) == {doomed.id, doomed.child.id}
    assert machine.json("forget", "--missing", "--yes")["session_ids"] == []


def test_a_repository_is_forgotten_whole_and_alone(machine):
    ours = ClaudeSession(machine.home, "/work/acme").turn("Start.").save()
    helper = ours.subagent("Look.").say("Seen.").save()
    kept = ClaudeSession(machine.home, "/work/acme2").turn("Stay.").save()
    machine.scan()
    machine.run("forget", "--repo", "", "--yes", status=2)
    assert set(machine.json("forget", "--repo", "acme", "--yes")["session_ids"]) == {ours.id, helper.id}
    assert machine.json("forget", "--repo", "/work/acme", "--yes", status=1)["error"]["kind"] == "not_found"
    assert list(machine.sessions()) == [kept.id]


def test_missing_spares_a_sub_agents_living_parent(machine, doomed):
    doomed.child.remove()
    assert machine.json("forget", "--missing", "--yes")["session_ids"] == [doomed.child.id]
    assert doomed.id in machine.sessions()


def test_a_fork_seen_later_does_not_read_a_forgotten_parent(machine):
    parent = CodexSession(machine.home).turn(f"About {CANARY}.").save()
    machine.scan()
    machine.run("forget", parent.id, "--purge", "--yes")
    parent.fork().turn("Go on.").save()
    assert "forgotten" in machine.scan(status=3)["problems"][0]["reason"]
    assert CANARY.encode() not in machine.stored_bytes()


def test_a_forks_remains_leave_out_its_parents_file(machine):
    fork = CodexSession(machine.home).turn("Start.").save().fork().turn("Go on.").save()
    machine.scan()
    remains = machine.json("forget", fork.id, "--yes")["remains"]
    assert [remnant["where"] for remnant in remains if remnant["kind"] == "agent_file"] == [str(fork.path)]


def test_missing_spares_a_configured_root_that_is_not_mounted(machine):
    session = ClaudeSession(machine.home / "drive").turn("On the drive.").save()
    machine.configure('[roots]\nclaude = ["~/drive/.claude"]')
    machine.scan()
    (machine.home / "drive").rename(machine.home / "unmounted")
    assert machine.json("forget", "--missing", "--yes")["session_ids"] == []
    assert not machine.session(session.id)["source_missing"]


_KILLED = """
import os, sys
from gateway_cli import derived
from gateway_cli.main import main
real = getattr(derived, step := sys.argv.pop(1))
setattr(derived, step, lambda *arguments: (step == "record" and real(*arguments), os._exit(9)))
main()
"""


def test_a_killed_forget_takes_a_handoff_only_with_its_session(machine):
    session = ClaudeSession(machine.home).turn(f"About {CANARY}.").save()
    handoff = Path(machine.json("handoff", session.id, "--to", "codex")["path"])
    for step, stays in (("record", True), ("remove", False)):
        command = [sys.executable, "-c", _KILLED, step, "forget", session.id, "--yes"]
        assert subprocess.run(command, env=machine.env, capture_output=True, check=False).returncode == 9
        assert (session.id in machine.sessions(), handoff.exists()) == (stays, stays)
    assert not (machine.data / "forgetting").exists()
