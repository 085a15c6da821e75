"""Finds the modules that are named after agents, so that no package needs a list of them."""

import os
from functools import cache
from importlib import import_module
from keyword import iskeyword
from typing import Any


@cache
def names(package: str) -> tuple[str, ...]:
    """The agents that have a module in the package, sorted. None of them is imported."""
    # pkgutil would do this, but it imports `inspect`, which a hook has no time for.
    found = set()
    for folder in import_module(package).__path__:
        for entry in os.listdir(folder):  # noqa: PTH208
            module = entry.removesuffix(".py")
            is_module = module != entry or os.path.isfile(f"{folder}/{entry}/__init__.py")  # noqa: PTH113
            if is_module and module.isidentifier() and not module.startswith("_"):
                found.add(module.removesuffix("_").replace("_", "-"))
    return tuple(sorted(found))


def member(package: str, agent: str, name: str) -> Any:
    """What an agent's module in the package calls `name`. None without the module or the name."""
    if agent not in names(package):
        return None
    module = f"{agent}_" if iskeyword(agent) else agent.replace("-", "_")
    return getattr(import_module(f"{package}.{module}"), name, None)
