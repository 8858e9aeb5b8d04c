"""Idempotent writes a second, each in a transaction with its record."""

import itertools
import json
import time

from harness.postgres import Postgres
from lab import OURS, Lab, Server
from table import Table
from wire import Request, call

COUNT = 3000
ACCOUNTS = 100
#: It emits no event.
SILENT = "deposit_silently"


def writes(lab: Lab) -> Table:
    table = Table("Idempotent deposits", "a second")
    postgres = Postgres(fsync=True)
    try:
        postgres.start()
        for _ in range(lab.rounds):
            deposit(lab, table, "SQLite", f"sqlite://{lab.servers.folder()}/bench.db")
            deposit(lab, table, "PostgreSQL", postgres.create_database())
    finally:
        postgres.remove()
    return table


def write_floor(lab: Lab) -> Table:
    table = Table("New deposits on PostgreSQL, beside their SQL alone", "a second", "floor")
    postgres = Postgres(fsync=True)
    try:
        postgres.start()
        for _ in range(lab.rounds):
            for name, path in ("floor", "/floor/deposit"), (OURS, "/mcp"):
                url = postgres.create_database()
                server = lab.ours(store=url, floor_store=url, state_key="5a" * 32, no_quotas=1)
                requests = [it.to(server.port, path) for it in deposits(lab, server, SILENT)]
                started = time.monotonic()
                lab.pace(requests, COUNT, "balance")
                table.add("New keys", name, COUNT / (time.monotonic() - started))
                check_balance(lab, server)
                lab.stop_servers()
    finally:
        postgres.remove()
    return table


def plans(lab: Lab) -> Table:
    table = Table("Ten deposits on PostgreSQL", "µs", "Ten calls in turn")
    postgres, times = Postgres(fsync=True), 40
    steps = [{"account": str(n), "amount": 1} for n in range(10)]
    try:
        postgres.start()
        server = lab.ours(store=postgres.create_database(), state_key="5a" * 32, no_quotas=1)
        keys = map(str, itertools.count())
        planned = [{"tool": "deposit", "arguments": step} for step in steps]
        for _ in range(lab.rounds):
            calls = [call("deposit", **step, idempotency_key=next(keys)) for step in steps * times]
            whole = [
                call("run_plan", steps=planned, idempotency_key=next(keys)) for _ in range(times)
            ]
            for name, sent in ("Ten calls in turn", calls), ("One plan", whole):
                requests = [lab.request(server, "tools/call", params) for params in sent]
                started = time.monotonic()
                lab.pace(requests, len(sent), "balance", connections=1)
                table.add("With their events", name, (time.monotonic() - started) * 1e6 / times)
    finally:
        postgres.remove()
    return table


def deposits(lab: Lab, server: Server, tool: str) -> list[Request]:
    calls = (
        call(tool, account=str(n % ACCOUNTS), amount=1, idempotency_key=str(n))
        for n in range(COUNT)
    )
    return [lab.request(server, "tools/call", params) for params in calls]


def deposit(lab: Lab, table: Table, name: str, url: str) -> None:
    server = lab.ours(store=url, state_key="5a" * 32, no_quotas=1)
    requests = deposits(lab, server, SILENT)
    for row, expected in [("New keys", "balance"), ("Replays", "mcp-axum/replayed")]:
        started = time.monotonic()
        lab.pace(requests, COUNT, expected)
        table.add(row, name, COUNT / (time.monotonic() - started))
    check_balance(lab, server)
    lab.stop_servers()


def check_balance(lab: Lab, server: Server) -> None:
    reply = json.loads(lab.request(server, "tools/call", call("balance", account="0")).fetch())
    if reply["result"]["structuredContent"] != {"balance": COUNT // ACCOUNTS}:
        raise RuntimeError(f"the balance is wrong: {reply}")
