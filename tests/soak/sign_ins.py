"""Grants, from consent to revocation."""

from collections import deque

from soak.retries import persist
from soak.user import User
from soak.workload import Workload

#: With the period, enough for each grant to live through a kill.
CONNECTED = 15


class SignIns(Workload):
    period = 2

    def prepare(self) -> None:
        self.connected: deque[User] = deque()

    def step(self) -> None:
        self.connected.append(User(self.app, "visitor", f"guests-{self.dice.randrange(3)}"))
        self.counts["sign-ins"] += 1
        self._refresh(self.dice.choice(self.connected))
        if len(self.connected) > CONNECTED:
            self._sign_out(self.connected.popleft())

    def settle(self) -> None:
        for user in self.connected:
            self._sign_out(user)

    def _refresh(self, user: User) -> None:
        user.refresh()
        who = user.use("whoami")["structuredContent"]
        assert (who["subject"], who["tenant"]) == ("visitor", user.tenant), who
        self.counts["refreshes"] += 1

    def _sign_out(self, user: User) -> None:
        self._refresh(user)
        persist(lambda: self.app.revoke(user.tokens))
        refused = persist(lambda: self.app.refresh(user.tokens))
        assert refused.json().get("error") == "invalid_grant", "a revoked grant still refreshes"
        user.close()
