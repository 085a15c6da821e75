"""Respells errors and notices for an agent, which has tools and arguments but no flags.

The services and the operations name an argument as `--name`, and may advise a command.
"""

import re
from collections.abc import Iterable, Iterator

from gateway_cli.mcp.definitions import Tool, Toolset
from gateway_cli.replies.plain_json import Json
from threadline.errors import ThreadlineError

_FLAG = re.compile(r"(?<![\w/.-])--([a-z]+(?:-[a-z]+)*)")
_COMMAND = re.compile(r"`threadline ([^`]*)`")
# A clause starts at a sentence, a semicolon or an alternative.
_CLAUSE = re.compile(r"((?<=\.) (?=[A-Z`-])|; |, or )")
_NO_FIX = "No argument of this tool helps. Tell the person, who has the threadline command."


class Wording:
    """The words for one call of one tool."""

    def __init__(self, tool: Tool, offered: Iterable[Tool | Toolset], given: Json) -> None:
        self._arguments = tool.arguments
        self._offered = offered
        self._given = given

    def error(self, error: ThreadlineError) -> ThreadlineError:
        error.message = self.statement(error.message)
        error.fix = self._respelled(error.fix, keep_first=False) or _NO_FIX
        return error

    def statement(self, text: str) -> str:
        """Respell a message. Its first clause says what happened, so that always stays."""
        return self._respelled(text, keep_first=True)

    def _respelled(self, text: str, keep_first: bool) -> str:
        """Respell the flags in a text.

        Clauses that advise a flag which no argument stands for are left out.
        """
        if not _FLAG.search(text):
            return text
        parts = ["", *_CLAUSE.split(_COMMAND.sub(self._as_call, text))]
        kept = ""
        for separator, clause in zip(parts[::2], parts[1::2], strict=True):
            is_usable = all(map(self._is_usable, _FLAG.finditer(clause)))
            if is_usable or (keep_first and not separator):
                clause = _FLAG.sub(self._as_argument, clause)
                if not kept or kept.endswith("."):
                    kept = f"{kept} {clause[:1].upper()}{clause[1:]}".lstrip()
                else:
                    kept += separator + clause
            elif kept and clause.endswith(".") and not kept.endswith("."):
                kept += "."
        return re.sub(r"``(\w+)` ", r"`\1 ", kept)

    def _is_echo(self, flag: re.Match[str]) -> bool:
        """Whether the agent sent these very characters, as part of some value."""
        return any(flag[0] in str(value) for value in self._given.values())

    def _is_usable(self, flag: re.Match[str]) -> bool:
        is_in_a_command = (
            flag.string.count("`", 0, flag.start()) % 2 == 1
            and flag.string[flag.start() - 1] != "`"
        )
        return self._is_echo(flag) or (_name(flag[1]) in self._arguments and not is_in_a_command)

    def _as_argument(self, flag: re.Match[str]) -> str:
        return flag[0] if self._is_echo(flag) else f"`{_name(flag[1])}`"

    def _as_call(self, command: re.Match[str]) -> str:
        """Write a command with flags as the call of a tool, where there is one for it."""
        line, *options = command[1].split(" --")
        if not options:
            return command[0]
        for name, action, tool in self._tools():
            if not f"{line} ".startswith(f"{tool.command_line} "):
                continue
            pairs = [("action", action)] if action else []
            subject = line.removeprefix(tool.command_line).strip()
            if subject:
                pairs.append(("session" if "session" in tool.arguments else "task", subject))
            for option in options:
                flag, _, value = option.partition(" ")
                if _name(flag) in tool.arguments:
                    pairs.append((_name(flag), value or "true"))
            return f"`{name}({', '.join(f'{key}={value}' for key, value in pairs)})`"
        return command[0]

    def _tools(self) -> Iterator[tuple[str, str, Tool]]:
        for one in self._offered:
            if isinstance(one, Toolset):
                yield from ((one.name, action, tool) for action, tool in one.actions.items())
            else:
                yield one.name, "", one


def _name(flag: str) -> str:
    return flag.replace("-", "_")
