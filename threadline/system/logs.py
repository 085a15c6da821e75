"""Logs as JSON lines. They hold ids, paths and counts, and never a transcript's text."""

import json
import logging
import os
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from threadline.errors import usage

_PACKAGES = ("threadline", "ingest_worker", "search_service", "continuity_service", "gateway_cli")
_LEVELS = ("debug", "info", "warning", "error")


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[
                :-6
            ]
            + "Z",
            "level": record.levelname.lower(),
            "service": self._service,
            # A library may format any value into its message, so only its template is kept.
            "message": record.getMessage() if _is_ours(record.name) else _template(record),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message can quote the data that it choked on.
            line["error"] = type(error).__name__
            line["stack"] = [
                f"{one.filename}:{one.lineno}" for one in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line, default=str)


class LogFile(logging.FileHandler):
    """Writes log lines to a file.

    A log that cannot be opened, on a full disk or in a deleted folder, must not end the thread that
    logs.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, encoding="utf-8", delay=True)

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        pass


def fields(**values: object) -> dict[str, object]:
    """Names and values to log. For a logging call's `extra`."""
    return {"fields": values}


def start(service: str, handler: logging.Handler, level: str = "warning") -> None:
    level = os.environ.get("THREADLINE_LOG_LEVEL", "").lower() or level
    if level not in _LEVELS:
        raise usage(
            f"THREADLINE_LOG_LEVEL cannot be {level!r}.", f"Choose from: {', '.join(_LEVELS)}."
        )
    handler.setFormatter(_JsonLines(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level.upper())


def _is_ours(logger: str) -> bool:
    return logger.partition(".")[0] in _PACKAGES


def _template(record: logging.LogRecord) -> str:
    # gRPC appends the exception to its message after a colon.
    return f"{record.name}: {str(record.msg).partition(':')[0][:200]}"
