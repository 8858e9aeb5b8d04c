"""Starts some work, kills the instance in the middle of it, and at last counts what came of it."""

import argparse
import itertools
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from harness.paths import ROOT
from harness.postgres import Postgres
from soak.crashes.audit import Tally, audit
from soak.crashes.pair import Pair
from soak.crashes.work import Work
from soak.workload import SEED

#: Seconds from one kill to the next, at the least.
PERIOD = 0.33
KINDS_AT_ONCE = 3
#: No more is started while this many pieces of work are being retried.
MOST_OPEN = 12
OPEN_JOBS = "SELECT count(*) FROM mcp_axum_records WHERE key LIKE 'job:%'"


def keep_killing(work: Work, kills: int, notes: Counter[str]) -> None:
    """A kill counts only if it has cut off a request."""
    pair, dice, numbers = work.pair, random.Random(SEED), itertools.count()
    running: list[Future[None]] = []
    with ThreadPoolExecutor(2 * MOST_OPEN) as pool:
        polling = pool.submit(work.poll)
        while notes["kills that cut off a request"] < kills:
            due = time.monotonic() + PERIOD
            for ended in [each for each in running if each.done()]:
                running.remove(ended)
                ended.result()
            if len(running) < MOST_OPEN:
                kinds = dice.sample(work.kinds(), KINDS_AT_ONCE)
                running += [pool.submit(kind, next(numbers)) for kind in kinds]
            if polling.done():
                polling.result()
                polling = pool.submit(work.poll)
            pair.await_answers(dice.randint(0, 4))
            time.sleep(dice.uniform(0, 0.01))
            cut_off = pair.crash()
            notes["kills that cut off a request" if cut_off else "further kills"] += 1
            notes.update({f"requests cut off: {name}": n for name, n in cut_off.items()})
            time.sleep(max(0, due - time.monotonic()))
        notes["tasks unfinished at the last kill"] = int(pair.rows(OPEN_JOBS)[0][0])
        notes["webhooks delivered by the last kill"] = len(work.receiver.messages())
    for each in *running, polling:
        each.result()
    notes["commits whose answer was lost, and replayed"] = len(work.replays)


def show(tallies: list[Tally], notes: Counter[str]) -> bool:
    for name, count in sorted(notes.items()):
        print(f"{count:8} {name}")
    print(f"\n{'':34}{'promised':>9}{'lost':>9}{'doubled':>9}")
    for each in tallies:
        counts = each.promised, each.lost, each.doubled
        print(f"{each.name:34}" + "".join(f"{it.total():9}" for it in counts))
    faulty = [each for each in tallies if each.lost or each.doubled]
    for each in faulty:
        print(f"{each.name}: lost {list(each.lost)[:20]}, doubled {list(each.doubled)[:20]}")
    return not faulty


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/soak/kills")
    parser.add_argument("kills", type=int)
    parser.add_argument("--testbed", type=Path, default=ROOT / "target/release/testbed")
    arguments = parser.parse_args()
    if not arguments.testbed.is_file():
        parser.error(f"{arguments.testbed} is not built")
    # The servers have process groups of their own, so only this process can end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, postgres = Path(tempfile.mkdtemp(prefix="kills-")), Postgres()
    notes: Counter[str] = Counter()
    has_passed = False
    try:
        pair = Pair(folder, postgres.start(), arguments.testbed.resolve())
        try:
            pair.launch()
            work, started = Work(pair), time.monotonic()
            keep_killing(work, arguments.kills, notes)
            print(f"The kills took {time.monotonic() - started:.0f} s.", flush=True)
            work.settle()
            has_passed = show(audit(work, notes), notes)
        finally:
            pair.close()
    finally:
        if has_passed:
            postgres.remove()
            shutil.rmtree(folder)
        else:
            postgres.kill()
            print(f"Failed. The logs are in {folder}, and the database in {postgres.folder}.")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
