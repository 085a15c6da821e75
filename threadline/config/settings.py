"""The optional settings file."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from threadline import agents
from threadline.config import remote
from threadline.config.remote import Remote
from threadline.errors import ThreadlineError
from threadline.locations import plugins
from threadline.system import folder_names


class Model(NamedTuple):
    """The endpoint for `loom --generate` and `pack --generate`."""

    url: str
    name: str
    api: str = "openai"
    key_variable: str = ""
    max_tokens: int = 4096


class OwnPrice(NamedTuple):
    """Dollars for a million tokens, in place of a model's list price."""

    model: str
    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    hour_cache_write: float | None = None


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
    prices: tuple[OwnPrice, ...] = ()


def load(path: Path) -> Settings:
    return from_text(path, read(path))


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


def from_text(path: Path, text: bytes) -> Settings:
    """The settings in a file's text.

    A file is empty or absent for a moment while it is saved, so then what it last kept out stays
    out.
    """
    if is_blank(text):
        return _settings(last_copy(path), limits_in(read(last_copy(path))))
    import tomllib

    try:
        table = _table(text)
    except UnicodeDecodeError:
        raise ThreadlineError(
            "bad_setting", f"{path} is not UTF-8 text.", "Save it as UTF-8."
        ) from None
    except tomllib.TOMLDecodeError as error:
        fix = "Correct that line. Put Windows paths in single quotes."
        if "table declaration" in str(error):
            fix = 'Correct that line. Put a model\'s name in quotes, as in [prices."qwen3:8b"].'
        raise ThreadlineError("bad_setting", f"{path} is not valid TOML: {error}.", fix) from None
    return _settings(path, table)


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

    return tomllib.loads(text.decode("utf-8-sig"))


def _settings(path: Path, table: dict[str, Any]) -> Settings:
    if not table:
        return Settings(remote=remote.chosen({}))
    from msgspec.structs import asdict

    from threadline.config.settings_format import checked, not_a_setting

    file = checked(table, path)
    for name in file.roots:
        if not agents.is_scanned(name) and name not in plugins():
            raise not_a_setting(
                path, f"roots.{name}", (*filter(agents.is_scanned, agents.names()), *plugins())
            )
    for name, value in file.remote.items():
        if name not in Remote._fields:
            raise not_a_setting(path, f"remote.{name}", Remote._fields)
        if name in ("token_file", "tls_ca"):
            [file.remote[name]] = _paths(path, f"remote.{name}", value)
    return Settings(
        roots=tuple(
            (name, Path(root))
            for name, roots in file.roots.items()
            for root in _paths(path, f"roots.{name}", roots)
        ),
        default_roots=file.default_roots,
        exclude=tuple(_paths(path, "exclude", file.exclude, globs=True)),
        no_context=tuple(_paths(path, "no_context", file.no_context, globs=True)),
        idle_seconds=file.idle_seconds,
        parsers=file.parsers,
        model=Model(**asdict(file.model)) if file.model else None,
        semantic_model=file.semantic_model,
        remote=Remote() if file.local_only else remote.chosen(file.remote),
        prices=tuple(OwnPrice(name, **asdict(price)) for name, price in file.prices.items()),
    )


def _paths(file: Path, key: str, value: str | list[str], globs: bool = False) -> list[str]:
    """A setting's paths, made absolute."""
    items = [value] if isinstance(value, str) else value
    paths = []
    for item in items:
        if globs and folder_names.is_not_local(item):
            paths.append(item)
            continue
        path = Path.home() / item[2:] if item[:2] in ("~", "~/", "~\\") else Path(item)
        if not (path.is_absolute() or (globs and item.startswith("*"))):
            message = f"`{key}` in {file} holds the relative path {item!r}."
            raise ThreadlineError("bad_setting", message, "Start it with / or ~/.")
        paths.append(str(path))
        if globs and path.is_absolute():  # Agents record a folder with its links resolved.
            paths.append(os.path.realpath(path))
    return paths
