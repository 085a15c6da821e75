"""What an agent deletes while the archive is away still arrives."""

import shutil
from types import SimpleNamespace

import pytest
from agents import ClaudeSession, CodexSession, writers
from agents.goose import GooseTables
from harness import Machine, eventually, prompts, texts

pytestmark = pytest.mark.slow

_ORIGINALS = (
    "SELECT provider, native_id, name, files.path, whole, borrowed, files.size FROM files"
    " JOIN sources ON sources.id = source WHERE files.id IN (SELECT max(id) FROM files GROUP BY"
    " source, name)"
    " ORDER BY 1, 2, 3, 4"
)


def away(machine):
    assert machine.json("scan", status=1)["error"]["kind"] == "unreachable"


def outbox_bytes(machine):
    return b"".join(path.read_bytes() for path in machine.data.glob("outbox.db*"))


def test_every_agents_session_arrives_as_a_local_scan_would_have_stored_it(site, tmp_path):
    laptop, single = site.host("laptop"), Machine(tmp_path / "single", "inline")
    single.home, single.env["HOME"] = laptop.home, str(laptop.home)
    for number, writer in enumerate(writers()):
        writer(laptop.home).turn(f"Count row {number}.").shell("count", "12").save()
    single.scan()
    assert len(single.sessions()) > 24
    away(laptop)
    shutil.rmtree(laptop.home)
    laptop.home.mkdir()
    site.serve("ingest")
    laptop.scan()
    assert site.archive.sql(_ORIGINALS) == single.sql(_ORIGINALS)
    query = "SELECT provider, native_id, title, cwd, event_count FROM sessions ORDER BY 1, 2"
    assert site.archive.sql(query) == single.sql(query)
    assert site.archive.json("db", "check")["ok"]


def test_appends_and_rewrites_of_an_outage_arrive_and_the_copies_go(site):
    laptop = site.host("laptop")
    laptop.configure('exclude = ["/work/private"]')
    old, growing = (ClaudeSession(laptop.home).turn(text).save() for text in ("xqzsent", "Before."))
    (archive,) = site.serve("ingest")
    laptop.scan()
    archive.terminate()
    archive.wait()

    rewritten = GooseTables(laptop.home).turn("First draft.").save()
    private = CodexSession(laptop.home, "/work/private").turn("xqzhidden").save()
    private.cwd = "/work/scratch"
    private.subagent("xqzhidden").save()
    growing.turn("During.").save()
    away(laptop)
    rewritten.steps.clear()
    rewritten.turn("Second draft.").save(name="Drafts")
    growing.turn("Still during.").save()
    away(laptop)
    assert old.native_id.encode() not in outbox_bytes(
        laptop
    ) and growing.native_id.encode() in outbox_bytes(laptop)
    written = growing.path.read_text()
    for session in (growing, rewritten, private):
        session.remove()

    site.serve("ingest")
    assert laptop.scan()["missing"] == 2
    assert set(site.archive.sessions()) == {old.id, growing.id, rewritten.id}
    assert prompts(site.archive.events(growing.id)) == ["Before.", "During.", "Still during."]
    assert sorted(texts(site.archive.events(rewritten.id), "user")) == [
        "First draft.",
        "Second draft.",
    ]
    [original] = site.archive.json("export", growing.id, "-f", "json")["originals"]
    assert "".join(original["records"]) == written
    assert growing.native_id.encode() not in outbox_bytes(laptop)
    assert b"xqzhidden" not in site.archive.stored_bytes()


def test_a_watching_worker_keeps_a_session_and_a_wrong_token_loses_nothing(site):
    laptop = site.host("laptop", "services", THREADLINE_TOKEN="wrong")
    ClaudeSession(laptop.home).turn("Earlier.").save()
    site.serve("ingest")
    worker = site.spawn(laptop, "serve", "ingest")
    eventually(lambda: (laptop.data / "run/sending.failure").exists())
    session = ClaudeSession(laptop.home).turn("Short-lived.").save()
    eventually(lambda: session.native_id.encode() in outbox_bytes(laptop))
    assert laptop.json("scan", status=1)["error"]["kind"] == "unauthenticated"
    session.remove()
    worker.kill()
    worker.wait()
    site.join(laptop, "laptop").run("--no-daemon", "scan")
    assert site.archive.found("Short-lived") == [session.id]


@pytest.mark.parametrize("folder", ["/work/private", "/work/open"])
def test_subagents_follow_their_parent_to_a_remote_archive(served, folder):
    laptop = served.host(f"laptop{len(folder)}")
    laptop.configure('exclude = ["/work/private"]')
    family = [CodexSession(laptop.home, folder).turn("Plan.").save()]
    for _ in range(3):
        family[-1].cwd = "/work/scratch"
        family.append(family[-1].subagent("Help.").save())
    assert laptop.scan()["added"] == (4 if folder == "/work/open" else 0)


def test_the_outbox_leaves_room_on_the_disk_and_still_empties(site, monkeypatch):
    laptop = site.host("laptop")
    kept = ClaudeSession(laptop.home).turn("Kept.").save()
    away(laptop)
    kept.remove()
    later = ClaudeSession(laptop.home).turn("Later.").save()
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: SimpleNamespace(total=1 << 40, free=1 << 20)
    )
    assert "disk is full" in laptop.json("scan", status=1)["error"]["fix"]
    site.serve("ingest")
    laptop.scan()
    assert set(site.archive.sessions()) == {kept.id, later.id}
