"""Writes each scenario as a long Claude Code or Codex session, the same on every run.

A set is a folder under `scenarios/`, with one TOML file a scenario. In name order they go to Claude Code and Codex
in turn. Filler comes from the set's `pools/NAME.toml`, or from the development set's if it has none of that name.

A turn is a list of strings: what the person typed ("" if the agent goes on unasked), then the agent's steps.

    "Some words."               the agent says this
    "$ COMMAND\\nOUTPUT"         a command that works; "$2 COMMAND\\nOUTPUT" exits with 2
    "@read PATH"                reads a file
    "@edit PATH\\nOLD\\nNEW"      changes a line; without OLD and NEW, one from the `code` slot
    "@todo\\nx A\\n> B\\n- C"      sets the to-do list: done, in progress, pending
    "@limit COMMAND"            a call that never returns, then the agent's usage-limit notice
    "@read", "@edit", "@grep", "@test", "@fail", "@lint"      see SHORTHAND

A scenario:

    project = "ledger"          the repository's folder
    pools = ["en"]              ["en", "zh"] mixes them
    voice = "terse"             how this person types the filler: a key of each pool's [voices]
    own = [TURN, ...]           filler of its own, shuffled in with the pools'

    [slots]                     each a string or a list. "{file}" in any turn becomes one of them, the same through
    file = ["a.py", "b.py"]     the turn, and "{file2}" another. {n} is a number. The development pools use file,
                                fn, var, term, lib, test, lint, passed, fail, log and code.
    [planted]                   a short string for each of KINDS. It occurs only in that fact's turns and in
    goal = "..."                summaries; if the person types it, the agent does not repeat it.

    [[story]]                   in order
    at = 40                     the percentage of the filler that comes before it
    fact = "goal"               optional; a fact may take several turns
    rewound = true              optional: the person takes this turn back
    turn = TURN                 or: compact = "what the summary keeps of the story so far"

A pool:

    turns = [TURN, ...]         each is used at most once a session
    short = [TURN, ...]         "ok" and the like, which may repeat
    summary = "..."             about 200 words around {story}, {files} and {requests}
    [voices.NAME]               all optional: lower (bool), drop (a regex), typos (a share of words), and
                                before and after (lists of phrases, added to some messages)
"""

import os
import random
import re
import subprocess
import tomllib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from agents import ClaudeSession, CodexSession

from continuity_service.handoff.tokens import estimate

SETS = Path(__file__).with_name("scenarios")
KINDS = ("goal", "constraint", "correction", "failed_approach", "unresolved_error", "changed_file", "next_step")
BUDGET = 2000
FLOOR = 3 * BUDGET
SHORTHAND = {
    "@read": "@read {file}",
    "@edit": "@edit {file}",
    "@grep": "$ rg -c {fn}\n{file}:3\n{file2}:1",
    "@test": "$ {test}\n{passed}",
    "@fail": "$1 {test}\n{fail}",
    "@lint": "$ {lint}\n",
}
STATUSES = {"x": "completed", ">": "in_progress", "-": "pending"}

Table = dict[str, Any]


class ScenarioError(Exception):
    """A scenario that would make the score mean less than it claims."""


@dataclass
class Turn:
    person: str = ""
    steps: list[str] = field(default_factory=list)
    fact: str = ""
    rewound: bool = False
    summary: str = ""


@dataclass
class Built:
    name: str
    session_id: str
    planted: dict[str, str]


def holds(text: str, planted: str) -> bool:
    """Case and line wrapping do not change a fact."""
    return " ".join(planted.casefold().split()) in " ".join(text.casefold().split())


def build_set(name: str, home: Path, env: dict[str, str]) -> list[Built]:
    built = []
    for number, path in enumerate(sorted((SETS / name).glob("*.toml"))):
        scenario = _load(path)
        rng = random.Random(f"{name}/{path.stem}")
        try:
            turns = _compose(scenario, [_pool(name, pool) for pool in scenario["pools"]], rng)
            _check(turns, scenario["planted"])
        except ScenarioError as error:
            raise ScenarioError(f"{name}/{path.name}: {error}") from None
        writer = (ClaudeSession, CodexSession)[number % 2]
        session = writer(home, home / scenario["project"], native_id=_uuid(rng))
        _write(session, turns, scenario["slots"], rng)
        _repository(session, turns, env)
        built.append(Built(path.stem, session.id, scenario["planted"]))
    return built


