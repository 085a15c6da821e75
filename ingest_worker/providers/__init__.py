"""One module for each agent, each with a `PROVIDER`, and the providers that other packages add."""

from functools import cache
from pkgutil import resolve_name

from ingest_worker.provider_kit.provider import Provider
from threadline import agents, locations
from threadline.system import agent_modules

# Raise it when the rules that all providers share, such as `SessionLog`'s, would derive other
# events.
_SHARED_VERSION = 1

plugins = cache(locations.plugins)


def names() -> list[str]:
    return [*agents.names(), *plugins()]


@cache
def load(name: str) -> Provider:
    """The provider of this name. Only those that have something to read are ever imported."""
    if agents.is_built_in(name):
        kind = agent_modules.member(__name__, name, "PROVIDER")
    else:
        kind = resolve_name(plugins()[name])
    provider: Provider = kind()
    return provider


def version_of(name: str) -> int:
    """The version of a provider's rules. What another version derived is derived again."""
    return 1000 * _SHARED_VERSION + load(name).version
