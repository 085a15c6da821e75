"""Where the services are when they are not on this machine, and how this machine is
known to them.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from threadline.errors import ThreadlineError

_HOST_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class Remote(NamedTuple):
    """The `[remote]` settings. The variable beside each in VARIABLES overrides it."""

    ingest: str = ""
    search: str = ""
    continuity: str = ""
    token_file: str = ""
    tls_ca: str = ""
    broker_url: str = ""
    host_id: str = ""
    host_name: str = ""

    @property
    def is_set(self) -> bool:
        return bool(self.ingest or self.search or self.continuity)

    def token(self) -> str:
        return secret("THREADLINE_TOKEN", self.token_file)


_SERVICES = ("ingest", "search", "continuity")
VARIABLES = {name: f"THREADLINE_{name.upper()}" for name in Remote._fields}
VARIABLES |= {name: f"THREADLINE_{name.upper()}_ADDRESS" for name in _SERVICES}


def chosen(table: Mapping[str, str]) -> Remote:
    remote = Remote(
        **{
            name: os.environ.get(variable) or table.get(name, "")
            for name, variable in VARIABLES.items()
        }
    )
    for name in _SERVICES:
        if (address := getattr(remote, name)) and not is_address(address):
            raise _bad(
                name, f"is {address!r}, which is no address", "Write HOST:PORT or unix:PATH."
            )
    if remote.broker_url and not remote.broker_url.startswith(("redis://", "rediss://", "unix://")):
        raise _bad(
            "broker_url", "is no Redis address", "Write redis://HOST:PORT/0, or rediss:// for TLS."
        )
    if remote.host_id and not is_host_id(remote.host_id):
        raise _bad(
            "host_id",
            "is not a plain name",
            "Use up to 64 letters, digits, dots, dashes and underscores.",
        )
    return remote


def is_host_id(text: str) -> bool:
    return bool(_HOST_ID.fullmatch(text))


def is_address(text: str) -> bool:
    match = re.fullmatch(r"unix:.+|(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})", text)
    return match is not None and int(match[1] or 0) < 65_536


def stays_here(address: str) -> bool:
    """Whether what is sent to this address never leaves the machine."""
    import ipaddress

    host = address.rpartition(":")[0].strip("[]")
    try:
        return (
            address.startswith("unix:")
            or host == "localhost"
            or ipaddress.ip_address(host).is_loopback
        )
    except ValueError:
        return False


def secret(variable: str, file: str = "") -> str:
    """A variable's value, or else the text of the file that VARIABLE_FILE, or `file`, names."""
    file = os.environ.get(f"{variable}_FILE") or file
    value = os.environ.get(variable) or (
        read(file, "token").decode("utf-8-sig", "replace") if file else ""
    )
    if (file and not value.strip()) or not all(
        re.fullmatch(r"[!-~]+", token) for token in value.split()
    ):
        message = (
            f"The token in {variable if os.environ.get(variable) else file} is empty or"
            " not plain ASCII."
        )
        raise ThreadlineError("bad_setting", message, "Make one with `openssl rand -hex 32`.")
    return value.strip()


def read(file: str, what: str) -> bytes:
    try:
        return Path(file).expanduser().read_bytes()
    except OSError as error:
        message = f"Cannot read the {what} in {file}: {error.strerror}."
        raise ThreadlineError(
            "bad_setting", message, "Check the path and its permissions."
        ) from None


def _bad(name: str, fault: str, fix: str) -> ThreadlineError:
    return ThreadlineError("bad_setting", f"`remote.{name}` (or {VARIABLES[name]}) {fault}.", fix)
