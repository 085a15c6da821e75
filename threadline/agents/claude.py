"""Claude Code"""

from pathlib import Path

from threadline.agents import Agent, Commands, Retention
from threadline.places import Places


def desktop_folders(places: Places) -> list[Path]:
    """Where the Claude desktop app keeps its data."""
    folders = [places.desktop_apps / "Claude"]
    if places.platform == "win32":
        package = places.native_apps / "Packages/Claude_pzs8sxrjxfjjc"
        folders.append(package / "LocalCache/Roaming/Claude")
    return folders


def _roots(places: Places) -> list[Path]:
    homes = places.named_by("CLAUDE_CONFIG_DIR")
    if not homes:
        homes = [places.home / ".claude", places.xdg_config / "claude"]
    return [*homes, *(app / "local-agent-mode-sessions" for app in desktop_folders(places))]


AGENT = Agent(
    "claude",
    roots=_roots,
    variables=("CLAUDE_CONFIG_DIR",),
    # --add-dir would open a trust dialog.
    # A file mentioned with @ is sent with the prompt, and needs no leave.
    commands=Commands(
        "claude", resume="--resume {id}", start="--session-id {session} {mentioning}", rank=10
    ),
    session_folders=("projects", "file-history"),
    has_writer=True,
    home_variable="CLAUDE_CONFIG_DIR",
    session_variable="CLAUDE_CODE_SESSION_ID",
    retention=Retention("projects/*/*.jsonl", "cleanupPeriodDays"),
    is_listed_first=True,
    hue=0,
)
