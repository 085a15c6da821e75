import shutil
from datetime import UTC, datetime

import pytest
from agents import ClaudeSession, CodexSession
from agents.claude import USAGE
from porting.sessions import KEY

from search_service.servicer import SearchServicer
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.rpc.channels import LocalChannel
from threadline.v1 import anatomy_pb2, search_pb2
from threadline.v1.search_pb2_grpc import SearchServiceStub


def checked_stats(machine):
    """The running totals, once they are seen to equal a count of the sessions and their events."""
    stats, sessions = machine.json("stats"), machine.sessions().values()
    query = "SELECT count(*), total(failed) FROM events WHERE kind = 'tool_call' AND NOT shadowed"
    totals = stats["totals"]
    assert [(totals["tool_calls"], totals["tool_failures"])] == machine.sql(query)
    assert totals["prompt_count"] == sum(one["prompt_count"] for one in sessions)
    assert totals["session_count"] + totals["subagent_count"] == len(sessions)
    for name, tokens in totals["tokens"].items():
        assert tokens == sum(one["tokens"][name] for one in sessions)
        for group in ("agents", "repos", "models", "days"):
            assert tokens == sum(share["totals"]["tokens"][name] for share in stats[group])
    assert {share["name"] for share in stats["repos"]} == {one["repo"] for one in sessions}
    return stats


def outputs(shares):
    return {share["name"]: share["totals"]["tokens"]["output"] for share in shares}


def test_totals_follow_appends_late_originals_reparse_and_forget(machine):
    original = ClaudeSession(machine.home).prompt("Dig.").shell("dig", "").say("Dug.")
    fork = original.fork("plain").prompt("Deeper.").say("Dee", message_id="m")
    call = fork.call("Bash", {"command": "dig"})
    fork.save().collect(machine)
    assert checked_stats(machine)["totals"]["tool_calls"] == 2
    fork.result(call, "rock", is_error=True).say(
        "per", message_id="m", usage=USAGE | {"output_tokens": 50}
    )
    fork.save().collect(machine)
    assert outputs(checked_stats(machine)["agents"]) == {"claude": 57}
    original.save().collect(machine)
    totals = checked_stats(machine)["totals"]
    assert (totals["tokens"]["output"], totals["tool_calls"], totals["tool_failures"]) == (57, 2, 1)
    other = CodexSession(machine.home, "/work/vault").turn("Lock it.").save()
    other.collect(machine)
    before = checked_stats(machine)
    machine.run("db", "reparse")
    assert checked_stats(machine) == before
    machine.run("forget", other.id, original.id, "--yes")
    assert outputs(checked_stats(machine)["agents"]) == {"claude": 57}
    assert machine.sql("SELECT DISTINCT repo FROM tallies WHERE repo != ''") == [("/work/orchard",)]


def test_totals_move_with_a_session_whose_repository_is_found_later(project, machine):
    folder = project.path / "beds"
    folder.mkdir()
    shutil.move(project.path / ".git", machine.home / "git")
    session = ClaudeSession(machine.home, folder).turn("Dig.").save()
    session.collect(machine)
    assert outputs(machine.json("stats")["repos"]) == {str(folder): 7}
    shutil.move(machine.home / "git", project.path / ".git")
    session.turn("More.").save().collect(machine)
    assert outputs(checked_stats(machine)["repos"]) == {str(project.path): 14}


def test_days_are_local_and_filters_choose_whole_ones(machine):
    machine.env["TZ"] = "JST-9"
    session = ClaudeSession(machine.home, start=datetime(2026, 3, 2, 14, 59, 50, tzinfo=UTC)).turn(
        "Late."
    )
    session.now = datetime(2026, 3, 2, 15, 1, tzinfo=UTC)
    session.prompt("Early.").shell("rake", "no", 2).say("Up.", model="claude-other").save()
    CodexSession(machine.home, "/work/vault").prompt("Lock it.").shell("lock", "stuck", 1).say(
        "No."
    ).save()
    machine.scan()
    assert outputs(machine.json("stats", "-p", "claude")["days"]) == {
        "2026-03-03": 7,
        "2026-03-02": 7,
    }
    assert outputs(
        machine.json("stats", "--until", "2026-03-02", "--repo", "orchard")["models"]
    ) == {"claude-test": 7}
    later = machine.json("stats", "--since", "2026-03-03T12:00")
    assert (later["totals"]["prompt_count"], [one["kind"] for one in later["notices"]]) == (
        1,
        ["whole_days"],
    )
    assert (
        "claude-other" in machine.run("stats").out
        and "claude" in machine.run("stats", "-p", "claud", status=2).err
    )
    assert {one["provider"]: one["tool_failures"] for one in machine.json("tools")["agents"]} == {
        "claude": 1,
        "codex": 1,
    }
    tools = machine.json("tools", "--since", "2026-03-03")
    assert [one["name"] for one in tools["tools"]] == ["Bash"] and [
        c["text"] for c in tools["failures"]
    ] == ["rake"]
    assert "stuck" in machine.run("tools", "--repo", "vault").out


