"""OpenClaw"""

from pathlib import Path


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """Which of its agents takes the session, and any file of another session that its importer
    would take too.
    """
    names = sorted(one.parent.name for one in folder.glob("agents/*/agent"))
    agent = "main" if "main" in names or not names else names[0]
    sessions = folder / "agents" / agent / "sessions"
    leftovers = [*sessions.glob("sessions.json"), *sessions.glob("*.jsonl")]
    return {"agent": agent, "leftover": str(leftovers[0]) if leftovers else ""}
