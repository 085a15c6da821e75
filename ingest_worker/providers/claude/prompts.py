"""Separates what a person typed from what Claude Code put into the same record."""

import re

from ingest_worker.decoding import Json, as_object

SUMMARY_OPENING = "This session is being continued"

_INJECTED_OPENINGS = (
    "<local-command-",
    "Caveat: The messages below",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "Stop hook feedback:",
    "[Request interrupted",
    SUMMARY_OPENING,
)
_CONTEXT_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
# These operate the program; they ask nothing of the model.
_HOUSEKEEPING = re.compile(
    r"/(add-dir|agents|clear|config|context|cost|doctor|effort|exit|export|fast|help|hooks|ide|login|logout|mcp"
    r"|memory|model|permissions|plugin|quit|rename|resume|rewind|status|terminal-setup|theme|usage|vim)( .*)?"
    r"|/compact",
    re.DOTALL,
)
_SUMMARY_FRAME = re.compile(
    rf"\A{SUMMARY_OPENING}[^\n]*\s*(<system-reminder>.*?</system-reminder>\s*)?(Summary:\s*)?"
    r"|(?<!\n)\n++(If you need specific details from before compaction|Please continue the conversation from where).*",
    re.DOTALL,
)


def is_flagged_injected(record: Json) -> bool:
    return bool(
        record.get("isMeta")
        or record.get("promptSource") == "system"
        or record.get("commandMode") == "task-notification"
        or as_object(record.get("origin")).get("kind") not in (None, "human")
    )


def split(texts: list[str]) -> tuple[str, str]:
    """The injected text and the typed text of one record's blocks."""
    injected: list[str] = []
    typed: list[str] = []
    for text in texts:
        context, rest = _without_context(text)
        injected += context
        opening = rest.lstrip()
        if opening.startswith(("<command-name>", "<command-message>")):
            command = f"{tagged(rest, 'command-name')} {tagged(rest, 'command-args')}".strip()
            (injected if _HOUSEKEEPING.fullmatch(command) else typed).append(command)
        elif opening.startswith("<bash-input>"):
            typed.append("!" + tagged(rest, "bash-input"))
        elif opening:
            (injected if opening.startswith(_INJECTED_OPENINGS) else typed).append(rest)
    return "\n".join(injected), "\n".join(typed)


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def summary(text: str) -> str:
    return _SUMMARY_FRAME.sub("", text) or text


def _without_context(text: str) -> tuple[list[str], str]:
    """Peel context blocks off both ends. One in the middle is something the person quoted."""
    context = []
    while tag := next((tag for tag in _CONTEXT_TAGS if text.lstrip().startswith(f"<{tag}>")), None):
        block, closing, text = text.partition(f"</{tag}>")
        context.append(block + closing)
        text = text.lstrip()
    while text.rstrip().endswith("</system-reminder>") and (start := text.rfind("\n<system-reminder>")) >= 0:
        context.append(text[start:].strip())
        text = text[:start].rstrip()
    return context, text
