"""How work that a worker's shutdown cuts short says so."""

from threadline.errors import ThreadlineError


class Stopping(Exception):
    """The worker is shutting down. What is left is done at its next start."""


def stopped() -> ThreadlineError:
    fix = "Run the command again; the work goes on from where it stopped."
    return ThreadlineError("stopped", "The ingest worker was stopped.", fix)
