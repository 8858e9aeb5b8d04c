"""Tasks that resume, and tasks that are handed off."""

import time
from dataclasses import dataclass

from harness.ledger import text_of, unique
from harness.reply import Json
from soak.user import User
from soak.workload import Workload

STEPS = 6
#: A task is left alone for this long, so that most kills meet some.
REST = 5


@dataclass(frozen=True)
class Started:
    id: str
    account: str
    is_handed_off: bool
    at: float


class Tasks(Workload):
    period = 1.2

    def prepare(self) -> None:
        self.user = User(self.app, "worker", "works")
        self.open: list[Started] = []

    def step(self) -> None:
        self._start(is_handed_off=self.dice.random() < 0.3)
        self._collect()

    def settle(self) -> None:
        while self.open:
            time.sleep(self.period)
            self._collect()

    def _start(self, *, is_handed_off: bool) -> None:
        account = unique()
        tool = "hand_off_deposit" if is_handed_off else "deposit_steps"
        pace: Json = {} if is_handed_off else {"n": STEPS, "every_ms": 600}
        arguments = {"account": account, "idempotency_key": account, **pace}
        created = self.user.use(tool, arguments)
        # A hand-off that a drain cut short is answered as failed, and has left its key unused.
        if is_handed_off and created["status"] == "failed":
            created = self.user.use(tool, arguments)
        self.open.append(Started(created["taskId"], account, is_handed_off, time.monotonic()))

    def _collect(self) -> None:
        rested = time.monotonic() - REST
        self.open = [each for each in self.open if each.at > rested or not self._has_ended(each)]

    def _has_ended(self, task: Started) -> bool:
        if task.is_handed_off:
            self.user.use("finish_job", {"task_id": task.id, "text": task.account})
        found = self.user.ask("tasks/get", {"taskId": task.id})
        if found["status"] == "working":
            assert time.monotonic() < task.at + 60, f"a task never ended: {found}"
            return False
        assert found["status"] == "completed" and not found["result"].get("isError"), found
        held, expected = self.user.balance(task.account), 1 if task.is_handed_off else STEPS
        assert held == expected, f"a task wrote {held} times, not {expected}"
        if task.is_handed_off:
            assert text_of(found["result"]) == task.account, found
            self.counts["tasks handed off"] += 1
        else:
            self.counts["resumable tasks"] += 1
            self.counts["of which resumed"] += (
                found["result"]["structuredContent"]["resumed_at"] > 0
            )
        return True
