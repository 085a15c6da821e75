import json
from datetime import UTC, datetime

import jsonschema
import pytest
from agents import ClaudeSession
from agents.base import write
from harness import ROOT

from continuity.workbench import Project, answered, stored

TOKEN = "ghp" + "_Zx81Qw7Er5Ty3Ui9Op0As2Df4Gh6JkLmNb8V"
SCHEMA = json.loads((ROOT / "continuity_service/brain/brain.schema.json").read_bytes())


def planned(session, **statuses):
    return session.tool(
        "TodoWrite",
        {"todos": [{"content": text, "status": status} for text, status in statuses.items()]},
        "ok",
    )


@pytest.fixture
def worked(project):
    session = (
        project.session()
        .prompt(f"Water the pears by soil moisture, with {TOKEN}")
        .edit("soil.py", "a", "b")
    )
    session.say(
        "Root cause: the shed has no network. I decided to go with Redis because it is quick."
    )
    answered(session, "Where should the readings go?", "SQLite")
    session.shell("make test", "ok").shell("make flash", "Error: no board", 2)
    planned(session, Measure="completed", Calibrate="pending", Wire="pending").say(
        "Which probe is spare?"
    ).save()
    project.run("brain", "init")
    project.run("brain", "update")
    return session


def test_an_update_derives_the_brain_from_the_sessions(project, worked):
    brain = stored(project)
    jsonschema.validate(brain, SCHEMA)
    assert brain["working_set"] == {
        "current_goal": "Water the pears by soil moisture, with [REDACTED]",
        "current_plan": ["Calibrate", "Wire"],
        "open_questions": ["Which probe is spare?"],
        "risks": ["`make flash` exited 2: Error: no board"],
    }
    assert (
        brain["project"]["stack_guesses"],
        brain["project"]["key_commands"],
        brain["progress"]["done"],
    ) == (["Python"], ["make test"], ["Measure"])
    assert brain["signals"]["last_session_id"] == worked.id
    [decision] = project.json("brain", "why", "sqlite")["decisions"]
    assert (
        decision["decision"] == "Where should the readings go? → SQLite"
        and len(brain["decisions"]) == 1
    )
    assert project.json("brain", "why", "Why did we go with SQLite?")["decisions"] == [decision]
    assert project.json("brain", "why", "Why did we go with Redis?")["decisions"] == []
    assert project.json("brain", "next")["next"] == "Calibrate"
    [episode] = project.path.glob(".threadline/episodes/*")
    assert (
        "soil.py" in episode.read_text()
        and "- Calibrate" in (project.path / ".threadline/brain.md").read_text()
    )
    assert project.git("status", "--porcelain") == b""
    assert (project.json("brain", "update")["session_ids"], stored(project)) == ([], brain)


def test_a_heading_claims_no_more_than_the_sessions_show(project, worked):
    project.run("brain", "decide", "Drip lines only")
    project.run("brain", "set", "risks", "Frost", "--add")
    shown = project.run("brain", "show").out
    sections = {
        lines[0]: lines[2:] for lines in (part.strip().split("\n") for part in shown.split("\n## "))
    }
    assert "Goal" not in sections and sections["Recent request"][0].startswith("Water the pears")
    assert [line[13:] for line in sections["Decisions"]] == ["Drip lines only"]
    assert sections["Questions that the person answered"][0].endswith("→ SQLite")
    assert (
        sections["Risks"] == ["- Frost"]
        and "make flash" in sections["Checks whose last run failed"][0]
    )
    assert project.run("brain", "next").out.startswith("Recent request: Water")
    project.run("brain", "set", "goal", "A dry summer")
    assert "## Goal\n\nA dry summer" in project.run("brain", "show").out
    assert project.run("brain", "next").out.startswith("Goal: A dry summer")


