"""One module per agent, and those that other packages add."""

from functools import cache
from pkgutil import resolve_name

from ingest_worker.provider_kit.provider import Provider
from threadline import locations

_CLASSES = {
    "aider": "aider:Aider",
    "amp": "amp:Amp",
    "antigravity": "antigravity:Antigravity",
    "chatgpt-export": "chatgpt_export:ChatGptExport",
    "claude": "claude:Claude",
    "claude-export": "claude_export:ClaudeExport",
    "cline": "cline:Cline",
    "codex": "codex:Codex",
    "continue": "continue_:Continue",
    "continuum-snapshot": "continuum_snapshot:ContinuumSnapshot",
    "copilot": "copilot:Copilot",
    "cursor": "cursor:Cursor",
    "dsh": "dsh:Dsh",
    "gemini": "gemini:Gemini",
    "goose": "goose:Goose",
    "grok": "grok:Grok",
    "hermes": "hermes:Hermes",
    "kimi": "kimi:Kimi",
    "kiro": "kiro:Kiro",
    "lmstudio": "lmstudio:LmStudio",
    "openclaw": "openclaw:OpenClaw",
    "opencode": "opencode:OpenCode",
    "opensession": "opensession:OpenSession",
    "pi": "pi:Pi",
    "qwen": "qwen:Qwen",
    "roo": "roo:Roo",
    "zcode": "zcode:ZCode",
    "zed": "zed:Zed",
}

# Raise it when the rules that all providers share, such as `SessionLog`'s, would derive other
# events.
_SHARED_VERSION = 1

plugins = cache(locations.plugins)


def names() -> list[str]:
    return [*locations.BUILT_IN, *plugins()]


@cache
def load(name: str) -> Provider:
    """Only the providers that have something to read are imported."""
    provider: Provider = resolve_name(
        f"{__name__}.{_CLASSES[name]}" if name in _CLASSES else plugins()[name]
    )()
    return provider


def version_of(name: str) -> int:
    """What another version derived is derived again from the originals."""
    return 1000 * _SHARED_VERSION + load(name).version
