"""Errors that are meant for the user: what went wrong, and what to do next."""

from collections.abc import Mapping, Sequence
from errno import EDQUOT, ENOSPC

# The exit status of a command that did some of its work.
PARTLY_DONE = 3
_USAGE_KINDS = {"usage", "ambiguous", "bad_setting"}


class ThreadlineError(Exception):
    def __init__(
        self, kind: str, message: str, fix: str, candidates: Sequence[str] | Mapping[str, str] = ()
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.fix = fix
        self.candidates = list(candidates)
        self.titles = [
            candidates[one] if isinstance(candidates, Mapping) else "" for one in candidates
        ]

    @property
    def exit_status(self) -> int:
        return 2 if self.kind in _USAGE_KINDS else 1


class FolderGoneError(ThreadlineError):
    """An agent cannot start, because its session has no folder left. A person can give another."""


def usage(message: str, fix: str) -> ThreadlineError:
    return ThreadlineError("usage", message, fix)


def explain(error: BaseException) -> ThreadlineError:
    """Any exception, as something to show a person."""
    if isinstance(error, ThreadlineError):
        return error
    code = getattr(error, "sqlite_errorname", "")
    # tantivy passes the system's error on as text.
    is_full = getattr(error, "errno", None) in (ENOSPC, EDQUOT) or "No space left on device" in str(
        error
    )
    if is_full or code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
        return ThreadlineError(
            "disk_full", "The disk is full.", "Free some space and run the command again."
        )
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or type(error).__name__ == "ZstdError":
        return ThreadlineError(
            "damaged_archive",
            f"history.db or work.db is damaged: {error}.",
            "Run `threadline db check`. Do not delete the file: it may hold the only copy of old"
            " sessions or threads.",
        )
    if isinstance(error, RuntimeError) and "home directory" in str(error):
        return usage("A path starts with the ~ of an unknown user.", "Give the whole path.")
    if isinstance(error, OSError) or code.startswith(
        ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR")
    ):
        return ThreadlineError(
            "io",
            str(error),
            "Check the path and its permissions. --home chooses another data directory.",
        )
    return ThreadlineError(
        "internal",
        f"Unexpected {type(error).__name__}: {error}",
        "Run the command again. If it persists, report it, with the files in the data"
        " directory's logs/.",
    )