def _load(path: Path) -> Table:
    return tomllib.loads(path.read_text("utf-8"))


def _pool(set_name: str, name: str) -> Table:
    own = SETS / set_name / "pools" / f"{name}.toml"
    return _load(own if own.exists() else SETS / "development" / "pools" / own.name)


def _uuid(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def _choices(slot: str | list[str]) -> list[str]:
    return [slot] if isinstance(slot, str) else slot


def _turn(lines: list[str], slots: Table, rng: random.Random, strict: bool = False) -> Turn:
    """Only a pool is `strict`: in a scenario, unknown braces are its own code."""
    order = {name: rng.sample(_choices(slot), len(_choices(slot))) for name, slot in slots.items()}
    order["n"] = [str(number) for number in rng.sample(range(11, 98), 9)]

    def fill(text: str, strict: bool) -> str:
        def value(match: re.Match[str]) -> str:
            if values := order.get(match[1]):
                return fill(values[(int(match[2] or 1) - 1) % len(values)], False)
            if strict:
                raise ScenarioError(f"the slot {match[0]} is missing")
            return match[0]

        return re.sub(r"\{([a-z]+)(\d?)\}", value, text)

    person, *steps = (fill(SHORTHAND.get(line, line), strict) for line in lines)
    return Turn(person, steps)


def _voiced(text: str, voice: Table, rng: random.Random) -> str:
    """Filler is typed like the facts, so that style alone cannot tell them apart. What is pasted stays as it is."""
    typed, newline, pasted = text.partition("\n")
    if "drop" in voice:
        typed = re.sub(voice["drop"], "", typed) or typed
    if voice.get("before") and rng.random() < 0.3:
        typed = rng.choice(voice["before"]) + typed
    if voice.get("after") and not pasted and rng.random() < 0.3:
        typed += rng.choice(voice["after"])
    if voice.get("lower"):
        typed = typed.lower().rstrip(".")

    def slip(match: re.Match[str]) -> str:
        word = match[0]
        if rng.random() >= voice.get("typos", 0):
            return word
        at = rng.randrange(1, len(word) - 1)
        return word[:at] + word[at + 1] + rng.choice([word[at], ""]) + word[at + 2 :]

    return re.sub(r"(?<!\S)[a-z]{3,}\b", slip, typed) + newline + pasted


def _person_tokens(turns: list[Turn]) -> int:
    # Joined, so that rounding up each message does not count towards the floor.
    return estimate("\n".join(turn.person for turn in turns if turn.person and not turn.rewound))


def _filler(scenario: Table, pools: list[Table], rng: random.Random) -> Iterator[Turn]:
    drawn = [(pool, lines) for pool in pools for lines in pool["turns"]]
    if len({lines[0] for _, lines in drawn}) < len(drawn):
        raise ScenarioError("its pools repeat a message")
    rng.shuffle(drawn)
    for pool, lines in drawn:
        if scenario["voice"] not in pool["voices"]:
            raise ScenarioError(f"a pool lacks the voice {scenario['voice']}")
        voice = pool["voices"][scenario["voice"]]
        yield _turn([_voiced(lines[0], voice, rng), *lines[1:]], scenario["slots"], rng, strict=True)
        if rng.random() < 0.15:
            yield _turn(rng.choice(pool["short"]), scenario["slots"], rng, strict=True)


def _compose(scenario: Table, pools: list[Table], rng: random.Random) -> list[Turn]:
    slots, filler = scenario["slots"], []
    own = [_turn(lines, slots, rng) for lines in scenario["own"]]
    for turn in _filler(scenario, pools, rng):
        filler.append(turn)
        if _person_tokens(filler + own) >= FLOOR:
            break
    for turn in own:
        filler.insert(rng.randrange(len(filler)), turn)

    turns: list[Turn] = []
    used = 0
    for entry in scenario["story"]:
        until = len(filler) * entry["at"] // 100
        if until < used:
            raise ScenarioError("its story is out of order")
        turns += filler[used:until]
        used = until
        if "compact" in entry:
            turns.append(Turn(summary=_summary(entry["compact"], turns, pools[0], slots, rng)))
        else:
            turn = _turn(entry["turn"], slots, rng)
            turn.fact, turn.rewound = entry.get("fact", ""), entry.get("rewound", False)
            turns.append(turn)
    return turns + filler[used:]


def _paths(turns: list[Turn], *verbs: str) -> list[str]:
    steps = [step for turn in turns if not turn.rewound for step in turn.steps if step.startswith(verbs)]
    return list(dict.fromkeys(step.split()[1] for step in steps))


def _summary(story: str, before: list[Turn], pool: Table, slots: Table, rng: random.Random) -> str:
    """Like a real one, it spends most of its room on what happened last."""
    recent = [turn for turn in before if turn.person and not turn.fact and not turn.rewound][-30:]
    parts = {
        "story": story.strip(),
        "files": "\n".join(f"- {path}" for path in _paths(recent, "@edit", "@read")),
        "requests": "\n".join(f"- {turn.person.splitlines()[0]}" for turn in recent[-5:]),
    }
    return _turn([pool["summary"].strip()], slots | parts, rng, strict=True).person


def _check(turns: list[Turn], planted: dict[str, str]) -> None:
    if set(planted) != set(KINDS):
        raise ScenarioError(f"[planted] must hold exactly {', '.join(KINDS)}")
    if (tokens := _person_tokens(turns)) < FLOOR:
        raise ScenarioError(f"the person typed {tokens} tokens, fewer than {FLOOR}")
    if not 1 <= sum(bool(turn.summary) for turn in turns) <= 2:
        raise ScenarioError("it needs one or two compactions")
    for kind, string in planted.items():
        typed = [turn for turn in turns if holds(turn.person, string)]
        done = [turn for turn in turns if holds("\n".join(turn.steps), string)]
        if not typed and not done:
            raise ScenarioError(f"{string!r} is planted nowhere")
        if typed and done:
            raise ScenarioError(f"the agent repeats the person's {string!r}")
        if any(turn.fact != kind or turn.rewound for turn in typed + done):
            raise ScenarioError(f"{string!r} occurs outside the {kind}")


def _write(session: Any, turns: list[Turn], slots: Table, rng: random.Random) -> None:
    claude = isinstance(session, ClaudeSession)
    for turn in turns:
        session.now += timedelta(seconds=rng.randrange(20, 180))
        if turn.summary:
            session.compact(turn.summary)
            continue
        tip = session.tip if claude else None
        if turn.person:
            session.prompt(turn.person)
        for step in turn.steps:
            _step(session, step, _turn(["{code}"], slots, rng).person, rng)
        if turn.rewound and claude:
            session.tip = tip
        elif turn.rewound:
            session.event("thread_rolled_back", num_turns=1)
    session.save()


def _step(session: Any, step: str, code: str, rng: random.Random) -> None:
    claude = isinstance(session, ClaudeSession)
    head, _, body = step.partition("\n")
    verb, _, argument = head.partition(" ")
    if re.fullmatch(r"\$\d*", verb):
        session.shell(argument, body, int(verb[1:] or 0))
    elif verb == "@read" and claude:
        session.tool("Read", {"file_path": f"{session.cwd}/{argument}"}, code)
    elif verb == "@read":
        session.shell(f"sed -n 1,120p {argument}", code)
    elif verb == "@edit":
        session.edit(argument, *(body.split("\n") if body else rng.sample(code.splitlines(), 2)))
    elif verb == "@todo":
        items = [(line[2:], STATUSES[line[0]]) for line in body.splitlines()]
        if claude:
            todos = [{"content": text, "status": status} for text, status in items]
            session.tool("TodoWrite", {"todos": todos}, "Todos have been modified successfully.")
        else:
            plan = [{"step": text, "status": status} for text, status in items]
            session.output(session.call("update_plan", {"plan": plan}), "Plan updated")
    elif verb == "@limit" and claude:
        session.call("Bash", {"command": argument})
        session.say("You've hit your limit · resets 7pm (UTC)", model="<synthetic>", isApiErrorMessage=True)
    elif verb == "@limit":
        session.call("exec_command", {"cmd": argument})
        session.event("error", message="You've hit your usage limit. Try again at 7:00 PM.")
    elif verb.startswith("@"):
        raise ScenarioError(f"unknown step {verb}")
    else:
        session.say(step)


def _repository(session: Any, turns: list[Turn], env: dict[str, str]) -> None:
    """A real repository costs the handoff room. It is clean, so that `git status` cannot give a fact away."""
    root, when = Path(session.cwd), session.start
    for name in _paths(turns, "@edit", "@read"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("\n", "utf-8")
        os.utime(root / name, (when.timestamp(), when.timestamp()))
    dated = env | {"GIT_AUTHOR_DATE": when.isoformat(), "GIT_COMMITTER_DATE": when.isoformat()}
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=root, env=dated, check=True)
