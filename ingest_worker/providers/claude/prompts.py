"""Separates what a person typed from what Claude Code put into the same record."""

import re
from typing import NamedTuple

from msgspec import Struct

from ingest_worker.provider_kit import speakers
from ingest_worker.provider_kit.json_values import Json, as_object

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
_TEAMMATE = re.compile(r"<teammate-message[^<>]{0,2000}>(.*?)(?:</teammate-message>|\Z)", re.DOTALL)
_SUMMARY_FRAME = re.compile(
    rf"\A{SUMMARY_OPENING}[^\n]*\s*(<system-reminder>.*?</system-reminder>\s*)?(Summary:\s*)?"
    r"|(?<!\n)\n++(If you need specific details from before compaction"
    r"|Please continue the conversation from where).*",
    re.DOTALL,
)


def is_flagged_injected(record: Json) -> bool:
    return bool(
        record.get("isMeta")
        or record.get("promptSource") == "system"
        or record.get("commandMode") == "task-notification"
        or as_object(record.get("origin")).get("kind") not in (None, "human")
    )


class Parts(NamedTuple):
    injected: str
    typed: str
    command: str = ""
    """A slash command, with its arguments."""
    is_local: bool = False
    """The command operates the program, and asks nothing of the model."""

    @property
    def is_request(self) -> bool:
        return bool(self.typed) and not self.is_local


class LocalCommand(Struct):
    """Follows a command that was taken for a local one.

    Some, such as `/plan WORDS`, go on to ask the model.
    """

    key: str = ""
    has_arguments: bool = False
    follows_caveat: bool = False
    """The model was told not to respond to it."""
    has_output: bool = False

    def note_message(self, key: str, parts: Parts, is_meta: bool) -> None:
        if parts.is_local:
            self.key = "" if self.follows_caveat else key
            self.has_arguments, self.has_output = " " in parts.command, False
        elif parts.injected.startswith("<local-command-std"):
            self.note_output()
        elif (
            self.has_output or not is_meta
        ):  # A command's expansion may stand between it and the reply.
            self.key = ""
        self.follows_caveat = parts.injected.startswith(("<local-command-caveat>", "Caveat: "))

    def note_output(self) -> None:
        self.has_output = True
        if not self.has_arguments:
            self.key = ""

    def take_request(self) -> str:
        """Settle whether the last command was a request to the model.

        Call it when the model replies.

        Returns the command's key, if that is what it replies to.
        """
        key, self.key = self.key, ""
        return key


def split(texts: list[str]) -> Parts:
    """One record's blocks, by who wrote them."""
    injected: list[str] = []
    typed: list[str] = []
    command, is_local = "", False
    for text in texts:
        context, rest = speakers.without_wrappers(text)
        if any(block.startswith(_INJECTED_OPENINGS) for block in context):
            injected.append(
                text
            )  # The program goes on after such a block, where a person would after a reminder.
            continue
        injected += context
        opening = rest.lstrip()
        if opening.startswith(("<command-name>", "<command-message>")):
            command = f"{tagged(rest, 'command-name')} {tagged(rest, 'command-args')}".strip()
            # Only a command that is run locally is written with its name first. /compact passes its
            # words on.
            is_local = opening.startswith("<command-name>") and not command.startswith("/compact ")
            typed.append(command)
        elif opening.startswith("<bash-input>"):
            typed.append("!" + tagged(rest, "bash-input"))
        elif opening:
            (injected if opening.startswith(_INJECTED_OPENINGS) else typed).append(rest)
    return Parts("\n".join(injected), "\n".join(typed), command, is_local and typed == [command])


def is_teammates_report(text: str) -> bool:
    """Another agent's own words.

    The program's notices about a teammate come in the same tag, as JSON.
    """
    is_from_teammate = text.lstrip().startswith("<teammate-message")
    return is_from_teammate and any(
        not body.lstrip().startswith("{") for body in _TEAMMATE.findall(text)
    )


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def summary(text: str) -> str:
    return _SUMMARY_FRAME.sub("", text) or text
