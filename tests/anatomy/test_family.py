import json
import shutil
from itertools import pairwise

from agents import ClaudeSession
from porting.sessions import KEY

RUN = "wf_1a2b3c4d-5e6"
SCRIPT = f"phase('Look')\nawait agent('Look north, with {KEY}')\n"


def test_a_tree_runs_from_the_root_through_forks_and_ports(machine):
    root = ClaudeSession(machine.home).prompt("Plan the beds.").shell("ls", "")
    good = root.subagent(f"Dig with {KEY}").shell("dig", "rock", 1).say("Dug.").save()
    stopped, broken = (
        root.subagent("Rake.").shell("rake", "").save(),
        root.subagent("Sow.").say("Sowing.").save(),
    )
    root.tool(
        "Task",
        {"prompt": "Sow."},
        "Out of seeds",
        is_error=True,
        details={"agentId": broken.native_id},
    )
    fork = root.say("Planned.").save().fork().turn("Try pots.", "Potted.").save()
    machine.scan()
    port = machine.json("port", fork.id, "--to", "codex", "--cwd", machine.home)["session_id"]
    machine.scan()
    tree = machine.json("tree", port)
    nodes = {node["session_id"]: node for node in tree["nodes"]}
    assert (tree["root_id"], list(nodes)[-2:]) == (root.id, [fork.id, port])
    assert [name for name, node in nodes.items() if node["named"]] == [port]
    fields = ("depth", "relation", "task", "status", "outcome", "tool_calls")
    assert {name: tuple(map(node.get, fields)) for name, node in nodes.items()} == {
        root.id: (0, None, "Plan the beds.", "answered", "Planned.", 2),
        good.id: (1, "subagent", "Dig with [REDACTED]", "answered", "Dug.", 1),
        stopped.id: (1, "subagent", "Rake.", "unfinished", "", 1),
        broken.id: (1, "subagent", "Sow.", "failed", "Out of seeds", 0),
        fork.id: (1, "fork", "Try pots.", "answered", "Potted.", 0),
        port: (2, "port", "", None, "", 0),
    }
    assert (tree["totals"]["tokens"]["output"], tree["totals"]["tool_failures"]) == (4 * 7, 2)
    assert "failed: Out of seeds" in machine.run("tree", port).out
    machine.sql("UPDATE sessions SET parent = ? WHERE native_id = ?", port, root.native_id)
    assert len(machine.json("tree", good.id)["nodes"]) == 6  # Parents in a circle end the walk.


def test_a_large_family_is_paged_and_keeps_the_named_session_in_view(machine):
    root = ClaudeSession(machine.home).turn("Fan out.").save()
    helpers = [root.subagent(f"Part {n}").say("Done.").save() for n in range(25) if root.tick()]
    fork = root.fork().turn("Again.").save()
    machine.scan()
    pages = [machine.json("tree", helpers[-1].id, "--limit", 10)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(machine.json("tree", helpers[-1].id, "--limit", 10, "--cursor", cursor))
    first = pages[0]["nodes"]
    assert {root.id, helpers[-1].id, fork.id} < {node["session_id"] for node in first}
    assert (len(first), first[0]["children_left_out"], pages[0]["totals"]["subagent_count"]) == (
        10,
        17,
        25,
    )
    assert sorted(node["session_id"] for page in pages for node in page["nodes"]) == sorted(
        machine.sessions()
    )
    assert "… 17 more" in machine.run("tree", root.id, "--limit", 10).out
    later = machine.run("tree", helpers[-1].id, "--cursor", pages[0]["next_cursor"]).out
    assert later.startswith(f"under {root.id}\n") and later.count("under") == 1


def test_a_workflow_is_shown_while_it_runs_and_after_its_files_are_gone(machine):
    session = (
        ClaudeSession(machine.home).prompt("Survey.").launch(RUN, SCRIPT).say("Started.").save()
    )
    north = session.workflow_agent(RUN, "Look", "north", "Look north").shell("ls", "").save()
    report = session.workflow_agent(RUN, "Report", "report", "Write it up").save()
    south = session.workflow_agent(RUN, "Look", "south", "Look south").save()
    session.journal(RUN, type="result", agentId=north.native_id, result={"weeds": 3})
    machine.scan()
    (run,) = machine.json("workflow", session.id)["workflows"]
    assert (run["status"], run["script"]) == ("unfinished", SCRIPT.replace(KEY, "[REDACTED]"))
    progress = [
        {"type": "workflow_agent", "agentId": south.native_id, "state": "error", "error": "Flooded"}
    ]
    phases = [{"title": "Look", "detail": "each bed"}, {"title": "Report"}, {"title": "Tidy"}]
    ending = {"taskId": "w1", "status": "completed", "result": "3 weeds", "phases": phases}
    session.side_file(f"workflows/{RUN}.json", json.dumps({**ending, "workflowProgress": progress}))
    session.fork().turn("Elsewhere.").save()
    machine.scan()
    told = machine.json("workflow", RUN)
    (run,) = told["workflows"]
    assert (run["status"], run["result"], run["session_id"], run["seq"]) == (
        "completed",
        "3 weeds",
        session.id,
        1,
    )
    counts = [
        (one["title"], one["agent_count"], one["failed_count"], one["totals"]["tool_calls"])
        for one in run["phases"]
    ]
    assert counts == [("Look", 2, 1, 1), ("Report", 1, 0, 0), ("Tidy", 0, 0, 0)]
    assert [
        (one["session_id"], one["task"], one["status"], one["outcome"]) for one in told["nodes"]
    ] == [
        (north.id, "Look north", "answered", '{"weeds": 3}'),
        (south.id, "Look south", "failed", "Flooded"),
        (report.id, "Write it up", "unfinished", ""),
    ]
    shutil.rmtree(machine.home / ".claude")
    machine.scan()
    machine.sql("DELETE FROM workflows")
    machine.run("db", "reparse")
    assert machine.json("workflow", RUN) == told
    assert (
        machine.json("workflow", north.id)["workflows"]
        == machine.json("tree", north.id)["workflows"]
        == [run]
    )
    for command in ("tree", "workflow"):
        text = machine.run(command, session.id).out
        order = [
            text.index(word)
            for word in ("workflow survey", "phase Look", "Flooded", "phase Report")
        ]
        assert (
            all(a < b for a, b in pairwise(order)) and "│ phase('Look')" in text and KEY not in text
        )
    error = machine.json("workflow", "wf_none", status=1)["error"]
    assert error["kind"] == "not_found" and "wf_none" in error["message"]


def test_a_resumed_run_is_unfinished_until_its_own_report_is_written(machine):
    session = ClaudeSession(machine.home).prompt("Survey.").launch(RUN, SCRIPT)
    session.side_file(f"workflows/{RUN}.json", json.dumps({"taskId": "w1", "status": "failed"}))

    def status():
        session.save().collect(machine)
        return machine.json("workflow", RUN)["workflows"][0]["status"]

    assert status() == "failed"
    session.launch(RUN, SCRIPT, task="w2")
    assert status() == "unfinished"
    session.side_file(f"workflows/{RUN}.json", json.dumps({"taskId": "w2", "status": "completed"}))
    assert status() == "completed"
