"""Fires hooks as the agents do."""

import json
import subprocess

GOAL, RULE, ERROR = (
    "water the pears by soil moisture",
    "never touch the valve driver",
    "probe two reads 0",
)
UNHURRIED = {"_THREADLINE_HOOK_SECONDS": "60"}


def worked(project, **options):
    session = (
        project.session(**options)
        .turn(f"We need to {GOAL}.")
        .turn(f"{RULE}, the vendor forbids it")
    )
    return (
        session.prompt("raise the threshold")
        .edit("soil.py", "3", "30")
        .shell("make test", ERROR, 1)
        .save()
    )


def fire(project, *arguments, session="new", env=None, **sent):
    sent = {
        "session_id": session,
        "cwd": str(project.path),
        "hook_event_name": "SessionStart",
        **sent,
    }
    # Always as a process, since only then does a hook fork and keep its deadline.
    hook = project.machine.popen(
        "hook", *arguments, stdin=subprocess.PIPE, env=UNHURRIED | (env or {})
    )
    out, err = hook.communicate(json.dumps(sent), timeout=120)
    assert (hook.returncode, err) == (0, "")
    return out


def told(project, *arguments, **options):
    out = fire(project, *arguments, **options)
    return json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""
