"""Idempotent deposits, and their events in all three modes."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness.events import EVENT, Follower, Receiver, poll
from harness.ledger import deposit, unique
from harness.reply import Json
from soak.deployment import RETENTION_MS
from soak.retries import PATIENCE
from soak.user import User
from soak.workload import Workload

DEPOSITS_TO_AN_ACCOUNT = 40


class Deposits(Workload):
    """No two have the same amount, so an event names its deposit."""

    period = 0.5

    def prepare(self) -> None:
        self.user = User(self.app, "depositor", "bank")
        self.committed: dict[str, list[int]] = {}
        self.sent = 0
        self.of_all, self.of_each = Receiver(self.site), Receiver(self.site)
        cursor = poll(self.user)["cursor"]
        self.followers = {"poll": Follower(self.user, cursor, streams=False)}
        # Behind the proxy, a stream would soon settle on the instance that is never killed.
        for name, instance in ("steady", self.site.steady), ("victim", self.site.victim):
            reader = User(self.app, "reader", "bank", instance.url)
            self.followers[f"stream from {name}"] = Follower(reader, cursor, streams=True)

    def step(self) -> None:
        if self.sent % DEPOSITS_TO_AN_ACCOUNT == 0:
            self._open_account()
        self.sent += 1
        [mishap] = self.dice.choices(["none", "rollback", "twin", "slow"], [50, 10, 10, 30])
        call = deposit(self.sent, account=self.account, fail=mishap == "rollback")
        call["delay_ms"] = 250 if mishap == "slow" else 0
        copies = [call] * (2 if mishap == "twin" else 1)
        with ThreadPoolExecutor() as pool:
            for result in pool.map(lambda each: self.user.use("deposit", each), copies):
                assert bool(result.get("isError")) == call["fail"], result
        if not call["fail"]:
            self.committed[self.account].append(self.sent)
        self.counts["deposits rolled back" if call["fail"] else "deposits"] += 1

    def settle(self) -> None:
        for account, amounts in self.committed.items():
            held = self.user.balance(account)
            assert held == sum(amounts), f"{account} holds {held}, not {sum(amounts)}"
        for name, follower in self.followers.items():
            self._expect_every_event(name, follower.events.copy)
            follower.stop()
            assert follower.gaps == 0, f"{name} had a gap"
        self._expect_every_event("lasting webhook", self.of_all.messages)
        self._expect_every_event("brief webhooks", self.of_each.messages)

    def _open_account(self) -> None:
        """Its own webhook may fall to the victim, and is left to expire."""
        self.account = unique()
        self.committed[self.account] = []
        self._subscribe(self.of_all, {})
        self._subscribe(self.of_each, {"account": self.account})

    def _subscribe(self, receiver: Receiver, arguments: Json) -> None:
        delivery = {"mode": "webhook", "url": receiver.url, "secret": receiver.secret}
        params = {**EVENT, "arguments": arguments, "delivery": delivery, "ttlMs": 2 * RETENTION_MS}
        assert not self.user.ask("events/subscribe", params)["truncated"], "a webhook had a gap"

    def _expect_every_event(self, name: str, received: Callable[[], list[Json]]) -> None:
        expected = Counter((key, n) for key, amounts in self.committed.items() for n in amounts)
        deadline = time.monotonic() + PATIENCE
        while len(received()) < expected.total() and time.monotonic() < deadline:
            time.sleep(0.5)
        events = received()
        notices = [each for each in events if "type" in each]
        assert not notices, f"{name} had a gap or a bad signature: {notices}"
        seen = Counter((each["data"]["account"], each["data"]["amount"]) for each in events)
        assert seen == expected, f"{name} lost {expected - seen} and added {seen - expected}"
        self.counts[f"events by {name}"] = len(events)
