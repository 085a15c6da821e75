from hashlib import sha256

from agents.base import Story, write


class AiderChat(Story):
    """Its repository is the home folder, which is always looked in."""

    provider = "aider"
    lacks = "cwd branch times inject tools compaction subagent"

    def __init__(self, home, *arguments, **options):
        super().__init__(home, *arguments, **options)
        self.path, self.time = home / ".aider.chat.history.md", f"{self.start:%Y-%m-%d %H:%M:%S}"
        self.native_id = sha256(f"{home}\0{self.time}\0{1}".encode()).hexdigest()[:16]

    def text(self):
        forms = {
            "prompt": "#### {}  ",
            "think": "<thinking-content-7b>\n\n{}\n\n</thinking-content-7b>",
            "say": "{}\n\n> Tokens: 210 sent, 200 cache hit, 7 received.  ",
        }
        passages = [forms[step.kind].format(step.text) for step in self.steps]
        return "\n\n".join(
            [
                f"\n# aider chat started at {self.time}",
                "> Model: m1 with diff edit format  ",
                *passages,
                "",
            ]
        )

    def save(self):
        write(self.path, self.text())
        return self


WRITERS = [AiderChat]
