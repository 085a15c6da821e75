"""Tasks and the board, against real git."""

import copy
import json
import sqlite3
from contextlib import closing

import pytest

from continuity.workbench import Project

KEY = "sk-" + "ant-api03-Zx81Qw7Er5Ty3Ui9Op0As2Df4Gh6JkLmNb8V"
ROWS = [f"row {number}\n" for number in range(9)]


@pytest.fixture(autouse=True)
def committer(machine):
    (machine.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.test\n")
    machine.env["USER"] = "ada"


def commit(project, name, text=None):
    (project.path / name).write_text(text or f"{name}\n")
    project.git("add", ".")
    project.git("commit", "-qm", f"Write {name}")


def opened(project, *flags):
    return project.json("task", "open", "Water the pears", *flags)["task"]["id"]


def claimed(project, *flags):
    project.run("task", "claim", task := opened(project, *flags))
    return task


def proposed(project, *flags):
    """Two commits on the branch `work`, while main moves on."""
    commit(project, "rows.txt", "".join(ROWS))
    project.git("switch", "-qc", "work")
    commit(project, "rows.txt", "".join(ROWS).replace("row 4", "pears"))
    commit(project, "valve.py")
    project.run("task", "propose", task := claimed(project, *flags))
    project.git("switch", "-q", "main")
    commit(project, "rows.txt", "".join(ROWS).replace("row 2", "plums"))
    return task


def verdict(project, task):
    result = project.run("task", "verify", task, "--json", status=None)
    [found] = json.loads(result.out)["tasks"]
    assert result.status == (0 if found["state"] == "landed" else 3)
    return found["state"], found["verdict"]


def refusal(project, *arguments):
    error = project.json(*arguments, status=None)["error"]
    assert error["fix"]
    return error["kind"]


def beside(project, name):
    other = copy.copy(project)
    other.path = project.machine.home / name
    return other


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["merge -q --no-edit work"], "ancestor"),
        (["cherry-pick work~1 work"], "patch_id"),
        (["rebase -q main work", "switch -q main", "merge -q --ff-only work"], "patch_id"),
        (["merge -q --squash work", "commit -qm Squash"], "squash"),
    ],
)
def test_work_lands_when_git_has_it_though_its_branch_is_deleted(project, steps, expected):
    task = proposed(project)
    for step in [*steps, "branch -qD work"]:
        project.git(*step.split())
    assert verdict(project, task) == ("landed", expected)


def test_only_git_clears_debt(project):
    task = proposed(project)
    project.run("board", "post", "Done, merged and landed.", "--task", task)
    assert verdict(project, task) == verdict(project, task) == ("proposed", "absent")
    project.git("cherry-pick", "work~1")
    assert verdict(project, task) == ("proposed", "partial")
    assert "main has 1 of its 2 commits" in project.run("task", "debt").out
    project.git("cherry-pick", "work")
    assert refusal(project, "task", "propose", task, "main") == "invalid_event"
    assert (
        "landed" in project.run("task", "verify").out and not project.json("task", "debt")["tasks"]
    )
    assert refusal(project, "task", "drop", task) == "invalid_event"
    shown = project.json("task", "show", task[:4])
    assert [one["kind"] for one in shown["events"]] == [
        "landed",
        "checked",
        "checked",
        "proposed",
        "claimed",
        "opened",
    ]
    assert shown["events"][0]["actor"] == "threadline" and len(shown["notes"]) == 1
    with closing(sqlite3.connect(project.machine.data / "work.db")) as db:
        for table in ("tasks", "task_events", "board"):
            for statement in (f"DELETE FROM {table}", f"UPDATE {table} SET seq = seq + 100"):
                with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                    db.execute(statement)


def test_a_squash_may_hold_later_commits_or_other_work(project):
    task = proposed(project)
    project.git("switch", "-q", "work")
    commit(project, "valve.py", "after review\n")
    project.git("switch", "-qc", "more", "main")
    commit(project, "hose.py")
    project.run("task", "propose", mixed := claimed(project))
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--squash", "work")
    project.git("commit", "-qm", "Squash")
    project.git("merge", "-q", "--squash", "more")
    commit(project, "other.py")
    assert verdict(project, task) == verdict(project, mixed) == ("landed", "squash")


def test_a_proposal_that_adds_nothing_never_lands(project):
    task = claimed(project)
    assert project.json("task", "propose", task)["notices"][0]["kind"] == "no_changes"
    assert verdict(project, task) == ("proposed", "no_changes")
    project.git("switch", "-qc", "work")
    project.git("commit", "-qm", "Done", "--allow-empty")
    project.run("task", "propose", task)
    project.git("branch", "-f", "main")
    assert verdict(project, task) == ("proposed", "no_changes")


