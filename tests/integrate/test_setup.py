"""threadline setup. PATH holds only stand-ins, so no real service manager is reached."""

from pathlib import Path

import pytest
from agents import ClaudeSession, CodexSession
from harness import stand_in_managers
from systems import move_home
from test_terminal import on_terminal

from gateway_cli.operations.setup import is_protected
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import connect


@pytest.fixture(autouse=True)
def calls(machine):
    return stand_in_managers(machine)


@pytest.fixture
def history(machine):
    ClaudeSession(machine.home).turn("Count the quinces.").save()
    CodexSession(machine.home).turn("Count the sloes.").save()


def states(report):
    return {step["agent"] or step["step"]: step["state"] for step in report["steps"]}


def files(machine):
    return {path: path.read_bytes() for path in machine.home.rglob("*") if path.is_file()}


def test_without_a_terminal_it_only_shows_the_plan(machine, history, calls):
    before = files(machine)
    result = machine.run("setup", stdin="y\n")
    assert str(Path("~/.claude/settings.json")) in result.out and "--yes" in result.err
    for flags in ([], ["--yes", "--dry-run"]):
        plan = machine.json("setup", *flags)
        assert plan["dry_run"] and not plan["protected"]
        assert states(plan) == dict.fromkeys(["scan", "claude", "codex", "login"], "planned")
    assert files(machine) == before and not calls() and not machine.data.exists()


def test_it_takes_every_step_and_a_second_run_changes_no_file(machine, history, calls):
    planned = machine.json("setup")
    report = machine.json("setup", "--yes")
    assert states(report) == dict.fromkeys(["scan", "claude", "codex", "login"], "done")
    assert [one["paths"] for one in report["steps"]] == [one["paths"] for one in planned["steps"]]
    assert report["protected"] and not report["notices"] and len(machine.sessions()) == 2
    assert any(text.startswith("codex: ") for text in report["left_to_do"])
    assert "threadline-" in calls()
    before = files(machine)
    again = states(machine.json("setup", "--yes"))
    assert again["claude"] == again["codex"] == "unchanged" and files(machine) == before


@pytest.mark.parametrize(
    ("env", "kind"),
    [({"PATH": "/nowhere"}, "no_service_manager"), ({"REFUSE": "No bus"}, "service_manager")],
)
def test_a_failed_login_step_is_reported_and_the_rest_stands(machine, history, env, kind):
    report = machine.json("setup", "--yes", env=env, status=3)
    assert states(report) == {"scan": "done", "claude": "done", "codex": "done", "login": "failed"}
    assert report["steps"][-1]["errors"][0]["kind"] == kind
    out = machine.run("setup", "--yes", env=env, status=3).out
    assert "failed" in out and "Left to do" in out and "Nothing is left" not in out
    assert "`threadline services install` tries again" in out and "all the same" in out


def test_the_plan_does_not_promise_a_login_worker_without_a_manager(machine):
    plan = machine.json("setup", env={"PATH": "/nowhere"})
    assert states(plan) == {"scan": "planned", "integrate": "skipped", "login": "failed"}
    out = machine.run("setup", "--yes", env={"PATH": "/nowhere"}, status=3).out
    assert "still archived only while you use threadline" in out


def test_a_broken_archive_and_broken_settings_stop_no_later_step(machine, history):
    machine.scan()
    machine.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    (machine.data / "history.db").write_text("not a database" * 100)
    (machine.home / ".claude/settings.json").write_text("{oops")
    report = machine.json("setup", "--yes", status=3)
    assert states(report) == {
        "scan": "failed",
        "claude": "failed",
        "codex": "done",
        "login": "done",
    }


def test_history_is_protected_once_it_has_run(machine, history, monkeypatch):
    def protected():
        with connect(Caller(str(machine.data), no_daemon=True)) as connection:
            return is_protected(connection)

    move_home(monkeypatch, machine.home)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    assert "`threadline setup`" in machine.run("scan").err and not protected()
    machine.run("setup", "--yes")
    assert protected()


@pytest.mark.slow
def test_on_a_terminal_it_asks_once(machine, history, calls):
    before = files(machine)
    assert "Nothing was changed" in on_terminal(machine, "setup", typed="n\n", status=1)
    assert files(machine) == before and not calls() and not machine.data.exists()
    screen = on_terminal(machine, "setup", typed="\n")
    assert screen.count("Go ahead?") == 1 and screen.index("The plan") < screen.index("Go ahead?")
    assert "2 sessions" in screen and "Left to do" in screen and calls()
