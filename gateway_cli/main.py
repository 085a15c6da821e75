"""The entry point. It imports next to nothing until it knows that this process must do the work."""

import gc
import io
import os
import sys

from gateway_cli.services.warm import client
from gateway_cli.system.pipes import is_closed_pipe
from threadline.system.memory import collect_garbage_rarely


def main() -> None:
    collect_garbage_rarely()
    if "hook" in sys.argv:
        from gateway_cli.hooks import entry, invocation

        if hook := invocation.parse(sys.argv[1:]):
            entry.main(hook)
    if os.environ.get("_THREADLINE_COMPLETE") == "complete_bash":
        _drop_split_providers()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows a pipe would get the ANSI code page, which lacks most scripts.
            stream.reconfigure(
                encoding="utf-8" if sys.platform == "win32" else None, errors="replace"
            )
    status = 0
    try:
        status = _run_quickly(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except OSError as fault:
        # Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if is_closed_pipe(fault):
            status = 0
        elif not status:  # Otherwise the command has said what went wrong.
            from gateway_cli.cli import command_line

            status = command_line.report(fault, sys.argv[1:])
    gc.freeze()  # Or it would search every module for cycles as it exits.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Run a command line in this process."""
    from gateway_cli.cli import command_line

    return command_line.run(arguments)


def _run_quickly(arguments: list[str]) -> int:
    """Run a command line with what help the warm process can give. With its answer, it exits."""
    job = client.job_for(arguments)
    if job is None or job.kind == "hook":
        return run(arguments)
    answer = client.ask(job)
    if answer is None:
        status = run(arguments)
        from gateway_cli.services.warm import control

        control.start(job.home)
        return status
    if job.kind == "picker":
        from gateway_cli.picker import first_frame

        with first_frame.shown(*answer):
            return run(arguments)
    from gateway_cli.terminal import playback

    status, steps = answer
    try:
        playback.play(steps)
        sys.stdout.flush()
        sys.stderr.flush()
    except BrokenPipeError:
        if status:
            raise
        # As in typer, a reader that has left is no failure, whichever stream it read.
    os._exit(status)  # Nothing here needs tidying up, which would be a tenth of the time.


def _drop_split_providers() -> None:
    """Take the provider off a session's id, for bash's completion.

    bash splits claude:3f2a into three words, and replaces only the last.
    """
    words = os.environ.get("COMP_WORDS", "").split()
    at = int(os.environ.get("COMP_CWORD", "0"))
    while ":" in words[2:at]:
        colon = words.index(":", 2)
        del words[colon - 1 : colon + 1]
        at -= 2
    if at != int(os.environ.get("COMP_CWORD", "0")):
        os.environ.update(COMP_WORDS=" ".join(words), COMP_CWORD=str(at))