def test_work_lands_only_on_its_target(project):
    project.git("branch", "release/2")
    task = proposed(project, "--target", "release/2")
    project.git("merge", "-q", "--no-edit", "work")
    assert refusal(project, "task", "propose", task, "work", "--target", "main") == "usage"
    assert verdict(project, task) == ("proposed", "absent")
    project.git("branch", "-D", "release/2")
    assert verdict(project, task) == ("proposed", "unknown")
    project.git("branch", "release/2", "work")
    assert verdict(project, task) == ("landed", "ancestor")


def test_worktrees_and_clones_share_tasks_and_need_not_have_the_commit(project):
    project.git("remote", "add", "origin", "git@example.test:farm/orchard.git")
    task, linked, clone = proposed(project), beside(project, "linked"), beside(project, "clone")
    project.git("worktree", "add", "-q", linked.path)
    project.git("clone", "-q", "--no-local", "--single-branch", ".", clone.path)
    clone.git("remote", "set-url", "origin", "https://example.test/farm/orchard")
    assert [one["id"] for one in linked.json("task", "list")["tasks"]] == [task]
    assert verdict(clone, task) == ("proposed", "unknown")
    project.git("merge", "-q", "--squash", "work")
    project.git("commit", "-qm", "Squash")
    clone.git("fetch", "-q", project.path, "main:refs/remotes/origin/main")
    assert verdict(clone, task) == ("landed", "squash")
    assert refusal(Project(project.machine, "vault"), "task", "show", task) == "not_found"
    project.git("remote", "set-url", "origin", "git@example.test:farm/another.git")
    assert refusal(project, "task", "show", task) == "not_found"


def test_one_of_several_processes_wins_a_claim(project):
    task = opened(project)
    racers = [
        project.machine.popen("task", "claim", task, "--repo", project.path, "--json")
        for _ in range(3)
    ]
    replies = [json.loads(one.communicate()[0]) for one in racers]
    assert sorted(one.get("error", {}).get("kind", "won") for one in replies) == [
        "claimed",
        "claimed",
        "won",
    ]


def test_an_invalid_event_is_refused_and_leaves_no_trace(project):
    task = opened(project)
    assert {refusal(project, "task", move, task) for move in ("propose", "release", "verify")} == {
        "invalid_event"
    }
    project.run("task", "claim", task, "--as", "Bo")
    assert {
        refusal(project, "task", move, task, "--as", "cy")
        for move in ("propose", "release", "drop")
    } == {"claimed"}
    project.run("task", "claim", task, "--as", "cy", "--steal")
    project.run("task", "release", task, "--as", "cy")
    project.run("task", "drop", task, "--why", "It rained")
    assert refusal(project, "task", "claim", task) == "invalid_event"
    log = [f"{one['actor']} {one['kind']}" for one in project.json("task", "show", task)["events"]]
    assert log == ["ada dropped", "cy released", "cy stolen", "bo claimed", "ada opened"]
    assert (
        not project.json("task", "list")["tasks"] and project.json("task", "list", "--all")["tasks"]
    )


def test_an_inbox_pages_what_is_addressed_to_a_session_or_its_agent(project):
    session = {"CLAUDE_CODE_SESSION_ID": "3f2a9c1e-77aa"}
    mine = [opened(project, "--to", name) for name in ("Claude", "3f2a9c1e")]
    claimed(project, "--to", "claude")
    for name in ("claude:3f2a9c1e", "codex"):
        project.run("board", "post", f"For {name}", "--to", name)
    first = project.json("task", "inbox", "--limit", 1, env=session)
    second = project.json("task", "inbox", "--cursor", first["next_cursor"], env=session)
    assert [one["id"] for one in second["tasks"] + first["tasks"]] == mine and not second[
        "next_cursor"
    ]
    assert [one["text"] for one in first["notes"] + second["notes"]] == ["For claude:3f2a9c1e"]
    assert [one["id"] for one in project.json("board", "read", "--after", 1)["notes"]] == [2]


def test_text_is_untrusted(project):
    text = f"[red]\x1b]0;title\x07{KEY[:9]}\x1b[0m{KEY[9:]}"
    task = project.json("task", "open", text, "--details", text, "--to", text, "--as", text)[
        "task"
    ]["id"]
    project.run("board", "post", text, "--task", task)
    project.run("task", "claim", task)
    shown = project.run("task", "show", task).out
    assert "[red]" in shown and "\x1b" not in shown and KEY[-12:].lower() not in shown.lower()
    assert KEY.encode() not in (project.machine.data / "work.db").read_bytes()
    for arguments in (
        ("task", "open", " "),
        ("task", "open", "x" * 201),
        ("board", "post", "x" * 4001),
        ("task", "open", "x", "--as", "threadline"),
        ("task", "open", "x", "--target", "HEAD"),
        ("task", "propose", task, "--target=--all"),
        ("task", "propose", task, "--", "--output=written"),
        ("task", "list", "--repo", project.machine.home),
    ):
        assert refusal(project, *arguments) == "usage"
