"""Where an agent's sessions go on this machine, and what its writer must know of this machine."""

from collections.abc import Callable
from pathlib import Path

from gateway_cli.port import (
    chosen_settings,
    codex_providers,
    default_models,
    gemini_projects,
    grok_projects,
)
from threadline import locations
from threadline.config import settings
from threadline.config.data_dir import DataDir

Facts = dict[str, str]
# Each is given the agent's folder and the session's.
# It may read settings, and must return no secret.
_FACTS: dict[str, Callable[[Path, str], Facts]] = {
    "cline": chosen_settings.cline,
    "codex": codex_providers.facts,
    "hermes": chosen_settings.hermes,
    "openclaw": chosen_settings.openclaw,
    "opencode": chosen_settings.opencode,
    "gemini": gemini_projects.facts,
    "grok": grok_projects.facts,
    "kimi": default_models.kimi,
    "pi": default_models.pi,
}
# These have several homes, of which one that exists is the one in use.
_FIRST_PRESENT = ("lmstudio", "roo")


def root(agent: str, data: DataDir, was: str = "") -> Path:
    """`was` is where a session used to be. It is taken only if the agent still lives there."""
    places = locations.here()
    own = locations.ROOTS[agent](places)
    configured = [path for name, path in settings.load(data.settings).roots if name == agent]
    if was and (
        same := next(
            (one for one in (*own, *configured) if one.resolve() == Path(was).resolve()), None
        )
    ):
        return same
    if was and (alike := next((one for one in own if one.name == Path(was).name), None)):
        return alike
    if agent == "qwen":  # Its second root, when there is one, is where its sessions have moved.
        return own[-1]
    return next((one for one in own if agent in _FIRST_PRESENT and one.is_dir()), own[0])


def facts(agent: str, folder: Path, cwd: str) -> Facts:
    return _FACTS[agent](folder, cwd) if agent in _FACTS else {}
