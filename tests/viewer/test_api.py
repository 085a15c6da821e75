"""The API says what the commands' --json says."""

import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from porting.sessions import KEY, eventful

from gateway_cli.viewer.api import COMMANDS
from viewer.launches import launched, own_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with own_project(tmp_path_factory.mktemp("api")) as desk:
        desk.worked = eventful(desk).save()
        desk.machine.scan()
        desk.task = desk.json("task", "open", "Mend the gate", "--to", "bo")["task"]["id"]
        desk.run("thread", "create")
        desk.thread = desk.json("thread", "list")["threads"][0]["id"]
        with launched(desk.machine) as desk.viewer:
            yield desk


def get(desk, path, /, method="GET", headers=None, **query):
    token = (desk.machine.data / "run" / f"viewer-{desk.viewer.port}.token").read_text().strip()
    connection = HTTPConnection("127.0.0.1", desk.viewer.port)
    headers = {"Authorization": f"Bearer {token}", **(headers or {})}
    connection.request(method, f"{path}?{urlencode(query, doseq=True)}", headers=headers)
    reply = connection.getresponse()
    assert reply.getheader("Content-Type") == "application/json"
    return reply.status, json.loads(reply.read())


def test_every_address_gives_its_commands_json(desk):
    values = {"session": desk.worked.id, "thread": desk.thread, "task": desk.task}
    in_repo = ("status", "brain show", "board read", "touched")
    for address, command in COMMANDS.items():
        words, query = command.split(), {}
        words += [value for name, value in values.items() if f"{{{name}" in address]
        if command == "task inbox":
            words += ["--as", "bo"]
        if command in ("search", "fix", "touched"):
            query["path" if command == "touched" else "q"] = "probe"
            words.append("probe")
        if command in (*in_repo, "repo") or command.startswith("task"):
            query["repo"] = desk.path
        if command == "brief":
            query |= {"since": "2001-01-01", "until": "2099-01-01"}
            words += ["--since", "2001-01-01", "--until", "2099-01-01"]
        path = address.replace(":path", "").format(**values, **{"as": "bo"})
        status, reply = get(desk, path, **query)
        assert (address, status, reply) == (address, 200, desk.json(*words))
        assert KEY not in json.dumps(reply)
    assert len(get(desk, "/api/")[1]["addresses"]) == len(COMMANDS)


def test_options_are_parameters_and_text_is_never_an_option(desk):
    _, found = get(desk, "/api/search", q="probe", kind=["user", "tool_result"], exact="true")
    assert found["hits"] and found == desk.json(
        "search", "probe", "--kind", "user", "--kind", "tool_result", "--exact"
    )
    status, found = get(desk, "/api/search", q="--no-redact")
    assert (status, found["hits"]) == (200, [])


def test_requests_at_the_same_time_keep_their_own_arguments(desk):
    def events(seq):
        _, reply = get(desk, f"/api/sessions/{desk.worked.id}", range=f"{seq}..{seq}")
        return [event["seq"] for event in reply["events"]]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(events, range(6))) == [[seq] for seq in range(6)]


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        ("/api/sessions/none", {}, (404, "not_found")),
        ("/api/nothing", {}, (404, "not_found")),
        ("/api/sessions", {"limit": "many"}, (400, "usage")),
        ("/api/sessions", {"starred": "maybe"}, (400, "usage")),
        ("/api/sessions", {"no_redact": "1"}, (400, "usage")),
        ("/api/secrets", {"scrub": "1"}, (400, "usage")),
        ("/api/sessions/none", {"session": "1"}, (400, "usage")),
        ("/api/fix", {"q": "-"}, (400, "usage")),
        ("/api/touched", {}, (400, "usage")),
        ("/api/tasks", {"method": "POST"}, (405, "usage")),
        ("/api/tasks", {"headers": {"Authorization": ""}}, (401, "unauthenticated")),
        ("/api/tasks", {"headers": {"Origin": "http://127.0.0.1:1"}}, (403, "forbidden")),
    ],
)
def test_errors_are_json(desk, path, given, expected):
    status, reply = get(desk, path, **given)
    assert (status, reply["error"]["kind"]) == expected and reply["error"]["fix"]
