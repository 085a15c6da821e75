"""What each agent sends to a hook, and what it takes back."""

import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from threadline.text import as_utf8, one_line

EVENTS = ("start", "turn", "compact", "end")
_NAMED_EVENTS = {
    **dict.fromkeys(("sessionstart", "agentspawn"), "start"),
    **dict.fromkeys(("beforeagent", "posttooluse", "preinvocation"), "turn"),
    **dict.fromkeys(("precompact", "precompress"), "compact"),
    **dict.fromkeys(("sessionend", "stop"), "end"),
}


def _specific(event: str) -> Callable[[str], object]:
    return lambda text: {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


class Dialect(NamedTuple):
    shape: Callable[[str], object] = _specific("SessionStart")
    """The context as the agent wants it on stdout: JSON, or the text itself."""
    speaks_at: str = "start"
    """With "turn", the agent ignores or mishandles a session-start hook's output."""
    transient: bool = False
    """The agent does not store the context, so a resumed session needs it again."""
    borrows: bool = False
    """It also runs the hooks in other agents' settings."""


# Claude Code takes 10,000 characters and Codex about 10,000 bytes.
# No other agent is known to take less.
MOST_BYTES = 9500
_DIALECTS = {
    "claude": Dialect(),
    "codex": Dialect(),
    "antigravity": Dialect(lambda text: {"injectSteps": [{"ephemeralMessage": text}]}, "turn"),
    "copilot": Dialect(lambda text: {"additionalContext": text}),
    "cursor": Dialect(lambda text: {"additional_context": text}, borrows=True),
    "dsh": Dialect(),
    "gemini": Dialect(_specific("BeforeAgent"), "turn"),
    "grok": Dialect(_specific("PostToolUse"), "turn", borrows=True),
    "kiro": Dialect(str),
    "opencode": Dialect(str, transient=True),
    "qwen": Dialect(transient=True),
    "zcode": Dialect(),
}


class Call(NamedTuple):
    agent: str
    event: str
    session: str
    cwd: str
    source: str

    @property
    def dialect(self) -> Dialect:
        return _DIALECTS[self.agent]

    def output(self, context: str) -> str:
        shaped = self.dialect.shape(context) if context else ""
        return shaped if isinstance(shaped, str) else json.dumps(shaped, ensure_ascii=False)


def read(stdin: bytes, agent: str, event: str) -> Call:
    sent = json.loads(as_utf8(stdin).decode("utf-8-sig", "replace")) if stdin.strip() else {}
    if not isinstance(sent, dict):
        raise ValueError("the hook's input is not a JSON object")

    def field(*names: str) -> str:
        values = (
            value[0] if isinstance(value := sent.get(name), list) and value else value
            for name in names
        )
        return next((value for value in values if value and isinstance(value, str)), "")

    session = one_line(field("conversation_id", "conversationId", "session_id", "sessionId"), 200)
    agent = _real_caller(agent, sent, session, field("transcript_path"))
    named = field("hook_event_name", "hookEventName").lower().replace("_", "")
    event = event or _NAMED_EVENTS.get(named, named) or _DIALECTS.get(agent, Dialect()).speaks_at
    if agent not in _DIALECTS or event not in EVENTS:
        raise ValueError(f"there is no hook for {agent!r} and {event!r}")
    # Cursor runs a person's hooks in its own folder.
    project = os.environ.get("CURSOR_PROJECT_DIR", "") if agent == "cursor" else ""
    cwd = field("workspace_roots", "workspacePaths") or project or field("cwd") or "."
    return Call(agent, event, session, cwd, field("source"))


def _real_caller(declared: str, sent: dict[str, Any], session: str, transcript: str) -> str:
    """Cursor runs Claude Code's hooks, and Grok those of both."""
    if not declared and transcript.replace("\\", "/").rpartition("/")[2].startswith("rollout-"):
        return "codex"
    # A Claude Code that was started from another agent's shell has inherited that agent's
    # variables.
    if declared in ("", "claude", "cursor") and os.environ.get("CLAUDE_CODE_SESSION_ID") != session:
        if os.environ.get("GROK_SESSION_ID") or "workspaceRoot" in sent:
            return "grok"
        if os.environ.get("CURSOR_VERSION") or "workspace_roots" in sent:
            return "cursor"
    return declared or "claude"
