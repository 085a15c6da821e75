"""The optional settings file."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from threadline.config import remote
from threadline.config.remote import Remote
from threadline.errors import ThreadlineError
from threadline.locations import ROOTS, plugins
from threadline.system import folder_names
from threadline.text import as_utf8


class Model(NamedTuple):
    """The endpoint for `loom --generate` and `pack --generate`."""

    url: str
    name: str
    api: str = "openai"
    key_variable: str = ""
    max_tokens: int = 4096


class Settings(NamedTuple):
    roots: tuple[tuple[str, Path], ...] = ()
    default_roots: bool = True
    exclude: tuple[str, ...] = ()
    no_context: tuple[str, ...] = ()
    idle_seconds: float = 1800
    parsers: int | None = None
    model: Model | None = None
    semantic_model: str = ""
    remote: Remote = Remote()


def load(path: Path) -> Settings:
    return from_text(path, read(path))


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


def from_text(path: Path, text: bytes) -> Settings:
    """A file is empty or absent for a moment while it is saved, so then what it last kept out stays
    out.
    """
    if is_blank(text):
        return _Checker(last_copy(path)).settings(limits_in(read(last_copy(path))))
    import tomllib

    try:
        table = _table(text)
    except UnicodeDecodeError:
        raise ThreadlineError(
            "bad_setting", f"{path} is not UTF-8 text.", "Save it as UTF-8."
        ) from None
    except tomllib.TOMLDecodeError as error:
        fix = "Correct that line. Put Windows paths in single quotes."
        raise ThreadlineError("bad_setting", f"{path} is not valid TOML: {error}.", fix) from None
    return _Checker(path).settings(table)


def is_blank(text: bytes) -> bool:
    return not text.removeprefix(b"\xef\xbb\xbf").strip()


def last_copy(path: Path) -> Path:
    """The settings that history was last collected by, if they kept anything out."""
    return path.with_name("last-config.toml")


def limits_in(text: bytes) -> dict[str, Any]:
    """The settings that keep history out of the archive or away from agents."""
    try:
        table = _table(text) if text else {}
    except ValueError:
        return {}
    limits = {key: table[key] for key in ("exclude", "no_context") if table.get(key)}
    if table.get("default_roots") is False:
        limits |= {key: table[key] for key in ("default_roots", "roots") if key in table}
    return limits


def _table(text: bytes) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(as_utf8(text).decode("utf-8-sig"))


class _Checker:
    def __init__(self, path: Path) -> None:
        self._path = path

    def settings(self, table: dict[str, Any]) -> Settings:
        self._known(table, Settings._fields)
        roots = table.get("roots", {})
        if not isinstance(roots, dict):
            raise self._bad(
                "roots", "must be a table", 'Write [roots], then claude = ["~/other-claude"].'
            )
        if not roots.keys() <= ROOTS.keys():
            self._known(roots, [*ROOTS, *plugins()], "roots.")
        idle = table.get("idle_seconds", Settings().idle_seconds)
        if type(idle) not in (int, float) or not idle >= 0:
            raise self._bad(
                "idle_seconds", "must be a number, 0 or more", "Write idle_seconds = 1800."
            )
        parsers = table.get("parsers")
        if parsers is not None and (type(parsers) is not int or not 1 <= parsers <= 64):
            raise self._bad("parsers", "must be a whole number from 1 to 64", "Write parsers = 2.")
        default_roots = table.get("default_roots", True)
        if not isinstance(default_roots, bool):
            raise self._bad(
                "default_roots", "must be true or false", "Write default_roots = false."
            )
        if not isinstance(semantic_model := table.get("semantic_model", ""), str):
            raise self._bad(
                "semantic_model", "must be a name or a folder", "Run `threadline semantic enable`."
            )
        return Settings(
            remote=self._remote(table.get("remote", {})),
            semantic_model=semantic_model,
            default_roots=default_roots,
            roots=tuple(
                (name, Path(root))
                for name in roots
                for root in self._paths(f"roots.{name}", roots[name])
            ),
            exclude=tuple(self._paths("exclude", table.get("exclude", []), globs=True)),
            no_context=tuple(self._paths("no_context", table.get("no_context", []), globs=True)),
            idle_seconds=idle,
            parsers=parsers,
            model=self._model(table["model"]) if "model" in table else None,
        )

    def _remote(self, table: object) -> Remote:
        if not (
            isinstance(table, dict) and all(isinstance(value, str) for value in table.values())
        ):
            raise self._bad(
                "remote", "must be a table of strings", 'Write [remote], then search = "HOST:7412".'
            )
        self._known(table, Remote._fields, "remote.")
        files = {
            key: self._paths(f"remote.{key}", table[key])[0]
            for key in ("token_file", "tls_ca")
            if key in table
        }
        return remote.chosen(table | files)

    def _model(self, table: object) -> Model:
        fix = 'Write [model], then url = "http://localhost:1234/v1" and name = "YOUR-MODEL".'
        if not (isinstance(table, dict) and {"url", "name"} <= table.keys()):
            raise self._bad("model", "must be a table with a url and a name", fix)
        self._known(table, Model._fields, "model.")
        model = Model(**table)
        for key, value in table.items():
            if type(value) is not Model.__annotations__[key] or (key == "max_tokens" and value < 1):
                raise self._bad(f"model.{key}", "has the wrong kind of value", fix)
        if model.api not in ("openai", "anthropic"):
            raise self._bad("model.api", "is not known", 'Write api = "openai" or "anthropic".')
        if not model.url.startswith(("http://", "https://")):
            raise self._bad("model.url", "is no http or https address", fix)
        return model

    def _known(self, table: dict[str, Any], names: Collection[str], prefix: str = "") -> None:
        for key in table:
            if key not in names:
                raise self._bad(
                    prefix + key, "is not a setting", f"Choose from: {', '.join(names)}."
                )

    def _paths(self, key: str, value: object, globs: bool = False) -> list[str]:
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
            raise self._bad(key, "must be a list of paths", f'Write {key} = ["~/some/folder"].')
        paths = []
        for item in values:
            if globs and folder_names.is_not_local(item):
                paths.append(item)
                continue
            path = Path.home() / item[2:] if item[:2] in ("~", "~/", "~\\") else Path(item)
            if not (path.is_absolute() or (globs and item.startswith("*"))):
                raise self._bad(key, f"holds the relative path {item!r}", "Start it with / or ~/.")
            paths.append(str(path))
            if globs and path.is_absolute():  # Agents record a folder with its links resolved.
                paths.append(os.path.realpath(path))
        return paths

    def _bad(self, key: str, fault: str, fix: str) -> ThreadlineError:
        return ThreadlineError("bad_setting", f"`{key}` in {self._path} {fault}.", fix)
