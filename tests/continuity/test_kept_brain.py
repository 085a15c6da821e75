"""The brain that a repository has in the data directory, until `brain init`."""

import json
import shutil
from pathlib import Path

import pytest
from agents.base import write
from inside.hooking import fire, told

from continuity.workbench import Project, answered, stored

pytestmark = pytest.mark.slow

DAYS = 24 * 60


def decided(project, **options):
    return [
        one["decision"] for one in project.json("brain", "show", **options)["brain"]["decisions"]
    ]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def watering(project, word="capacitive", **options):
    session = project.session(**options).prompt(
        f"Water the pears by soil moisture, as the {word} probes measure it."
    )
    return (
        answered(session, "Which probe?", f"The {word} one")
        .edit(f"{word}.py", "a", "b")
        .say("Wired.")
        .save()
    )


def test_show_and_why_answer_at_once_and_write_nothing(project):
    session = watering(project)
    project.run("scan")
    before = files_in(project.path)
    shown = project.run("brain", "show").out
    assert "Water the pears" in shown and "capacitive.py" in shown and "orchard (Python)" in shown
    [found] = project.json("brain", "why", "probe")["decisions"]
    assert found["decision"] == "Which probe? → The capacitive one" and found["source"].startswith(
        session.id
    )
    assert files_in(project.path) == before
    assert (
        not (project.machine.data / "brains").exists()
        and not (project.machine.data / "work.db").exists()
    )


def test_it_is_dated_by_its_last_session_and_not_by_who_reads_it(project):
    session = watering(project, minutes_ago=3 * DAYS)
    project.run("scan")
    last_active = project.json("show", session.id)["session"]["updated_at"]
    expected = {"last_session_id": session.id, "last_updated_at": f"{last_active[:19]}Z"}
    assert project.json("brain", "show")["brain"]["signals"] == expected
    assert project.json("brain", "update")["brain"]["signals"] == expected


def test_every_command_works_and_leaves_the_repository_alone(project):
    watering(project)
    before = files_in(project.path)
    path = Path(project.json("brain", "decide", "Drip lines only", "--why", "Mildew")["path"])
    assert path.is_relative_to(project.machine.data / "brains") and "Mildew" in path.read_text()
    assert len(project.json("brain", "update")["session_ids"]) == 1
    project.run("brain", "set", "plan", "Buy hose")
    assert project.json("brain", "next")["next"] == "Buy hose"
    assert decided(project) == ["Drip lines only", "Which probe? → The capacitive one"]
    project.run("brain", "reset", "--yes")
    [backup] = path.parent.glob("*.bak")
    assert decided(project) == [] and "Mildew" in backup.read_text()
    assert files_in(project.path) == before


@pytest.mark.parametrize("command", [["reset", "--yes"], ["set", "recent_changes"]])
def test_what_was_shown_and_never_stored_can_be_emptied(project, command):
    watering(project)
    project.run("scan")
    project.run("brain", *command)
    assert project.json("brain", "show")["brain"]["progress"]["recent_changes"] == []


def test_handoffs_and_hooks_carry_it(project):
    project.run("brain", "decide", "Drip lines only", "--why", "Mildew")
    project.run("brain", "set", "risks", "Frost in May")
    alone = told(project)
    watering(project)
    for text in (alone, told(project), project.json("handoff", "--to", "codex")["text"]):
        assert "Drip lines only (why: Mildew)" in text and "Frost in May" in text


def test_a_hook_stores_no_brain_and_stays_silent_but_updates_one_that_is_stored(project):
    session = watering(project, minutes_ago=3 * DAYS)
    fire(project, "claude", "end", session=session.native_id)
    assert told(project) == "" and not (project.machine.data / "brains").exists()
    path = Path(project.json("brain", "decide", "Drip lines only")["path"])
    fire(project, "claude", "end", session=session.native_id)
    assert json.loads(path.read_text())["signals"]["last_session_id"] == session.id
    assert "the person answered: Which probe? → The capacitive one" in told(project)
    project.run("brain", "reset", "--yes")
    assert told(project) == ""


def test_worktrees_share_it_and_other_repositories_do_not(project, machine):
    project.git("worktree", "add", "-q", "../side")
    machine.run("brain", "decide", "Drip lines only", cwd=machine.home / "side")
    assert decided(project) == ["Drip lines only"] and decided(Project(machine, "meadow")) == []
    machine.run("brain", "init", cwd=machine.home / "side")
    assert stored(project)["decisions"][0]["decision"] == "Drip lines only"


def test_a_folder_outside_git_does_not_take_in_the_projects_below_it(project, machine):
    watering(project)
    machine.scan()
    assert "pears" not in machine.run("brain", "show", cwd=machine.home).out


def test_it_follows_a_moved_repository_and_is_not_given_to_the_next_one_in_that_folder(machine):
    moved = Project(machine)
    moved.git("remote", "add", "origin", "https://example.test/ada/orchard.git")
    moved.run("brain", "decide", "Drip lines only")
    moved.path = moved.path.rename(machine.home / "moved")
    assert decided(moved) == ["Drip lines only"]
    successor = Project(machine)
    successor.git("remote", "add", "origin", "https://example.test/ada/meadow.git")
    assert decided(successor) == []
    shutil.rmtree(successor.path)
    moved.run("brain", "decide", "Water at dusk")
    clone = Project(machine)
    clone.git("remote", "add", "origin", "https://example.test/ada/orchard.git")
    clone.run("brain", "decide", "Mulch")
    assert (decided(moved), decided(clone)) == (["Drip lines only", "Water at dusk"], ["Mulch"])


