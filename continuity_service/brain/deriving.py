"""What a repository's sessions say for each of the brain's fields."""

import re
from collections.abc import Sequence
from datetime import UTC
from pathlib import PurePath
from typing import Any

from continuity_service.brain.shape import Brain, inert_page, stamp
from continuity_service.handoff import cues
from continuity_service.handoff.episodes import episode, summary
from continuity_service.handoff.instructions import Instructions
from continuity_service.handoff.record import Item, Record
from continuity_service.handoff.work import Work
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
_WHY = re.compile(r"[,，]?\s*(?:\b(?:because|since|so that)\b|因为|由于)\s*", re.IGNORECASE)
# Only the clearest are kept, since decisions are never taken back.
_BINDING_SCORE, _REASONED_SCORE = 7.0, 3.0
_DECISIONS_A_SESSION = 6
_WIDTH = 300


def stack(names: Sequence[str]) -> list[str]:
    present = {*names, *(PurePath(name).suffix for name in names)}
    return [name for name, signs in _STACKS.items() if present.intersection(signs.split())]


def accumulating(record: Record) -> dict[str, list[str]]:
    """What one session adds to the lists that grow."""
    work, session = Work(record, Instructions(record)), record.sessions[-1]
    commands = sorted(work.working_commands(), key=lambda item: -item.score)
    return {
        "project.key_commands": [item.text for item in commands[:5] if item.score > 2.5],
        "progress.done": [item.text.removeprefix("[done] ") for item in work.plan() if item.text.startswith("[done] ")],
        "progress.recent_changes": [
            f"{path} ({session.provider}, {_time(session)[:10]})" for path in episode(record).files[::-1]
        ],
    }


def working_set(record: Record) -> dict[str, Any]:
    about = episode(record)
    return {
        "working_set.current_goal": about.goal,
        "working_set.current_plan": list(about.open_items),
        "working_set.open_questions": [
            one_line(item.text, _WIDTH) for item in Work(record, Instructions(record)).questions()
        ],
        "working_set.risks": list(about.unresolved_errors),
    }


def decisions(record: Record) -> list[Brain]:
    said = Instructions(record)
    goal = said.goal
    binding = [
        item
        for item in said.items
        if item.score >= _BINDING_SCORE
        and item.step is not goal
        and any(cue.search(item.text.lower()) for cue in (cues.FORBIDS, cues.REVERSES))
    ]
    reasoned = [item for item in Work(record, said).decisions() if item.score >= _REASONED_SCORE]
    best = sorted([*binding, *reasoned], key=lambda item: -item.score)[:_DECISIONS_A_SESSION]
    return [_decision(item) for item in sorted(best, key=lambda item: item.order)]


def episode_page(record: Record) -> str:
    session = record.sessions[-1]
    lines = [f"Session: {session.id}", f"Last active: {_time(session)}", *summary(episode(record)).split("\n")]
    return inert_page("\n".join([f"# {session.title}\n", *(f"- {line}" for line in lines if line)]))


def _decision(item: Item) -> Brain:
    assert item.step
    decision, *why = _WHY.split(one_line(item.text, 2 * _WIDTH), maxsplit=1)
    moment, session = item.step.moment, item.step.session
    return {
        "when": stamp(moment.at.ToDatetime(UTC)) if moment.HasField("at") else _time(session),
        "decision": decision if decision and why else one_line(item.text, 2 * _WIDTH),
        "rationale": why[0] if decision and why else "",
        "implications": [],
        "source": f"{session.id}#{moment.seq}",
        "by": item.voice,
    }


def _time(session: Session) -> str:
    return stamp(session.updated_at.ToDatetime(UTC))
