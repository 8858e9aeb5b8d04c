"""Costs at the usual size, and at ten times that."""

from contextlib import ExitStack

from cost import ECHOED, SMALL, Work, measure
from lab import Lab, Server
from streams import open_streams
from table import Table
from wire import Request, call, prose, read_until

USUAL, TENFOLD = "usual", "ten times"
#: The end of a subscription's first event.
ACK = b"\n\n"


def growth(lab: Lab) -> Table:
    table = Table("Growth", "µs of CPU", USUAL)
    small, large = lab.ours(fillers=97), lab.ours(fillers=997)
    targets = {
        name: (server, lab.request(server, "tools/call", SMALL))
        for name, server in [(USUAL, small), (TENFOLD, large)]
    }
    measure(lab, table, Work("A call, among 100 and 1,000 tools", targets, prose(50)))
    for column, server, tools in [(USUAL, small, 100), (TENFOLD, large, 1000)]:
        listing = {column: (server, lab.request(server, "tools/list", {}))}
        measure(lab, table, Work("`tools/list`, 100 and 1,000 tools", listing, tools))
    bodies(lab, table, "`echo`, 400 KB and 4 MB", small, "/mcp")
    bodies(lab, table, "The same on the floor", lab.floor({}), "/large")
    for column, streams in [(USUAL, 1000), (TENFOLD, 10_000)]:
        lab.stop_servers()
        updates(lab, table, column, streams)
    return table


def bodies(lab: Lab, table: Table, row: str, server: Server, path: str) -> None:
    for column, size in [(USUAL, 400_000), (TENFOLD, 4_000_000)]:
        request = lab.request(server, "tools/call", call("echo", text=prose(size)))
        for _ in range(lab.rounds):
            # Four connections, as 32 such uploads at once would pass a principal's budget.
            count, before = 400_000_000 // size, server.cpu_seconds()
            lab.pace([request.to(server.port, path)], count, ECHOED, connections=4)
            table.add(row, column, (server.cpu_seconds() - before) / count * 1e6)


def updates(lab: Lab, table: Table, column: str, streams: int) -> None:
    server = lab.ours(no_quotas=1, keep_alive_ms=3_600_000)
    with ExitStack() as stack:
        crowd = open_streams(stack, subscription(lab, server, "test://notes/all"), streams, ACK)
        few = open_streams(stack, subscription(lab, server, "test://notes/few"), 10, ACK)
        for row, uri, readers, count in [
            ("An update to all of 1,000 and 10,000 subscribers", "test://notes/all", crowd, 5),
            ("An update to 10 subscribers among those", "test://notes/few", few, 500),
        ]:
            touch = lab.request(server, "tools/call", call("touch", uri=uri))
            for _ in range(lab.rounds):
                before = server.cpu_seconds()
                for _ in range(count):
                    touch.fetch()
                    for reader in readers:
                        read_until(reader, uri.encode())
                table.add(row, column, (server.cpu_seconds() - before) / count * 1e6)


def subscription(lab: Lab, server: Server, uri: str) -> Request:
    params = {"notifications": {"resourceSubscriptions": [uri]}}
    return lab.request(server, "subscriptions/listen", params)


def endurance(lab: Lab) -> Table:
    table = Table("Memory over five million calls", "KiB resident")
    server = lab.ours(fillers=100)
    request = lab.request(server, "tools/call", SMALL)
    for batch in range(1, 51):
        lab.pace([request], 100_000, ECHOED)
        if batch in (1, 10, 30, 50):
            table.add("`echo`, 50 B", f"after {batch * 100_000:,}", server.resident_kib())
    return table
