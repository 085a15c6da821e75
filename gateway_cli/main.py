"""The entry point: every way a command can end becomes an exit status and a message, never a traceback."""

import gc
import io
import os
import sys

from gateway_cli import output
from threadline.errors import ThreadlineError, explain, usage
from threadline.memory import collect_garbage_rarely
from threadline.text import well_formed


def main() -> None:
    collect_garbage_rarely()
    if "hook" in sys.argv:
        from gateway_cli.hooks import entry

        if invocation := entry.parse(sys.argv[1:]):
            entry.main(invocation)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows a pipe would get the ANSI code page, which lacks most scripts.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="replace")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        status = 0
        # Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Or it would search every module for cycles as it exits.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    import typer

    from gateway_cli.app import named_in, tree

    arguments = [well_formed(argument) for argument in arguments]
    flags = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        return int(
            tree(named_in(arguments))(arguments or ["--help"], prog_name="threadline", standalone_mode=False) or 0
        )
    except BrokenPipeError:
        raise
    except SystemExit as ended:
        # typer and rich turn a closed pipe into a failure.
        if isinstance(ended.__context__, BrokenPipeError):
            raise BrokenPipeError from None
        raise
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as fault:
        if os.environ.get("THREADLINE_TRACEBACK"):
            raise
        error = _usage_error(fault) if hasattr(fault, "format_message") else explain(fault)
        output.failure(error, as_json="--json" in flags)
        return error.exit_status


def _usage_error(fault: Exception) -> ThreadlineError:
    context = getattr(fault, "ctx", None)
    command = context.command_path if context else "threadline"
    fix = f"See `{command} --help`."
    if context and context.parent and (subcommands := getattr(context.command, "commands", None)):
        fix = f"Choose from: {', '.join(name for name, one in subcommands.items() if not one.hidden)}. {fix}"
    if getattr(fault, "option_name", "") in ("--home", "--no-daemon"):
        fix = "Put it before the command: `threadline --no-daemon scan`."
    elif hasattr(fault, "option_name") and command.endswith(" search"):
        fix += " Put -- before text that starts with a dash."
    return usage(fault.format_message(), fix)  # type: ignore[attr-defined]
