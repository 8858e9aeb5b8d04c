"""Runs the workloads side by side, and prints what they and the gauges found."""

import argparse
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from harness.postgres import Postgres
from soak.deployment import Deployment
from soak.deposits import Deposits
from soak.fairness import Fairness
from soak.gauges import Gauges, Trend
from soak.kills import Kills
from soak.routes import Routes
from soak.sessions import Sessions
from soak.sign_ins import SignIns
from soak.tasks import Tasks
from soak.toolsets import Toolsets
from soak.user import App
from soak.workload import Workload

KINDS: list[type[Workload]] = [
    Kills,
    Deposits,
    Tasks,
    SignIns,
    Toolsets,
    Sessions,
    Routes,
    Fairness,
]
SAMPLE_EVERY = 5
#: A record can take three minutes to expire and be swept, which must fit in the first third.
SHORTEST_JUDGED = 600


def soak(site: Deployment, seconds: int) -> bool:
    app = App(site.proxy.origin)
    workloads = [kind(site, app) for kind in KINDS]
    gauges, stop, started = Gauges(site), threading.Event(), time.monotonic()
    with ThreadPoolExecutor(len(workloads)) as pool:
        runs = [pool.submit(each.run, stop) for each in workloads]
        try:
            while time.monotonic() < started + seconds and not any(run.done() for run in runs):
                gauges.sample()
                wait(runs, SAMPLE_EVERY, FIRST_EXCEPTION)
        finally:
            lasted = time.monotonic() - started
            stop.set()

    print(f"In {lasted:.0f} s:")
    for workload in workloads:
        for name, count in workload.counts.items():
            print(f"{count:8} {name}")
    is_level = show(gauges.trends(), is_judged=lasted >= SHORTEST_JUDGED)
    errors = [error for run in runs if (error := run.exception())]
    for error in errors:
        traceback.print_exception(error)
    return is_level and not errors


def show(trends: list[Trend], *, is_judged: bool) -> bool:
    print(f"\n{'Mean of each third':32}{'first':>8}{'middle':>8}{'last':>8}")
    for trend in trends:
        means = "".join(f"{each:8.0f}" for each in trend.thirds)
        verdict = "  GROWS" if is_judged and not trend.is_level else ""
        print(f"{trend.name:18}{trend.unit:14}{means}{verdict}")
    if not is_judged:
        print(f"Growth is judged only in a run of {SHORTEST_JUDGED} s or more.")
    return not is_judged or all(trend.is_level for trend in trends)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/soak/run")
    parser.add_argument("seconds", type=int, nargs="?", default=900)
    seconds = parser.parse_args().seconds
    # The servers have process groups of their own, so only this process can end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, postgres = Path(tempfile.mkdtemp(prefix="soak-")), Postgres()
    try:
        site = Deployment(folder, postgres.start())
        try:
            site.launch()
            has_passed = soak(site, seconds)
        finally:
            site.close()
    finally:
        postgres.remove()
    if not has_passed:
        print(f"Failed. The servers' logs are in {folder}.")
        return 1
    shutil.rmtree(folder)
    print("Passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
