"""Keeps a half-saved settings file from letting an excluded project in, which could not be taken
back.
"""

from contextlib import suppress
from time import sleep, time

from threadline.config import settings
from threadline.config.data_dir import DataDir, write_atomically
from threadline.config.settings import Settings

# An editor that writes in place has finished by then.
_SETTLED_SECONDS = 1.0


def load(data: DataDir) -> Settings:
    """The settings to collect history by. They are copied, for `settings.load` to fall back on."""
    text = settings.read(data.settings)
    last_text = settings.read(settings.last_copy(data.settings))
    if text != last_text and _changes_a_limit(text, last_text):
        text = _once_settled(data)
    chosen = settings.from_text(data.settings, text)
    if text != last_text and not settings.is_blank(text):
        remember(data, text)
    return chosen


def remember(data: DataDir, text: bytes) -> None:
    copy = settings.last_copy(data.settings)
    with suppress(OSError):  # A full disk must not stop a command that would free some of it.
        if settings.limits_in(text):
            write_atomically(copy, text)
        else:
            copy.unlink(missing_ok=True)


def _changes_a_limit(text: bytes, last_text: bytes) -> bool:
    if settings.is_blank(text):
        return False
    now = settings.limits_in(text)
    before = settings.limits_in(last_text)
    return any(now.get(key) != value for key, value in before.items())


def _once_settled(data: DataDir) -> bytes:
    with suppress(OSError):
        age = time() - data.settings.stat().st_mtime
        sleep(min(max(_SETTLED_SECONDS - age, 0), _SETTLED_SECONDS))
    return settings.read(data.settings)