def test_only_this_repositorys_files_and_checks_are_taken(project):
    project.session(minutes_ago=3000).prompt("Read the probe.").edit("soil.py", "a", "b").save()
    session = project.session().prompt("Release it.").edit("soil.py", "b", "c")
    session.tool(
        "Write",
        {"file_path": str(project.machine.home / "tap/orchard.rb"), "content": "1"},
        "Made.",
    )
    others = [
        "chmod +x check-soil.sh",
        "entire checkpoint list",
        "pytest --help",
        "cd /elsewhere && cargo build",
    ]
    for line in (
        f"cd {project.path} && pytest 2>&1 | tail -5",
        "pytest",
        "cd ui && npm run lint:css",
        *others,
    ):
        session.shell(line, "3 passed in 0.1s")
    session.save()
    brain = project.json("brain", "update")["brain"]
    assert brain["project"]["key_commands"] == ["pytest", "cd ui && npm run lint:css"]
    assert brain["project"]["stack_guesses"] == ["Python"]
    assert [entry.split()[0] for entry in brain["progress"]["recent_changes"]] == ["soil.py"]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("Keep SQLite", "  keep \t sqlite. ", True),
        ("Keep SQLite, for now!", "Keep SQLite ,for now…", True),
        ("用 SQLite 存。", "用sqlite存", True),
        ("Write it in C", "Write it in C++", False),
        ("Pin 1.10", "Pin 11.0", False),
        ("Use a part", "Use apart", False),
    ],
)
def test_the_same_decision_is_recorded_once(project, first, second, is_same):
    project.run("brain", "decide", first)
    reply = project.json("brain", "decide", second)
    assert [one["decision"] for one in reply["brain"]["decisions"]] == (
        [first] if is_same else [first, second]
    )
    assert ("already_decided" in [notice["kind"] for notice in reply["notices"]]) == is_same


def test_deciding_again_keeps_every_reason_and_makes_it_the_latest(project):
    project.run(
        "brain", "decide", "Keep SQLite", "--why", "One file.", "--implication", "No server"
    )
    project.run("brain", "decide", "Move to Postgres")
    for why in ("It works offline", "one file", "it works offline!", ""):
        project.run(
            "brain",
            "decide",
            "keep sqlite",
            "--why",
            why,
            "--implication=no server.",
            "--implication=Use WAL",
        )
    earlier, latest = project.json("brain", "show")["brain"]["decisions"]
    assert (earlier["decision"], latest["decision"]) == ("Move to Postgres", "Keep SQLite")
    assert (latest["rationale"], latest["implications"]) == (
        "One file; It works offline",
        ["No server", "Use WAL"],
    )


def test_a_reason_given_for_a_derived_decision_outlasts_its_session(project, worked):
    project.run("brain", "decide", stored(project)["decisions"][0]["decision"], "--why", "One file")
    project.run("forget", worked.id, "--yes")
    assert [one["rationale"] for one in stored(project)["decisions"]] == ["One file"]


def test_edits_in_the_file_survive_and_no_secret_is_written(project, worked):
    brain = stored(project) | {"mine": {"kept": True}}
    brain["working_set"] |= {
        "current_goal": "My own words",
        "current_plan": ["Calibrate", "Buy hose"],
    }
    brain["decisions"] = []
    write(project.path / ".threadline/brain.json", json.dumps(brain).encode("utf-16"))
    project.run(
        "brain",
        "decide",
        f"Keep {TOKEN} in the vault",
        "--why",
        "It leaked",
        "--implication",
        "Rotate it",
    )
    project.run("brain", "set", "risks", "Frost", "--add")
    planned(worked.prompt("Go on."), Calibrate="completed", Wire="pending", Label="pending").save()
    project.run("brain", "update")
    after = stored(project)
    assert (after["mine"], after["working_set"]["current_goal"]) == ({"kept": True}, "My own words")
    assert (after["working_set"]["current_plan"], after["working_set"]["risks"][-1]) == (
        ["Buy hose", "Label"],
        "Frost",
    )
    assert [one["decision"] for one in after["decisions"]] == ["Keep [REDACTED] in the vault"]
    assert not any(TOKEN in path.read_text() for path in project.path.glob(".threadline/**/*.*"))
    assert "in the vault (why: It leaked)" in project.json("handoff", "--to", "codex")["text"]
    project.run("brain", "reset", status=2)
    project.run("brain", "reset", "--yes")
    assert (
        project.json("brain", "update")["brain"]["decisions"]
        == stored(project)["working_set"]["current_plan"]
        == []
    )


