"""Writers of made-up sessions in each agent's own format, one for each of its stores.

See `base.Writer`.
"""

import importlib
import pkgutil

from agents.claude import ClaudeSession
from agents.codex import CodexSession

__all__ = ["ClaudeSession", "CodexSession", "writers"]


def writers():
    modules = [
        importlib.import_module(f"agents.{module.name}")
        for module in pkgutil.iter_modules(__path__)
    ]
    return [writer for module in modules for writer in getattr(module, "WRITERS", [])]
