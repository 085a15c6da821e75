"""The processes of one round: the three services, a command, and a client that keeps writing to
work.db.
"""

import os
import signal
import subprocess
import threading
import time
from contextlib import closing, suppress
from itertools import count

import psutil

from gateway_cli.services.slots import SERVICES, Slot
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.rpc.channels import RemoteChannel
from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub
from threadline.v1.tasks_pb2 import PostNoteRequest
from threadline.v1.work_pb2 import Place


def wait_for(condition, seconds=60):
    due = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < due, "it never happened"
        time.sleep(0.002)


def _has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Victims:
    def __init__(self, machine, launcher):
        self._machine, self._launcher, self._data = machine, launcher, DataDir(machine.data)
        self._processes, self._writer = [], None
        self.notes = []
        """Those that the service acknowledged."""

    def start(self, *arguments):
        """In a process group of its own, which a worker's parsers share."""
        self._processes.append(
            subprocess.Popen(
                [*self._launcher, *arguments],
                env=self._machine.env | {"THREADLINE_NO_DAEMON": "0"},
                cwd=self._machine.home,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        )
        return self._processes[-1]

    def serve(self):
        for name in reversed(SERVICES):
            self.start("serve", name)

    def are_listening(self):
        return all(Slot(self._data, name).record() for name in SERVICES)

    def write_notes(self):
        self._writer = threading.Thread(
            target=self._write_notes, args=(Slot(self._data, "continuity"),)
        )
        self._writer.start()

    def kill(self, with_parsers):
        """Parsers that are spared must end by themselves."""
        children = []
        # The command goes first, or it would start the services again.
        for process in reversed(self._processes):
            if process.poll() is None:
                children += [] if with_parsers else psutil.Process(process.pid).children()
                (os.killpg if with_parsers else os.kill)(process.pid, signal.SIGKILL)
        processes, self._processes = self._processes, []
        for process in processes:
            process.wait()
        if self._writer:
            self._writer.join()
        wait_for(lambda: all(map(_has_ended, children)))

    def _write_notes(self, slot):
        wait_for(lambda: slot.record() or not self._processes)
        if record := slot.record():
            with closing(RemoteChannel(record.address)) as channel, suppress(ThreadlineError):
                for number in count():
                    note = PostNoteRequest(
                        here=Place(repo="/work/orchard"), actor="ada", text=f"Note {number}"
                    )
                    ContinuityServiceStub(channel).PostNote(note)
                    self.notes.append(note.text)
