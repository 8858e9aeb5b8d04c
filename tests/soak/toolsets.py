"""Tenants who keep replacing a tool of the same name."""

import time

from harness.ledger import text_of
from soak.user import User
from soak.workload import Workload

TENANTS = 10
#: How long another instance may take to hear of a change.
SPREAD = 10


class Toolsets(Workload):
    period = 1

    def prepare(self) -> None:
        self.owners = [User(self.app, "owner", f"tenant-{n}") for n in range(TENANTS)]
        self.replies: dict[User, str] = {}
        for owner in self.owners:
            self._define(owner)

    def step(self) -> None:
        self._define(self.dice.choice(self.owners))
        self._expect_latest(self.dice.choice(self.owners))

    def settle(self) -> None:
        for owner in self.owners:
            self._expect_latest(owner)

    def _define(self, owner: User) -> None:
        self.counts["tools replaced"] += 1
        reply = f"{owner.tenant} {self.counts['tools replaced']}"
        assert text_of(owner.use("define", {"name": "own", "reply": reply})) == "Defined."
        self.replies[owner] = reply

    def _expect_latest(self, owner: User) -> None:
        deadline = time.monotonic() + SPREAD
        while (reply := text_of(owner.use("own"))) != self.replies[owner]:
            assert reply.split()[0] == owner.tenant, f"{owner.tenant} got the tool of {reply}"
            assert time.monotonic() < deadline, f"{reply} outlived {self.replies[owner]}"
            time.sleep(0.2)
