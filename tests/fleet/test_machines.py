"""Working from a machine whose archive is elsewhere."""

import os
import shutil

import pytest
from agents import ClaudeSession, CodexSession, writers
from continuity.workbench import Project
from harness import Machine, prompts
from providers.test_contract import story

from ingest_worker.fleet import wire


@pytest.mark.slow
def test_every_store_arrives_as_a_local_scan_reads_it(served):
    host = served.host("every-agent")
    local = Machine(served.folder / "local", "inline")
    local.env["HOME"] = str(host.home)
    # Some stores share a database, or are imported and not scanned.
    kinds = {one.provider: one for one in writers() if one.collect is ClaudeSession.collect}
    sessions = [story(kind(host.home)).save() for kind in kinds.values()]

    def compare():
        assert host.scan() | {"notices": []} == local.scan() | {"notices": []}
        there, here = host.sessions("--host", "every-agent"), local.sessions()
        assert len(here) > 15 and there.keys() == here.keys()
        own = dict.fromkeys(("host", "host_name", "present_on", "short_id"))
        for one in here:
            assert (there[one] | own, host.events(one)) == (here[one] | own, local.events(one))

    compare()
    for session in sessions:
        session.turn("And the figs?").save()
    compare()


@pytest.mark.slow
def test_hosts_filter_and_keep_their_own_files_and_problems(served):
    desk, laptop = served.host("desk"), served.host("Laptop")
    first = ClaudeSession(desk.home).turn("Espalier the apricot.").save()
    second = CodexSession(laptop.home).turn("Espalier the peach.").save()
    with second.path.open("a") as file:
        file.write("not json\n")
    assert desk.scan()["added"] == 1
    assert [problem["path"] for problem in laptop.scan(status=3)["problems"]] == [str(second.path)]
    assert desk.scan()["problems"] == []
    assert f"Laptop:{second.path}" in desk.run("sources").out
    assert sorted(desk.found("espalier")) == [first.id, second.id]
    assert desk.found("espalier", "--host", "laptop") == [second.id]
    assert list(laptop.sessions("--host", desk.session(first.id)["host"])) == [first.id]
    assert [one["name"] for one in desk.json("stats", "--host", "laptop")["agents"]] == ["codex"]
    assert "desk" in desk.json("list", "--host", "nobody", status=1)["error"]["candidates"]
    first.remove()
    assert (desk.scan()["missing"], laptop.scan()["missing"]) == (1, 0)
    desk.run("restore", first.id)
    assert first.path.read_bytes() == first.encoded()

    laptop.run("db", "reparse", "--provider", "claude")
    desk.run("forget", second.id, "--yes")
    assert laptop.scan()["added"] == 0 and desk.found("espalier") == [first.id]
    laptop.run("forget", "--undo", second.id)
    assert len(desk.found("espalier")) == 2
    assert desk.json("import", first.path, status=2)["error"]["kind"] == "usage"


@pytest.mark.slow
def test_a_refused_session_holds_back_no_other_and_is_told_of_until_it_is_sent(served, monkeypatch):
    shed = served.host("shed")
    large = (
        ClaudeSession(shed.home)
        .turn("Sieve the compost.")
        .shell("cat", os.urandom(1 << 20).hex())
        .save()
    )
    small = [CodexSession(shed.home).turn(f"Sieve heap {number}.").save().id for number in range(6)]
    with monkeypatch.context() as patched:
        patched.setattr(wire, "SLICE_BYTES", 2 * wire.SLICE_BYTES)
        assert large.id in shed.scan(status=2)["error"]["message"]
    listed = shed.json("list", "--host", "shed")
    assert sorted(one["id"] for one in listed["sessions"]) == sorted(small)
    assert any(
        one["kind"] == "not_sent" and large.id in one["message"] for one in listed["notices"]
    )
    assert "not reaching the archive" in shed.run("doctor", status=1).out
    shed.scan()
    assert large.id in shed.sessions() and "not reaching" not in shed.run("list").err


