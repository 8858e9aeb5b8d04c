"""What finding work and listing tasks cost as the store fills, and how soon a task resumes."""

import json
import sqlite3
import time
from collections.abc import Callable

from httpx import Client as Http

from harness.client import Client
from harness.ledger import await_task, start_task
from harness.postgres import Postgres
from harness.site import CAPABILITIES
from harness.wait import wait_until
from lab import RESOURCE, Lab, Server
from table import Table

Sql = Callable[[str], object]
LISTS = {
    "A page of 100 tasks": "",
    "A page of one tenant's": "&tenant=acme",
    "All that are working": "&status=working",
}
#: Copies each record of a finished task under new ids, which is quicker than running so many.
COPY = """INSERT INTO mcp_axum_records (key, value, version, expires_at_ms)
    WITH RECURSIVE
        originals AS MATERIALIZED (SELECT * FROM mcp_axum_records WHERE key LIKE '%{task}'),
        copies(n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM copies WHERE n < {last})
    SELECT replace(key, '{task}', '{owner}' || CAST(100000000 + n AS TEXT) || '{rest}'),
        value, version, expires_at_ms
    FROM originals, copies"""


def tasks(lab: Lab) -> Table:
    table, postgres = Table("Tasks", "ms"), Postgres()
    try:
        url = postgres.start().create_database()
        measure(lab, table, "PostgreSQL", url, lambda sql: postgres.sql(url, sql))
    finally:
        lab.stop_servers()
        postgres.remove()
    file = lab.servers.folder() / "bench.db"
    measure(
        lab,
        table,
        "SQLite",
        f"sqlite://{file}",
        lambda sql: sqlite3.connect(file, 30).executescript(sql),
    )
    return table


def measure(lab: Lab, table: Table, store: str, url: str, run: Sql) -> None:
    def start() -> Server:
        return lab.ours(store=url, state_key="5a" * 32)

    survivor = start()
    task = start_task(client_of(lab, survivor), "steps", {"n": 0})
    await_task(client_of(lab, survivor), task)
    for first, last in (1, 10_000), (10_001, 100_000):
        column = f"{store}, {last:,} tasks"
        run(COPY.format(first=first, last=last, task=task, owner=task[:-10], rest="f"))
        run("ANALYZE")
        for row, query in LISTS.items():
            listing(
                lab,
                table,
                row,
                column,
                f"http://127.0.0.1:{survivor.port}/admin/tasks?limit=100{query}",
            )
        for row, ending in ("From a SIGTERM to the next run", "stop"), ("From a kill", "kill"):
            for _ in range(3):
                table.add(row, column, resumption(lab, start(), survivor, ending))


def client_of(lab: Lab, server: Server) -> Client:
    url = f"http://127.0.0.1:{server.port}/mcp"
    return Client(
        url, lab.issuer.token(RESOURCE, subject=str(server.port)), capabilities=CAPABILITIES
    )


def listing(lab: Lab, table: Table, row: str, column: str, url: str) -> None:
    with Http(trust_env=False) as http:
        for _ in range(lab.rounds):
            started = time.monotonic()
            pages = [http.get(url).raise_for_status().content for _ in range(10)]
            table.add(row, column, (time.monotonic() - started) * 100)
            if len(json.loads(pages[0])["tasks"]) != (0 if "working" in url else 100):
                raise RuntimeError(f"{url} gave {pages[0][:500]!r}")


def resumption(lab: Lab, doomed: Server, survivor: Server, ending: str) -> float:
    def resumed() -> list[str]:
        with Http(trust_env=False) as http:
            lines = http.get(f"http://127.0.0.1:{survivor.port}/metrics").text.splitlines()
        return [line for line in lines if line.startswith("mcp_server_tasks_resumed")]

    before = resumed()
    task = start_task(client_of(lab, doomed), "steps", {"n": 1, "every_ms": 600_000})
    started = time.monotonic()
    getattr(doomed.process, ending)()
    wait_until(lambda: resumed() != before, "the task to resume")
    elapsed = time.monotonic() - started
    owner = client_of(lab, doomed)
    owner.url = f"http://127.0.0.1:{survivor.port}/mcp"
    owner.request("tasks/cancel", {"taskId": task})
    return elapsed * 1000
