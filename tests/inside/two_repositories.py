"""An archive with a secret in every field, and a thread that spans two repositories."""

import json
import random
import string

from continuity.workbench import Project

from inside.hooking import fire

SECRET = "ghp" + "_" + "".join(random.Random(7).choices(string.ascii_letters + string.digits, k=36))
ERROR = "ValueError: probe two reads zero"


def planted(project, word):
    """A session with the word and the secret in all that Claude Code records."""
    text = f"{word} {SECRET}"
    session = project.session(minutes_ago=project.minutes_ago)
    session.common["gitBranch"] = project.branch
    session.prompt(f"We need to water the {text} by soil moisture").inject(text).think(text)
    session.say(f"I chose the {text} because it is simple.", model=text)
    session.prompt(
        [{"type": "document", "title": text, "source": {"media_type": text, "data": "AAAA"}}]
    )
    session.shell(f"make {text}", f"{ERROR} {text}", 1).edit("soil.py", "DRY = 2", "DRY = 3")
    session.edit(f"{word}/{SECRET}", text, f"{text} now").shell(f"make {text}", "ok")
    session.call_id = session.call(text, {text: text, "file_path": f"/{word}/{SECRET}"})
    session.result(session.call_id, text, is_error=True)
    session.tool("TodoWrite", {"todos": [{"content": text, "status": text}]}, text)
    session.compact(text).records[-2]["compactMetadata"]["trigger"] = text
    session.note(text).note("custom-title", customTitle=text, sessionId=session.native_id)
    session.launch(f"wf_{word}", f"// {text}")
    session.workflow_agent(f"wf_{word}", text, text, text).say(text).save()
    helper = session.subagent(text).say(text).save()
    helper.path.with_suffix(".meta.json").write_text(
        json.dumps({"agentType": text, "description": text})
    )
    session.turn(f"Never touch the {text} driver", text).save()
    session.path.write_bytes(
        session.encoded() + b"{broken\n" + json.dumps({"type": text}).encode() + b"\n"
    )
    return session


def repository(machine, word, minutes_ago):
    (machine.home / SECRET).mkdir(exist_ok=True)
    project = Project(machine, f"{SECRET}/{word}")
    project.minutes_ago, project.branch = minutes_ago, f"{word}/{SECRET}"
    project.git("checkout", "-qb", project.branch)
    project.git("remote", "add", "origin", f"https://example.test/{SECRET}/{word}.git")
    (project.path / f"{word}.{SECRET}").touch()
    project.first = planted(project, word)
    project.second = (
        project.session(minutes_ago=minutes_ago + 1).turn(f"Weed the {word} beds").save()
    )
    return project


def build(machine):
    """Returns the orchard. Its `vault` is the other repository, which has that word in all that is
    its own.
    """
    machine.env["THREADLINE_HOST_NAME"] = SECRET
    orchard, vault = repository(machine, "orchard", 9), repository(machine, "vault", 5)
    orchard.vault = vault
    # One of the orchard's sessions is in the vault's thread, and the vault's first is in the
    # orchard's.
    orchard.lent = orchard.session(minutes_ago=20).turn("Stake the orchard pears").save()
    # And some work went on in the orchard from the vault, under the vault's title.
    earlier = vault.session(minutes_ago=40).turn("Seal the vault door").save()
    plan = vault.json("handoff", earlier.id, "--to", "codex")
    orchard.session(minutes_ago=30).turn(plan["launch"][-1]).save()
    machine.scan(status=None)
    for project, other in ((orchard, vault.first), (vault, orchard.lent)):
        word, own = project.path.name, project.first if project is orchard else project.second
        made = project.json(
            "thread", "create", f"{word} {SECRET}", "--session", other.id, "--session", own.id
        )
        project.thread = made["thread"]["id"]
        project.run("label", project.first.id, "--name", f"{word} {SECRET}", "--tag", SECRET)
        project.run("thread", "summarize")
        project.checkpoint = project.json("thread", "checkpoint", "create", "--label", word)[
            "checkpoint"
        ]["id"]
        project.task = project.json("task", "open", f"{word} {SECRET}", "--as", "ada")["task"]["id"]
        project.run("board", "post", f"{word} {SECRET}", "--as", "ada")
        project.run("brain", "init")
        project.run("brain", "update")
        fire(project, "claude", "start", session=own.native_id)
    return orchard


def traces_of_the_vault(orchard):
    vault = orchard.vault
    return [
        "vault",
        vault.first.native_id[:8],
        vault.second.native_id[:8],
        vault.thread,
        vault.checkpoint,
        vault.task,
    ]