def test_a_sessions_tools_have_histograms_failures_and_a_timeline(machine):
    session = (
        ClaudeSession(machine.home).prompt("Dig.").shell(f"dig --key {KEY}", f"{KEY} refused", 3)
    )
    helper = session.subagent("Help.").edit("a.py", "a", "b").shell("ls", "").save()
    session.now = helper.now
    fork = (
        session.shell("dig", "").say("Dug.").save().fork().prompt("Again.").shell("ls", "").save()
    )
    machine.scan()
    tools = machine.json("tools", session.id, "--limit", 3)
    counts = [
        (one["name"], one["tool_calls"], one["tool_failures"], one["duration_ms"])
        for one in tools["tools"]
    ]
    assert counts == [("Bash", 3, 1, 3000), ("Edit", 1, 0, 1000)]
    assert [(one["session_id"], one["tool_calls"]) for one in tools["agents"]] == [
        (session.id, 2),
        (helper.id, 2),
    ]
    assert [(one["activity"][0], one["activity"][15]) for one in tools["agents"]] == [
        (1, 0),
        (0, 1),
    ]
    (failure,) = tools["failures"]
    assert (failure["exit_code"], failure["error"]) == (3, "Exit code 3 [REDACTED] refused")
    rest = machine.json("tools", session.id, "--cursor", tools["next_cursor"])["timeline"]
    assert [one["session_id"] for one in tools["timeline"] + rest] == [
        session.id,
        helper.id,
        helper.id,
        session.id,
    ]
    text = machine.run("tools", session.id).out
    assert "exit 3" in text and KEY not in text
    assert len(machine.json("tools", fork.id)["timeline"]) == 1
    assert "either" in machine.run("tools", session.id, "--since", "7d", status=2).err


def test_a_confined_caller_sees_only_its_repository(machine):
    ClaudeSession(machine.home).prompt("Dig.").shell("dig", "no", 1).say("No.").save()
    theirs = ClaudeSession(machine.home, "/work/vault").prompt("Vault.").launch("wf_1", "vault()")
    theirs.tool("vault_tool", {}, "vault", is_error=True).say("Vault.", model="vault-model").save()
    machine.scan()
    confined = search_pb2.RepoRef(path="/work/orchard").SerializeToString()
    search = SearchServiceStub(
        LocalChannel(SearchServicer(DataDir.locate(str(machine.data))), False, confined)
    )
    stats, tools = search.Stats(search_pb2.StatsRequest()), search.Tools(search_pb2.ToolsRequest())
    feed = search.Feed(search_pb2.FeedRequest(tail=50))
    assert (stats.days[0].totals.session_count, len(tools.failures), len(feed.items)) == (1, 1, 4)
    assert "vault" not in f"{stats}{tools}{feed}".lower()
    assert not search.Stats(
        search_pb2.StatsRequest(filter={"repo": {"path": "/work/vault"}})
    ).agents
    for ask, name in ((search.Tree, theirs.id), (search.Workflow, "wf_1")):
        with pytest.raises(ThreadlineError) as refusal:
            ask(anatomy_pb2.TreeRequest(session=name))
        assert refusal.value.kind == "not_found"


def test_repo_counts_the_prompts_that_only_a_subagent_has_kept(machine):
    lost = CodexSession(machine.home, "/work/orchard").turn("Graft the pear.")
    header = {
        "parent_thread_id": lost.native_id,
        "forked_from_id": lost.native_id,
        "subagent_history_start_ordinal": len(lost.records) + 1,
    }
    child = CodexSession(machine.home, "/work/orchard", header=header)
    for record in lost.records:
        child.add(record["type"], record["payload"])
    child.turn("Find the knife.").save()
    CodexSession(machine.home, "/work/orchard").turn("Water it.").save()
    machine.scan()
    [agent] = machine.json("repo", "orchard")["agents"]
    assert (agent["session_count"], agent["prompt_count"]) == (1, 2)
    assert checked_stats(machine)["totals"]["prompt_count"] == 2
