"""What the activity log, switches and tenant limits cost a call, and reading a large log."""

import json
import time
import urllib.request
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import median

from cost import ECHOED, SMALL
from lab import RESOURCE, Lab, Server
from table import Table
from targets import Row, first_request, rows
from wire import Connection, Request, require

CALLS = 2000
#: By then the last batch and the sums for the charts are written.
SETTLE_SECONDS = 7
SIZES = (100_000, 1_000_000)
CALLERS = 200


def admin(server: Server, path: str, method: str = "GET") -> bytes:
    request = urllib.request.Request(f"http://127.0.0.1:{server.port}/admin/{path}", method=method)
    with urllib.request.urlopen(request, timeout=60) as reply:
        return bytes(reply.read())


def stored(lab: Lab, store: str) -> dict[str, object]:
    return {"store": lab.database(store), "state_key": "5a" * 32}


def with_its_batches(server: Server, row: Row, request: Request) -> float:
    """The instructions of one call, with all that the server does for it afterwards."""

    def send(times: int) -> None:
        with Connection(server.port) as connection:
            for _ in range(times):
                row.ask(request, connection)

    for calls in (200, CALLS):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(send, [calls // 4] * 4))
        time.sleep(SETTLE_SECONDS)
        total, _ = server.dump()
    return total / CALLS


def activity_cost(lab: Lab) -> Table:
    table = Table("A small read with the activity log", "thousands of instructions", "no log")
    by_name = {row.name: row for row in rows()}
    for name, store in [
        ("2026, token", "sqlite"),
        ("2026, token", "postgres"),
        ("2026, login", "postgres"),
        ("2025, session in memory", "postgres"),
    ]:
        row = by_name[f"Small call, {name}"]
        label = f"{name.removesuffix(' in memory')}, {store}"
        for column, activity in [("no log", 0), ("log", 1)] * lab.wants(label):
            settings = dict([row.setting] if row.setting else []) | stored(lab, store)
            server = lab.ours(counted=True, fillers=100, legacy=1, activity=activity, **settings)
            cost = with_its_batches(server, row, first_request(lab, server, row))
            if activity:
                require(json.loads(admin(server, "summary"))["calls"] > CALLS, "calls are missing")
            table.add(label, column, cost / 1000)
            lab.stop_servers()
    return table


def switch_cost(lab: Lab) -> Table:
    table = Table("Switches and tenant limits", "thousands of instructions", "without")
    calls = [
        f"Small call, {it}" for it in ["2026, token", "2026, login", "2025, session in memory"]
    ]
    wanted = [row for row in rows() if row.name in (*calls, "List of 103 tools, 2026")]
    columns: dict[str, dict[str, object]] = {
        "without": {},
        "none off": {"switches": 1},
        "200 off for others": {"switches": 1},
        "tenant limits": {"tenant_rate": "1000000,1000000", "tenant_calls": 1000},
    }
    for (column, settings), row in product(columns.items(), wanted):
        login = dict([row.setting] if row.setting else [])
        server = lab.ours(counted=True, fillers=100, legacy=1, **login, **settings)
        for number in range(100 if "200" in column else 0):
            admin(server, f"clients/client-{number}/off", "POST")
            admin(server, f"tools/echo/off?tenant=tenant-{number}", "POST")
        ask = partial(row.ask, first_request(lab, server, row))
        table.add(row.name, column, median(lab.count(server, ask) for _ in range(3)) / 1000)
        lab.stop_servers()
    return table


def activity_reads(lab: Lab) -> Table:
    """The log has 200 callers in 20 tenants. One more called 100 times, before all of them."""
    table = Table("Reading the activity log", "ms", f"{SIZES[0]:,} entries")
    for store in filter(lab.wants, ["sqlite", "postgres"]):
        settings = {"fillers": 0, "activity": 1, "activity_share": 10**9, **stored(lab, store)}
        server = lab.ours(counted=False, **settings)
        echo = lab.request(server, "tools/call", SMALL)

        def call_of(subject: str, tenant: str, echo: Request = echo) -> Request:
            token = lab.issuer.token(RESOURCE, subject=subject, tenant=tenant, lifetime=86400)
            return replace(echo, token=token)

        lab.pace([call_of("early", "early")], 100, ECHOED)
        crowd = [call_of(f"user-{at}", f"tenant-{at % 20}") for at in range(CALLERS)]
        logged = 0
        for size in SIZES:
            started = time.time()
            # A rate at which no entry is lost to a gap.
            lab.pace(crowd, size - logged, ECHOED, rate=10_000)
            logged, middle = size, int((started + time.time()) * 500)
            time.sleep(SETTLE_SECONDS)
            require(json.loads(admin(server, "summary"))["calls"] == size + 100, "a wrong sum")
            reads: Mapping[str, str] = {
                "The latest 100": "activity",
                "100 from the middle": f"activity?until_ms={middle}",
                "One caller's and tool's": "activity?subject=user-7&tool=echo",
                "The oldest caller's": "activity?subject=early",
                "The charts": "summary",
            }
            for name, path in reads.items():
                for _ in range(3 * lab.rounds):
                    began = time.perf_counter()
                    reply = json.loads(admin(server, path))
                    elapsed = time.perf_counter() - began
                    require(path == "summary" or len(reply["calls"]) == 100, reply)
                    table.add(f"{name}, {store}", f"{size:,} entries", elapsed * 1000)
        lab.stop_servers()
    return table
