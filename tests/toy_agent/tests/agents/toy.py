from agents.base import Story, json_lines, write

_KINDS = {"prompt": "asked", "say": "said"}


class ToyChat(Story):
    provider, variable, folder = "toy", "TOY_HOME", ".toy"
    lacks = "branch tokens inject thinking tools compaction subagent"
    appends = True

    @property
    def path(self):
        return self.home / self.folder / "chats" / f"{self.native_id}.jsonl"

    def save(self):
        lines = [
            {
                "toy": _KINDS[one.kind],
                "id": one.id,
                "at": one.iso,
                "cwd": self.cwd,
                "text": one.text,
            }
            for one in self.steps
        ]
        write(self.path, json_lines(lines))
        return self


WRITERS = [ToyChat]
