"""What a person keeps having to say, and the mistakes that agents keep making."""

import os
import re
from datetime import timedelta

import pytest
from agents import ClaudeSession, CodexSession
from agents.base import START
from porting.sessions import KEY

from gateway_cli.operations.instruction_files import InstructionFiles
from search_service.lessons import report
from search_service.lessons.findings import prose
from search_service.lessons.instructions import instructions
from search_service.lessons.sayings import Saying
from threadline import directives
from threadline.v1.lessons_pb2 import Lesson

UV = [
    "Use uv, never pip.",
    "Please don't install things with pip, we use uv here",
    "uv instead of pip",
]
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected."
    " To tell you how to proceed, the user said:\n"
)


def session(machine, day, writer=ClaudeSession, cwd="/work/orchard"):
    return writer(machine.home, cwd, START + timedelta(days=day)).prompt(f"Plant row {day}.")


def lessons(machine, *flags):
    return machine.json("lessons", *flags)["lessons"]


def found_in(*sentences):
    """The lessons of some sentences, oldest first, each from a session of its own."""
    sayings = [
        Saying({"id": at, "session": at, "at": at}, text, directives.read(text), "", True)
        for at, text in enumerate(sentences)
    ]
    return list(instructions(sayings[::-1], lambda events: {}))


def test_an_instruction_in_other_words_is_one_lesson_until_the_files_give_it(project, machine):
    first = session(machine, 0, cwd=project.path).turn(UV[0])
    second = session(machine, 1, CodexSession).turn(f"{'Add the pump. ' * 9}\n{UV[1]}")
    third = session(machine, 2, cwd=project.path).tool(
        "Bash", {"command": f"API_KEY={KEY} pip install hose"}, REFUSAL + UV[2], is_error=True
    )
    for one in (first, second, third):
        one.turn("continue").turn("commit and push").turn("ok, don't stop").save()
    first.fork().turn("Try another way.").save()
    machine.scan()
    [lesson] = lessons(machine)
    assert (lesson["kind"], lesson["count"]) == ("instruction", 3)
    assert lesson["session_ids"] == [third.id, second.id, first.id]
    assert {one["quote"] for one in lesson["evidence"]} == set(UV)
    printed = machine.run("lessons").out
    assert f"\n- {lesson['text']}\n" in printed and "refusing" in printed and KEY not in printed
    assert lessons(machine, "--provider", "codex") == []
    assert lessons(machine, "--until", (START + timedelta(hours=1)).isoformat()) == []

    assert lessons(machine, "--repo", project.path)[0]["count"] == 2
    (project.path / "AGENTS.md").write_text("# Tools\n\n- Packages come from `uv`, not `pip`.\n")
    reply = machine.json("lessons", "--repo", project.path)
    assert reply["lessons"] == []
    assert "already_written" in [one["kind"] for one in reply["notices"]]
    assert len(lessons(machine)) == 1, "The other repository still lacks it."


@pytest.mark.parametrize(
    "said",
    [
        UV,
        [
            "stop using pip, use uv",
            "I told you: uv, not pip",
            "This project uses uv for packages, no pip please",
        ],
        ["Never commit to main.", "don't commit to master directly"],
        ["Always run the tests before you commit", "don't commit without running the tests"],
        ["never pip install in this repo, it's uv", "Do it through uv, not pip"],
        ["Reply in Japanese", "always answer in Japanese"],
        ["日本語で回答してください", "回答は日本語でお願いします"],
        ["Always use pnpm", "use pnpm, not npm", "we use pnpm here"],
        ["Run the linter before committing", "you forgot to lint before the commit"],
        ["Do not assume any details", "do not make assumptions"],
        ["No emojis in commit messages", "stop putting emoji in the commit message"],
        ["pipではなくuvを使ってください", "pipは使わないで、必ずuvにして", "Use uv, never pip"],
        ["不要直接提交到主分支", "以后别提交到主分支"],
        ["Nunca faça commit na branch principal", "não faça commit direto na principal"],
        ["Никогда не коммить в мастер", "не надо коммитить в мастер"],
        ["Bitte keine Emojis im Code", "Niemals Emojis in den Code schreiben"],
    ],
)
def test_these_are_one_instruction(said):
    [found] = found_in(*said)
    assert len(found.sightings) == len(said)


