"""Sweeps every RPC of the search and continuity services, and every MCP tool.

A new one must be added here.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass
from harness import Machine

from gateway_cli.git import facts as git_facts
from gateway_cli.mcp import tools
from gateway_cli.services.slots import Slot
from inside.test_mcp import serving
from inside.two_repositories import ERROR, SECRET, build, traces_of_the_vault
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.rpc.access import only_reads
from threadline.rpc.channels import RemoteChannel
from threadline.v1 import continuity_pb2, search_pb2

pytestmark = pytest.mark.slow

SERVICES = {
    "search": search_pb2.DESCRIPTOR.services_by_name["SearchService"],
    "continuity": continuity_pb2.DESCRIPTOR.services_by_name["ContinuityService"],
}
METHODS = {
    method.name: (name, method) for name, service in SERVICES.items() for method in service.methods
}
NEED_THE_RAW_SCOPE = {"ReadOriginals", "PlanRestore", "ScrubWork"}
OF_THE_WHOLE_ARCHIVE = {"Check", "CheckWork", "FindUnarchived", "ForgetDerived", "ScrubWork"}


@pytest.fixture(scope="module")
def orchard(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("sweep"), "inline")
    orchard = build(machine)
    machine.mode = "services"
    del machine.env["THREADLINE_NO_DAEMON"]
    machine.run("services", "start")
    yield orchard
    machine.run("services", "stop")


def requests(project):
    """For each RPC, requests that reach as much as they can of one repository."""
    session, word = project.first.id, project.path.name
    here = {field.name: value for field, value in git_facts.place(project.path).ListFields()}
    tree = {
        "place": here,
        "exists": True,
        "head": SECRET,
        "dirty": [SECRET],
        "changed": [SECRET],
        "deleted": [SECRET],
    }
    one, which, task = (
        {"session": session},
        {"thread": project.thread},
        {"here": here, "task": project.task},
    )
    repo = {"filter": {"repo": {"path": str(project.path)}}}
    file = {
        "path": f"{project.path}/soil.py",
        "worktree": str(project.path),
        "repo": str(project.path),
    }
    sessions = [{"id": session, "provider": "claude"}]
    choice = {
        "method": "METHOD_HANDOFF",
        "to_agent": "codex",
        "sessions": sessions,
        "thread_id": project.thread,
    }
    told = {"situation": "SITUATION_RECENT", "sessions": sessions}
    line = {"start": 1, "lines": ["DRY = 3"], "author": SECRET, "summary": SECRET}
    return {
        "Search": [{"query": "moisture"}, {"failed": True}, one, repo],
        "Recall": [{"query": "water by soil moisture"}],
        "ListSessions": [{"subagents": True}, repo, {"ids": [session]}],
        "Candidates": [
            {},
            {"query": word},
            {"query": session},
            {"preferred": repo["filter"]["repo"]},
        ],
        "Read": [one, one | {"partners_of": list(range(20))}],
        "Stops": [one, one | {"sort": "SORT_FAILURES"}, one | {"child": session}],
        "Find": [one | {"query": "moisture"}],
        "ReadCall": [one | {"call_id": project.first.call_id}],
        "ReadLabels": [one, {"session": f"{word} {SECRET}"}],
        "Observe": [one | {"tail": 99}],
        "Timeline": [repo, {"filter": {"repo": {"name": word}}}],
        "Outline": [one | {"prompts": 99, "window": 99, "files": True}],
        "SemanticStatus": [{}],
        "ListSources": [{}],
        "FindUnarchived": [{"provider": "claude"}],
        "ReadOriginals": [one],
        "Files": [one],
        "Diff": [one],
        "Touched": [{"file": file}, {"file": {"path": f"/{SECRET}/soil.py"}, "ending": "soil.py"}],
        "Blame": [{"file": file, "chunks": [line]}],
        "Fix": [{"query": ERROR}],
        "Lessons": [{}, repo],
        "Tree": [one],
        "Workflow": [one, {"session": f"wf_{word}"}],
        "Tools": [one, {}],
        "Compactions": [one],
        "Stats": [{}, repo],
        "ListSecrets": [{"all": True}],
        "Cost": [{"by": ["GROUPING_REPO", "GROUPING_MODEL"]}, {"by": ["GROUPING_SESSION"], **repo}],
        "Quotas": [{}],
        "Feed": [{"tail": 500}],
        "Check": [{}],
        "Choose": [
            {"intent": "INTENT_CONTINUE", "here": here},
            {"intent": "INTENT_CONTINUE", "sessions": [session]},
        ],
        "Prepare": [
            {"choice": choice, "tree": tree, "preview": preview} for preview in (True, False)
        ],
        "PlanCopy": [
            {"spans": [{"session_id": session}], "to_agent": agent} for agent in ("claude", "codex")
        ],
        "PlanRestore": [one],
        "Chat": [one],
        "Pack": [{"task": "water by soil moisture"}],
        "ChooseContext": [{"here": here}, which | {"here": here}],
        "WriteContext": [
            {"choice": told, "tree": tree, "folder": folder} for folder in ("", "/handoffs")
        ],
        "RecordFiring": [{"agent": "claude", "event": "start", "session_id": session}],
        "Verify": [{"agents": [{"agent": "claude", "hooks": True}]}],
        "Status": [{"here": here}],
        "Brief": [{}, {"place": here}],
        "ListThreads": [{}, {"repo": here["repo"]}],
        "GetThread": [which, {"here": here}],
        "CreateThread": [{"here": here | {"branch": f"other/{SECRET}"}}],
        "UpdateThread": [{"which": which, "next": SECRET}],
        "ListActivity": [{"which": which}],
        "ChangeLease": [
            {"which": which, "change": "CHANGE_ACQUIRE", "agent": "codex", "steal": True}
        ],
        "CreateCheckpoint": [{"update": {"which": which}, "tree": tree}],
        "ListCheckpoints": [which],
        "GetCheckpoint": [{"checkpoint": project.checkpoint}],
        "UpdateCheckpoint": [{"checkpoint": project.checkpoint, "label": SECRET}],
        "RestoreCheckpoint": [{"checkpoint": project.checkpoint}],
        "EditBrain": [
            {"operation": f"OPERATION_{name}", "place": here} for name in ("SHOW", "WHY", "UPDATE")
        ],
        "ListTasks": [{"here": here}],
        "GetTask": [task],
        "ReadBoard": [{"here": here}],
        "OpenTask": [
            {"here": here, "actor": SECRET, "title": word, "to": SECRET, "target": project.branch}
        ],
        "MoveTask": [task | {"actor": "ada", "move": "MOVE_CLAIM", "steal": True}],
        "VerifyTask": [task],
        "PostNote": [task | {"actor": "ada", "text": SECRET}],
        "ForgetDerived": [{"sessions": ["claude:none"]}],
        "ScrubWork": [{}],
        "CheckWork": [{}],
    }


def ask(orchard, name, fields, confined=False, raw=False):
    """The reply, or the error, over the service's socket."""
    service, method = METHODS[name]
    record = Slot(DataDir(orchard.machine.data), service).record()
    place = git_facts.place(orchard.path)
    only = (
        search_pb2.RepoRef(path=place.repo, remote=place.remote).SerializeToString()
        if confined
        else b""
    )
    request, reply = (
        ParseDict(fields, GetMessageClass(method.input_type)()),
        GetMessageClass(method.output_type),
    )
    codecs = {
        "request_serializer": type(request).SerializeToString,
        "response_deserializer": reply.FromString,
    }
    with closing(RemoteChannel(record.address, record.token, raw, only)) as channel:
        try:
            if method.server_streaming:
                return list(channel.unary_stream(path_of(method), **codecs)(request))
            return channel.unary_unary(path_of(method), **codecs)(request)
        except ThreadlineError as error:
            return error


