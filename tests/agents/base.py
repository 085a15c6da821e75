import json
import random
import shutil
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

_random = random.Random(1)
START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
TOKENS_A_REPLY = {"input": 10, "cache_read": 200, "cache_write": 0, "output": 7}


def reseed(seed):
    _random.seed(f"ids {seed}")


def new_id():
    return str(uuid.UUID(int=_random.getrandbits(128), version=4))


LOGIN_TOKEN = "login-token-qzxwv"


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def write(path, data):
    """Bytes, text, or a JSON value. Appends when it can, as the agents do."""
    if not isinstance(data, bytes):
        data = (data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes() if path.exists() else b""
    if data.startswith(before):
        with path.open("ab") as file:
            file.write(data[len(before) :])
    else:
        path.write_bytes(data)


def write_rows(path, schema, **tables):
    """Create the tables if need be, and insert or replace rows given as dicts. A dict or list is
    stored as JSON.

    The database also gets a login token, which the contract suite looks for in the archive.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;")
        db.executescript(
            f"{schema}; CREATE TABLE logins (token PRIMARY KEY)".replace(
                "E TABLE", "E TABLE IF NOT EXISTS"
            )
        )
        for table, rows in (tables | {"logins": [{"token": LOGIN_TOKEN}]}).items():
            for row in rows:
                values = [
                    json.dumps(value) if isinstance(value, dict | list) else value
                    for value in row.values()
                ]
                marks = ", ".join("?" * len(row))
                db.execute(
                    f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", values
                )


class Writer:
    """The contract suite calls prompt, inject, think, say, shell, edit, compact, subagent, save and
    remove.

    `path` is the transcript or the database. Each `say` costs TOKENS_A_REPLY, and the branch is
    "main".
    """

    provider = ""
    variable = None
    """The variable that moves the agent's home, and `folder` what it names, below the
    user's home.
    """
    folder = ""
    lacks = ""
    """What this store cannot record, from: cwd branch times tokens inject thinking tools results
    exit_codes diffs compaction subagent. And what it cannot do: lone_import, for a session that one
    file does not hold.
    """
    appends = False
    """Whether `path` is JSON Lines that may be read at any length."""
    has_text_files = True
    """Whether the session is in files that an editor could save."""

    def __init__(self, home, cwd="/work/orchard", start=START, native_id=None):
        self.home, self.cwd, self.now, self.start = home, str(cwd), start, start
        self.native_id = native_id or new_id()

    @classmethod
    def has(cls, ability):
        return ability not in cls.lacks.split()

    @property
    def id(self):
        return f"{self.provider}:{self.native_id}"

    def tick(self):
        self.now += timedelta(seconds=1)
        return f"{self.now:%Y-%m-%dT%H:%M:%S}.000Z"

    def collect(self, machine, **options):
        return machine.scan("--provider", self.provider, **options)

    def remove(self):
        shutil.rmtree(self.path) if self.path.is_dir() else self.path.unlink()

    def turn(self, prompt, answer="Done."):
        return self.prompt(prompt).say(answer)


class JsonLinesSession(Writer):
    """For a format that is easiest written a record at a time."""

    appends = True

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.records = []

    def encoded(self):
        return json_lines(self.records)

    def save(self):
        write(self.path, self.encoded())
        return self


class Story(Writer):
    """Collects `steps`, which a subclass's `save` renders.

    A sub-agent is another Story, with `parent` set.
    """

    def __init__(self, *arguments, parent=None, **options):
        super().__init__(*arguments, **options)
        self.parent, self.children, self.steps = parent, [], []

    def step(self, kind, text="", **fields):
        iso, ms = self.tick(), int(self.now.timestamp() * 1000)
        self.steps.append(
            SimpleNamespace(kind=kind, text=text, id=new_id(), iso=iso, ms=ms, **fields)
        )
        return self

    def prompt(self, text):
        return self.step("prompt", text)

    def inject(self, text):
        return self.step("inject", text) if self.has("inject") else self

    def think(self, text):
        return self.step("think", text) if self.has("thinking") else self

    def say(self, text):
        return self.step("say", text)

    def shell(self, command, output, exit_code=0):
        return (
            self.step("shell", output, command=command, exit_code=exit_code)
            if self.has("tools")
            else self
        )

    def edit(self, path, old, new):
        return (
            self.step("edit", "Updated.", path=f"{self.cwd}/{path}", old=old, new=new)
            if self.has("tools")
            else self
        )

    def compact(self, summary):
        return self.step("compact", summary)

    def subagent(self, task):
        self.children.append(type(self)(self.home, self.cwd, self.now, parent=self))
        return self.children[-1].prompt(task)
