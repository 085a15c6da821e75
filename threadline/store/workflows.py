"""A workflow run: a script that starts sub-agents, phase by phase.

Field names are the stored format.
"""

from typing import TypeVar

import msgspec
from msgspec import Struct, field

from threadline.store import blobs


class Worker(Struct, omit_defaults=True):
    """What the run knows of one of its sub-agents."""

    label: str = ""
    phase: str = ""
    state: str = ""
    """ "done", "failed", or empty while neither is known."""
    result: str = ""


class Workflow(Struct, omit_defaults=True):
    name: str = ""
    summary: str = ""
    call_id: str = ""
    status: str = ""
    script: str = ""
    result: str = ""
    started_at: int = 0
    duration_ms: int = 0
    phases: dict[str, str] = field(default_factory=dict)
    """Each title, with its detail."""
    workers: dict[str, Worker] = field(default_factory=dict)
    """By native id, in the order in which they started."""


Part = TypeVar("Part", Worker, Workflow)


def pack(run: Workflow) -> bytes:
    return blobs.compress(msgspec.msgpack.encode(run))


def unpack(data: bytes) -> Workflow:
    return msgspec.msgpack.decode(blobs.decompress(data), type=Workflow)


def merged(known: Workflow, news: Workflow) -> Workflow:
    """A workflow run, with what another file tells of it.

    Several files tell of one run, each of a part. What the later one leaves empty stands.
    """
    run = _overlaid(known, news)
    run.phases = {
        title: news.phases.get(title) or known.phases.get(title, "")
        for title in known.phases | news.phases
    }
    revised = {
        name: _overlaid(known.workers.get(name, Worker()), one)
        for name, one in news.workers.items()
    }
    run.workers = known.workers | revised
    return run


def _overlaid(known: Part, news: Part) -> Part:
    return type(known)(
        *(getattr(news, name) or getattr(known, name) for name in known.__struct_fields__)
    )
