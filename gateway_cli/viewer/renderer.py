"""Fills the templates. They are given the commands' own JSON, and escape all of it."""

from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

import jinja2

from gateway_cli.replies import cost_labels, labels
from gateway_cli.viewer import markup
from threadline import agents
from threadline.text import count, one_line

_AGES = ((86_400, "d"), (3600, "h"), (60, "min"))
_SIZES = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
_SHARED_HUES = range(8, 12)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters |= {
        **{
            name: getattr(markup, name)
            for name in ("markdown", "code", "advice", "diff", "highlighted")
        },
        **{
            one.__name__: one
            for one in (when, ago, short, duration, hue, used, within, count, one_line)
        },
        "folder": labels.folder_name,
        "dollars": cost_labels.dollars,
        "tilde": labels.tilde,
        "segment": lambda text: quote(text, safe=":"),
    }
    environment.globals["query"] = query
    return environment


def query(*pairs: tuple[str, Any], **named: Any) -> str:
    given = [
        (name, value) for name, value in (*pairs, *named.items()) if value not in (None, "", False)
    ]
    return f"?{urlencode(given, doseq=True)}" if given else ""


def when(stamp: str | None, form: str = "%Y-%m-%d %H:%M") -> str:
    return labels.local_time(datetime.fromisoformat(stamp), form) if stamp else ""


def ago(stamp: str | None) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds() if stamp else -1
    if not 0 <= seconds < 14 * 86_400:
        return when(stamp, "%Y-%m-%d")
    return next(
        (f"{seconds // size:.0f} {unit} ago" for size, unit in _AGES if seconds >= size), "just now"
    )


def short(number: float | None) -> str:
    number = number or 0
    return next(
        (f"{number / size:.3g}{unit}" for size, unit in _SIZES if number >= size * 0.9995),
        f"{number:.0f}",
    )


def duration(milliseconds: int | None) -> str:
    seconds = (milliseconds or 0) / 1000
    if milliseconds is None:
        return ""
    if seconds < 100:
        return f"{seconds:.1f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def used(tokens: dict[str, int] | None) -> int:
    return sum((tokens or {}).values())


def within(path: str, folder: str | None) -> str:
    return path.removeprefix(f"{folder}/") if folder else path


def hue(agent: str) -> str:
    own = agents.get(agent).hue
    shared = _SHARED_HUES[sum(agent.encode()) % len(_SHARED_HUES)]
    return f"hue-{shared if own is None else own}"
