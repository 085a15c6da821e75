"""Reads what a writer laid out as its agent would send it to a model, without threadline's own
providers.

Each module has `sent(layout)`, which returns a flat list of `Block`s, and asserts what is
particular to its format.
"""

import json
from importlib import import_module
from typing import Any, NamedTuple


class Block(NamedTuple):
    kind: str  # prompt, text, call, result or reasoning
    text: str = ""
    call_id: str = ""
    name: str = ""
    arguments: Any = None


def sent(agent, layout):
    return import_module(f"{__name__}.{agent}{'_' * (agent == 'continue')}").sent(layout)


def lines(data):
    assert data.endswith(b"\n")
    return [json.loads(line) for line in data.split(b"\n")[:-1]]
