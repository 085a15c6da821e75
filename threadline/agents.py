"""How each agent is started, and how it reopens a session."""

from typing import NamedTuple

from threadline.errors import ThreadlineError, usage
from threadline.locations import ROOTS


class Commands(NamedTuple):
    """Words of a command line. A word in braces is replaced whole, so no value is ever split or
    read by a shell.
    """

    program: str
    resume: str | None
    start: str = ""
    """Without {prompt}, {mentioning} or {file}, the person must paste the handoff. {session} is a
    new UUID.
    """
    stores: tuple[str, ...] = ()
    """The stores that `resume` can open. Empty means all."""


# In the order in which one is offered when the person names none.
COMMANDS = {
    # --add-dir would open a trust dialog.
    # A file mentioned with @ is sent with the prompt, and needs no leave.
    "claude": Commands("claude", "--resume {id}", "--session-id {session} {mentioning}"),
    "codex": Commands("codex", "resume {id}", "{prompt}"),
    "opencode": Commands("opencode", "--session {id}", "--prompt {prompt}"),
    "gemini": Commands(
        "gemini", "--resume {id}", "--include-directories {folder} --prompt-interactive {prompt}"
    ),
    "copilot": Commands(
        "copilot",
        "--resume {id}",
        "--add-dir {folder} --interactive {prompt}",
        ("events", "flat-events"),
    ),
    "cursor": Commands("cursor-agent", "--resume {id}", "{prompt}", ("cli",)),
    "qwen": Commands(
        "qwen", "--resume {id}", "--include-directories {folder} --prompt-interactive {prompt}"
    ),
    "grok": Commands("grok", "--resume {id}", "-s {session} {prompt}"),
    "pi": Commands("pi", "--session {id}", "{prompt}"),
    "kiro": Commands("kiro-cli", "chat --resume-id {id}", "chat {prompt}", ("cli", "cli-database")),
    "goose": Commands(
        "goose", "session --resume --session-id {id}", "run --interactive --text {prompt}"
    ),
    "aider": Commands("aider", "--restore-chat-history", "--read {file}"),
    "continue": Commands("cn", "--fork {id}", "{prompt}"),
    "kimi": Commands("kimi", "--session {id}"),
    "hermes": Commands("hermes", "--resume {id}"),
    "cline": Commands("cline", "--id {id}", stores=("session",)),
    "antigravity": Commands("agy", "--conversation {id}"),
    "zcode": Commands("zcode", "--resume {id}"),
    "openclaw": Commands("openclaw", "chat --session {id}", "chat"),
    "amp": Commands("amp", "threads continue {id}"),
    "dsh": Commands("dsh", None, "web"),
}
# Each has a module in continuity_service/port/writers.
PORT_TARGETS = (
    *(
        "claude",
        "codex",
        "cline",
        "continue",
        "copilot",
        "dsh",
        "gemini",
        "grok",
        "hermes",
        "kimi",
        "lmstudio",
    ),
    *("openclaw", "opencode", "pi", "qwen", "roo"),
)
# Chat apps take a pasted handoff too.
TARGETS = tuple(dict.fromkeys([*COMMANDS, *ROOTS, "chatgpt"]))


def check_target(name: str) -> None:
    if name not in TARGETS:
        raise usage(
            f"There is no agent named {name!r}.", f"Choose from: {', '.join(sorted(TARGETS))}."
        )


def can_resume(agent: str, store: str) -> bool:
    """Whether the agent has a command that reopens a session from this one of its stores."""
    commands = COMMANDS.get(agent)
    return bool(commands and commands.resume and (not commands.stores or store in commands.stores))


def resume_command(agent: str, session: str) -> list[str]:
    """Empty for an agent that has none."""
    commands = COMMANDS.get(agent)
    return command(agent, commands.resume, id=session) if commands and commands.resume else []


def command(agent: str, words: str, **values: str) -> list[str]:
    line = [COMMANDS[agent].program]
    for word in words.split():
        if not word.startswith("{"):
            line.append(word)
            continue
        value = values[word[1:-1]]
        if value.startswith("-"):
            fix = "Start the agent yourself, or carry the work on with `threadline handoff`."
            raise ThreadlineError("no_resume", f"{agent} would take {value!r} for a flag.", fix)
        line.append(value)
    return line
