"""Finds another program, and starts it so that no shell reads its arguments.

Windows hands a batch file's command line to cmd.exe, and npm installs every agent there as a batch
file.
"""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from gateway_cli.system import shell_lines
from threadline.errors import ThreadlineError

_BATCH_SUFFIXES = (".cmd", ".bat")
_PROGRAM_SUFFIXES = (".exe", ".com")
# The last line of npm's launcher. It names a program, or a script for the interpreter in `_prog`.
_NPM_CALL = re.compile(
    r'(?:^|& "%_prog%" (?P<flags>[\w =-]*))"%dp0%\\(?P<target>[^"%]+)" +%\*\s*\Z', re.MULTILINE
)
# Quotes do not keep cmd.exe from these.
_UNQUOTABLE = re.compile(r"[%!\x00-\x1f]")


def find(name: str, platform: str = sys.platform) -> str | None:
    """The path of a program.

    Looks in PATH's absolute folders only. Windows would begin with the current one, which is
    anyone's checkout.
    """
    folders = [folder for folder in os.get_exec_path() if Path(folder.strip('"')).is_absolute()]
    if platform != "win32":
        return shutil.which(name, path=os.pathsep.join(folders))
    for folder in folders:
        for suffix in (*_PROGRAM_SUFFIXES, *_BATCH_SUFFIXES):
            file = Path(folder.strip('"'), name + suffix)
            if os.path.isfile(file):  # noqa: PTH113 (pathlib raises when access is denied)
                return str(file)
    return None


def command(
    program: str, arguments: Sequence[str], platform: str = sys.platform
) -> list[str] | str:
    """What to give `subprocess` for a program that `find` returned."""
    if platform != "win32" or not program.lower().endswith(_BATCH_SUFFIXES):
        return [program, *arguments]
    target = _npm_target(Path(program))
    if target:
        return [*target, *arguments]
    return _through_cmd(program, arguments)


def _npm_target(launcher: Path) -> list[str]:
    """What npm's launcher would run. Empty for a batch file that does anything else."""
    text = launcher.read_text("utf-8", "replace")
    call = _NPM_CALL.search(text)
    if not call or "CALL :find_dp0" not in text:
        return []
    target = str(launcher.parent.joinpath(*call["target"].split("\\")))
    if call["flags"] is None:
        words = [target]
    elif '"_prog=node"' in text:
        beside = launcher.with_name("node.exe")
        node = str(beside) if beside.is_file() else find("node", "win32")
        words = [node or "", *call["flags"].split(), target]
    else:
        return []
    return words if words[0].lower().endswith(_PROGRAM_SUFFIXES) else []


def _through_cmd(batch_file: str, arguments: Sequence[str]) -> str:
    words = [batch_file, *arguments]
    found = _UNQUOTABLE.search("".join(words))
    if found:
        message = (
            f"{batch_file} is a batch file, and cmd.exe would interpret the {found[0]!r} in its"
            " command line."
        )
        raise ThreadlineError(
            "launch_failed", message, "Install the program with npm, or as an .exe."
        )
    shell = Path(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32", "cmd.exe")
    line = " ".join(map(shell_lines.windows_word, words))
    # /d leaves out the registry's start-up commands, and /s takes off only the outer quotes.
    return f'"{shell}" /d /v:off /s /c "{line}"'
