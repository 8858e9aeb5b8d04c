"""What a tenant's toolset costs, and search among many tools."""

import json
from dataclasses import replace
from statistics import quantiles

from cost import ECHOED, SMALL, Work, measure
from inputs import Inputs
from lab import RESOURCE, Lab
from table import Table
from wire import call, prose

STATIC, CACHED = "static", "a tenant's"
OWN = {**SMALL, "name": "own_echo"}
#: `own_echo` makes it 50.
FILLERS = 49


def toolset_cpu(lab: Lab) -> Table:
    table = Table("A cached tenant's call: CPU time", "µs", STATIC)
    plain, resolved = lab.ours(fillers=FILLERS), lab.ours(fillers=0, tenant_fillers=FILLERS)
    targets = {
        STATIC: (plain, lab.request(plain, "tools/call", SMALL)),
        CACHED: (resolved, lab.request(resolved, "tools/call", OWN)),
    }
    measure(lab, table, Work("`echo`, 50 B", targets, prose(50)))
    return table


def toolset_memory(lab: Lab) -> Table:
    table = Table("Tenants of 50 tools, with the default bound of 512 MiB", "after")
    server = lab.ours(fillers=0, tenant_fillers=FILLERS)
    request, idle = lab.request(server, "tools/call", OWN), server.resident_kib()
    for batch in range(lab.rounds):
        tenants = range(batch * 500, batch * 500 + 500)
        tokens = [lab.issuer.token(RESOURCE, tenant=f"t{number}") for number in tenants]
        before = server.cpu_seconds()
        lab.pace((replace(request, token=it) for it in tokens), 500, ECHOED, connections=1)
        row = f"{tenants.stop:,} tenants"
        table.add(row, "MiB more resident", (server.resident_kib() - idle) / 1024)
        table.add(row, "ms of CPU for a first call", (server.cpu_seconds() - before) / 500 * 1000)
    return table


def build_time(lab: Lab) -> Table:
    """Each figure is the server's whole start, from the exec until it answers."""
    table = Table("Starting with many tools", "ms of CPU", "1,000 tools")
    for row, settings in [("In one router", {}), ("Added one by one", {"one_by_one": "1"})]:
        for count in [1000, 10_000]:
            for _ in range(lab.rounds):
                server = lab.ours(counted=False, fillers=count, **settings)
                last = call(f"search_{count - 1:04}", query="last")
                if b"last" not in lab.request(server, "tools/call", last).fetch():
                    raise RuntimeError("the last tool is missing")
                table.add(row, f"{count:,} tools", server.cpu_seconds() * 1000)
                lab.stop_servers()
    return table


def search(lab: Lab) -> Table:
    table, inputs = Table("Search, by the number of tools", "µs"), Inputs(lab.seed)
    for count in [500, 5000]:
        path = lab.servers.folder() / "tools.json"
        path.write_text(json.dumps(inputs.tools(count)))
        server = lab.ours(tools=path, no_quotas=1)
        queries = [f"Can you help me to {' '.join(inputs.words(12))}?" for _ in range(200)]
        asked = [lab.request(server, "tools/call", call("search_tools", query=q)) for q in queries]
        before = server.cpu_seconds()
        asked[0].fetch()
        row = f"{count:,}"
        table.add(row, "the first, which indexes", (server.cpu_seconds() - before) * 1e6)
        for _ in range(lab.rounds):
            percentiles = quantiles(lab.pace(asked, 400, "callWith", 200, connections=1), n=100)
            table.add(row, "p50", percentiles[49])
            table.add(row, "p99", percentiles[98])
    return table
