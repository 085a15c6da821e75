"""The keys and types that config.toml may hold. It is imported only when there is such a file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from threadline.errors import ThreadlineError

Paths = str | list[str]
Dollars = Annotated[float, Meta(ge=0, le=1e6)]


class ModelTable(Struct, forbid_unknown_fields=True):
    url: Annotated[str, Meta(pattern="^https?://")]
    name: str
    api: Literal["openai", "anthropic"] = "openai"
    key_variable: str = ""
    max_tokens: Annotated[int, Meta(ge=1)] = 4096


class PriceTable(Struct, forbid_unknown_fields=True):
    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    hour_cache_write: Dollars | None = None


class SettingsFile(Struct, forbid_unknown_fields=True):
    roots: dict[str, Paths] = {}
    default_roots: bool = True
    local_only: bool = False
    exclude: Paths = []
    no_context: Paths = []
    idle_seconds: Annotated[float, Meta(ge=0)] = 1800
    parsers: Annotated[int, Meta(ge=1, le=64)] | None = None
    model: ModelTable | None = None
    semantic_model: str = ""
    remote: dict[str, str] = {}
    prices: dict[str, PriceTable] = {}


_FIXES = {
    "roots": 'Write [roots], then claude = ["~/other-claude"].',
    "default_roots": "Write default_roots = false.",
    "local_only": "Write local_only = true.",
    "exclude": 'Write exclude = ["~/some/folder"].',
    "no_context": 'Write no_context = ["~/some/folder"].',
    "idle_seconds": "Write idle_seconds = 1800.",
    "parsers": "Write a whole number from 1 to 64, such as parsers = 2.",
    "model": 'Write [model], then url = "http://localhost:1234/v1" and name = "YOUR-MODEL".'
    ' `api` is "openai" or "anthropic".',
    "semantic_model": "Run `threadline semantic enable`.",
    "remote": 'Write [remote], then search = "HOST:7412".',
    "prices": 'Write [prices."MODEL"], with the quotes, then input = 1.25 and output = 10, in'
    " dollars for a million tokens. It may also have cache_read, cache_write and hour_cache_write.",
}


def checked(table: dict[str, Any], path: Path) -> SettingsFile:
    if isinstance(table.get("prices"), dict):
        table = table | {"prices": _prices(table["prices"], path)}
    try:
        return msgspec.convert(table, SettingsFile)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$.")
    key = re.split(r"[\[`]", place)[0]
    unknown = re.search(r"unknown field `(.*)`", fault)
    if unknown:
        known = (ModelTable if key else SettingsFile).__struct_fields__
        raise not_a_setting(path, f"{key}.{unknown[1]}".removeprefix("."), known)
    message = f"`{key}` in {path} is wrong. {fault}."
    raise ThreadlineError("bad_setting", message, _FIXES[key.partition(".")[0]])


def _prices(tables: dict[str, Any], path: Path, prefix: str = "") -> dict[str, PriceTable]:
    """Each model's price. Without quotes, TOML reads [prices.gpt-5.4] as a table 4 in gpt-5."""
    prices = {}
    for name, table in tables.items():
        model, own, inner = prefix + name, table, {}
        if isinstance(table, dict):
            inner = {key: value for key, value in table.items() if isinstance(value, dict)}
            own = {key: value for key, value in table.items() if key not in inner}
        if own or not inner:
            try:
                prices[model] = msgspec.convert(own, PriceTable)
            except msgspec.ValidationError as error:
                fault = str(error).replace("`$.", "`")
                message = f"The price of `{model}` in {path} is wrong. {fault}."
                raise ThreadlineError("bad_setting", message, _FIXES["prices"]) from None
        prices |= _prices(inner, path, f"{model}.")
    return prices


def not_a_setting(path: Path, key: str, known: tuple[str, ...]) -> ThreadlineError:
    message = f"`{key}` in {path} is not a setting."
    return ThreadlineError("bad_setting", message, f"Choose from: {', '.join(known)}.")
