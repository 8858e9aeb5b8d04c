"""The instances, their database and their proxy."""

from pathlib import Path

from harness.ports import free_port
from harness.postgres import Postgres
from harness.servers import Servers

#: Long enough for work to outlast a kill and the 15 s of its lease.
RETENTION_MS = 60_000


class Deployment(Servers):
    """`steady` lives throughout, so that a leak can show. `victim` is killed again and again."""

    def __init__(self, root: Path, postgres: Postgres) -> None:
        super().__init__(root)
        self._postgres, self._database = postgres, postgres.create_database()

    def launch(self) -> None:
        port = free_port()
        settings: dict[str, object] = {
            "store": self._database,
            "resource": f"http://127.0.0.1:{port}/mcp",
            "state_key": "5a" * 32,
            "sign_in": True,
            "legacy": True,
            "allow_loopback": True,
            "retention_ms": RETENTION_MS,
            "event_retention_ms": 2 * RETENTION_MS,
        }
        self.steady, self.victim = (self.testbed(None, **settings) for _ in range(2))
        self.proxy = self.round_robin([self.steady, self.victim], port)
        # A testbed that has routes as tools has no other tools.
        document = Path(__file__).resolve().with_name("routes.yaml")
        self.routes = self.testbed(None, openapi=document, **settings)

    def create_database(self) -> str:
        return self._postgres.create_database()

    def rows(self, query: str) -> list[list[str]]:
        return [line.split("|") for line in self._postgres.sql(self._database, query).splitlines()]