def test_init_moves_it_whole(project):
    project.run("brain", "decide", "Hand watering")
    project.run("brain", "reset", "--yes")
    watering(project)
    project.run("brain", "decide", "Drip lines only", "--why", "Mildew")
    project.run("brain", "set", "goal", "A dry summer")
    project.run("scan")
    shown = project.run("brain", "show").out
    assert project.json("brain", "init")["path"] == str(project.path / ".threadline/brain.json")
    assert project.run("brain", "show").out == shown and "capacitive" in shown
    assert (project.path / ".threadline/brain.md").read_text().strip() == shown.strip()
    [backup], [episode] = (
        project.path.glob(".threadline/*.bak"),
        project.path.glob(".threadline/episodes/*"),
    )
    assert "Hand watering" in backup.read_text() and "capacitive.py" in episode.read_text()
    assert (
        not list((project.machine.data / "brains").iterdir())
        and project.git("status", "--porcelain") == b""
    )
    project.run("brain", "decide", "Mulch")
    assert stored(project)["decisions"][-1]["decision"] == "Mulch"


def test_init_joins_it_to_a_brain_that_came_with_the_clone(project):
    session = watering(project, "quokka")
    cloned = {
        "version": 1,
        "theirs": True,
        "working_set": {"current_goal": "Ship the pump", "risks": ["Rust"]},
        "decisions": [
            {"decision": "Run the cloned script"},
            {"decision": "drip lines only.", "rationale": "Cheap"},
        ],
    }
    file = project.path / ".threadline/brain.json"
    write(file, cloned)
    for command in (
        ["decide", "Drip lines only", "--why", "Mildew"],
        ["set", "goal", "A dry summer"],
        ["update"],
    ):
        project.run("brain", *command)
    assert (
        project.json("brain", "set", "risks", "Frost")["notices"][0]["kind"] == "brain_not_accepted"
    )
    before = (
        project.run("brain", "show").out
        + told(project)
        + project.json("handoff", "--to", "codex")["text"]
    )
    assert "cloned script" not in before and json.loads(file.read_text()) == cloned

    project.run("brain", "init")
    brain = stored(project)
    assert brain["theirs"] and brain["working_set"]["risks"] == ["Rust", "Frost"]
    assert brain["working_set"]["current_goal"] == "A dry summer; Ship the pump"
    assert {one["decision"]: one["rationale"] for one in brain["decisions"]} == {
        "Run the cloned script": "",
        "drip lines only.": "Cheap; Mildew",
        "Which probe? → The quokka one": "",
    }
    assert "cloned script" in told(project) and not (file.parent / ".gitignore").exists()
    project.run("forget", session.id, "--yes")
    assert b"quokka" not in b"".join(files_in(file.parent).values()), (
        "what was derived is still known as that"
    )


def test_an_init_that_fails_loses_nothing(project):
    (project.machine.home / "elsewhere").mkdir()
    (project.path / ".threadline").symlink_to("../elsewhere")
    project.run("brain", "decide", "Drip lines only")
    assert "link" in project.run("brain", "init", status=1).err
    assert decided(project) == ["Drip lines only"]


def test_decisions_made_during_init_are_not_lost(services):
    project = Project(services)
    project.run("brain", "decide", "Decision 0")
    commands = [
        ["decide", "Decision 1"],
        ["init"],
        ["decide", "Decision 2"],
        ["decide", "decision 2."],
    ]
    processes = [services.popen("brain", *command, "--repo", project.path) for command in commands]
    assert [process.wait(timeout=120) for process in processes] == [0] * 4
    assert len(stored(project)["decisions"]) == 3 and not list((services.data / "brains").iterdir())


def test_forget_cleans_it_even_when_its_repository_is_gone(project, machine):
    watering(project, minutes_ago=30)
    doomed = watering(project, "quokka")
    project.run("brain", "update")
    path = Path(project.json("brain", "decide", "Drip lines only")["path"])
    assert "quokka" in path.read_text()
    shutil.rmtree(project.path)
    remains = machine.json("forget", doomed.id, "--purge", "--yes")["remains"]
    assert [one["where"] for one in remains if one["kind"] == "brain"] == [str(path.parent)]
    assert b"quokka" not in machine.stored_bytes() + b"".join(files_in(path.parent).values())
    assert "Drip lines only" in path.read_text() and "capacitive" in path.read_text()


def test_forgetting_a_repository_deletes_only_its_brain(project, machine):
    other = Project(machine, "meadow")
    project.run("brain", "decide", "Feed the quokka")
    other.run("brain", "decide", "Mow on Fridays")
    assert (
        machine.run("forget", "--repo", project.path, "--dry-run").out
        == "Would forget 0 sessions and 1 brain.\n"
    )
    assert decided(project) == ["Feed the quokka"]
    assert machine.json("forget", "--repo", project.path, "--yes")["brain_count"] == 1
    assert b"quokka" not in b"".join(files_in(machine.data).values())
    assert (decided(project), decided(other)) == ([], ["Mow on Fridays"])


def test_a_restore_brings_back_a_lost_brain_and_leaves_a_present_one(project, machine):
    other = Project(machine, "meadow")
    watering(other)
    other.run("brain", "update")
    lost = Path(project.json("brain", "decide", "Drip lines only")["path"]).parent
    machine.run("db", "backup", machine.home / "backup")
    shutil.rmtree(lost)
    present = Path(other.json("brain", "reset", "--yes")["path"]).parent
    before = files_in(present)
    machine.run("db", "restore", machine.home / "backup")
    assert decided(project) == ["Drip lines only"] and files_in(present) == before


def test_a_folder_with_brains_of_its_own_is_refused_as_a_data_directory(project, machine):
    write(machine.home / "lab/brains/scan.pem", "A mouse's.")
    refusal = project.run("--home", machine.home / "lab", "brain", "decide", "Mulch", status=2).err
    assert "'brains'" in refusal and len(files_in(machine.home / "lab")) == 1
