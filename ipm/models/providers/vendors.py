"""The providers whose vendor has a client of its own. It carries every call to a cloud, and every batch."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ipm.models.providers.connection import Connection
from ipm.models.providers.served import ServedProvider
from ipm.models.providers.system import collector_paused

if TYPE_CHECKING:
    from ipm.models.providers.official import OfficialConnection

_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class VendorsProvider(ServedProvider):
    @abstractmethod
    def open_client(self, **options: Any) -> Any:
        """The SDK's async client, signed in. `options` are for its constructor."""

    @property
    def client_base(self) -> str:
        """The start of a URL that the client supplies itself."""
        return self.url

    def connect(self) -> Connection:
        return self.connect_officially() if self.endpoint.cloud else super().connect()

    def connect_officially(self) -> "OfficialConnection":
        with collector_paused():
            from ipm.models.providers.official import OfficialConnection

            return OfficialConnection(self.endpoint, self.config.connections, self.open_client, self.client_base)


def for_a_stranger(client: Any, omit: object, own: Mapping[str, str]) -> Any:
    """An SDK adds an account's headers from the environment, and only the vendor's own service may get those."""
    added = {name: omit for name in client.default_headers if name.lower() not in _PLAIN_HEADERS}
    spelt = {name.lower(): name for name in added}
    return client.with_options(default_headers=added | {spelt.get(name, name): value for name, value in own.items()})