def path_of(method):
    return f"/{method.containing_service.full_name}/{method.name}"


def said(outcome):
    """Of an error, the part that does more than repeat the request."""
    if isinstance(outcome, ThreadlineError):
        return f"{outcome.candidates} {outcome.titles}"
    return str(outcome)


def test_the_sweep_has_every_rpc_and_the_secret_is_there_to_find(orchard):
    assert requests(orchard).keys() == METHODS.keys()
    raw = ask(orchard, "Read", {"session": orchard.first.id, "raw": True}, raw=True)
    session = raw.session
    names = [
        session.cwd,
        session.repo,
        session.worktree,
        session.branch,
        session.remote,
        session.host_name,
    ]
    assert all(SECRET in name for name in names)
    for field in ("model", "name", "status", "trigger", "command", "path", "diff"):
        assert any(
            SECRET in line for line in str(raw.events).split("\\n") if f"{field}: " in line
        ), field
    summary = ask(
        orchard, "GetCheckpoint", {"checkpoint": orchard.checkpoint}
    ).checkpoint.notes.summary
    assert "vault" in summary, "the thread's notes hold the other repository's words"


@pytest.mark.parametrize("name", METHODS)
def test_no_rpc_lets_a_secret_out(orchard, name):
    for fields in requests(orchard)[name]:
        outcome = ask(orchard, name, fields)
        if name in NEED_THE_RAW_SCOPE:
            assert outcome.kind == "forbidden"
        else:
            assert not isinstance(outcome, ThreadlineError), outcome
            assert SECRET[4:].lower() not in str(outcome).lower()


