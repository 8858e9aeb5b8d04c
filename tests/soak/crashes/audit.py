"""Compares what was promised with the accounts, the tasks, the events and the log."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from harness.reply import Json
from harness.wait import wait_until
from soak.crashes.work import PATIENCE, Work

WRITES = {
    "write": "Idempotent writes",
    "plan": "Steps of plans",
    "approval": "Approved writes",
    "task": "Steps of resumable tasks",
    "hand-off": "Writes of hand-offs",
}


@dataclass(frozen=True)
class Tally:
    name: str
    promised: Counter[str]
    found: Counter[str]

    @property
    def lost(self) -> Counter[str]:
        return self.promised - self.found

    @property
    def doubled(self) -> Counter[str]:
        """With what was never promised."""
        return self.found - self.promised


def audit(work: Work, notes: Counter[str]) -> list[Tally]:
    """Adds to `notes` what is of interest, and no fault."""
    return [*tasks(work, notes), *writes(work), *events(work, notes), *log_entries(work)]


def tasks(work: Work, notes: Counter[str]) -> Iterator[Tally]:
    deadline = time.monotonic() + PATIENCE
    for kind, name in ("task", "Results of resumable tasks"), ("hand-off", "Results of hand-offs"):
        results = {account: work.outcome(account, deadline) for account in work.promised[kind]}
        ended = {account: result for account, result in results.items() if result}
        yield Tally(name, Counter(list(results)), Counter(list(ended)))
        notes["tasks that resumed from a checkpoint"] += sum(
            each.get("structuredContent", {}).get("resumed_at", 0) > 0 for each in ended.values()
        )


def writes(work: Work) -> Iterator[Tally]:
    rows = work.pair.rows("SELECT convert_from(name, 'UTF8'), balance FROM accounts")
    for kind, name in WRITES.items():
        held = {account: int(balance) for account, balance in rows if account.startswith(kind)}
        yield Tally(name, work.promised[kind], Counter(held))
    # One that is left could be spent again.
    left = work.pair.rows("SELECT key FROM mcp_axum_records WHERE key LIKE 'approval:%'")
    given = work.promised["approval"]
    spent = given - Counter(work.asked_again) + Counter(key for [key] in left)
    yield Tally("Approvals", given, spent)


def events(work: Work, notes: Counter[str]) -> Iterator[Tally]:
    promised = work.promised["write"] + work.promised["plan"] + work.promised["approval"]

    def have_arrived() -> bool:
        time.sleep(1)
        work.poll()
        return min(len(work.polled), len(work.receiver.messages())) >= promised.total()

    with suppress(TimeoutError):
        wait_until(have_arrived, "the events", PATIENCE)
    delivered = work.receiver.messages()
    notes["webhooks repeated with the same id"] = len(work.receiver.received()) - len(delivered)
    for name, seen in ("poll", work.polled + [{"type": "gap"}] * work.gaps), ("webhook", delivered):
        found = Counter(each.get("type") or each["data"]["account"] for each in seen)
        yield Tally(f"Events by {name}", promised, found)


def log_entries(work: Work) -> Iterator[Tally]:
    entries: list[Json] = []
    after: str | None = ""
    while after is not None:
        page = work.pair.life.instance.get(f"/admin/activity?limit=1000&after={after}").json()
        entries, after = entries + page["calls"], page["nextCursor"]
    done = [
        each
        for each in entries
        if each["outcome"] == "ok" and not (each["isReplay"] or each["isPreview"])
    ]
    promised = work.promised
    named = Counter(each["arguments"]["account"] for each in done if each["tool"] == "deposit")
    yield Tally("Log entries of writes and steps", promised["write"] + promised["plan"], named)
    # These name no account, so only their number can be compared.
    counted = Counter(f"{each['kind']} {each['tool']}" for each in done)
    for name, entry, count in (
        ("plans", "tool run_plan", len(promised["plan"]) // 2),
        ("approved writes", "tool deposit_approved", promised["approval"].total()),
        ("tasks' steps", "task_write deposit_steps", promised["task"].total()),
        ("hand-offs", "task_write hand_off_deposit", promised["hand-off"].total()),
    ):
        expected, found = Counter({entry: count}), Counter({entry: counted[entry]})
        yield Tally(f"Log entries of {name}", expected, found)
