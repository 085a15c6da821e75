"""The worker as a service manager runs it: it takes over from one started on demand, and follows
upgrades.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import threadline
from gateway_cli.install import program
from gateway_cli.services import composition, daemons
from gateway_cli.services.slots import Slot
from threadline.config.data_dir import DataDir

CHECK_SECONDS = 15.0


def serve(data: DataDir, variables: Iterable[str]) -> None:
    os.environ.update(variable.partition("=")[::2] for variable in variables)
    slot = Slot(data, "ingest")
    data.create()
    if sys.stderr is None:  # pythonw has no streams.
        sys.stdout = sys.stderr = slot.log_file.open("a", buffering=1, encoding="utf-8")
    if running := daemons.answering(slot):
        if not running.on_demand:
            # Failing would have the manager try again for as long as that one runs.
            print(f"The ingest service is already running (pid {running.pid}).", file=sys.stderr)
            return
        daemons.stop(slot)
    command = [*program.launcher(), *sys.argv[1:]]
    ended = threading.Event()
    upgraded = threading.Event()
    threading.Thread(
        target=_stop_after_upgrade, args=(command[0], ended, upgraded), daemon=True
    ).start()
    try:
        composition.serve(data, "ingest", None, on_demand=False)
    finally:
        ended.set()
    if upgraded.is_set():
        if sys.platform == "win32":
            subprocess.Popen(command)
        else:
            os.execv(command[0], command)


def _stop_after_upgrade(executable: str, ended: threading.Event, upgraded: threading.Event) -> None:
    """Stop the worker once its program has been replaced.

    Commands restart only the services that they started, so this one looks for itself.
    """
    sightings = 0
    while not ended.wait(CHECK_SECONDS):
        sightings = sightings + 1 if _is_replaced() and Path(executable).exists() else 0
        # The second look gives the installer time to finish.
        if sightings == 2:
            upgraded.set()
            signal.raise_signal(signal.SIGTERM)
            return


def _is_replaced() -> bool:
    with suppress(OSError):
        return f'"{threadline.__version__}"'.encode() not in Path(threadline.__file__).read_bytes()
    return True