@pytest.mark.parametrize("name", METHODS)
def test_no_confined_rpc_shows_or_changes_another_repository(orchard, name):
    raw = name in NEED_THE_RAW_SCOPE
    for fields in requests(orchard)[name]:
        outcome = ask(orchard, name, fields, confined=True, raw=raw)
        if name in OF_THE_WHOLE_ARCHIVE:
            assert outcome.kind == "forbidden"
        else:
            assert not isinstance(outcome, ThreadlineError), outcome
        assert [trace for trace in traces_of_the_vault(orchard) if trace in said(outcome)] == []
    before = rows_of_the_vault(orchard)
    for fields in requests(orchard.vault)[name]:
        outcome = ask(orchard, name, fields, confined=True, raw=raw)
        sent = json.dumps(fields)
        assert [
            one for one in traces_of_the_vault(orchard) if one in said(outcome) and one not in sent
        ] == []
        assert "Weed the vault" not in said(outcome) and "water the vault" not in said(outcome)
    if name != "RecordFiring":  # The log of firings belongs to no repository.
        assert rows_of_the_vault(orchard) == before


def rows_of_the_vault(orchard):
    traces = traces_of_the_vault(orchard)
    with closing(sqlite3.connect(orchard.machine.data / "work.db")) as db:
        rows = list(db.iterdump())
    ours = [row for row in rows if orchard.thread in row]
    return [
        row
        for row in rows
        if row not in ours
        and any(one in row or one.encode().hex().upper() in row for one in traces)
    ]


def test_a_session_in_another_repositorys_thread_is_in_none_for_a_confined_caller(orchard):
    asked = {"intent": "INTENT_CONTINUE", "sessions": [orchard.lent.id]}
    assert ask(orchard, "Choose", asked).thread_id == orchard.vault.thread
    choice = ask(orchard, "Choose", asked, confined=True)
    assert (choice.thread_id, [one.id for one in choice.sessions]) == ("", [orchard.lent.id])
    ask(
        orchard,
        "UpdateThread",
        {"which": {"thread": orchard.thread}, "attach": [orchard.lent.id]},
        confined=True,
    )
    assert ask(orchard, "Choose", asked).thread_id == orchard.vault.thread


