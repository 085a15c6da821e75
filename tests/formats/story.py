"""What goes into a sample data directory, and the questions whose answers are kept with it."""

from agents import ClaudeSession, CodexSession
from agents.gemini import GeminiDocument
from agents.opencode import OpenCodeTables2
from continuity.workbench import Project

REMOTE = "https://example.test/orchard.git"
_KEY = "ghp_" + "r8Kq2VxN7mTz4LwB9cYd3HfJ6sPg1AeU5oXi"
_IMAGE = {
    "type": "image",
    "source": {"type": "base64", "media_type": "image/png", "data": "QUJDREVG"},
}


def orchard(machine):
    """Threads, tasks and notes follow the remote, so any clone sees them."""
    project = Project(machine)
    project.add_origin(REMOTE)
    return project


def tell(machine):
    machine.env |= {"USER": "ada", "THREADLINE_HOST_NAME": "example"}
    project = orchard(machine)
    home, folder = machine.home, project.path
    main = ClaudeSession(home, folder, native_id="main").prompt(
        [_IMAGE, {"type": "text", "text": "What blight?"}]
    )
    main.think("The soilSensor may be dry.").shell("make calibrate", "no probe", 4)
    main.edit("soil.py", "DRY = 3", "DRY = 4")
    main.say("It is fire blight: 火疫病.").compact("Blight was found.").turn(
        "Prune the pears."
    ).save()
    main.subagent("Count the cankers.").shell("env", f"TOKEN={_KEY}").say("Seven cankers.").save()
    main.fork().turn("Prune the quinces instead.").save()
    gone, forgotten = (
        ClaudeSession(home, folder, native_id=name) for name in ("gone", "forgotten")
    )
    gone.turn("Graft the medlar.").turn("An undone graft.").save()
    forgotten.turn("A private matter.").save()
    for writer in (CodexSession, GeminiDocument, OpenCodeTables2):
        writer(home, folder).prompt("Water the pears.").shell("ls", "soil.py").say(
            "Watered."
        ).save()
    machine.scan()
    del gone.records[2:]
    gone.save()
    machine.scan()
    original = gone.path.read_text("utf-8")
    gone.remove()
    machine.scan()
    machine.run("forget", forgotten.id, "--yes")
    [leaked] = machine.json("secrets")["secrets"]
    machine.run("secrets", "scrub", leaked["id"], "--yes")
    machine.run("label", main.id, "--name", "blight", "--tag", "pears", "--star")
    thread = project.json("thread", "create", "Fire blight", "--session", main.id)["thread"]["id"]
    checkpoint = project.json(
        "thread", "checkpoint", "create", "--label", "Pruned", "--next", "Seal the cuts"
    )
    task = project.json("task", "open", "Burn the cuttings")["task"]["id"]
    project.run("task", "claim", task)
    project.run("board", "post", "Mind the frost.")
    sessions = list(machine.sessions())
    questions = [
        ["list", "--subagents"],
        *(["show", session] for session in sessions),
        *(["export", session, "--format", "json"] for session in sessions),
        *(
            ["search", text]
            for text in ("blight", "soil sensor", "no probe", "疫病", "medlar", "cankers")
        ),
        ["label", "blight"],
        ["secrets"],
        ["thread", "show", thread],
        ["thread", "checkpoint", "show", checkpoint["checkpoint"]["id"]],
        ["task", "show", task],
        ["board", "read"],
    ]
    answers = [{"command": question, "reply": project.json(*question)} for question in questions]
    return {"gone": original, "answers": answers}
