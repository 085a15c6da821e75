import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from agents import ClaudeSession, CodexSession
from agents.zed import WRITERS as ZED
from harness import COMMAND, eventually

from continuity.workbench import Project, launched


def kinds(project, *thread):
    return [one["kind"] for one in project.json("thread", "activity", *thread)["activity"]]


def test_work_goes_from_claude_to_codex_and_back_in_one_thread(project):
    rival = project.session(CodexSession, 20).turn("Unrelated chores.").save()
    first = project.session(minutes_ago=10).turn("Graft the medlar.").save()
    there = project.json("switch", "codex")
    assert (there["work_rule"], there["session_id"], [one["id"] for one in there["rivals"]]) == (
        "latest_in_worktree",
        first.id,
        [rival.id],
    )
    assert (project.json("status")["thread"]["pending"], project.members()) == (
        ["codex"],
        [first.id],
    )

    project.session(CodexSession, 7).turn("Started by hand at the same time.").save()
    second = launched(project.session(CodexSession, 8), there).turn("Use wax, not tape.").save()
    back = project.json("switch", "claude")
    assert (
        back["work_rule"] == "active_thread" and "medlar" in back["text"] and "wax" in back["text"]
    )
    chosen = back["launch"][back["launch"].index("--session-id") + 1]
    third = project.session(minutes_ago=1, native_id=chosen).turn("The prompt was replaced.").save()
    project.run("scan")
    thread = project.json("thread", "show", there["thread_id"][:5])["thread"]
    assert (project.members(), thread["lease"]["agent"], thread["pending"]) == (
        [first.id, second.id, third.id],
        "claude",
        [],
    )
    assert "lease_transferred" in kinds(project)


def test_two_sessions_with_one_marker_are_not_guessed_between(project):
    first = project.session().turn("Graft the medlar.").save()
    plan = project.json("switch", "codex")
    twins = [launched(project.session(CodexSession, 1), plan).save() for _ in range(2)]
    project.run("scan")
    assert [notice["kind"] for notice in project.json("status")["notices"]] == [
        "ambiguous_attach",
        "not_continuous",
    ]
    assert project.members() == [first.id]
    project.run("thread", "attach", twins[0].id)
    assert project.members() == [first.id, twins[0].id]


def test_a_second_agent_is_refused_by_name_until_it_steals_or_the_lease_expires(project):
    project.session().turn("Graft the medlar.").save()
    project.run("switch", "codex")
    assert project.json("switch", "codex")["lease_token"]
    error = project.json("switch", "gemini", status=1)["error"]
    assert error["kind"] == "leased"
    assert "codex" in error["message"] and "--steal" in error["fix"]
    assert project.json("continue", status=1)["error"]["kind"] == "leased"
    project.run("switch", "gemini", "--steal")
    assert kinds(project)[:2] == ["handoff", "lease_stolen"]
    token = project.json("thread", "lease", "acquire", "--agent", "pi", "--steal", "--seconds", 1)[
        "token"
    ]
    project.run("thread", "lease", "renew", "--token", token)
    eventually(lambda: project.json("status")["thread"]["lease"] is None)
    project.run("switch", "codex")
    assert (
        project.json("thread", "lease", "renew", "--token", token, status=1)["error"]["kind"]
        == "lease_lost"
    )
    project.run("thread", "lease", "release", status=1)


@pytest.mark.parametrize("flags", [[], ["--no-daemon"]])
@pytest.mark.slow
def test_twenty_processes_racing_for_a_lease_leave_one_holder(services, flags):
    project = Project(services)
    project.run(*flags, "thread", "create", "Contended")
    command = [
        *flags,
        "thread",
        "lease",
        "acquire",
        project.json(*flags, "status")["thread"]["id"],
        "--json",
        "--agent",
    ]
    racers = [services.popen(*command, ("claude", "codex")[number % 2]) for number in range(20)]
    replies = [json.loads(racer.communicate(timeout=120)[0]) for racer in racers]
    [winner] = [reply for reply in replies if "error" not in reply]
    assert {reply["error"]["kind"] for reply in replies if "error" in reply} == {"leased"}
    assert project.json(*flags, "status")["thread"]["lease"]["agent"] == winner["lease"]["agent"]


