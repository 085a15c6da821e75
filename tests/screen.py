"""A terminal that a test can read and type into.

tmux draws it, and answers the program's queries to it.
"""

import subprocess
import tempfile
import time

PATIENCE_SECONDS = 90


class Screen:
    def __init__(self, command, cwd, env, columns=200, rows=100):
        """Runs a shell command in it."""
        self._env = env
        # A socket's path must be short, which a test's own folder may not be.
        self._folder = tempfile.TemporaryDirectory()
        # What a program printed as it failed stays to be read.
        keep = ["set-option", "-g", "remain-on-exit", "on"]
        copy = ["set-option", "-g", "set-clipboard", "on"]
        start = [
            "new-session",
            "-d",
            "-x",
            str(columns),
            "-y",
            str(rows),
            "-c",
            str(cwd),
            "bash",
            "-c",
            command,
        ]
        self._tmux(*keep, ";", *copy, ";", *start)

    def text(self):
        lines = self._tmux("capture-pane", "-p", "-J", "-S", "-").splitlines()
        return "\n".join(line.rstrip() for line in lines if line.strip())

    def lines(self, styled=False):
        """What is on the screen now. `styled` keeps the escapes of colours."""
        return self._tmux("capture-pane", "-p", *(["-e"] if styled else [])).splitlines()

    def fact(self, name):
        """One of tmux's variables, such as `alternate_on`."""
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def paste(self, text):
        self._tmux("set-buffer", "--", text, ";", "paste-buffer", "-p")

    def clipboard(self):
        return self._tmux("show-buffer")

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def wait_for(self, *parts, gone=()):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            has_ended = self.fact("pane_dead") == "1"
            shown = self.text()
            if all(part in shown for part in parts) and not any(part in shown for part in gone):
                return
            assert not has_ended and time.monotonic() < deadline, (
                f"No {parts}, or still {gone}, on the screen:\n{shown}"
            )
            time.sleep(0.05)

    def enter(self, prompt):
        # Agents take fast keys for a paste, and an Enter among them for a new line.
        # A marked paste has a clear end.
        self.paste(prompt)
        self.wait_for(prompt)
        self.press("Enter")

    def close(self):
        self._tmux("kill-server")
        self._folder.cleanup()

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/socket", *arguments]
        return subprocess.run(
            command, env=self._env, check=True, capture_output=True, encoding="utf-8"
        ).stdout
