"""The words with which agents tell their model that a call was refused or cut short.

They serve where the record has no field for it. They are not kept by agent, since a port carries
them to another.
"""

import re

from threadline.model import Outcome

_REFUSED = {
    "Claude Code": r"The user doesn't want to (?:proceed|take this action)"
    r"|User (?:chose to stay in plan mode|rejected)"
    r"|Permission (?:for this \w+ (?:use )?was|to use (?s:.*) has been) denied"
    r"|Hook \S+ denied this tool"
    r"|PreToolUse:\S+ hook |(?<=<tool_use_error>)Blocked: |Claude requested permissions? to "
    r"|This command requires approval",
    "Codex": r"(?:\w+ failed[^\n]*?Rejected\(\W*|(?:exec command|patch) )rejected\b"
    r"|user (?:rejected"
    r"|cancelled) MCP"
    r"|This action was rejected",
    "Copilot": (
        r"The user (?:rejected|chose to skip)|Denied by \w+ hook"
        r"|Permission denied and could not request"
    ),
    "Gemini, Qwen": r"\[Operation Cancelled\] Reason: User (?:denied|did not allow)"
    r"|Tool execution denied by policy"
    r"|User (?:declined to answer|dismissed)",
    "OpenCode": r"The user (?:dismissed this question|has specified a rule which prevents)",
    "Cline, Roo, Kiro": r"The user denied|Tool use was (?:rejected|denied)",
    "Goose, Kimi, Zed": (
        r"The user has declined to run|The tool call is rejected"
        r"|Permission to run tool denied"
    ),
    "Hermes": r"BLOCKED: User denied",
}
_INTERRUPTED = {
    "Claude Code": r"(?:Exit code \d+\s+)?\[Request interrupted by user|Interrupted by user"
    r"|Cancelled: parallel tool call|Sibling tool call errored",
    "Codex": r"(?:Wall time[^\n]*\n)?aborted(?: by user|$)",
    "Gemini, Qwen": r"\[Operation Cancelled\]|Command was cancelled by user",
    "OpenCode, pi": r"(?:Tool execution|Operation) (?:was )?(?:aborted|interrupted)(?!:)"
    r"|Skipped due to queued user message",
    "Kiro, Zed": r"Tool (?:use was )?cancell?ed by (?:the )?user",
    "a port": r"The call was interrupted, and no result was recorded",
}
_LABEL = r"\s*(?:<(?:tool_use_)?error>|Error: |ERROR: |Script error:\n)?"
_OPENS_REFUSED = re.compile(f"{_LABEL}(?:{'|'.join(_REFUSED.values())})")
_OPENS_INTERRUPTED = re.compile(f"{_LABEL}(?:{'|'.join(_INTERRUPTED.values())})")
_ENDS_INTERRUPTED = re.compile(
    r"(?:^|\n)(?:Command aborted|User aborted the command\s*</\w+>"
    r"|<error>Command was aborted[^\n]*)\s*\Z"
)
_FEEDBACK = re.compile(
    r"([^\n]{0,300}?)(?:[Tt]he user said:|following (?:feedback|reason for the rejection):"
    r"|User feedback:)(.+)",
    re.DOTALL,
)
# Their reasons may quote the person, or the command may hold any words.
_BY_A_PROGRAM = re.compile(r"\b(?:[Hh]ook|classifier|policy|Permission to use)\b|Blocked: ")
_TAGGED = re.compile(r"<(feedback|user_message)>(.*)</\1>", re.DOTALL)
# Claude Code puts these where the person's words go.
_NOT_TYPED = (
    "The user wants to clarify these questions",
    "The user has indicated they have provided enough answers",
)
_APPENDED = re.compile(r"\n\n(?:<system-reminder>|Note: The user's next message)")


def stop_in(text: str) -> Outcome | None:
    if _OPENS_REFUSED.match(text[:20_000]):
        return Outcome.REFUSED
    if _OPENS_INTERRUPTED.match(text) or _ENDS_INTERRUPTED.search(text[-200:]):
        return Outcome.INTERRUPTED
    return None


def feedback_in(refusal: str) -> str:
    """What the person typed as they refused."""
    found = _FEEDBACK.match(refusal)
    if not found or _BY_A_PROGRAM.search(found[1]):
        return ""
    words = _APPENDED.split(found[2])[0].strip()
    if tagged := _TAGGED.fullmatch(words):
        words = tagged[2].strip()
    return typed(words)


def typed(feedback: str) -> str:
    return "" if feedback.startswith(_NOT_TYPED) else feedback
