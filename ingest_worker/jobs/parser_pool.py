"""Runs read jobs: small ones in the calling thread, large ones in parser processes.

Run as a module, this is a parser process. It takes jobs on stdin and answers with batches on
stdout, so the pipe gives back-pressure, and the process ends when its worker does.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO

import msgspec

from ingest_worker import providers
from ingest_worker.provider_kit.admission import Excluded, Postponed
from ingest_worker.provider_kit.batch import Batch, Problem
from ingest_worker.provider_kit.source_reader import Reading, ReadJob, StartOver, Unparsable
from ingest_worker.provider_kit.sources import describe_error
from ingest_worker.provider_kit.stored import Stored, StoredHere
from threadline.model import ProblemKind
from threadline.store.sqlite_files import open_read_only
from threadline.system.memory import collect_garbage_rarely
from threadline.text import clean

Receiver = Callable[[Batch], None]
# Most batches fit, so a parser seldom waits on the worker's GIL.
# Only Linux heeds it, and allows no more.
_PIPE_BYTES = 1 << 20
# Parsers yield to the one indexer, which would otherwise fall behind and finish alone on one core.
_NICENESS = 5


class Interrupted(BaseException):
    """Carries the archive's exception past every handler that is meant for a provider's faults."""


def parse(job: ReadJob, receive: Receiver) -> None:
    with open_read_only(Path(job.history), ours=True) as db:
        parse_with(StoredHere(db), job, receive)


def parse_with(archive: Stored, job: ReadJob, receive: Receiver) -> None:
    def send(batch: Batch) -> None:
        try:
            receive(batch)
        except Exception as error:
            raise Interrupted(error) from None

    try:
        for resume in (True, False):
            with suppress(StartOver):
                reading = Reading(job, archive, send, resume)
                with suppress(Unparsable):
                    providers.load(job.provider).read(reading)
                reading.finish()
                break
    except Interrupted as failed:
        raise failed.args[0] from None
    except Excluded as excluded:
        receive(
            Batch(
                last=True, excluded_cwd=clean(excluded.folder), worked_in=clean(excluded.worked_in)
            )
        )
    except Postponed:
        receive(Batch(last=True, postponed=True))
    except Exception as error:
        receive(
            _failure(
                job, f"cannot be read: {describe_error(error)}", getattr(error, "filename", None)
            )
        )


def _failure(job: ReadJob, reason: str, path: str | None = None) -> Batch:
    path = path or (job.source.files[0].path if job.source.files else job.source.key)
    return Batch(last=True, failure=Problem(clean(str(path)), reason, ProblemKind.FAILED))


class ParserPool:
    """Starts up to `most` processes as threads ask for them, and keeps them until `release`."""

    def __init__(self, most: int) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._lock, self._turns = threading.Lock(), threading.Semaphore(most)

    def parse(self, job: ReadJob, receive: Receiver) -> None:
        with self._turns:
            try:
                with self._lock:
                    process = self._idle.pop() if self._idle else _spawn()
            except OSError:  # A sandbox may deny new processes.
                parse(job, receive)
                return
            last = self._relay(process, job, receive)
        receive(last)  # Meanwhile the process parses another thread's source.

    def _relay(self, process: subprocess.Popen[bytes], job: ReadJob, receive: Receiver) -> Batch:
        """Pass on every batch but the last, which is returned."""
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError):
                _write(process.stdin, job)
            while data := _read(process.stdout):
                batch = msgspec.msgpack.decode(data, type=Batch)
                if batch.last:
                    with self._lock:
                        self._idle.append(process)
                    return batch
                receive(batch)
        except BaseException:
            _end(process)
            raise
        _end(process)
        return _failure(job, "the parser process died while reading it, perhaps for lack of memory")

    def release(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for process in idle:
            _end(process)


def _spawn() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "ingest_worker.jobs.parser_pool"]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=_PIPE_BYTES
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError):
        process.communicate()


def _write(pipe: IO[bytes], message: ReadJob | Batch) -> None:
    data = msgspec.msgpack.encode(message)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes | None:
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return data if size and len(data) == size else None


def _serve() -> None:
    collect_garbage_rarely()
    if sys.platform != "win32":
        with suppress(OSError):
            os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A stray print in a provider must not reach the worker's pipe.
    with suppress(BrokenPipeError), ExitStack() as stack:
        archive = cache(
            lambda path: StoredHere(stack.enter_context(open_read_only(Path(path), ours=True)))
        )
        while data := _read(sys.stdin.buffer):
            job = msgspec.msgpack.decode(data, type=ReadJob)
            parse_with(archive(job.history), job, lambda batch: _write(replies, batch))
    os._exit(0)


if __name__ == "__main__":
    _serve()
