"""A colour for each agent. theme.css defines the classes."""

from functools import cache

from threadline import agents

_HUES = 40


def hue(agent: str) -> str:
    numbers = _numbers()
    # A plugin's agent takes the next free colour when it is first seen.
    number = numbers.setdefault(agent, len(numbers))
    return f"hue-{number % _HUES}"


@cache
def _numbers() -> dict[str, int]:
    numbers = {one.name: one.hue for one in agents.every() if one.hue is not None}
    for name in agents.names():
        numbers.setdefault(name, len(numbers))
    return numbers
