"""Starts the processes that write one store."""

from dataclasses import dataclass
from typing import TypeVar

from harness.frozen import ORIGIN, Store
from harness.reply import Json
from harness.servers import Servers
from harness.testbed import Testbed

T = TypeVar("T", bound=Testbed)

#: In seconds. With their usual lifetimes, records then last 70 years.
AHEAD = 70 * 365 * 86_400
#: These are part of what is stored, so whoever opens the store needs the same.
SETTINGS: Json = {
    "sign_in": True,
    "scopes": "tools",
    "resource": f"{ORIGIN}/mcp",
    "state_key": "07" * 32,
    "allow_loopback": True,
    "activity": True,
    "legacy": True,
    "machine": "robot:secret",
}
#: It is in a webhook's URL and a client's id. The harness and the kernel hand out only higher ones.
FIXED_PORT = 11_973


@dataclass(frozen=True)
class Writer:
    servers: Servers
    store: Store
    #: Sets a process's clock ahead.
    env: dict[str, str]

    def start(self, kind: type[T], **settings: object) -> T:
        instance = kind(self.servers.folder(), None, **{"store": self.store.url} | settings)
        instance.env |= self.env
        return self.servers.start(instance)