@pytest.mark.parametrize(
    "said",
    [
        ["Use uv, never pip", "Use pip, never uv"],
        ["Use uv, never pip", "never pip, always uv", "From now on use pip, not uv"],
        ["Use uv, never pip", "Use pnpm, never npm"],
        ["don't commit yet", "do not commit yet", "don't commit for now"],
        ["commit and push", "commit and push", "make sure to commit and push"],
        ["the page never loads", "page never loads"],
        ["don't write code, just plan", "do not write any code"],
        ["no luck", "no luck", "no luck"],
        ["Use a table", "use a table"],
        ["Status: no tests found", "it says: no tests found", "output: no tests found"],
        ["fix the login (not signup)", "look at login (not signup)", "test login (not signup)"],
        [f"{one} and use the search box" for one in ("log in", "scroll", "go back")],
        ["Never touch the schema", "Never touch the footer"],
        ["I don't see the button", "I don't see the button"],
        [f"use the {one} skill for docs/tasks/pump" for one in ("plan", "review", "build")],
    ],
)
def test_these_are_no_lesson(said):
    assert found_in(*said) == []


def test_a_choice_may_take_two_sentences_and_two_rules_stay_two(machine):
    said = [
        "Stop calling pip! Add packages with uv.",
        "Use uv, never pip",
        "Never commit to main. Always use tabs.",
        "Always use tabs",
        "don't commit to main",
    ]
    for day, text in enumerate(said):
        session(machine, day).turn(text).save()
    machine.scan()
    assert sorted((one["text"], one["count"]) for one in lessons(machine)) == [
        ("Always use tabs", 2),
        ("Use uv, never pip", 2),
        ("don't commit to main", 2),
    ]


@pytest.mark.parametrize(
    "said",
    [
        [
            "Add a retry to the webhook sender. Also use uv, never pip.",
            "the export is broken, can you look? and don't pip install, this is managed with uv",
            "Why did you run pip again? We're on uv here. Fix the lockfile.",
        ],
        [
            "Set up the test deps for the parser and remember to use uv rather than pip",
            "no no, not pip. uv add httpx",
            "I need a CSV export. For dependencies stick to uv please, pip messes things up.",
        ],
        [
            "please add pandas but use uv not pip, then write the loader for the sales data",
            "can you use uv instead of pip?",
            f"Add {'one more cache and ' * 12}use uv (not pip) because pip breaks the lockfile",
        ],
    ],
)
def test_an_instruction_is_found_inside_longer_prompts(machine, said):
    for day, text in enumerate(said):
        session(machine, day, cwd=f"/work/row{day % 2}").turn(text).save()
    session(machine, 3).turn("why does CI use pip instead of uv?").save()
    machine.scan()
    [lesson] = lessons(machine)
    assert lesson["count"] == 3
    assert re.fullmatch(r"use uv[\w ,(]+ pip[.)]?", lesson["text"])


def test_pasted_and_automated_text_is_not_the_person_repeating_themselves(machine):
    template = (
        "You are reviewing a change to the irrigation service. Never edit the files under review."
        " Always answer with a numbered list of findings, with the worst one first."
    )
    for day in range(3):
        one = session(machine, day).turn(f"{template} Change {day}.")
        one.turn("See:\n```\nNever call the pump twice\n```\nwarning: do not use the old valve")
        one.turn("# Skill\nAlways prune in winter.\n## Notes").inject("Never water at noon.").save()
        one.subagent("Never leave the gate open.").say("Seen.").save()
        script = ClaudeSession(machine.home, start=START + timedelta(days=day))
        script.prompt("Never ask questions.", entrypoint="sdk-cli").say("Done.").save()
    machine.scan()
    assert lessons(machine) == []


@pytest.mark.slow
def test_a_port_repeats_nothing(project, machine):
    one = project.session().turn(UV[0]).prompt("Run it.")
    one.shell("python a.py", "zsh: command not found: python", 127).shell("python3 a.py", "ok")
    one.say("Done.").save()
    machine.scan()
    project.run("port", one.id, "--to", "codex")
    machine.scan()
    assert len(machine.sessions()) == 2
    assert lessons(machine) == []


