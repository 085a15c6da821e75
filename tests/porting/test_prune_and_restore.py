import json
import os
import shutil
from pathlib import Path

import pytest
from agents import ClaudeSession, CodexSession
from harness import prompts, texts

from porting.histories import claude, lines
from porting.sessions import KEY, PROMPTS, eventful, files_of

BULK = "".join(f"reading {number} is dry\n" for number in range(600))


@pytest.mark.slow
@pytest.mark.parametrize("writer", [ClaudeSession, CodexSession])
def test_a_pruned_copy_keeps_the_flow_and_cat_gives_the_rest(project, machine, writer):
    source = eventful(project, writer=writer)
    source.prompt("Probe all.").think("Ponder more").shell("probe --all", BULK).shell(
        "probe --again", BULK + "end"
    )
    source.say("All dry.").save()
    before = source.path.read_bytes()
    pruned = project.json("prune", source.id, "--keep-last", 1)
    written, events = Path(pruned["path"]).read_text(), machine.events(pruned["session_id"])
    assert source.path.read_bytes() == before and KEY in written and "Ponder more" in written
    assert (
        '"usage"' not in written
        and "token_count" not in written
        and source.native_id not in pruned["path"]
    )
    assert prompts(events, inherited=True) == [*PROMPTS, "Probe all."] and machine.found(
        "All dry"
    ) == [source.id]
    assert (pruned["bytes_before"], pruned["bytes_after"]) == (
        len(before),
        Path(pruned["path"]).stat().st_size,
    )
    old, recent = texts(events, "tool_result")[-2:]
    assert len(old) < 400 and "reading 300" in recent
    command = old.partition("pruned; threadline ")[2].partition("]")[0].split()
    assert (
        project.run(*command).out
        == project.run("cat", pruned["session_id"], command[-1]).out
        == BULK
    )
    assert project.json(*command, "--input")["text"] == "probe --all"
    assert machine.session(source.id)["parent_id"] is None and not any(
        machine.session(pruned["session_id"])["tokens"].values()
    )
    assert (
        machine.session(pruned["session_id"])["updated_at"]
        > machine.session(source.id)["updated_at"]
    )
    assert project.json("continue")["session_id"] == pruned["session_id"]
    # On a new machine, with files that were copied in any order.
    os.utime(pruned["path"], (1e9, 1e9))
    elsewhere = {"THREADLINE_HOME": str(machine.data.with_name("elsewhere"))}
    machine.scan(env=elsewhere)
    seen = {one["id"]: one for one in machine.json("list", env=elsewhere)["sessions"]}
    assert seen[pruned["session_id"]]["parent_id"] == source.id
    assert seen[source.id]["tokens"] == machine.session(source.id)["tokens"]
    thin = Path(project.json("prune", source.id, "--drop-thinking")["path"]).read_bytes()
    assert b"Ponder" not in thin
    if writer is ClaudeSession:
        again = project.json("prune", pruned["session_id"])["session_id"]
        assert machine.session(again)["title"].count("(pruned)") == 1
        assert [block.text for block in claude.chain(lines(thin))][-1] == "All dry."


def test_a_pruned_codex_fork_holds_the_history_that_it_pointed_to(project, machine):
    parent = project.session(CodexSession).turn("Plant pears.").save()
    fork = parent.fork().turn("Plant quinces.").save()
    parent.turn("Plant figs.").save()
    records = lines(Path(project.json("prune", fork.id)["path"]).read_bytes())
    assert [record["ordinal"] for record in records] == list(range(len(records)))
    written = json.dumps(records)
    assert (
        "pears" in written
        and "quinces" in written
        and "figs" not in written
        and "history_base" not in written
    )


def test_a_deleted_session_returns_byte_for_byte_with_its_side_files_and_sub_agents(
    project, machine
):
    source = eventful(project)
    source.side_file("tool-results/long.txt", BULK)
    helper = source.subagent("Count the trees.").say("Forty.").save()
    source.save()
    machine.scan()
    before = files_of(machine.home)
    shutil.rmtree(machine.home / ".claude")
    assert (
        f"threadline restore {source.id[:12]}"
        in project.json("resume", source.id, status=1)["error"]["fix"]
    )
    assert (
        project.json("restore", source.id, "--dry-run")["files"]
        and not (machine.home / ".claude").exists()
    )
    restored = project.json("restore", helper.id)
    assert (restored["session_id"], restored["path"], restored["losses"]) == (
        source.id,
        str(source.path),
        [],
    )
    assert (
        files_of(machine.home) == before
        and project.json("resume", source.id)["launch"] == restored["resume"]
    )
    assert project.json("restore", source.id)["files"] == []


def test_a_codex_fork_returns_with_its_whole_parent(project, machine):
    parent = project.session(CodexSession).turn("Plant pears.").save()
    fork = parent.fork().turn("Plant quinces.").save()
    parent.turn("Plant figs.").save()
    machine.scan()
    before = files_of(machine.home)
    shutil.rmtree(machine.home / ".codex/sessions")
    project.run("restore", fork.id)
    assert files_of(machine.home) == before


def test_an_earlier_generation_can_be_had_but_never_over_a_file(project, machine):
    source = eventful(project)
    machine.scan()
    whole = source.path.read_bytes()
    source.path.write_bytes(b"".join(whole.splitlines(keepends=True)[-2:]))
    assert (
        project.json("restore", source.id, "--generation", 1, status=1)["error"]["kind"]
        == "present"
    )
    assert (
        project.json("restore", source.id, "--generation", 3, status=2)["error"]["kind"] == "usage"
    )
    source.remove()
    assert project.json("restore", source.id, "--dry-run")["generations"] == 2
    project.run("restore", source.id, "--generation", 1)
    assert source.path.read_bytes() == whole


def test_an_imported_history_cannot_plant_files_outside_its_session(project, machine, tmp_path):
    source = eventful(project)
    machine.scan()
    export = json.loads(project.run("export", source.id, "--format", "json").out)
    [transcript] = export["originals"]
    names = [
        "settings.json",
        f"hooks/{source.native_id}.sh",
        f"projects/../../{source.native_id}",
        "projects/x/CLAUDE.md",
    ]
    export["originals"] += [{**transcript, "name": name, "records": ["x\n"]} for name in names]
    (tmp_path / "export.json").write_text(json.dumps(export))
    elsewhere = {"HOME": str(tmp_path / "other"), "THREADLINE_HOME": str(tmp_path / "other-data")}
    project.run("import", tmp_path / "export.json", env=elsewhere)
    restored = project.json("restore", source.id, env=elsewhere)
    assert [path for path in (tmp_path / "other").rglob("*") if path.is_file()] == [
        Path(restored["path"])
    ]
    assert Path(restored["path"]).read_bytes() == source.path.read_bytes()


def test_an_agent_without_a_writer_is_offered_a_handoff(machine):
    from agents.zed import WRITERS

    source = WRITERS[0](machine.home).turn("Prune the quince.").save()
    error = machine.json("restore", source.id, status=1)["error"]
    assert error["kind"] == "no_writer" and "threadline handoff" in error["fix"]
