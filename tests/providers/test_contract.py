"""What every provider must do. A new provider joins by adding its writer to tests/agents."""

import shutil

import pytest
from agents import WRITERS
from agents.base import TOKENS_A_REPLY
from harness import Machine, commands, edited, prompts, texts
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest_worker.providers import PROVIDERS
from threadline import locations


@pytest.fixture(params=list(PROVIDERS))
def writer(request):
    return WRITERS[request.param]


def story(session):
    session.inject("House rule: prune in winter.")
    session.prompt("Why do the pear trees drop fruit? 梨树为什么落果").think("Perhaps the soil sensor is wrong.")
    session.shell("cat sensors.log", "moisture=3\n").shell("make calibrate", "no probe attached\n", 4)
    session.edit("src/soil.py", "DRY = 3", "DRY = 30").say("The dry threshold was ten times too low.")
    return session.turn("Water them tonight.", "Scheduled for nine.")


def test_every_provider_has_a_location_and_a_writer():
    assert set(PROVIDERS) == set(locations.ROOTS) == set(WRITERS)


def test_a_conversation_is_read_whole(machine, writer):
    written = story(writer(machine.home)).save()
    assert machine.scan() == {"added": 1, "updated": 0, "unchanged": 0, "missing": 0, "problems": [], "notices": []}
    session, events = machine.sessions()[written.id], machine.events(written.id)

    assert (session["provider"], session["native_id"]) == (writer.provider, written.native_id)
    assert (session["cwd"], session["branch"]) == ("/work/orchard", "main")
    assert session["title"] == "Why do the pear trees drop fruit? 梨树为什么落果"
    assert session["tokens"] == {name: 2 * count for name, count in TOKENS_A_REPLY.items()}
    assert session["started_at"] < session["updated_at"] and session["updated_at"].endswith("Z")
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert prompts(events) == ["Why do the pear trees drop fruit? 梨树为什么落果", "Water them tonight."]
    assert any("prune in winter" in text for text in texts(events, origin="injected"))
    assert texts(events, "thinking") == ["Perhaps the soil sensor is wrong."]
    assert texts(events, "assistant") == ["The dry threshold was ten times too low.", "Scheduled for nine."]
    assert commands(events) == [("cat sensors.log", 0), ("make calibrate", 4)]
    assert edited(events) == ["/work/orchard/src/soil.py"]
    results = [event["tool"] for event in events if event["kind"] == "tool_result"]
    assert [result["is_error"] for result in results] == [False, True, False]
    assert results[2]["edits"][0]["diff"].endswith("-DRY = 3\n+DRY = 30")


def test_everything_said_and_done_is_searchable(machine, writer):
    written = story(writer(machine.home)).save()
    machine.scan()
    kinds = {"落果": "user", "soil sensor": "thinking", "make calibrate": "tool_call", "no probe": "tool_result"}
    for text, kind in kinds.items():
        assert [(hit["session_id"], hit["kind"]) for hit in machine.hits(text)] == [(written.id, kind)]


def test_scanning_again_changes_nothing(machine, writer):
    written = story(writer(machine.home)).save()
    machine.scan()
    before = machine.json("show", written.id)
    written.path.touch()
    assert machine.scan()["unchanged"] == 1
    assert machine.json("show", written.id) == before


def test_more_turns_are_added_after_the_old_ones(machine, writer):
    written = story(writer(machine.home)).save()
    machine.scan()
    before = machine.events(written.id)
    written.turn("Water them tonight.", "Already scheduled.").save()
    assert machine.scan()["updated"] == 1
    after = machine.events(written.id)
    assert after[: len(before)] == before
    assert texts(after[len(before) :]) == ["Water them tonight.", "Already scheduled."]


def test_a_session_outlives_its_source(machine, writer):
    written = story(writer(machine.home)).save()
    original = written.path.read_bytes()
    machine.scan()
    before = machine.events(written.id)
    written.remove()
    assert machine.scan()["missing"] == 1
    machine.run("db", "reindex")
    machine.run("db", "reparse")

    assert machine.sessions()[written.id]["source_missing"]
    assert machine.events(written.id) == before
    assert machine.found("dry threshold") == [written.id]
    exported = machine.json("export", written.id, "--format", "json")
    assert exported["events"] == before
    assert "".join(exported["originals"][0]["records"]).encode() == original

    written.save()
    assert machine.scan()["missing"] == 0
    assert machine.events(written.id) == before


