"""Changes config.toml as a person would, keeping its comments and layout."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from gateway_cli.install import files
from threadline.config import settings, settings_guard
from threadline.config.data_dir import DataDir
from threadline.system import folder_names


@contextmanager
def editing(data: DataDir) -> Iterator[Any]:
    """The file is written only if the document has changed."""
    settings.load(data.settings)  # A bad file is reported as it is by every other command.
    before = files.read_bytes(data.settings)
    with files.blamed_on(data.settings):
        document = tomlkit.parse(files.decode(before))
    if settings.is_blank(before or b""):
        # These are still in force, and a file that said anything else would lift them.
        document.update(settings.limits_in(settings.read(settings.last_copy(data.settings))))
    unchanged = tomlkit.dumps(document)
    yield document
    if (text := tomlkit.dumps(document)) != unchanged:
        data.create()
        files.check_writable(data.settings)
        files.write(data.settings, files.encode(text, before))
        settings_guard.remember(data, files.encode(text, before))


def listed(document: Any, key: str) -> list[str]:
    value = document.get(key, [])
    if isinstance(value, str):
        return [str(value)]
    return [str(item) for item in value]


def add(document: Any, key: str, item: str) -> None:
    _as_list(document, key).append(item)


def remove(document: Any, key: str, items: list[str]) -> None:
    value = _as_list(document, key)
    for item in items:
        value.remove(item)
    if not value and "#" not in value.as_string() + value.trivia.comment:
        del document[key]


def expanded(item: str) -> str:
    """A listed folder or glob, as it is compared."""
    if item.startswith("*") or folder_names.is_not_local(item):
        return item
    return os.path.realpath(Path(item).expanduser())


def _as_list(document: Any, key: str) -> Any:
    if key not in document or isinstance(document[key], str):
        document[key] = listed(document, key)
    return document[key]
