"""A quiet caller's latency, alone and beside a caller who misbehaves, on two worker threads."""

import itertools
import uuid
from statistics import quantiles

from abusers import Abuse, abuses, abusing
from harness.postgres import Postgres
from lab import CORES, RESOURCE, Lab, Server
from table import Table
from wire import Request, call

#: The quiet caller's requests a second, which is half of its quota.
RATE = 100


def quiet_p99(lab: Lab, server: Server, abuse: Abuse, seconds: int) -> float:
    count = RATE * seconds
    calls = [
        call("deposit", account="quiet", amount=1, idempotency_key=uuid.uuid4().hex)
        if abuse.quiet_deposits
        else call("echo", text="quiet")
        for _ in range(count)
    ]
    requests = [lab.request(server, "tools/call", params) for params in calls]
    expected = "balance" if abuse.quiet_deposits else "quiet"
    return quantiles(lab.pace(requests, count, expected, RATE, connections=1), n=100)[98]


def fairness(lab: Lab) -> Table:
    table = Table("A quiet caller's p99", "µs", base="Alone")
    token = lab.issuer.token(RESOURCE, subject="abuser", lifetime=86400)
    postgres = Postgres(fsync=True)
    try:
        postgres.start()
        for (name, abuse), _ in itertools.product(abuses().items(), range(lab.rounds)):
            if not lab.wants(name):
                continue
            store = postgres.create_database() if abuse.on_postgres else ""
            lab.server_cores = ",".join(CORES[:2])
            server = lab.ours(store=store, state_key="5a" * 32, connections=1000)
            quiet_p99(lab, server, abuse, 1)
            table.add(name, "Alone", quiet_p99(lab, server, abuse, lab.seconds))
            with abusing(abuse, Request(server.port, "/mcp", token, "tools/call", {})):
                table.add(name, "Beside it", quiet_p99(lab, server, abuse, lab.seconds))
            lab.stop_servers()
    finally:
        postgres.remove()
    return table
