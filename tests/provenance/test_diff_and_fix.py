import shutil

import pytest
from agents import CodexSession
from agents.base import write
from porting.sessions import KEY


def back_up(session, name, content):
    write(session.home / ".claude/file-history" / session.native_id / name, content)
    backups = {"soil.py": {"backupFileName": name, "backupTime": session.tick()}}
    return session.note("file-history-snapshot", snapshot={"trackedFileBackups": backups})


def test_a_diff_has_whole_files_from_backups_after_the_agent_deleted_them(project, machine):
    session = project.session().prompt("Raise it.")
    back_up(session, "aa@v1", f"\tDRY = 3\nWET = 70\nkey = '{KEY}'\n").edit(
        "soil.py", "DRY = 3", "DRY = 30"
    )
    session.shell("sed -i s/70/80/ soil.py", "").prompt("Again.")
    back_up(session, "bb@v2", f"\tDRY = 30\nWET = 80\nkey = '{KEY}'\n").edit(
        "soil.py", "WET = 80", "WET = 85"
    )
    session.tool("Read", {"file_path": f"{project.path}/pump.py"}, "x").subagent("Help.").edit(
        "gate.py", "a", "b"
    ).save()
    session.save()
    machine.scan()
    shutil.rmtree(machine.home / ".claude")
    machine.scan()
    project.run("db", "reparse")
    gate, soil = project.json("diff", session.id)["files"]
    assert (soil["basis"], soil["added"], soil["removed"]) == ("backups", 2, 2) and soil[
        "before"
    ].startswith("\tDRY = 3\n")
    assert soil["after"] == "\tDRY = 30\nWET = 85\nkey = '[REDACTED]'\n"
    assert (gate["basis"], gate["before"], gate["after"]) == ("hunks", "a", "b")
    assert project.run("diff", session.id, "soil.py").out.count("\n+") == 3
    used = [
        (one["path"].rpartition("/")[2], one["read_count"], one["edit_count"])
        for one in project.json("files", session.id)["files"]
    ]
    assert used == [("gate.py", 0, 1), ("soil.py", 0, 2), ("pump.py", 1, 0)]
    assert project.run("files", session.id).out.split()[:4] == ["1", "edit", "0", "reads"]
    assert "Only the hunks of 1 edit are known" in project.run("diff", session.id).err


def test_a_file_that_a_session_made_is_known_whole_from_its_patches(project, machine):
    session, path = project.session().prompt("Make it."), f"{project.path}/pump.py"
    made = {"type": "create", "filePath": path, "content": "on = 1\noff = 0\n"}
    session.tool("Write", {"file_path": path}, "ok", details=made).edit(
        "pump.py", "off = 0", "off = -1"
    ).save()
    machine.scan()
    [pump] = project.json("diff", session.id)["files"]
    assert (pump["change"], pump["basis"], pump["before"], pump["after"]) == (
        "add",
        "edits",
        "",
        "on = 1\noff = -1\n",
    )


def test_a_diff_numbers_lines_as_git_does(project, machine):
    session = back_up(project.session().prompt("Raise it."), "aa@v1", "s = 'x\u2028y'\nb = 2\n")
    session.edit("soil.py", "b = 2", "b = 3").save()
    machine.scan()
    assert (
        project.json("diff", session.id)["files"][0]["diff"]
        == "@@ -1,2 +1,2 @@\n s = 'x\u2028y'\n-b = 2\n+b = 3"
    )


def test_fix_gives_the_steps_from_a_failure_to_the_same_command_passing(project, machine):
    error = "ConnectionError: pump at /dev/ttyUSB0, port 2 failed to answer in 30s"
    fixed = (
        project.session(CodexSession, minutes_ago=50)
        .prompt("Run it.")
        .shell("make pump 2>&1 | tail", error)
    )
    fixed.shell("cat pump.py", error).edit("pump.py", "baud = 9600", "baud = 115200").shell(
        "make lint", "ok"
    )
    fixed.shell("make pump", error, 2).shell("usbreset pump", "").shell(
        "make pump && echo ok", "watering"
    )
    fixed.say("The baud rate was wrong.")
    fixed.edit("later.py", "a", "b").save()
    stuck = (
        project.session().prompt("Run it.").shell("make pump", error, 2).shell("make lint", "ok")
    )
    stuck.shell("make pump | tail", "TypeError: no baud\n1 failed")
    for unproven in (
        "make pump && echo ok || true",
        "echo 'a && make pump && b'",
        "make pump && ls; ls",
    ):
        stuck.shell(unproven, "")
    stuck.tool(
        "Bash", {"command": "make pump", "run_in_background": True}, "Command running in background"
    ).save()
    project.session().prompt("Look.").shell("grep -r answer .", error).shell(
        "make", "KeyError: pump", 1
    ).save()
    machine.scan()
    whole = (
        f"\x1b[31m{error}\x1b[0m\n=== 1 failed, 3 passed in 0.2s ===\n"
        "make: *** [Makefile:3: pump] Error 1\n"
    )
    for text in (
        error,
        whole,
        f'Traceback:\n  File "x.py", line 3\n{error.replace("30s", "5s")}\n',
    ):
        first, second = project.json("fix", text)["fixes"]
        assert [(one["session_id"], one["resolved"]) for one in (first, second)] == [
            (fixed.id, True),
            (stuck.id, False),
        ]
        assert [one["command"] or one["edits"][0]["diff"][-14:] for one in first["steps"]] == [
            *("+baud = 115200", "make lint", "make pump", "usbreset pump")
        ]
        assert first["explanation"] == "The baud rate was wrong."
        assert machine.json("fix", "-", stdin=text)["fixes"] == [first, second]
    assert (
        "+baud = 115200" in project.run("fix", error).out
        and project.json("fix", "ValueError: no pears")["fixes"] == []
    )


def test_fix_takes_no_output_for_the_error_that_only_has_its_words_far_apart(project, machine):
    filler = " and so on" * 10
    scattered = filler.join(["the pump", " could", " not", " open", " a valve"])
    project.session().prompt("Read the notes.").shell("./notes", scattered, 1).save()
    met = project.session().prompt("Water.")
    met.shell("./water", f"{filler}\npump: could not\n  open /dev/north/valve (busy)", 1).save()
    machine.scan()
    found = project.json("fix", "pump could not open valve")["fixes"]
    assert [one["session_id"] for one in found] == [met.id]


@pytest.mark.parametrize(
    ("pipe", "output", "is_resolved"),
    [
        ("head -40", "a.py: unsorted imports\n" * 38, False),
        ("grep -v venv | head", "a.py: unsorted imports\n" * 10, False),
        ("Select-Object -First 5", "a.py: unsorted imports\n" * 5, False),
        ("head -n 40", "Checked 3 files.", True),
        ("head -n2", "Checked 3 files.\nAll checks passed!", True),
        ("tail -2", "Checking.\nChecked 3 files.", True),
    ],
    ids=["full", "default", "powershell", "short", "summary", "tail"],
)
def test_fix_sees_no_pass_in_a_run_whose_end_was_cut_off(
    project, machine, pipe, output, is_resolved
):
    error = "error: the linter found faults"
    session = project.session().prompt("Lint.").shell("make lint", error, 2)
    session.shell(f"make lint 2>&1 | {pipe}", output).save()
    machine.scan()
    assert [one["resolved"] for one in project.json("fix", error)["fixes"]] == [is_resolved]
