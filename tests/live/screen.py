"""A terminal that a test can read and type into.

tmux draws it, and answers the program's queries to it.
"""

import subprocess
import tempfile
import time

ROWS, COLUMNS = 100, 200
PATIENCE_SECONDS = 90


class Screen:
    def __init__(self, command, cwd, env):
        """Runs a shell command in it."""
        self._env = env
        # A socket's path must be short, which a test's own folder may not be.
        self._folder = tempfile.TemporaryDirectory()
        # What a program printed as it failed stays to be read.
        keep = ["set-option", "-g", "remain-on-exit", "on"]
        start = [
            "new-session",
            "-d",
            "-x",
            str(COLUMNS),
            "-y",
            str(ROWS),
            "-c",
            str(cwd),
            "bash",
            "-c",
            command,
        ]
        self._tmux(*keep, ";", *start)

    def text(self):
        lines = self._tmux("capture-pane", "-p", "-J", "-S", "-").splitlines()
        return "\n".join(line.rstrip() for line in lines if line.strip())

    def wait_for(self, *parts):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            has_ended = self._tmux("display-message", "-p", "#{pane_dead}").strip() == "1"
            shown = self.text()
            if all(part in shown for part in parts):
                return
            assert not has_ended and time.monotonic() < deadline, (
                f"No {parts} on the screen:\n{shown}"
            )
            time.sleep(0.1)

    def enter(self, prompt):
        # Agents take fast keys for a paste, and an Enter among them for a new line.
        # A marked paste has a clear end.
        self._tmux("set-buffer", prompt, ";", "paste-buffer", "-p")
        self.wait_for(prompt)
        self._tmux("send-keys", "Enter")

    def close(self):
        self._tmux("kill-server")
        self._folder.cleanup()

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/socket", *arguments]
        return subprocess.run(
            command, env=self._env, check=True, capture_output=True, encoding="utf-8"
        ).stdout
