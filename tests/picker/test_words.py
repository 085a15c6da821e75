"""Which session some words stand for, where there is no terminal to ask on."""

import pytest
from agents import ClaudeSession, CodexSession

pytestmark = pytest.mark.slow


@pytest.fixture
def sessions(project):
    lantern = project.session(minutes_ago=90).turn(
        "Rebuild the lighthouse lantern, as in 7f3a9b21."
    )
    helper = lantern.subagent("Measure the paraffin.").say("Two litres.")
    hedges = project.session(CodexSession, minutes_ago=60).turn("Trim the hedges by the lantern.")
    for one in (lantern, helper, hedges):
        one.save()
    return {"lantern": lantern.id, "hedges": hedges.id}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("resume lighthouse", "lantern"),
        ("resume lihgthouse", "lantern"),
        ("resume the hedges trim", "hedges"),
        ("resume paraffin", "lantern"),
        ("resume last", "hedges"),
        ("continue last --from claude", "lantern"),
        ("continue lighthouse", "lantern"),
        ("continue lantern --from codex", "hedges"),
    ],
)
def test_words_that_fit_one_session_choose_it(project, sessions, typed, meant):
    assert project.json(*typed.split())["session_id"] == sessions[meant]


@pytest.mark.parametrize(
    ("typed", "kind", "choices"),
    [
        ("resume lantern", "ambiguous", 2),
        ("resume lighthouse submarine periscope", "ambiguous", 1),
        ("resume zeppelin", "not_found", 0),
        # A session mentions it, and is not the session with that id.
        ("resume 7f3a9b21", "not_found", 0),
        ("continue last --from pi", "not_found", 0),
        ("resume", "usage", 0),
    ],
)
def test_doubt_is_an_error_that_lists_the_choices(project, sessions, typed, kind, choices):
    error = project.json(*typed.split(), status=None)["error"]
    assert (error["kind"], len(error["candidates"])) == (kind, choices)


def test_without_a_terminal_there_is_help_and_no_picker(machine):
    assert "Usage" in machine.run().out
    assert "needs a terminal" in machine.run("pick", status=2).err


def test_a_deleted_session_is_restored_only_by_a_resume_that_runs_the_agent(project):
    session = project.session().turn("Weed.").save()
    project.install("claude")
    project.run("scan")
    session.remove()
    assert project.json("resume", session.id, status=1)["error"]["kind"] == "source_missing"
    assert not session.path.exists()
    assert project.json("resume", session.id, "--launch")["notices"][-1]["kind"] == "restored"
    assert session.path.exists()


def test_a_session_of_a_removed_worktree_goes_on_in_its_repository(project):
    worktree = project.machine.home / "grafting"
    project.git("worktree", "add", "-q", str(worktree))
    session = ClaudeSession(project.machine.home, worktree).turn("Graft the medlar.").save()
    project.install("claude")
    project.run("scan")
    project.git("worktree", "remove", str(worktree))
    plan = project.machine.json("resume", "medlar", "--launch")
    assert [notice["kind"] for notice in plan["notices"]] == ["folder_missing"]
    assert project.ran() == [str(project.path), "--resume", session.native_id]


def test_blank_words_name_no_session(machine):
    assert machine.json("resume", " ", status=2)["error"]["kind"] == "usage"
