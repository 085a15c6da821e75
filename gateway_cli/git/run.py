"""Runs git so that it starts no program of a repository's choosing, fetches nothing and writes
nothing.

A transcript can name any folder, such as an unpacked archive that brought its own `.git/config`.
"""

import os
import subprocess
from collections.abc import Sequence

from gateway_cli.system import launchers
from threadline.errors import ThreadlineError

Answer = subprocess.CompletedProcess[bytes]

# Diff drivers and submodules have no such switch: callers pass --no-textconv, --no-ext-diff and
# --ignore-submodules.
_OPTIONS = (
    *("--no-pager", "--no-optional-locks"),
    *("-c", "core.fsmonitor="),
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "log.showSignature=false"),
)
_NO_FILTER = ("clean", "smudge", "process", "required")
# GIT_CONFIG would make `git config` list other settings than the ones that git obeys.
_UNWANTED_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_DIFF_OPTS", "GIT_CONFIG")
_VARIABLES = {
    # A partial clone fetches what it lacks, through whatever program its remote names.
    "GIT_NO_LAZY_FETCH": "1",
    # For a git too old to know that variable.
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "THREADLINE_NOTHING": "",
}


def run(folder: str, arguments: Sequence[str], seconds: float, given: bytes = b"") -> Answer:
    """Runs git.

    For commands that read no file of the work tree. It raises when git cannot be run, or does not
    end in time.
    """
    program = launchers.find("git")
    if not program:
        raise ThreadlineError(
            "not_installed", "git could not be run.", "Install it, or put it on PATH."
        )
    environment = {
        name: value for name, value in os.environ.items() if name not in _UNWANTED_VARIABLES
    }
    try:
        return subprocess.run(
            launchers.command(program, [*_OPTIONS, *arguments]),
            cwd=folder,
            env=environment | _VARIABLES,
            input=given,
            capture_output=True,
            timeout=seconds,
        )
    except OSError as error:
        message = f"git could not be run in {folder}: {error.strerror}."
        raise ThreadlineError("git", message, "Check that `git log` works there.") from None
    except subprocess.TimeoutExpired:
        message = f"git gave no answer in {seconds} seconds."
        raise ThreadlineError(
            "git", message, "Ask for less, such as some lines with -L, or try again."
        ) from None


def run_on_files(folder: str, arguments: Sequence[str], seconds: float) -> Answer:
    """Runs git with the repository's filters turned off.

    For commands that may read the work tree's files, which git would pass through filters. The
    person's own filters are off too: the repository's attributes choose them, and Git LFS obeys its
    settings.
    """
    listed = run(folder, ["config", "-z", "--name-only", "--get-regexp", r"^filter\."], seconds)
    if listed.returncode not in (0, 1):  # 1 means that there are none.
        return listed
    options = []
    for name in {os.fsdecode(key).rpartition(".")[0] for key in listed.stdout.split(b"\0")[:-1]}:
        for setting in _NO_FILTER:
            if "=" in name:  # -c would end the name there.
                options.append(f"--config-env={name}.{setting}=THREADLINE_NOTHING")
            else:
                options += ["-c", f"{name}.{setting}="]
    return run(folder, [*options, *arguments], seconds)


def lacks_objects(complaint: str) -> bool:
    """Whether git failed because a partial clone has not fetched what the answer needs."""
    return "promisor remote" in complaint or "lazy fetching" in complaint