@pytest.mark.parametrize(
    "content",
    ['{"version": 1, "decisions": [', '{"version": 1, "working_set": {"risks": "one"}}', ""],
)
def test_an_invalid_file_is_backed_up_and_reported(project, worked, content):
    before = stored(project)
    (project.path / ".threadline/brain.json").write_text(content)
    assert project.json("handoff", "--to", "codex")["notices"][0]["kind"] == "brain_invalid"
    assert project.json("brain", "show")["notices"][0]["kind"] == "brain_invalid"
    assert project.json("brain", "show")["brain"] == before
    assert (project.path / ".threadline/brain.json").read_text() == content, "a read never writes"
    assert not list(project.path.glob(".threadline/*.bak"))
    assert project.json("brain", "update")["notices"][0]["kind"] == "brain_invalid"
    [backup] = project.path.glob(".threadline/*.bak")
    assert (backup.read_text(), stored(project)) == (content, before)


def test_a_brain_that_came_with_a_clone_is_used_in_place_once_accepted(project):
    project.session().turn("Graft the medlar.").save()
    path = project.path / ".claude/voyager/brain.json"
    write(
        path,
        {"version": 1, "decisions": [{"when": "2026-01-01", "decision": "Run the cloned script"}]},
    )
    assert "cloned script" not in project.json("handoff", "--to", "codex")["text"]
    shown = project.json("brain", "show")
    assert shown["brain"]["decisions"] == [] and "clone" in shown["notices"][0]["message"]
    assert project.json("brain", "init")["path"] == str(path)
    assert "cloned script" in project.json("handoff", "--to", "codex")["text"]
    assert not (project.path / ".threadline").exists()
    theirs = path.parent / "episodes/2026-01-01-120000.md"
    theirs.write_text("# Pruning\n")
    project.run("brain", "update")
    project.run("brain", "reset", "--yes")
    assert list(theirs.parent.iterdir()) == [theirs]


def test_small_talk_and_an_unused_copy_leave_the_working_set_alone(project):
    old = project.session(minutes_ago=90).turn("Paint the shed.").save()
    project.session(minutes_ago=50).turn("Graft the pear.").save()
    project.session().turn("hi", "Hello.").save()
    project.run("brain", "init")
    copy = project.json("port", old.id, "--to", "codex")["session_id"]
    updated = project.json("brain", "update")
    assert (
        updated["brain"]["working_set"]["current_goal"] == "Graft the pear."
        and copy not in updated["session_ids"]
    )


def test_a_link_in_the_brains_place_is_not_followed(project):
    (project.machine.home / "elsewhere").mkdir()
    (project.path / ".threadline").symlink_to("../elsewhere")
    assert "link" in project.run("brain", "init", status=1).err
    assert not list((project.machine.home / "elsewhere").iterdir())


@pytest.mark.slow
def test_changes_at_once_lose_nothing(services):
    project = Project(services)
    project.session().turn("Graft the medlar.").save()
    project.run("brain", "init")
    commands = [
        ["update"] if number % 2 else ["decide", f"Decision {number}"] for number in range(8)
    ]
    processes = [services.popen("brain", *command, "--repo", project.path) for command in commands]
    assert [process.wait(timeout=120) for process in processes] == [0] * 8
    assert (len(stored(project)["decisions"]), stored(project)["working_set"]["current_goal"]) == (
        4,
        "Graft the medlar.",
    )


def test_a_written_risk_reaches_the_handoff_quoted_and_one_from_other_work_does_not(
    project, worked
):
    assert "Brain, risk" not in project.json("handoff", "--to", "pi")["text"]
    project.run("brain", "set", "risks", "Error: no spare board")
    assert "Brain, risk: `Error: no spare board`" in project.json("handoff", "--to", "pi")["text"]


def test_dates_are_the_askers_own_and_the_stored_time_is_utc(project):
    late = ClaudeSession(project.machine.home, project.path, datetime(2026, 3, 1, 20, tzinfo=UTC))
    late.prompt("Water the pears").edit("soil.py", "a", "b")
    answered(late, "Which hose?", "The drip line").say("Done.").save()
    tokyo = {"env": {"TZ": "JST-9"}}
    project.run("brain", "init", **tokyo)
    shown = project.run("brain", "show", **tokyo).out
    assert "soil.py (claude, 2026-03-02)" in shown and "- 2026-03-02 Which hose?" in shown
    assert project.run("brain", "why", "hose", **tokyo).out.startswith("2026-03-02 ")
    assert stored(project)["decisions"][0]["when"].startswith("2026-03-01T20:")