def test_work_goes_on_in_a_clone_on_another_machine(served):
    there, here = Project(served.host("office")), Project(served.host("train"))
    for project in (there, here):
        project.git("remote", "add", "origin", "git@example.test:farm/orchard.git")
    session = there.session().turn("Graft the medlar, and never touch the quince.").save()
    assert there.json("continue")["method"] == "resume"
    assert here.machine.session(session.id)["remote"] == "example.test/farm/orchard"
    shutil.rmtree(there.path)

    assert here.json("status")["latest_session"]["id"] == session.id
    plan = here.json("continue")
    assert (plan["method"], plan["rule"], plan["cwd"]) == ("handoff", "other_host", str(here.path))
    assert "never touch the quince" in plan["text"] and plan["path"].startswith(
        str(here.machine.data)
    )
    assert "other_host" in [notice["kind"] for notice in plan["notices"]]
    assert "port" in here.json("resume", session.id, status=1)["error"]["fix"]

    ported = here.machine.json("port", session.id, "--to", "codex", "--cwd", here.path)
    copy = here.machine.session(ported["session_id"])
    assert ported["path"].startswith(str(here.machine.home))
    assert (copy["host_name"], copy["cwd"], copy["parent_id"]) == (
        "train",
        str(here.path),
        session.id,
    )
    assert here.machine.found("medlar") == [session.id]

    there.path.mkdir()
    thread = there.json("thread", "create", "--session", session.id)["thread"]["id"]
    assert (
        here.json("switch", "codex", session.id)["thread_id"]
        == here.json("status")["thread"]["id"]
        == thread
    )


@pytest.mark.slow
def test_an_archive_that_moves_to_a_server_keeps_its_sessions_with_their_machine(site):
    laptop = Machine(site.folder / "laptop", "inline")
    session = ClaudeSession(laptop.home).turn("Mulch the currants.").save()
    laptop.scan()
    site.archive.configure("[remote]\nhost_id = 'server'")
    laptop.run("db", "backup", site.folder / "moving")
    site.archive.run("db", "restore", site.folder / "moving")
    site.serve("ingest")
    session.turn("Then water.").save()
    assert site.join(laptop, "laptop").scan()["updated"] == 1
    assert site.archive.sql("SELECT count(*), sum(missing) FROM sources") == [(1, 0)]
    assert list(site.archive.sessions("--host", "laptop")) == [session.id]
    assert prompts(site.archive.events(session.id)) == ["Mulch the currants.", "Then water."]


def test_a_label_given_on_one_machine_is_seen_on_another(served):
    porch, shed = served.host("porch"), served.host("shed")
    session = ClaudeSession(porch.home).turn("Mulch the damsons.").save()
    porch.scan()
    porch.run("label", session.id, "--name", "Damsons", "--star")
    assert shed.session("damsons")["starred"]


@pytest.mark.slow
def test_a_scrubbed_value_stays_out_of_what_another_machine_sends(served):
    key = "ghp_" + "r8Kq2VxN7mTz4LwB9cYd3HfJ6sPg1AeU5oXi"
    desk = served.host("desk")
    session = ClaudeSession(desk.home).turn(f"Push with {key}.").save()
    desk.scan()
    [secret] = desk.json("secrets")["secrets"]
    assert (
        desk.json("secrets", "scrub", secret["id"], "--yes", status=2)["error"]["kind"] == "usage"
    )
    with_services = {"THREADLINE_NO_DAEMON": "0"}
    scrubbed = served.archive.json("secrets", "scrub", secret["id"], "--yes", env=with_services)
    [holder, _] = scrubbed["remains"]
    assert (holder["host"], holder["where"]) == ("desk", str(session.path))
    session.turn(f"Again, {key}.").save()
    CodexSession(desk.home).turn(f"Here too, {key}.").save()
    desk.scan()
    assert len(desk.found("SCRUBBED")) == 2
    generations = f"SELECT count(*) FROM files WHERE instr(path, '{session.native_id}')"
    assert served.archive.sql(generations) == [(1,)]
    assert key[4:].lower().encode() not in served.archive.stored_bytes().lower()
