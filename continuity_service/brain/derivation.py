"""What a repository's sessions say for each of the brain's fields."""

from collections.abc import Sequence
from datetime import UTC
from pathlib import PurePath
from typing import Any

from continuity_service.brain import key_commands
from continuity_service.brain.shape import ANSWER, Brain, inert_page, stamp
from continuity_service.handoff import facts, requests
from continuity_service.handoff.episodes import episode, summary
from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record, Step, is_answer
from threadline.system import folder_names
from threadline.system.time_zone import Zone
from threadline.text import one_line
from threadline.v1.history_pb2 import Session

_STACKS = {
    "Python": "pyproject.toml setup.py requirements.txt .py",
    "Node.js": "package.json",
    "TypeScript": "tsconfig.json .ts .tsx",
    "Rust": "Cargo.toml .rs",
    "Go": "go.mod .go",
    "Java": "pom.xml build.gradle .java",
    "Kotlin": "build.gradle.kts .kt",
    "Ruby": "Gemfile .rb",
    "PHP": "composer.json .php",
    "Swift": "Package.swift .swift",
    "C or C++": "CMakeLists.txt .c .cc .cpp",
    "C#": ".csproj .sln .cs",
    "Elixir": "mix.exs .ex",
    "Terraform": ".tf",
    "Docker": "Dockerfile compose.yaml docker-compose.yml",
    "make": "Makefile",
}
_COMMANDS_A_SESSION = 5
_DECISIONS_A_SESSION = 6
_FILES_A_SESSION = 20
_WIDTH = 300


def stack(names: Sequence[str]) -> list[str]:
    present = {*names, *(PurePath(name).suffix for name in names)}
    return [name for name, signs in _STACKS.items() if present.intersection(signs.split())]


def accumulating(record: Record, zone: Zone) -> dict[str, list[str]]:
    """What one session adds to the lists that grow."""
    session = record.sessions[-1]
    folder = session.worktree or session.cwd
    files = own_files(record)[:_FILES_A_SESSION]
    todos = next((step.moment.todos for step in reversed(record.calls) if step.moment.todos), ())
    day = zone.day_of_stamp(last_active(session))
    return {
        "project.key_commands": key_commands.of(record, folder)[:_COMMANDS_A_SESSION][::-1],
        "progress.done": [todo.text for todo in todos if todo.status == "completed"],
        "progress.recent_changes": [f"{path} ({session.provider}, {day})" for path in files[::-1]],
    }


def subject(name: str, entry: str) -> str:
    """What an entry is about.

    Of an entry of a list that grows. It replaces an earlier one that has the same subject.
    """
    return entry.rpartition(" (")[0] if name == "progress.recent_changes" else entry


def own_files(record: Record) -> list[str]:
    """The edited files that lie in the repository.

    Last edited first. An agent also edits its memory, scratch files and other repositories, which
    are left out.
    """
    session = record.sessions[-1]
    found = []
    for path in facts.edited_files(record):
        for folder in (session.worktree, session.repo, session.cwd):
            path = relative(path, folder)
        if not (folder_names.is_absolute(path) or path.startswith(("..", "~"))):
            found.append(path)
    return found


def working_set(record: Record) -> dict[str, Any]:
    about = episode(record)
    return {
        "working_set.current_goal": about.goal,
        "working_set.current_plan": list(about.open_items),
        "working_set.open_questions": [
            one_line(text, _WIDTH) for text in requests.open_questions(record)
        ],
        "working_set.risks": list(about.unresolved_errors),
    }


def decisions(record: Record) -> list[Brain]:
    """The decisions that the sessions record.

    Only what the person chose when the agent asked. No wording tells a decision from other talk.
    """
    answers = [step for step in record.steps if is_answer(step) and step.moment.reply_to.question]
    return [_decision(step) for step in answers[-_DECISIONS_A_SESSION:]]


def episode_page(record: Record, zone: Zone) -> str:
    session = record.sessions[-1]
    lines = [
        f"Session: {session.id}",
        f"Last active: {zone.day_of_stamp(last_active(session))}",
        *summary(episode(record)).split("\n"),
    ]
    return inert_page("\n".join([f"# {session.title}\n", *(f"- {line}" for line in lines if line)]))


def _decision(answer: Step) -> Brain:
    moment, session = answer.moment, answer.session
    return {
        "when": stamp(moment.at.ToDatetime(UTC)) if moment.HasField("at") else last_active(session),
        "decision": (
            f"{one_line(moment.reply_to.question, _WIDTH)} → {one_line(moment.text, _WIDTH)}"
        ),
        "rationale": "",
        "implications": [],
        "source": f"{session.id}#{moment.seq}",
        "by": ANSWER,
    }


def last_active(session: Session) -> str:
    return stamp(session.updated_at.ToDatetime(UTC))