def test_a_sub_agent_is_folded_under_its_parent_and_has_no_human(machine, writer):
    parent = writer(machine.home).turn("Survey the orchard.").save()
    child = parent.subagent("Count the quince trees.").say("Eleven quinces.").save()
    machine.scan()
    assert [session["id"] for session in machine.json("list")["sessions"]] == [parent.id]
    sessions = machine.sessions()
    assert (sessions[child.id]["parent_id"], sessions[child.id]["relation"]) == (parent.id, "subagent")
    assert sessions[parent.id]["tokens"] == sessions[child.id]["tokens"] == TOKENS_A_REPLY
    assert texts(machine.events(child.id), "user", origin="agent") == ["Count the quince trees."]
    assert machine.found("eleven quinces") == [child.id]


def test_a_compaction_keeps_what_came_before(machine, writer):
    written = story(writer(machine.home)).compact("Pears were too dry.").turn("And the plums?").save()
    machine.scan()
    events = machine.events(written.id)
    assert texts(events, "compaction") == ["Pears were too dry."]
    assert len(prompts(events)) == 3


def test_the_agents_home_variable_is_honoured_and_remembered(machine, writer):
    elsewhere = machine.home / "elsewhere"
    written = story(writer(elsewhere)).save()
    assert machine.scan()["added"] == 0
    assert machine.scan(env={writer.variable: str(elsewhere / writer.folder)})["added"] == 1
    written.turn("One more thing.").save()
    assert machine.scan()["updated"] == 1


def test_a_session_in_two_homes_is_one_session(machine, writer):
    written = story(writer(machine.home)).save()
    shutil.copytree(machine.home / writer.folder, machine.home / "backup")
    written.turn("Only in the newer copy.").save()
    machine.configure(f'[roots]\n{writer.provider} = ["~/backup"]')
    assert machine.scan()["added"] == 1
    assert len(prompts(machine.events(written.id))) == 3
    assert machine.session(written.id)["tokens"]["output"] == 3 * TOKENS_A_REPLY["output"]
    written.remove()
    assert machine.scan()["missing"] == 0


def test_the_agents_files_are_left_as_they_were(machine, writer):
    story(writer(machine.home)).save()

    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in machine.home.rglob("*")}

    before = state()
    machine.scan()
    assert state() == before


def test_unknown_records_are_counted_and_archived(machine, writer):
    written = writer(machine.home).turn("First.")
    written.records += [{"type": "hologram", "payload": {"depth": 3}}] * 2
    written.turn("Second.").save()
    assert machine.scan()["problems"] == []
    status = next(source for source in machine.json("sources")["sources"] if source["provider"] == writer.provider)
    assert status["unknown_records"] == {"hologram": 2}
    assert prompts(machine.events(written.id)) == ["First.", "Second."]
    assert "hologram" in machine.run("export", written.id, "--format", "json").out


@settings(max_examples=6)
@given(cuts=st.lists(st.floats(0, 1), min_size=1, max_size=5))
def test_scanning_a_file_in_pieces_equals_scanning_it_whole(tmp_path_factory, writer, cuts):
    whole, pieces = (Machine(tmp_path_factory.mktemp("machine"), "inline") for _ in range(2))
    written = story(story(writer(whole.home)).compact("So far.")).save()
    data, growing = written.path.read_bytes(), pieces.home / written.path.relative_to(whole.home)
    growing.parent.mkdir(parents=True)
    for cut in [*sorted(cuts), 1]:
        growing.write_bytes(data[: int(cut * len(data))])
        problems = pieces.scan()["problems"]
    whole.scan()
    assert problems == []
    assert pieces.events(written.id) == whole.events(written.id)
    assert pieces.session(written.id) | {"host": ""} == whole.session(written.id) | {"host": ""}
