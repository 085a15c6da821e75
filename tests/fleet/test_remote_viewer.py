"""The viewer on a machine that has only a token for the archive."""

import json
from http.client import HTTPConnection
from urllib.parse import quote

import pytest
from agents import ClaudeSession
from continuity.workbench import Project
from porting.sessions import KEY
from viewer.launches import launched

from fleet.conftest import READ_TOKEN
from gateway_cli.viewer.api import COMMANDS

pytestmark = pytest.mark.slow


def ask(viewer, path, method="GET", body=None):
    connection = HTTPConnection("127.0.0.1", viewer.port)
    connection.request(method, path, body, headers={"Authorization": f"Bearer {viewer.token}"})
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_a_read_only_token_reads_every_page_masked(served):
    owner = Project(served.host("owner"))
    session = owner.session().turn(f"The gate key is {KEY}").save()
    owner.machine.scan()
    owner.run("brain", "init")
    owner.run("thread", "create", "The gate", "--goal", f"Rotate {KEY}", "--session", session.id)
    owner.run("thread", "checkpoint", "create", "--next", f"Revoke {KEY}")
    owner.run("board", "post", f"It was {KEY}")
    owner.run("brain", "decide", f"Drop {KEY}")
    names = {
        "session": session.id,
        "task": owner.json("task", "open", f"Replace {KEY}", "--to", "bo")["task"]["id"],
        "thread": owner.json("thread", "list")["threads"][0]["id"],
        "as": "bo",
    }
    repo = f"repo={quote(str(owner.path))}"
    paths = ["/", "/?q=gate", "/projects", f"/project?{repo}", f"/part/open?{repo}"]
    paths += ["/activity", "/stats", "/standup", "/lessons", "/secrets", "/sources", "/compare"]
    paths += [f"/{one}/{session.id}" for one in ("session", "structure", "changes", "download")]
    for address, command in COMMANDS.items():
        query = {"search": "q=gate", "fix": "q=gate", "touched": f"path=gate&{repo}"}.get(
            command, ""
        )
        if command.startswith(("task", "status", "repo", "brain", "board", "thread list")):
            query = repo
        paths.append(f"{address.replace(':path', '').format(**names)}?{query}")

    guest = served.host("guest", THREADLINE_TOKEN=READ_TOKEN, THREADLINE_INGEST_ADDRESS="")
    with launched(guest) as viewer:
        replies = {path: ask(viewer, path) for path in paths}
        assert {path: reply for path, reply in replies.items() if reply[0] != 200} == {}
        assert [path for path, (_, text) in replies.items() if KEY in text] == []
        assert "The gate key is [REDACTED]" in replies[f"/session/{session.id}"][1]
        # Neither could do anything here.
        assert "Reload in a moment" not in replies["/secrets"][1]
        assert "Scan now" not in replies["/sources"][1]


def test_the_api_gives_the_tasks_of_a_repository_that_is_not_on_this_machine(served):
    owner = Project(served.host("carpenter"))
    owner.session().turn("Hang the gate.").save()
    owner.machine.scan()
    task = owner.json("task", "open", "Oil the hinge", "--to", "bo")["task"]["id"]
    owner.run("board", "post", "The oil is in the shed")
    owner.path.rename(owner.path.with_name("elsewhere"))
    repo = f"repo={quote(str(owner.path))}"

    guest = served.host("joiner", THREADLINE_TOKEN=READ_TOKEN, THREADLINE_INGEST_ADDRESS="")
    with launched(guest) as viewer:
        for address in ("tasks", "tasks/inbox/bo", f"tasks/{task}"):
            assert "Oil the hinge" in ask(viewer, f"/api/{address}?{repo}")[1]
        assert "in the shed" in ask(viewer, f"/api/board?{repo}")[1]
        assert "Hang the gate" in ask(viewer, f"/api/status?{repo}")[1]
        assert json.loads(ask(viewer, f"/api/tasks/debt?{repo}")[1])["tasks"] == []
        assert json.loads(ask(viewer, f"/api/tasks?{repo}/typo")[1])["error"]["kind"] == "usage"


@pytest.mark.parametrize(
    ("name", "env"),
    [("sender", {}), ("reader", {"THREADLINE_TOKEN": READ_TOKEN, "THREADLINE_INGEST_ADDRESS": ""})],
)
def test_a_dropped_file_is_explored_apart_from_a_remote_archive(served, name, env):
    host = served.host(name, **env)
    session = ClaudeSession(served.folder / "stranger").turn("Prune the damson.").save()
    with launched(host) as viewer:
        _, reply = ask(viewer, f"/drop?name={session.path.name}", "POST", session.path.read_bytes())
        _, page = ask(viewer, json.loads(reply)["url"])
    assert "Prune the damson" in page
    assert "Add it to the archive" not in page and "threadline import" in page
    assert host.found("damson") == []


def test_the_demo_stays_out_of_a_remote_archive(served):
    host = served.host("learner")
    before = host.json("stats")["totals"]
    assert host.json("demo", "--dir", served.folder / "demo")["hits"]
    assert host.json("stats")["totals"] == before
