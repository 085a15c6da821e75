"""Fires hooks as the agents do."""

import json

GOAL, RULE, ERROR = "water the pears by soil moisture", "never touch the valve driver", "probe two reads 0"
UNHURRIED = {"_THREADLINE_HOOK_SECONDS": "60"}


def worked(project, **options):
    session = project.session(**options).turn(f"We need to {GOAL}.").turn(f"{RULE}, the vendor forbids it")
    return session.prompt("raise the threshold").edit("soil.py", "3", "30").shell("make test", ERROR, 1).save()


def fire(project, *arguments, session="new", env=None, **sent):
    sent = {"session_id": session, "cwd": str(project.path), "hook_event_name": "SessionStart", **sent}
    result = project.machine.run("hook", *arguments, stdin=json.dumps(sent), env=UNHURRIED | (env or {}))
    assert result.err == ""
    return result.out


def told(project, *arguments, **options):
    out = fire(project, *arguments, **options)
    return json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""
