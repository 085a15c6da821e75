"""What MCP's replies cost a model, on text that is as costly as text can be."""

from pathlib import Path

import pytest
from continuity.workbench import Project
from harness import Machine

from inside.test_mcp import serving
from threadline.tokens import estimate

# Three and four bytes a character, and what JSON escapes.
COSTLY = ["梨園の灌漑を直す。", "🍐🌳", '"\\"', "prune the trees "]
SESSIONS = 22


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("sizes"), "services")
    project = Project(machine, "果樹園" * 8)
    for number in range(SESSIONS - 1):
        filler = COSTLY[number % len(COSTLY)] * 60
        project.session().turn(f"{filler} medlar {number} {filler}", filler).save()
    project.long = project.session(minutes_ago=2)
    for number, filler in enumerate(COSTLY * 3):
        project.long.prompt(f"Graft quince {number}. {filler * 40}")
        project.long.shell(f"dump {number}", f"{filler} row\n" * 900)
        project.long.say(f"Quince {number} is grafted.\n" + f"{filler}\n" * 150)
    project.long.edit(project.path / "soil.py", "dry", "湿った土\n" * 900).save()
    machine.scan()
    with serving(project) as project.agent:
        yield project
    machine.run("services", "stop")


def pages(agent, most_bytes, name, **arguments):
    cursor = None
    while True:
        page = agent.call(name, **arguments, cursor=cursor)
        assert len(agent.sent.encode()) <= most_bytes
        yield page
        if not (cursor := page.get("next_cursor")):
            return
        assert "as `cursor`" in agent.sent


def whole_text(agent, session, event):
    text = event["text"]
    while "next_offset" in event:
        page = agent.call("show", session=session, range=event["seq"], offset=event["next_offset"])
        assert len(agent.sent.encode()) <= 8000
        [event] = page["events"]
        text += event["text"]
    return text


@pytest.mark.slow
def test_a_search_of_ten_fits_and_keeps_each_match_in_view(world):
    found = [page["hits"] for page in pages(world.agent, 6000, "search", query="medlar")]
    assert [len(hits) for hits in found] == [10, 10, 1]
    hits = [hit for page in found for hit in page]
    assert len({hit["session_id"] for hit in hits}) == SESSIONS - 1
    assert all("medlar" in hit["snippet"] for hit in hits)


def test_a_list_fits_and_pages_without_loss(world):
    rows = [row for page in pages(world.agent, 6000, "list") for row in page["sessions"]]
    assert [row["id"] for row in rows] == [
        one["id"] for one in world.json("list", "--limit", 99)["sessions"]
    ]
    assert len(world.agent.call("list", repo=rows[0]["repo"], limit=40)["sessions"]) == SESSIONS


def test_show_starts_with_the_conversation_and_pages_without_loss(world):
    agent, session = world.agent, world.long.id
    shown = list(pages(agent, 8000, "show", session=session))
    assert [one["kind"] for one in shown[0]["notices"]] == ["conversation", "truncated"]
    stored = world.machine.events(session, "--conversation")
    events = [event for page in shown for event in page["events"]]
    assert [event["seq"] for event in events] == [event["seq"] for event in stored]
    for event, whole in zip(events[:8], stored, strict=False):
        assert whole_text(agent, session, event) == whole["text"].strip("\n")


def test_tool_output_and_diffs_can_be_read_whole(world):
    agent, session = world.agent, world.long.id
    shown = pages(agent, 8000, "show", session=session, conversation=False)
    events = [event for page in shown for event in page["events"]]
    stored = world.machine.events(session)
    assert [event["seq"] for event in events] == [event["seq"] for event in stored]
    assert whole_text(agent, session, events[2]) == stored[2]["text"].strip("\n")
    assert stored[-1]["tool"]["edits"][0]["diff"] in whole_text(agent, session, events[-1])


def test_the_event_that_was_asked_for_gets_most_of_the_room(world):
    [page] = pages(world.agent, 8000, "show", session=world.long.id, around=6)
    sizes = {event["seq"]: len(event["text"].encode()) for event in page["events"]}
    assert list(sizes) == [3, 4, 5, 6, 7, 8, 9] and sizes[6] > 2500
    [page] = pages(world.agent, 8000, "show", session=world.long.id, last=10)
    assert page["events"][-1]["text"].startswith("Quince 11 is grafted.")


@pytest.mark.parametrize("budget", [500, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_budget_bounds_the_whole_reply(world, budget):
    agent, session = world.agent, world.long.id
    other = agent.call("search", query="medlar")["hits"][0]["session_id"]
    for name, arguments in [
        ("pack", {"task": "graft quince"}),
        ("context", {}),
        ("handoff", {"session": session, "to": "codex"}),
        ("merge", {"sessions": [other, session]}),
    ]:
        reply = agent.call(name, **arguments, budget=str(budget))
        assert budget / 3 < estimate(agent.sent) <= budget, name
        is_cut = "Cut to fit" in str(reply.get("notices"))
        assert budget == 500 or (not is_cut and "uince" in reply["text"]), name
        if "path" in reply and not is_cut:
            assert Path(reply["path"]).read_text("utf-8").strip() == reply["text"].strip()


def test_fitting_a_handoff_to_its_budget_writes_one_file(world):
    def files():
        return set(world.machine.data.glob("handoffs/*/*"))

    before = files()
    reply = world.agent.call("handoff", session=world.long.id, to="codex", budget="1k")
    assert files() - before == {Path(reply["path"])}


def test_only_an_answer_is_kept_when_it_is_empty(world):
    assert world.agent.call("search", query="zzyzx", exact=True)["hits"] == []
    [row] = world.agent.call("list", limit=1)["sessions"]
    told = "id title repo branch updated_at prompt_count state usd unpriced_tokens"
    assert row.keys() <= set(told.split())
    [event] = world.agent.call("show", session=world.long.id, range=2)["events"]
    assert event["tool"] == {"name": "Bash", "exit_code": 0, "outcome": "passed"}


def test_a_sessions_labels_are_passed_on(world):
    agent, session = world.agent, world.long.id
    world.run("label", session, "--name", "Grafts", "--tag", "spring", "--star")
    labels = {"name": "Grafts", "tags": ["spring"], "starred": True}
    assert agent.call("search", query="quince")["hits"][0].items() >= labels.items()
    assert agent.call("show", session=session)["session"].items() >= labels.items()
    rows = [row for page in pages(agent, 6000, "list") for row in page["sessions"]]
    assert [row["id"] for row in rows if row.items() >= labels.items()] == [session]
