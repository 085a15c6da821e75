import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from agents import ClaudeSession, CodexSession

from threadline.system.git_repository import find, normal_remote


@pytest.fixture
def git(machine):
    def run(folder, *arguments):
        folder.mkdir(parents=True, exist_ok=True)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
        env = machine.env | {
            "PATH": f"{shutil.which('git').rpartition('/')[0]}:{machine.env['PATH']}"
        }
        subprocess.run(
            ["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True
        )

    return run


def worked_in(machine, folder, writer=ClaudeSession, **options):
    return writer(machine.home, folder, **options).turn("Work.").save().id


def test_worktrees_and_subfolders_are_one_repository_and_namesakes_are_not(machine, git):
    app, other, sibling, tree = (
        machine.home / name for name in ("a/app", "b/app", "a/app-old", "trees/fix")
    )
    for folder in (app, other, sibling):
        git(folder, "init")
    git(app, "commit", "--allow-empty", "-m", "first")
    git(app, "worktree", "add", str(tree))
    (app / "src").mkdir()
    ours = [
        worked_in(machine, app),
        worked_in(machine, app / "src"),
        worked_in(machine, tree, CodexSession),
    ]
    theirs, _ = worked_in(machine, other), worked_in(machine, sibling)
    machine.scan()

    for _ in range(2):
        timeline = machine.json("repo", cwd=app / "src")
        assert {
            session["id"]: session["repo"] for session in timeline["sessions"]
        } == dict.fromkeys(ours, str(app))
        assert timeline["worktrees"] == [str(app), str(tree)]
        assert {agent["provider"]: agent["session_count"] for agent in timeline["agents"]} == {
            "claude": 2,
            "codex": 1,
        }
        assert set(machine.sessions("--repo", tree)) == set(ours)
        shutil.rmtree(tree, ignore_errors=True)
        machine.run("db", "reparse")
    assert list(machine.sessions("--repo", other)) == [theirs]
    assert machine.json("list", "--repo", "app", status=2)["error"]["candidates"] == [
        str(app),
        str(other),
    ]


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


def recorded(remote):
    return {
        "writer": CodexSession,
        "header": {"git": {"repository_url": f"git@example.test:{remote}.git"}},
    }


def rewrite_work(machine, statement):
    with closing(sqlite3.connect(machine.data / "work.db")) as db, db:
        for (trigger,) in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        db.execute(statement)


def rows(machine):
    return {one["name"]: one["totals"]["session_count"] for one in machine.json("stats")["repos"]}


@pytest.mark.parametrize("step", [1, -1])
def test_removed_worktrees_join_their_repository_in_either_order(machine, git, step):
    shop = machine.home / "shop"
    git(shop, "init")
    git(shop, "remote", "add", "origin", "https://example.test/team/shop")
    places = [
        (shop, {}),
        (machine.home / ".codex/worktrees/ab12/shop", recorded("team/shop")),
        (machine.home / ".codex/worktrees/ab12/shop", {}),
        (machine.home / "shop.worktrees/feat/cart", {}),
        (machine.home / "shop-worktrees/tax", {}),
    ]
    ours = []
    for folder, options in places[::step]:
        ours.append(worked_in(machine, folder, **options))
        machine.scan()
    assert {name: one["repo"] for name, one in machine.sessions().items()} == dict.fromkeys(
        ours, str(shop)
    )
    strangers = [
        worked_in(machine, machine.home / ".codex/worktrees/cd34/shop", **recorded("rival/shop")),
        worked_in(machine, machine.home / "git-worktrees/shop"),
        worked_in(machine, machine.home / "git-worktrees/mill"),
    ]
    machine.scan()
    assert sorted(rows(machine).values()) == [1, 1, 1, 5] and machine.json("db", "check")["ok"]
    assert set(machine.found("Work", "--repo", "team/shop")) == set(ours)
    assert (
        str(shop).replace(str(machine.home), "~")
        in machine.run("forget", "--repo", "team/shop", "--yes").err
    )
    assert set(machine.sessions()) == set(strangers)


def test_an_excluded_repository_takes_its_removed_worktrees(machine):
    worked_in(machine, "/work/shop.worktrees/cart")
    other = worked_in(machine, "/work/shopping")
    machine.run("exclude", "/work/shop")
    machine.scan()
    assert list(machine.sessions()) == [other]


def test_a_removed_clone_or_worktree_is_no_part_of_the_repository_around_it(machine, git):
    notes, shop = machine.home / "notes", machine.home / "notes/shop"
    git(notes, "init")
    git(shop, "init")
    git(shop, "remote", "add", "origin", "git@example.test:team/shop")
    (notes / "copied").mkdir()
    for folder in (notes, notes / "gone", shop, notes / "shop.worktrees/cart"):
        worked_in(machine, folder)
    for folder, remote in ((notes / "copied", "team/lib"), (shop / "gone", "fork/shop")):
        worked_in(machine, folder, **recorded(remote))
    worked_in(machine, shop / ".claude/worktrees/tax", **recorded("team/former-name"))
    worked_in(machine, notes / "tmp/lib", **recorded("team/lib"))
    worked_in(machine, shop / "vendor/mill", **recorded("team/mill"))
    machine.scan()
    assert rows(machine) == {
        str(notes): 3,
        str(shop): 4,
        str(notes / "tmp/lib"): 1,
        str(shop / "vendor/mill"): 1,
    }
    for name, number in (("lib", 1), ("shop", 4), ("notes", 3)):
        assert len(machine.json("forget", "--repo", name, "--yes")["session_ids"]) == number


def test_an_excluded_repository_takes_what_was_removed_from_inside_another(machine, git):
    notes, shop = machine.home / "notes", machine.home / "notes/shop"
    git(notes, "init")
    git(shop, "init")
    git(shop, "remote", "add", "origin", "git@example.test:team/shop")
    worked_in(machine, notes / "tmp/copy", **recorded("Team/Shop"))
    worked_in(machine, notes / "shop.worktrees/cart")
    other = worked_in(machine, notes / "gone")
    machine.run("exclude", shop)
    machine.scan()
    assert list(machine.sessions()) == [other]


def test_a_repository_with_no_checkout_here_is_excluded_by_its_origin(machine, git):
    worked_in(machine, "/gone/worktrees/ab12/shop", **recorded("team/shop"))
    machine.scan()
    hint = "exclude origin:example.test/team/shop"
    assert hint in machine.run("exclude", "/gone/worktrees/ab12/shop").err
    assert hint in machine.run("forget", "--repo", "shop", "--yes").err
    machine.run("exclude", "origin:shop", status=2)
    machine.run("exclude", "origin:git@example.test:Team/shop.git", "*rival*")
    git(machine.home / "clone", "init")
    git(machine.home / "clone", "remote", "add", "origin", "https://example.test/team/shop")
    ours = {
        worked_in(machine, machine.home / "clone"),
        worked_in(machine, "/gone/worktrees/cd34/shop", **recorded("team/shop")),
    }
    other = worked_in(machine, "/gone/worktrees/ef56/shop", **recorded("rival/shop"))
    machine.scan()
    assert list(machine.sessions()) == [other]
    machine.run("exclude", "--remove", "origin:example.test/team/shop")
    machine.scan()
    assert set(machine.sessions()) == {other, *ours}


def test_a_windows_folder_is_excluded_on_any_system(machine):
    for folder in (r"c:\users\dev\ledger", r"\\?\C:\Users\dev\Ledger\src"):
        worked_in(machine, folder, CodexSession)
    other = worked_in(machine, r"C:\Users\dev\Ledgers", CodexSession)
    machine.run("exclude", r"C:\Users\dev\Ledger")
    machine.scan()
    assert list(machine.sessions()) == [other]


def test_forgetting_unasked_takes_only_a_whole_name(machine):
    worked_in(machine, "/code/shop")
    kept = {
        worked_in(machine, "/code/workshop"),
        worked_in(machine, "/workspace", **recorded("acme/api")),
        worked_in(machine, "/workspace", **recorded("zed/api")),
    }
    machine.scan()
    machine.run("forget", "--repo", "shop", "--yes")
    for name in ("shop", "acme/api"):
        assert (
            machine.json("forget", "--repo", name, "--yes", status=2)["error"]["kind"]
            == "ambiguous"
        )
    shown = machine.json("forget", "--repo", "acme/api", "--dry-run")["repositories"]
    assert [one["remote"] for one in shown] == ["example.test/acme/api", "example.test/zed/api"]
    assert set(machine.sessions()) == kept


def test_a_remote_is_one_in_any_case(machine):
    for folder, remote in (("/a/cart", "Team/Cart"), ("/bb/cart", "team/cart")):
        worked_in(machine, folder, **recorded(remote))
    machine.scan()
    assert (
        rows(machine) == {"/a/cart": 2}
        and len(machine.sessions("--repo", "example.test/Team/Cart")) == 2
    )


def test_two_projects_that_used_one_folder_stay_apart(machine):
    worked_in(machine, "/workspace", **recorded("team/shop"))
    worked_in(machine, "/a/longer/path/shop", **recorded("team/shop"))
    mill = worked_in(machine, "/workspace", **recorded("team/mill"))
    machine.scan()
    assert rows(machine) == {"example.test/team/shop": 2, "example.test/team/mill": 1}
    assert (
        machine.json("forget", "--repo", "/workspace", "--yes", status=2)["error"]["kind"]
        == "ambiguous"
    )
    machine.run("forget", "--repo", "shop", "--yes")
    assert list(machine.sessions()) == [mill]


def test_clones_are_one_row_also_after_their_origin_is_renamed(machine, git):
    shop, copy = machine.home / "shop", machine.home / "shop-copy"
    for remote, folders in (("store", [shop]), ("shop", [shop, copy])):
        for folder in folders:
            git(folder, "init")
            git(folder, "config", "remote.origin.url", f"git@example.test:team/{remote}")
            worked_in(machine, folder)
        machine.scan()
    assert rows(machine) == {str(shop): 3} and len(machine.sessions("--repo", copy)) == 3


def test_a_bare_clones_project_is_the_folder_around_it(machine, git):
    seed, shop = machine.home / "seed", machine.home / "shop"
    git(seed, "init", "-b", "main")
    git(seed, "commit", "--allow-empty", "-m", "first")
    git(machine.home, "clone", "--bare", "seed", "shop/.bare")
    (shop / ".git").write_text("gitdir: ./.bare\n")
    git(shop, "worktree", "add", "main")
    session = worked_in(machine, shop / "main")
    machine.scan()
    assert rows(machine) == {str(shop): 1}
    assert (
        list(machine.sessions("--repo", "sho"))
        == list(machine.sessions("--repo", shop))
        == [session]
    )

    # Work that is stored under the clone's own folder belongs to it too.
    for command in (("thread", "create"), ("board", "post", "Mind the till."), ("brain", "init")):
        machine.run(*command, cwd=shop / "main", env={"USER": "ada"})
    for table in ("threads", "board", "brains"):
        rewrite_work(machine, f"UPDATE {table} SET repo = repo || '/.bare'")
    assert len(machine.json("thread", "list", "--repo", shop)["threads"]) == 1
    assert "Mind the till." in machine.run("board", "read", cwd=shop / "main").out
    machine.run("brain", "decide", "Keep the till.", cwd=shop / "main")
    (shop / ".threadline").rename(shop / ".bare/.threadline")
    assert "Keep the till." in machine.run("brain", "show", cwd=shop / "main").out


def test_a_thread_of_a_removed_worktree_is_listed_with_its_repository(machine, git):
    shop, tree = machine.home / "shop", machine.home / "shop.worktrees/cart"
    git(shop, "init")
    session = worked_in(machine, tree)
    machine.scan()
    machine.run("thread", "create", cwd=shop)
    machine.run("thread", "attach", session, cwd=shop)
    rewrite_work(machine, f"UPDATE threads SET repo = '{tree}', worktree = '{tree}'")
    assert len(machine.json("thread", "list", "--repo", shop)["threads"]) == 1


def test_a_windows_folder_is_one_in_every_spelling(machine):
    spellings = [
        r"c:\users\dev\ledger",
        r"\\?\C:\Users\dev\Ledger",
        r"c:\Users\dev\Ledger",
        "C:/Users/dev/Ledger/",
    ]
    sessions = {worked_in(machine, folder, CodexSession) for folder in spellings}
    machine.scan()
    assert rows(machine) == {r"C:\Users\dev\Ledger": 4}
    for typed in ("Ledger", *spellings):
        assert set(machine.sessions("--repo", typed)) == sessions


def test_any_unique_part_of_a_name_will_do_and_a_whole_name_wins(machine):
    shop, workshop = worked_in(machine, "/code/shop"), worked_in(machine, "/code/workshop")
    machine.scan()
    assert (list(machine.sessions("--repo", "shop")), list(machine.sessions("--repo", "KSH"))) == (
        [shop],
        [workshop],
    )
    assert machine.json("list", "--repo", "sho", status=2)["error"]["candidates"] == [
        "/code/shop",
        "/code/workshop",
    ]
    assert machine.json("list", "--repo", "code", status=None)["error"]["kind"] == "not_found"


@pytest.mark.parametrize(
    "config",
    [
        '[remote "origin"]\nurl = git@example.test:team/shop.git # moved in May',
        '[remote "origin"]\nurl = "git@example.test:team/shop" ; first\n'
        "url = git@mirror.test:other",
        "[include]\npath = origin.inc",
        '[includeIf "gitdir:elsewhere/"]\npath = wrong.inc\n[includeIf "gitdir/i:SHOP/"]\n'
        "path = origin.inc",
        '[includeIf "onbranch:old"]\npath = wrong.inc\n[includeIf "onbranch:ma*"]\n'
        "path = origin.inc",
        '[url "git@example.test:team/"]\ninsteadOf = work:\n[remote "origin"]\nurl = work:shop',
        '[include]\npath = config\npath = /dev/zero\n[remote "origin"]\nurl = ex:team/shop',
    ],
)
def test_the_origin_is_read_as_git_reads_it(tmp_path, monkeypatch, config):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".gitconfig").write_text('[url "https://example.test/"]\ninsteadOf = ex:\n')
    git_dir = tmp_path / "shop/.git"
    git_dir.mkdir(parents=True)
    (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
    (git_dir / "config").write_text(f"{config}\n")
    (git_dir / "origin.inc").write_text('[remote "origin"]\nurl = git@example.test:team/shop\n')
    (git_dir / "wrong.inc").write_text('[remote "origin"]\nurl = git@example.test:team/wrong\n')
    assert find(str(git_dir.parent)).remote == "example.test/team/shop"


@pytest.mark.parametrize(
    ("stored", "is_found"),
    [
        ("example.test/team/shop.git # moved", True),
        ("work/shop", True),
        ("example.test/rival/shop", False),
    ],
)
def test_tasks_are_found_under_an_origin_that_was_misread(machine, git, stored, is_found):
    shop = machine.home / "shop"
    git(shop, "init")
    git(shop, "remote", "add", "origin", "git@example.test:team/shop.git")
    machine.run("task", "open", "Mind the till.", cwd=shop, env={"USER": "ada"})
    rewrite_work(machine, f"UPDATE tasks SET remote = '{stored}'")
    assert bool(machine.json("task", "list", cwd=shop)["tasks"]) == is_found
