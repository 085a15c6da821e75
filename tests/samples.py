"""Histories from outside the project. Their tests run when THREADLINE_SAMPLES names them."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import commands, edited, prompts, texts

SAMPLES = Path(os.environ.get("THREADLINE_SAMPLES", ""))
needs_samples = pytest.mark.samples


def copied(machine, name):
    shutil.copytree(SAMPLES / name, machine.home, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (machine.home, *machine.home.rglob("*/")):
        folder.chmod(0o700)


def scanned(machine, name, clean=True):
    """The sessions of a sample home. `clean` also demands no problem and no unknown record."""
    copied(machine, name)
    problems = machine.scan(status=0 if clean else None)["problems"]
    if clean:
        assert problems == []
        assert [
            found
            for source in machine.json("sources")["sources"]
            if (found := source["unknown_records"])
        ] == []
    return machine.sessions()


def own(machine, session_id):
    return [
        event
        for event in machine.events(session_id)
        if not (event["inherited"] or event["abandoned"])
    ]


def check_recorded(machine, name):
    """A session that the real agent wrote, against the script that it was given.

    Returns its events.
    """
    [expected] = json.loads((SAMPLES / name / "expected.json").read_text("utf-8"))["sessions"]
    [session] = scanned(machine, name).values()
    events = own(machine, session["id"])
    assert (session["id"], session["cwd"]) == (
        f"{name.partition('/')[0]}:{expected['id']}",
        expected["cwd"],
    )
    assert prompts(events) == expected["prompts"]
    assert texts(events, "assistant") == expected["assistant_texts"]
    assert commands(events) == [(run["command"], run["exit_code"]) for run in expected["commands"]]
    assert edited(events) == expected["files_edited"]
    return events


def check_trajectories(machine, name):
    """Sessions against what another reader made of them."""
    sessions = {session["cwd"]: session for session in scanned(machine, name, clean=False).values()}
    for path in (SAMPLES / name / "expected").iterdir():
        about, *records = json.loads(path.read_text("utf-8"))["records"]
        events = machine.events(sessions[about["cwd"]]["id"])
        asked = [
            record["content"].removesuffix("\n[image]")
            for record in records
            if record["role"] == "user"
        ]
        replies = [
            record["content"]
            for record in records
            if record["role"] == "assistant" and record["content"]
        ]
        assert sessions[about["cwd"]]["model"] == about["model"]
        # That reader leaves out the shell commands that a person ran.
        assert [prompt for prompt in prompts(events) if not prompt.startswith("!")] == asked
        assert texts(events, "assistant", abandoned=False) == replies