def test_no_rpc_that_counts_as_reading_writes(orchard):
    work = orchard.machine.data / "work.db"
    plan = orchard.json("handoff", orchard.first.id, "--to", "codex")
    launched = orchard.session(minutes_ago=1).turn(plan["launch"][-1]).save()
    orchard.machine.scan(status=None)
    stored = work.read_bytes()
    assert launched.id in orchard.members()
    for name, fields in reading(orchard):
        ask(orchard, name, fields)
        assert work.read_bytes() == stored, name
    work.rename(work.with_name("away.db"))
    try:
        for name, fields in reading(orchard):
            ask(orchard, name, fields)
            assert not work.exists(), name
    finally:
        work.with_name("away.db").replace(work)


def reading(orchard):
    for name, every in requests(orchard).items():
        method = METHODS[name][1]
        for fields in every:
            if only_reads(path_of(method), ParseDict(fields, GetMessageClass(method.input_type)())):
                yield name, fields


def tool_calls(orchard):
    session, by_name = {"session": orchard.first.id}, {"repo": "orchard"}
    return {
        "context": [{}, by_name, {"thread": orchard.thread}],
        "search": [{"query": "moisture"}, {"failed": True}, {"query": "moisture", **by_name}],
        "show": [session | {"limit": 99}],
        "list": [{"subagents": True}, by_name],
        "brief": [{}, by_name],
        "cost": [{"by": "repo,model"}, {"by": "session", **by_name}],
        "sources": [{}],
        "touched": [{"path": "soil.py"}, {"path": "elsewhere/../absent/soil.py"}],
        "blame": [{"file": "soil.py"}],
        "secrets": [{}],
        "fix": [{"error": ERROR}],
        "lessons": [{}, by_name],
        "pack": [{"task": "water by soil moisture"}],
        "observe": [session],
        "await_message": [session | {"pattern": ".", "timeout": 0}],
        "tasks": [{"action": "list", **by_name}, {"action": "show", "task": orchard.task}],
        "board_read": [{}],
        "handoff": [{"to": "codex"}, session | {"to": "codex"}],
        "merge": [{"sessions": [orchard.first.id, orchard.second.id]}],
        "remember": [{"decision": SECRET}, {"decision": "Mulch", **by_name}],
        "checkpoint": [{}],
        "task_do": [{"action": "open", "title": SECRET}],
        "board_post": [{"text": SECRET}],
    }


@pytest.mark.parametrize("flags", [(), ("--repo", ".")])
def test_no_mcp_tool_lets_out_a_secret_or_when_confined_another_repository(orchard, flags):
    assert tool_calls(orchard).keys() == tools.offered(read_only=False).keys()
    unwanted = [SECRET[4:], *(traces_of_the_vault(orchard) if flags else ())]
    with serving(orchard, *flags) as agent:
        for name, calls in tool_calls(orchard).items():
            for arguments in calls:
                reply = json.dumps(agent.call(name, **arguments))
                assert [one for one in unwanted if one in reply] == [], name


def test_a_masked_folder_and_branch_still_lead_to_their_work(orchard):
    status = orchard.json("status")
    masked = status["thread"]["place"]["repo"]
    assert "[REDACTED]" in masked and status["thread"]["id"] == orchard.thread
    assert status["latest_session"]["repo"] == masked
    assert orchard.first.id in orchard.machine.sessions("--repo", masked)
    assert orchard.machine.json("status", "--repo", "orchard")["thread"]["id"] == orchard.thread
    assert orchard.thread in [
        one["id"] for one in orchard.json("thread", "list", "--repo", masked)["threads"]
    ]
    assert orchard.json("thread", "checkpoint", "create")["checkpoint"]["tree"]["head"]
    timeline = ask(orchard, "Timeline", {"filter": {"repo": {"path": masked}}})
    assert (timeline.repo, timeline.worktrees) == (masked, [masked]) and timeline.sessions
    orchard.machine.run("brain", "decide", "Prune in March", "--repo", "orchard")
    assert "Prune in March" in (orchard.path / ".threadline/brain.json").read_text()
    assert not Path(masked).parent.exists()
