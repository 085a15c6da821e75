import json
import random
import uuid
from datetime import UTC, datetime, timedelta

_random = random.Random(1)
START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
TOKENS_A_REPLY = {"input": 10, "cache_read": 200, "cache_write": 0, "output": 7}


def new_id():
    return str(uuid.UUID(int=_random.getrandbits(128), version=4))


class JsonLinesSession:
    provider = ""

    def __init__(self, home, cwd="/work/orchard", start=START, native_id=None):
        self.home, self.cwd, self.now = home, str(cwd), start
        self.native_id = native_id or new_id()
        self.records = []

    @property
    def id(self):
        return f"{self.provider}:{self.native_id}"

    def tick(self):
        self.now += timedelta(seconds=1)
        return f"{self.now:%Y-%m-%dT%H:%M:%S}.000Z"

    def encoded(self):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in self.records).encode()

    def save(self):
        """Appends when it can, as the agents do."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        before, data = self.path.read_bytes() if self.path.exists() else b"", self.encoded()
        if data.startswith(before):
            with self.path.open("ab") as file:
                file.write(data[len(before) :])
        else:
            self.path.write_bytes(data)
        return self

    def remove(self):
        self.path.unlink()

    def turn(self, prompt, answer="Done."):
        return self.prompt(prompt).say(answer)
