"""aider"""

from contextlib import suppress
from pathlib import Path

from threadline.agents import Agent, Commands

HISTORY = ".aider.chat.history.md"


def _history_here() -> dict[str, str]:
    """Finds the history in the current repository. Running a command there makes it known."""
    with suppress(OSError):
        for folder in (Path.cwd(), *Path.cwd().parents):
            if folder == Path.home():
                break
            if (folder / HISTORY).is_file() and not (folder / HISTORY).is_symlink():
                return {"AIDER_CHAT_HISTORY_FILE": str(folder / HISTORY)}
            if (folder / ".git").exists():
                break
    return {}


AGENT = Agent(
    "aider",
    roots=lambda places: [places.home, *places.named_by("AIDER_CHAT_HISTORY_FILE")],
    variables=("AIDER_CHAT_HISTORY_FILE",),
    commands=Commands("aider", resume="--restore-chat-history", start="--read {file}", rank=120),
    implied_variables=_history_here,
    history_file=HISTORY,
)
