"""Puts a command on the clipboard."""

import base64

from prompt_toolkit.output import Output


def copy(text: str) -> bool:
    """Use the system's clipboard. False where there is none, as over SSH."""
    import pyperclip

    try:
        pyperclip.copy(text)
    except (pyperclip.PyperclipException, OSError):
        return False
    return True


def ask_terminal_to_copy(terminal: Output, text: str) -> None:
    """Send OSC 52. Most terminals honour it, and none says whether it did."""
    terminal.write_raw(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07")
    terminal.flush()