@pytest.mark.posix
@pytest.mark.slow
def test_a_launch_holds_the_lease_and_a_failed_one_frees_it(services):
    project = Project(services, "it's a $(folder)")
    project.session().turn("Graft the medlar.").save()
    # The plan is printed before the launch, and the error follows it.
    failed = project.run("switch", "codex", "--launch", "--json", status=1)
    error = json.loads(failed.out.splitlines()[-1])["error"]
    assert error["kind"] == "launch_failed" and "codex" in error["message"]
    thread = project.json("status")["thread"]
    assert (thread["lease"], thread["pending"], kinds(project)[0]) == (None, [], "launch_failed")

    project.install("codex", then=f"os.system({COMMAND!r} + ' status')")
    terminal, its_end = os.openpty()
    process = services.popen(
        "switch", "codex", "--repo", project.path, stdin=its_end, stdout=its_end
    )
    assert process.wait(timeout=60) == 0
    assert b"Held by codex" in os.read(terminal, 10_000)
    folder, prompt = project.ran()
    assert (
        folder,
        prompt.startswith("[threadline handoff"),
        project.json("status")["thread"]["lease"],
    ) == (str(project.path), True, None)


@pytest.mark.posix
def test_resume_runs_the_agents_own_command_in_its_folder(project):
    session = project.session(CodexSession).turn("Graft the medlar.").save()
    assert (
        project.machine.run("resume", session.id).out
        == f"cd {project.path} && codex resume {session.native_id}\n"
    )
    project.install("codex")
    project.machine.run("resume", session.id, "--launch")
    assert project.ran() == [str(project.path), "resume", session.native_id]
    shutil.rmtree(project.path)
    assert "--cwd" in project.machine.run("resume", session.id, "--launch", status=1).err
    editor = ZED[0](project.machine.home).turn("In an editor.").save()
    error = project.machine.json("resume", editor.id, status=1)["error"]
    assert error["kind"] == "no_resume"


def test_continue_names_the_rule_that_chose(project):
    def chosen(*arguments):
        plan = project.json("continue", *arguments)
        return plan["rule"], plan["method"], plan["to_agent"]

    session = project.session().turn("Graft the medlar.").save()
    project.install("codex")
    assert chosen() == ("not_installed", "handoff", "codex")
    project.install("claude")
    assert chosen() == ("native_resume", "resume", "claude")
    assert chosen("--to", "pi") == ("other_agent", "handoff", "pi")
    session.say("Claude AI usage limit reached|1790000000", model="<synthetic>").save()
    assert chosen() == ("limit_reached", "handoff", "codex")
    assert chosen("--to", "claude") == ("native_resume", "resume", "claude")
    session.remove()
    assert chosen(session.id) == ("source_missing", "handoff", "claude")
    assert project.machine.json("continue", status=1)["error"]["kind"] == "not_found"


def test_threads_are_matched_by_worktree_and_branch_and_rivals_are_listed(project):
    ids = [
        project.json(
            "thread", "create", title, "--session", project.session().turn(title).save().id
        )["thread"]["id"]
        for title in "AB"
    ]
    assert project.run("status", status=2).out.startswith("AMBIGUOUS")
    assert {one["id"] for one in project.json("status", status=2)["candidates"]} == set(ids)
    assert len(project.json("switch", "codex", status=2)["error"]["candidates"]) == 2
    project.git("worktree", "add", "-q", "-b", "side", "../side")
    assert project.json("status", "--repo", "../side")["status"] == "none"
    project.git("checkout", "-qb", "other")
    assert project.json("status")["status"] == "none"
    project.git("checkout", "-q", "main")
    for verb, state in (("close", "closed"), ("reopen", "active"), ("archive", "archived")):
        assert project.json("thread", verb, ids[0])["thread"]["state"] == state
    assert (
        project.json("status")["thread"]["id"],
        len(project.json("thread", "list", "--all")["threads"]),
    ) == (ids[1], 2)


def test_an_idle_thread_is_dormant_and_no_rival(project):
    old = project.session(minutes_ago=9 * 24 * 60).turn("Last week's work.").save()
    thread = project.json("thread", "create", "--session", old.id)["thread"]["id"]
    with closing(sqlite3.connect(project.machine.data / "work.db")) as db, db:
        db.execute("UPDATE threads SET updated_at = updated_at - 8 * 86400000")
    assert [one["id"] for one in project.json("thread", "stale")["threads"]] == [thread]
    said = "The drought test still fails."
    fresh = project.session().prompt("Today's work.").edit("soil.py", "a", "b").say(said).save()
    assert project.json("switch", "codex")["session_ids"] == [fresh.id]
    project.run("port", old.id, "--to", "codex")
    pruned = project.json("prune", fresh.id)["session_id"]
    plan = project.json("handoff", "--to", "pi")
    assert plan["rivals"] == [] and f"thread attach {pruned[:12]}" in plan["notices"][0]["message"]
    [episode] = project.json("brief")["episodes"]
    assert (episode["goal"], episode["files"], episode["last_words"]) == (
        "Today's work.",
        ["soil.py"],
        said,
    )
    assert episode["unresolved_errors"] == []  # Only a check that ran shows a failure.


