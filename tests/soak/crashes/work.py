"""What a careful client does, each time with accounts of its own, and what it was promised."""

import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable

from harness.events import EVENT, Receiver
from harness.ledger import deposit, is_replay, text_of
from harness.reply import Json
from soak.crashes.pair import Pair
from soak.workload import SEED

STEPS = 4
LINK = "mcp-axum/approval"
#: A lease, and the longest wait before a further run of a task.
PATIENCE = 120


class Work:
    """An account is named `KIND-NUMBER`, and each write adds 1 to it."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        #: By kind, the number of writes that each account must have.
        self.promised: defaultdict[str, Counter[str]] = defaultdict(Counter)
        #: The task of each account that has one.
        self.tasks: dict[str, str] = {}
        self.unfinished: list[str] = []
        #: The accounts whose approval was asked for again after it had been given.
        self.asked_again: list[str] = []
        self.replays: list[str] = []
        self.polled: list[Json] = []
        self.gaps = 0
        self._cursor: str | None = None
        self.poll()
        self.receiver = Receiver(pair)
        delivery = {"mode": "webhook", "url": self.receiver.url, "secret": self.receiver.secret}
        pair.user.ask("events/subscribe", {**EVENT, "delivery": delivery, "ttlMs": 86_400_000})

    def kinds(self) -> list[Callable[[int], None]]:
        return [self.write, self.plan, self.approve, self.start_task, self.hand_off]

    def write(self, number: int) -> None:
        account = f"write-{number}"
        self._commit("deposit", deposit(1, account=account, delay_ms=pause(account)))
        self.promised["write"][account] = 1

    def plan(self, number: int) -> None:
        """Its second step takes its amount from the first."""
        first, second = f"plan-{number}a", f"plan-{number}b"
        steps = [
            {"account": first, "amount": 1, "delay_ms": pause(first) // 2},
            {"account": second, "amount": {"$result": "/0/balance"}},
        ]
        plan = [{"tool": "deposit", "arguments": each} for each in steps]
        self._commit("run_plan", {"steps": plan, "idempotency_key": first})
        self.promised["plan"].update([first, second])

    def approve(self, number: int) -> None:
        account = f"approval-{number}"
        call = deposit(1, account=account, delay_ms=pause(account) // 4)
        link = self.pair.use("deposit_approved", call)["_meta"][LINK]
        [ticket] = re.findall(r'name="ticket" value="(.*?)"', self.pair.visit(link))
        assert "Approved" in self.pair.visit(link, {"ticket": ticket, "decision": "allow"})
        self.promised["approval"][account] = 1
        self._commit("deposit_approved", call)

    def start_task(self, number: int) -> None:
        account = f"task-{number}"
        call = {"account": account, "n": STEPS, "every_ms": 6 * pause(account)}
        started = self.pair.use("deposit_steps", call | {"idempotency_key": account})
        self.tasks[account], self.promised["task"][account] = started["taskId"], STEPS

    def hand_off(self, number: int) -> None:
        account = f"hand-off-{number}"
        self.promised["hand-off"][account] = 1
        if not self._try_hand_off(account):
            self.unfinished.append(account)

    def poll(self) -> None:
        while True:
            page = self.pair.user.ask("events/poll", {**EVENT, "cursor": self._cursor})
            self.polled += page["events"]
            self.gaps += page["truncated"]
            self._cursor = page["cursor"]
            if not page.get("hasMore"):
                return

    def settle(self) -> None:
        """Ends the hand-offs whose keys a dead instance held."""
        deadline = time.monotonic() + PATIENCE
        while self.unfinished and time.monotonic() < deadline:
            time.sleep(1)
            self.unfinished = [each for each in self.unfinished if not self._try_hand_off(each)]

    def outcome(self, account: str, deadline: float) -> Json | None:
        """The result of an account's task, if it ends as it should."""
        ask = {"taskId": self.tasks[account]}
        while (task := self.pair.user.ask("tasks/get", ask))["status"] == "working":
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)
        if task["status"] != "completed" or task["result"].get("isError"):
            print(f"The task of {account}: {task}")
            return None
        is_its_own = account.startswith("task") or text_of(task["result"]) == account
        return dict(task["result"]) if is_its_own else None

    def _commit(self, tool: str, arguments: Json) -> None:
        result = self.pair.use(tool, arguments)
        if LINK in result.get("_meta", {}):
            self.asked_again.append(arguments["account"])
            return
        assert not result.get("isError"), result
        if is_replay(result):
            self.replays.append(tool)

    def _try_hand_off(self, account: str) -> bool:
        """A worker finishes only a job that is in its queue. A try that died has used no key."""
        call = {"account": account, "delay_ms": pause(account), "idempotency_key": account}
        self.tasks[account] = self.pair.use("hand_off_deposit", call)["taskId"]
        if not self.pair.user.balance(account):
            return False
        self.pair.use("finish_job", {"task_id": self.tasks[account], "text": account})
        return True


def pause(account: str) -> int:
    """Milliseconds before a commit."""
    return random.Random(f"{SEED} {account}").randrange(40)
