"""Clients of 2025-11-25: one session that lasts, and many that end or are abandoned."""

import itertools

from harness.client import tool_call
from harness.ledger import balance_in, deposit, unique
from harness.reply import Json
from harness.session import Session
from soak.retries import Interrupted, answered, persist
from soak.user import User
from soak.workload import Workload


class Sessions(Workload):
    period = 3

    def prepare(self) -> None:
        self.user = User(self.app, "veteran", "archive")
        self.lasting = self._start()
        self.account, self.ids = unique(), itertools.count(1)

    def step(self) -> None:
        brief = self._start()
        self.counts["sessions"] += 1
        for session in self.lasting, brief:
            call = tool_call("deposit", deposit(1, account=self.account), progress=True)
            held = balance_in(self._call(session, call))
            self.counts["deposits in sessions"] += 1
            expected = self.counts["deposits in sessions"]
            assert held == expected, f"{expected} deposits in sessions made {held}"
        # A streamed reply leaves a log to resume from.
        counted = self._call(brief, tool_call("count", {"n": 3, "every_ms": 50}, progress=True))
        assert not counted.get("isError"), counted
        if self.dice.random() < 0.5:
            persist(lambda: self._end(brief))

    def _start(self) -> Session:
        def attempt() -> Session:
            try:
                return Session(self.user.url, self.user.token())
            except KeyError as missing_header:
                raise Interrupted from missing_header

        return persist(attempt)

    def _call(self, session: Session, params: Json) -> Json:
        session.headers["Authorization"] = f"Bearer {self.user.token()}"
        return answered(
            lambda: session.post(
                self.user.url, id=next(self.ids), method="tools/call", params=params
            )
        )

    def _end(self, session: Session) -> None:
        with session.open("DELETE", self.user.url) as reply:
            reply.finish()
