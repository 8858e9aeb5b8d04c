"""Principals of one issuer, at any number of testbeds."""

from harness.client import Client
from harness.issuer import Issuer
from harness.servers import Servers
from harness.site import CAPABILITIES
from harness.testbed import Testbed

RESOURCE = "http://localhost/mcp"


class Crowd:
    def __init__(self, servers: Servers, issuer: Issuer) -> None:
        self._servers, self._issuer = servers, issuer

    def settings(self) -> dict[str, object]:
        return {"issuer": self._issuer.url, "resource": RESOURCE, "state_key": "5a" * 32}

    def testbed(self, **settings: object) -> Testbed:
        return self._servers.testbed(None, **self.settings(), **settings)

    def token(self, subject: str) -> str:
        return self._issuer.token(RESOURCE, subject=subject)

    def client(self, testbed: Testbed, subject: str = "alice") -> Client:
        return Client(testbed.url, self.token(subject), capabilities=CAPABILITIES)
