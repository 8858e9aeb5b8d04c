"""The benchmark's abusers take turns, on PostgreSQL and on SQLite, beside a quiet caller."""

import itertools
import time

from abusers import abuses, abusing
from harness.crowd import Crowd
from harness.issuer import Issuer
from harness.ledger import balance_in, deposit, text_of, unique
from soak.workload import Workload
from wire import Request

SECONDS = 7
MOST_MEMORY = 400 << 20


class Fairness(Workload):
    """Its instances and databases are its own, since an abuser's use of them never levels off."""

    period = 15

    def prepare(self) -> None:
        self.issuer = Issuer()
        self.crowd = Crowd(self.site, self.issuer)
        stores = self.site.create_database(), f"sqlite://{self.site.folder()}/store.db"
        instances = [
            self.crowd.testbed(store=store, connections=1000, retention_ms=60_000)
            for store in stores
        ]
        self.turns = itertools.cycle(itertools.product(abuses().items(), instances))

    def step(self) -> None:
        (name, abuse), instance = next(self.turns)
        quiet, account = self.crowd.client(instance, "quiet"), unique()
        base = Request(instance.port, "/mcp", self.crowd.token(unique()), "tools/call", {})
        with abusing(abuse, base):
            deadline, made = time.monotonic() + SECONDS, 0
            while time.monotonic() < deadline:
                made += 1
                assert text_of(quiet.call("echo", {"text": name}).result) == name
                held = balance_in(quiet.call("deposit", deposit(1, account=account)).result)
                assert held == made, f"beside {name}, {made} deposits made {held}"
                time.sleep(0.1)
        self.counts[f"quiet deposits beside: {name}"] += made
        peak = instance.peak_memory()
        assert peak < MOST_MEMORY, f"after {name}, memory has peaked at {peak >> 20} MiB"

    def settle(self) -> None:
        self.issuer.stop()
