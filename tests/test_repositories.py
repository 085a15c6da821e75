import shutil
import subprocess

import pytest
from agents import ClaudeSession, CodexSession

from threadline.repository import normal_remote


@pytest.fixture
def git(machine):
    def run(folder, *arguments):
        folder.mkdir(parents=True, exist_ok=True)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
        env = machine.env | {"PATH": f"{shutil.which('git').rpartition('/')[0]}:{machine.env['PATH']}"}
        subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)

    return run


def worked_in(machine, folder, writer=ClaudeSession, **options):
    return writer(machine.home, folder, **options).turn("Work.").save().id


def test_worktrees_and_subfolders_are_one_repository_and_namesakes_are_not(machine, git):
    app, other, sibling, tree = (machine.home / name for name in ("a/app", "b/app", "a/app-old", "trees/fix"))
    for folder in (app, other, sibling):
        git(folder, "init")
    git(app, "commit", "--allow-empty", "-m", "first")
    git(app, "worktree", "add", str(tree))
    (app / "src").mkdir()
    ours = [worked_in(machine, app), worked_in(machine, app / "src"), worked_in(machine, tree, CodexSession)]
    theirs, _ = worked_in(machine, other), worked_in(machine, sibling)
    machine.scan()

    for _ in range(2):
        timeline = machine.json("repo", cwd=app / "src")
        assert {session["id"]: session["repo"] for session in timeline["sessions"]} == dict.fromkeys(ours, str(app))
        assert timeline["worktrees"] == [str(app), str(tree)]
        assert {agent["provider"]: agent["session_count"] for agent in timeline["agents"]} == {"claude": 2, "codex": 1}
        assert set(machine.sessions("--repo", tree)) == set(ours)
        shutil.rmtree(tree, ignore_errors=True)
        machine.run("db", "reparse")
    assert list(machine.sessions("--repo", other)) == [theirs]
    assert machine.json("list", "--repo", "app", status=2)["error"]["candidates"] == [str(app), str(other)]


def test_a_remote_ties_a_renamed_folder_and_a_deleted_worktree_to_their_repository(machine, git):
    old, new = machine.home / "old-name", machine.home / "new-name"
    git(old, "init")
    git(old, "remote", "add", "origin", "https://user:hunter2@example.test/farm/orchard.git")
    before = worked_in(machine, old)
    recorded = {"git": {"repository_url": "git@example.test:farm/orchard"}}
    elsewhere = worked_in(machine, "/gone/worktree", CodexSession, header=recorded)
    machine.scan()
    old.rename(new)
    sessions = machine.sessions("--repo", new)
    assert {name: s["remote"] for name, s in sessions.items()} == dict.fromkeys(
        [before, elsewhere], "example.test/farm/orchard"
    )


def test_a_home_under_git_does_not_swallow_its_projects(machine, git):
    git(machine.home, "init")
    session = worked_in(machine, machine.home / "deleted-project")
    machine.scan()
    assert machine.session(session)["repo"] == str(machine.home / "deleted-project")


@pytest.mark.parametrize("url", ["../other", "/srv/git/x.git", "file:///srv/x", r"C:\repos\x", ""])
def test_a_local_remote_is_no_identity(url):
    assert normal_remote(url) == ""