def test_a_mistake_comes_with_the_command_that_cured_it(machine):
    for day in range(3):
        one = session(machine, day)
        one.shell(f"TOKEN={KEY} python row{day}.py", "zsh:1: command not found: python", 127)
        if day:
            one.shell(f"TOKEN={KEY} python3 row{day}.py", "ok")
        one.shell("pytest -q", "No module named 'soil'", 1)
        one.shell("PYTHONPATH=src pytest -q | tail -3", "3 passed")
        one.shell("npm run build", "Error: Cannot find module 'vite'", 1)
        one.shell("ls", "").shell("npm ci", "").shell("npm run build", "ok")
        one.shell("grep -r x --include=*.py .", "zsh: no matches found: --include=*.py", 1)
        one.shell("grep -r x --include='*.py' .", "a.py:x")
        # Mended code, a flaky run and a narrower run are no lessons.
        one.shell("make pump", "TypeError: no baud", 2).edit("a.py", "a", "b").shell(
            "make pump", ""
        )
        one.shell("make gate", "KeyError: latch", 2).shell("perl -pi -e s/a/b/ gate.py", "")
        one.shell("time make gate", "ok")
        one.shell("make net", "error: timed out", 2).shell("make net", "ok")
        one.shell("go test ./...", "panic: dry", 1).shell("go test ./soil", "ok")
        one.save()
    machine.scan()
    found = lessons(machine)
    assert sorted(re.split(r", which|(?<=`)\. ", one["text"])[0] for one in found) == [
        "Quote arguments with `*`, `?` or `[`, as in `grep -r x --include='*.py' .`",
        "Run `PYTHONPATH=src pytest -q`, not `pytest -q`",
        "Run `TOKEN=[REDACTED] python3`, not `TOKEN=[REDACTED] python`",
        "Run `npm ci` before `npm run build`",
    ]
    assert {(one["kind"], one["count"]) for one in found} == {("mistake", 3)}
    assert KEY not in str(found)
    assert len(lessons(machine, "--limit", "1")) == 1


def test_a_bound_on_what_is_read_is_reported(machine, monkeypatch):
    monkeypatch.setattr(report, "MOST_PROMPTS", 4)
    for day, text in enumerate([UV[0]] * 3):
        session(machine, day).turn(text).save()
    machine.scan()
    reply = machine.json("lessons")
    assert reply["lessons"][0]["count"] == 2
    assert "window" in [one["kind"] for one in reply["notices"]]


RULE = "# Rules\r\n\r\n* **Packages:** we install with `uv`\r\n  and never with pip.\r\n"
LESSON = Lesson(kind="instruction", text=UV[0], keywords=["pip", "uv"])


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"AGENTS.md": RULE.encode("utf-8-sig")}, True),
        ({"claude.md": RULE.encode("utf-16")}, True),
        ({".claude/CLAUDE.md": b"caf\xe9\n\nAlways use uv."}, True),
        ({"CLAUDE.md": b"@CLAUDE.md @docs/rules.md", "docs/rules.md": RULE.encode()}, True),
        ({"AGENTS.md": b"Use pip, never uv."}, False),
        ({"AGENTS.md": b"## Setup\n\n```\npip install uv\n```"}, False),
        ({"AGENTS.md/x": b"", "README.md": RULE.encode()}, False),
    ],
)
def test_instruction_files_are_read_as_people_save_them(tmp_path, files, says):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert InstructionFiles(tmp_path, stays_inside=True).say(LESSON) == says


@pytest.mark.posix
def test_a_confined_caller_learns_nothing_of_a_file_outside(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (tmp_path / "private.md").write_text(RULE)
    (repo / "AGENTS.md").symlink_to(tmp_path / "private.md")
    os.mkfifo(repo / "CLAUDE.md")
    assert InstructionFiles(repo, stays_inside=False).say(LESSON)
    assert not InstructionFiles(repo, stays_inside=True).say(LESSON)


def test_a_line_can_neither_import_a_file_nor_hide_text():
    said = "# Never skip @~/.ssh/id\n<!-- `a@b`\u200b\U000e0041 \x1b[2J`"
    assert prose(said) == "Never skip `@~/.ssh/id` `<!--` `a@b` '"


@pytest.mark.semantic
def test_vectors_join_instructions_that_share_no_word(machine):
    from recall.test_semantic import NETWORK

    said = ["Don't use emojis", "stop putting smileys in your messages"]
    for day, text in enumerate([*said, "never force push", "never push to main"]):
        session(machine, day).turn(text).save()
    machine.scan()
    assert lessons(machine) == []
    machine.json("semantic", "enable", env=NETWORK)
    [lesson] = lessons(machine)
    assert {one["quote"] for one in lesson["evidence"]} == set(said)


def test_a_folder_without_sessions_is_not_said_to_have_nothing_to_learn(project, machine):
    project.session().turn("Graft the pear.").save()
    machine.scan()
    assert "recurs" in project.run("lessons", "--repo", ".").err
    (machine.home / "shed").mkdir()
    said = machine.run("lessons", "--repo", machine.home / "shed").err
    assert "No session passes" in said and "recurs" not in said
