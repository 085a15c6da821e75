"""A second process that takes reads from the queue of this machine's archive, and its way in.

Only the worker writes history.db. So a helper that takes a job calls the worker with the job's id,
and parses for it as a process of the parser pool does.
"""

import logging
import os
import platform
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener

from ingest_worker.jobs import parser_pool
from ingest_worker.jobs.app import Consumer
from ingest_worker.jobs.read import ArchiveSink
from ingest_worker.provider_kit.admission import Postponed
from ingest_worker.provider_kit.source_reader import ReadJob
from threadline.config import settings
from threadline.config.data_dir import DataDir, write_atomically
from threadline.store.keys import fingerprint
from threadline.system.logs import fields

log = logging.getLogger(__name__)

_LONGEST_SOCKET_PATH = 100
_ADDRESS_FILE = "helpers"


def queue_name(data: DataDir) -> str:
    """Name the archive's queues apart from those of the machines that send to it."""
    return f"archive-{abs(fingerprint(platform.node(), os.fsencode(data.path).hex())):x}"


class Helper:
    """What `threadline serve parser` runs on the archive's own machine."""

    def __init__(self, data: DataDir) -> None:
        self._data = data
        self.sink = self
        self.stopping = threading.Event()
        self._consumer = Consumer(data, self, self.stopping)

    def start(self) -> None:
        place = settings.load(self._data.settings).remote.broker_url or self._data.queue
        self._consumer.start_helper(place, queue_name(self._data), threads=1)

    def stop(self) -> None:
        self._consumer.stop()

    def read(self, job_id: int) -> None:
        # A worker that cannot be reached queues the job again, now or at its next start.
        with suppress(OSError):
            address = os.fsdecode((self._data.run / _ADDRESS_FILE).read_bytes())
            with Client(address) as worker:
                worker.send_bytes(job_id.to_bytes(8))
                log.info("took a job", extra=fields(job=job_id))
                parser_pool.serve(worker)


class Door:
    """Where the worker takes its helpers' calls."""

    def __init__(self, listener: Listener, sink: ArchiveSink) -> None:
        self._listener = listener
        self._sink = sink
        self._is_closed = False
        self._calls: list[threading.Thread] = []
        self._thread = threading.Thread(target=self._accept, name="helpers", daemon=True)
        self._thread.start()

    @classmethod
    def open(cls, data: DataDir, sink: ArchiveSink) -> "Door | None":
        """Listen for helpers. None where a sandbox or a full disk does not allow it."""
        socket = data.run / "helpers.sock"
        fits = sys.platform != "win32" and len(os.fsencode(socket)) <= _LONGEST_SOCKET_PATH
        try:
            socket.unlink(missing_ok=True)
            listener = Listener(str(socket) if fits else None, backlog=16)
            write_atomically(data.run / _ADDRESS_FILE, os.fsencode(str(listener.address)))
        except OSError:
            return None
        return cls(listener, sink)

    def close(self) -> None:
        self._is_closed = True
        with suppress(OSError):
            Client(self._listener.address).close()  # Nothing else ends the wait for a call.
            self._thread.join()
        for call in self._calls:
            call.join(timeout=5)
        with suppress(OSError):
            self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while (helper := self._listener.accept()) and not self._is_closed:
                call = threading.Thread(target=self._answer, args=(helper,), daemon=True)
                call.start()
                self._calls = [one for one in (*self._calls, call) if one.is_alive()]

    def _answer(self, helper: Connection) -> None:
        def parse(job: ReadJob, receive: parser_pool.Receiver) -> None:
            if last := parser_pool.relay(helper, job, receive):
                receive(last)
            else:
                raise HelperLost

        with helper, suppress(EOFError, OSError):
            self._sink.read(int.from_bytes(helper.recv_bytes(8)), parse)


class HelperLost(Postponed):
    """The helper died. Its job is queued again, and goes on from the last stored batch."""
