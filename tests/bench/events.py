"""What an emit adds to a deposit, how soon a stream has it, and what an empty poll costs."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median
from uuid import uuid4

from harness.postgres import Postgres
from lab import Lab, Server
from table import Table
from wire import Request, call, read_until

EVENT = {"name": "deposit.made"}
ACCOUNTS = 100
#: Adds events to the stream of the first, until there are `{count}`. Both databases take it.
FILL = """WITH RECURSIVE more(seq) AS (
        SELECT max(seq) + 1 FROM mcp_axum_events
        UNION ALL SELECT seq + 1 FROM more
        WHERE seq + 1 < {count} + (SELECT min(seq) FROM mcp_axum_events))
    INSERT INTO mcp_axum_events SELECT more.seq, stream, id, at_ms, data
    FROM more, (SELECT * FROM mcp_axum_events ORDER BY seq LIMIT 1) AS first;
    UPDATE mcp_axum_event_log SET head = (SELECT max(seq) FROM mcp_axum_events)"""


def events(lab: Lab) -> Table:
    table = Table("Events", "µs")
    postgres = Postgres(fsync=True)
    try:
        postgres.start()
        for _ in range(lab.rounds):
            for measure in emit, latency, empty_poll:
                for name, url in stores(lab, postgres):
                    for row, figure in measure(lab, url, postgres).items():
                        table.add(row, name, figure)
                    lab.stop_servers()
    finally:
        postgres.remove()
    return table


def stores(lab: Lab, postgres: Postgres) -> Iterator[tuple[str, str]]:
    yield "SQLite", f"sqlite://{lab.servers.folder()}/bench.db"
    yield "PostgreSQL", postgres.create_database()


def start(lab: Lab, url: str) -> Server:
    return lab.ours(store=url, state_key="5a" * 32, no_quotas=1)


def deposit(lab: Lab, server: Server, tool: str = "deposit", n: int = 0) -> Request:
    params = call(tool, account=str(n % ACCOUNTS), amount=1, idempotency_key=str(uuid4()))
    return lab.request(server, "tools/call", params)


def emit(lab: Lab, url: str, _: Postgres) -> dict[str, float]:
    """The time for each deposit at full load. The tools take turns, since the tables grow."""
    server, count = start(lab, url), 250 * lab.seconds
    spent = {"deposit_silently": 0.0, "deposit": 0.0}
    lab.pace([deposit(lab, server, n=n) for n in range(2 * ACCOUNTS)], 2 * ACCOUNTS, "balance")
    for tool in [*spent, *reversed(spent)]:
        requests = [deposit(lab, server, tool, n) for n in range(count)]
        # All are due at once, so the longest latency is the time that all took.
        spent[tool] += max(lab.pace(requests, count, "balance")) / (2 * count)
    without, with_event = spent.values()
    return {
        "A deposit with no event": without,
        "A deposit with an event": with_event,
        "What the event adds, in %": 100 * (with_event / without - 1),
    }


def latency(lab: Lab, url: str, _: Postgres) -> dict[str, float]:
    """From before the deposit is sent, so it includes the commit. PostgreSQL has two instances."""
    writer = start(lab, url)
    reader = start(lab, url) if url.startswith("postgres") else writer
    samples = []
    with lab.request(reader, "events/stream", EVENT).send() as stream:
        read_until(stream, b"events/active")
        for _n in range(25 * lab.seconds):
            time.sleep(0.02)
            request, started = deposit(lab, writer), time.monotonic()
            with request.send() as reply:
                read_until(stream, b"eventId")
                samples.append((time.monotonic() - started) * 1e6)
                read_until(reply, b"balance")
    return {"From a deposit's request to its event on a stream, median": median(samples)}


def empty_poll(lab: Lab, url: str, postgres: Postgres) -> dict[str, float]:
    server, figures = start(lab, url), {}
    poll = lab.request(server, "events/poll", EVENT)
    deposit(lab, server).fetch()
    poll.fetch()
    for count in 10_000, 100_000:
        if url.startswith("postgres"):
            postgres.sql(url, FILL.format(count=count))
        else:
            with closing(sqlite3.connect(url.removeprefix("sqlite://"))) as database:
                database.executescript(FILL.format(count=count))
        cursor = json.loads(poll.fetch())["result"]["cursor"]
        request = lab.request(server, "events/poll", {**EVENT, "cursor": cursor})
        times = lab.pace([request], 250 * lab.seconds, '"events":[]', rate=250, connections=1)
        figures[f"An empty poll with {count:,} events stored, median"] = median(times)
    return figures
