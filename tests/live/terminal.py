"""Runs an agent's terminal interface for one prompt: terminal.py READY PROMPT PROGRAM [ARGUMENT...]

It types the prompt once the screen shows READY, and quits once the screen is still again.
"""

import fcntl
import os
import pty
import select
import struct
import sys
import termios

ROWS, COLUMNS = 50, 160
QUIET_SECONDS = 3


def main(ready, prompt, *command):
    child, screen = pty.fork()
    if not child:
        os.execve(command[0], command, {**os.environ, "TERM": "xterm"})
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    drawn = b""
    while ready.encode() not in drawn:
        drawn += _read(screen)
    _settle(screen)
    for keys in (f"\x1b[200~{prompt}\x1b[201~", "\r"):
        os.write(screen, keys.encode())
        _settle(screen)
    try:
        while True:
            os.write(screen, b"\x03")
            _settle(screen)
    except OSError:  # The agent has closed its terminal.
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _settle(screen):
    """While it works, it keeps drawing."""
    while select.select([screen], [], [], QUIET_SECONDS)[0]:
        _read(screen)


def _read(screen):
    data = os.read(screen, 1 << 16)
    os.write(sys.stdout.fileno(), data)
    return data


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