def test_the_commands_take_a_session_an_agent_and_a_repository_alike(project):
    older = project.session(CodexSession, 50).turn("Graft the pear.").save()
    project.session().turn("Weed the beds.").save()
    assert project.json("continue", "--from", "codex")["session_id"] == older.id
    assert (
        project.json("handoff", older.id, "--to", "claude", "--launch", "--print")["launch"][0]
        == "claude"
    )
    plan = project.json("switch", "claude", older.id)
    assert (plan["session_ids"], plan["work_rule"]) == ([older.id], "named_session")
    assert [
        one["id"] for one in project.json("thread", "list", "--repo", "orchard")["threads"]
    ] == [plan["thread_id"]]
    assert len(project.json("brief", "--repo", "orchard")["episodes"]) == 2
    assert [one["session"]["id"] for one in project.json("brief", "-p", "codex")["episodes"]] == [
        older.id
    ]
    assert project.json("brief", "--until", "yesterday")["episodes"] == []
    for command in (["brief"], ["status"], ["task", "list"], ["board", "read"], ["context"]):
        assert (
            project.json(*command, "--repo", "vineyard", status=1)["error"]["kind"] == "not_found"
        )
        assert (
            project.machine.json(*command, "--repo", "orchard", cwd="/").keys()
            == project.json(*command).keys()
        )
    assert (
        project.machine.json("status", "--repo", "orchard", cwd="/")["thread"]["id"]
        == plan["thread_id"]
    )
    assert (
        "--label"
        in project.json("thread", "checkpoint", "create", "Pears grafted", status=2)["error"]["fix"]
    )


def test_work_is_found_behind_an_idle_session_and_in_a_folder_that_moved(project):
    project.git("remote", "add", "origin", "https://example.test/orchard.git")
    work = project.session(minutes_ago=50).turn("Graft the pear.").save()
    project.session(CodexSession).turn("continue", "With what?").save()
    assert project.json("handoff", "--to", "codex")["session_ids"] == [work.id]
    assert project.json("status")["latest_session"]["id"] == work.id
    project.path = project.path.rename(project.path.with_name("grove"))
    assert project.json("continue", work.id)["cwd"] == str(project.path)


def test_a_thread_that_moved_to_another_work_tree_stays_there(project, machine):
    project.session().turn("Graft the pear.").save()
    project.git("worktree", "add", "-qb", "pears", other := str(machine.home / "pears"))
    thread = project.json("switch", "codex", "--cwd", other)["thread_id"]
    again = machine.json("switch", "gemini", "--steal", cwd=other)
    assert (again["thread_id"], again["cwd"]) == (thread, other)


def test_resuming_a_second_accounts_session_names_the_variable(project, machine):
    second = {"CODEX_HOME": str(machine.home / "job/.codex")}
    session = CodexSession(machine.home / "job", project.path).turn("Graft the pear.").save()
    assert project.json("resume", session.id, env=second)["notices"] == []
    [notice] = project.json("resume", session.id)["notices"]
    assert f"Set CODEX_HOME to {second['CODEX_HOME']}," in notice["message"]


def test_merge_makes_one_thread_and_one_handoff(project):
    sessions = [
        project.session(writer, 9 - n).turn(f"Never prune row {n}.").save()
        for n, writer in enumerate((ClaudeSession, CodexSession, ClaudeSession))
    ]
    for session in sessions[:2]:
        project.run("thread", "create", "--session", session.id)
    plan = project.json("merge", *(session.id for session in sessions), "--title", "Pruning")
    assert all(f"Never prune row {n}." in plan["text"] for n in range(3)) and "C#N" in plan["text"]
    [thread] = project.json("thread", "list")["threads"]
    assert (thread["title"], project.members()) == ("Pruning", [session.id for session in sessions])


def test_restoring_a_checkpoint_restores_the_notes_and_not_the_work_tree(project):
    project.run(
        "thread", "create", "--session", project.session().turn("Graft the medlar.").save().id
    )
    saved = project.json(
        "thread", "checkpoint", "create", "--label", "Green", "--next", "Seal the cut"
    )["checkpoint"]
    assert "Plant the orchard" in saved["tree"]["head"] and saved["sources"][0]["range"] == "0..1"
    project.run("thread", "note", "--next", "Start over")
    (project.path / "soil.py").write_text("later")
    project.run("thread", "checkpoint", "update", saved["id"], "--label", "<b>Greener</b>")
    assert project.run("thread", "checkpoint", "export", saved["id"]).out.startswith(
        "# \\<b\\>Greener"
    )
    assert (
        project.json("thread", "checkpoint", "restore", saved["id"][:6])["thread"]["notes"]["next"]
        == "Seal the cut"
    )
    assert (project.path / "soil.py").read_text() == "later"
    assert [
        one["notes"]["next"] for one in project.json("thread", "checkpoint", "list")["checkpoints"]
    ] == ["Start over", "Seal the cut"]
    assert "Next: Seal the cut" in project.json("handoff", "--to", "codex")["text"]
