"""`brief` tells what happened inside a period, and nothing else."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from agents import ClaudeSession, CodexSession
from markdown_it import MarkdownIt

from continuity.workbench import Project

TUESDAY = ("--since", "2026-03-03", "--until", "2026-03-03")


def on(session, day):
    session.now = datetime(2026, 3, day, 12, tzinfo=UTC)
    return session


def committing(session, subject, commit, options=""):
    return session.shell(f'git commit {options} -m "{subject}"', f"[main {commit}] {subject}")


def a_day(session, day, plant):
    on(session, day).prompt(f"Plant the {plant} along the north wall, well before the first frost.")
    session.edit(f"{plant}.py", "a", "b")
    committing(session, f"Plant {plant}", f"{day}" * 7)
    return session.say(f"The {plant} are in.")


@pytest.fixture
def project(machine):
    return Project(machine)


def test_a_day_holds_nothing_of_the_days_around_it(project):
    session = project.session()
    a_day(session, 2, "apples")
    a_day(session, 3, "pears").prompt("Now see whether they will survive a drought.")
    session.shell("pytest", "FAILED test_pears.py::test_drought\n1 failed in 0.1s", 1)
    session.say("One test fails. Shall I water them?")
    a_day(session, 4, "plums").shell("pytest", "3 passed in 0.1s").save()
    project.machine.scan()

    reply = project.json("brief", *TUESDAY)
    [episode], [work] = reply["episodes"], reply["repositories"]
    assert [one["answer"] for one in episode["exchanges"]] == [
        "The pears are in.",
        "One test fails. Shall I water them?",
    ]
    assert episode["files"] == ["pears.py"]
    assert "test_drought" in episode["unresolved_errors"][0]
    assert "Shall I water them?" in episode["question"]
    assert [(one["commit"], one["text"]) for one in work["commits"]] == [("3333333", "Plant pears")]
    for form in ("text", "md"):
        printed = project.run("brief", *TUESDAY, "--format", form).out
        assert "Plant pears" in printed and "apples" not in printed and "plums" not in printed


def test_work_is_grouped_by_repository_and_each_commit_counts_once(project):
    first = a_day(project.session(), 3, "pears")
    committing(first, "Plant the pears", "abcdef0", "--amend")
    first.shell("gh pr create --fill", "https://github.com/acme/orchard/pull/7")
    first.shell("gh pr merge 7 --squash", "").shell("gh pr merge 8 --auto", "").say("Done.").save()
    on(first.fork(), 3).turn("Count the trees that we have planted so far.", "Twelve.").save()
    helper = on(project.session(), 3).prompt("Have a helper tie the vines up to their wires.")
    committing(helper.subagent("Tie the vines."), "Tie vines", "1234567").say("Tied.").save()
    helper.say("They are tied.").save()
    harbour = on(Project(project.machine, "harbour").session(CodexSession), 3)
    harbour.prompt("Tar the boats.").save()
    project.machine.scan()

    reply = project.json("brief", *TUESDAY)
    work = {one["repo"]: one for one in reply["repositories"]}
    orchard = work[str(project.path)]
    assert (len(work), len(orchard["session_ids"])) == (2, 3)
    assert sorted(one["text"] for one in orchard["commits"]) == ["Plant the pears", "Tie vines"]
    assert [(one["kind"], one["text"]) for one in orchard["pull_requests"]] == [
        ("opened", "https://github.com/acme/orchard/pull/7"),
        ("merged", "7"),
    ]
    assert [one["session"]["id"] for one in reply["episodes"] if one["stopped"]] == [harbour.id]


def test_the_cost_is_that_of_the_period(project):
    session = project.session()
    for day in (2, 3, 3, 4):
        on(session, day).prompt("Weigh the crates.").say("Weighed.", model="claude-sonnet-4-5")
    session.save()
    project.machine.scan()
    reply = project.json("brief", *TUESDAY)
    half = pytest.approx(project.json("cost")["total_usd"] / 2, rel=0.01)
    assert reply["usd"] == reply["repositories"][0]["usd"] == half


def test_what_a_poll_or_an_mcp_tool_reported_is_listed(project):
    session = on(project.session(CodexSession), 3).prompt("Publish the pruning plan.")
    address = "https://github.com/acme/orchard/pull/"
    for number, line, output in [
        (7, "git commit -m Prune", "[main abcdef0] Prune"),
        (8, "gh pr create --fill", f"{address}1"),
    ]:
        started = session.call("exec_command", {"cmd": line})
        session.output(started, f"Process running with session ID {number}\nOutput:\n")
        poll = session.call("write_stdin", {"session_id": number, "chars": ""})
        session.output(poll, f"Process exited with code 0\nOutput:\n{output}")
    session.output(session.call("mcp__github__create_pull_request", {}), f"{address}2")
    for row in range(40):
        session.shell(f"ls row{row}", "")
    session.say("Published.").save()
    project.machine.scan()
    [work] = project.json("brief", *TUESDAY)["repositories"]
    assert [one["commit"] for one in work["commits"]] == ["abcdef0"]
    assert [one["text"] for one in work["pull_requests"]] == [f"{address}1", f"{address}2"]


def test_only_a_commit_that_was_replaced_is_left_out(project):
    session = on(project.session(), 3).prompt("Tidy the shed.")
    committing(session, "Fix lint", "1111111")
    committing(session, "Fix lint", "2222222")
    committing(session, "Explain --amend", "3333333")
    committing(session, "Sweep", "4444444").shell("git reset --soft HEAD~1", "")
    committing(session, "Sweep", "5555555").save()
    project.machine.scan()
    [work] = project.json("brief", *TUESDAY)["repositories"]
    assert [one["commit"][0] for one in work["commits"]] == ["1", "2", "3", "5"]


def test_markdown_says_which_request_is_still_open(project):
    on(project.session(), 3).prompt("404) is what the gate answers").save()
    project.machine.scan()
    page = MarkdownIt("commonmark").render(project.run("brief", *TUESDAY, "-f", "md").out)
    assert "<li>404) is what the gate answers</li>" in page
    assert "<li>“404) is what the gate answers”: The last message had no answer.</li>" in page


def test_a_script_takes_no_room_on_the_page(project):
    person = a_day(project.session(), 3, "pears").save()
    for _ in range(3):
        script = project.session()
        on(script, 4).prompt("Read the rain gauge.", entrypoint="sdk-cli").say("Dry.").save()
    project.machine.scan()
    reply = project.json("brief", "--since", "2026-03-03", "--limit", "2")
    assert [one["session"]["id"] for one in reply["episodes"]] == [person.id]


def test_a_short_reply_belongs_to_its_request_and_small_requests_give_way(project):
    session = on(project.session(), 3).turn("Graft the old pear.", "Shall I use wax?")
    session.prompt("yes").edit("pear.py", "a", "b").say("It is grafted, with wax.")
    for row in range(5):
        session.turn(f"What grows in row {row}?", "Leeks.")
    session.save()
    project.machine.scan()
    [episode] = project.json("brief", *TUESDAY)["episodes"]
    first = episode["exchanges"][0]
    assert (first["asked"], first["answer"]) == ("Graft the old pear.", "It is grafted, with wax.")
    assert (len(episode["exchanges"]), episode["exchanges_left_out"]) == (4, 2)


def test_markdown_keeps_the_persons_text_as_text(project):
    asked = "1. Move __init__.py and src/*.py to [a]<b>, ![x] &amp; *keep* snake_case, `a_*b*`"
    on(project.session(ClaudeSession), 3).turn(asked, "- # Moved ~~all~~.").save()
    project.machine.scan()
    [episode] = project.json("brief", *TUESDAY)["episodes"]
    tokens = MarkdownIt("commonmark").parse(project.run("brief", *TUESDAY, "-f", "md").out)
    line, answer = [one.children for one in tokens if one.type == "inline"][-3:-1]
    assert [one.type for one in line] == ["text", "code_inline"]
    assert line[0].content + f"`{line[1].content}`" == asked
    assert [one.content for one in answer] == [episode["exchanges"][0]["answer"]]


def test_thread_stale_takes_a_number_of_days(project):
    thread = project.json("thread", "create", "Prune")["thread"]["id"]
    with closing(sqlite3.connect(project.machine.data / "work.db")) as db, db:
        db.execute("UPDATE threads SET updated_at = updated_at - 3 * 86400000")

    def stale(*options):
        return [one["id"] for one in project.json("thread", "stale", *options)["threads"]]

    assert (stale(), stale("--days", "2"), stale("--days", "4")) == ([], [thread], [])
