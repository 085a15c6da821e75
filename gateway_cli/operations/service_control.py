"""Starts, stops and looks at the background services."""

from typing import Any

from gateway_cli.services import daemons
from gateway_cli.services.login import login_service
from gateway_cli.services.slots import SERVICES, Slot, local_services
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError


def start_services(data: DataDir) -> None:
    daemons.start(data, local_services(data))


def stop_services(data: DataDir) -> None:
    daemons.stop_all(data)
    login_service.pause(data)


def check_service(data: DataDir, service: str) -> None:
    """Raise unless a service answers. A parser needs its remote archive to answer."""
    name = "ingest" if service == "parser" else service
    states = service_states(data, name)
    states = [one for one in states if one["remote"] or service != "parser"]
    if not states or states[0]["state"] != "running":
        raise ThreadlineError("unreachable", f"The {name} service does not answer.", "See its log.")


def service_states(data: DataDir, only: str = "") -> list[dict[str, Any]]:
    """Each service's state. Those that run here come first."""

    far = settings.load(data.settings).remote
    names = [only] if only else SERVICES
    services: list[dict[str, Any]] = []
    for name in names:
        state, record = daemons.state(Slot(data, name))
        if record or name in local_services(data):
            details = {key: getattr(record, key, None) for key in ("pid", "address", "version")}
            services.append({"name": name, "state": state, **details, "remote": False})
    for name in names:
        if address := getattr(far, name):
            details = {"pid": None, "address": address, "version": None, "remote": True}
            services.append({"name": name, "state": daemons.remote_state(name, far), **details})
    return services
