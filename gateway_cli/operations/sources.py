"""Where threadline looks for history, and what it found there."""

from collections.abc import Sequence
from typing import NamedTuple

from gateway_cli.operations.filters import provider_names
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.connection import Connection
from gateway_cli.system import desktop_apps
from threadline import locations
from threadline.config import delivery_status
from threadline.config.data_dir import DataDir
from threadline.v1.history_pb2 import Notice
from threadline.v1.search_pb2 import ListSourcesRequest, ListSourcesResponse


class Sources(NamedTuple):
    found: ListSourcesResponse
    unreadable_apps: Sequence[desktop_apps.App]
    data: DataDir
    remote_address: str

    @property
    def notices(self) -> Sequence[Notice]:
        return self.found.notices

    def as_json(self) -> Json:
        return {
            **plain(self.found),
            "unreadable_apps": [app._asdict() for app in self.unreadable_apps],
            "data_dir": str(self.data.path),
            "settings": str(self.data.settings),
        }


def list_sources(connection: Connection, providers: Sequence[str] | None = None) -> Sources:
    found = connection.search().ListSources(ListSourcesRequest(providers=provider_names(providers)))
    found.notices.extend(delivery_status.notices(connection.data, connection.remote))
    apps = [] if providers else desktop_apps.installed(locations.here())
    return Sources(found, apps, connection.data, connection.remote.search)
