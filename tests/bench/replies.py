"""What it costs to shape a route's reply, to cut it, and to read its parts."""

from lab import Lab
from table import Table
from wire import Connection, call, require

COST, BASE = "the call", "compared with"
KB_10, MB_1, MB_10 = range(3)


def replies(lab: Lab) -> Table:
    """Each figure is all that the server does for the call, the search for credentials too."""
    table = Table("Long replies: user-space instructions", "thousands", BASE)
    server = lab.ours(tickets=1, counted=True)

    def cost(tool: str, marker: str, **arguments: object) -> float:
        request = lab.request(server, "tools/call", call(tool, **arguments))
        return lab.count(
            server,
            lambda it: require(marker in it.result(request)["content"][-1]["text"], tool),
            connections=1,
        )

    def all_parts(size: int) -> float:
        with Connection(server.port) as connection:
            # The first call makes the list.
            request = lab.request(server, "tools/call", call("comments", size=size))
            connection.result(request)
            server.dump()
            result = connection.result(request)
            while more := result["_meta"].get("mcp-axum/more"):
                result = connection.result(lab.request(server, "tools/call", more))
            require("Nothing follows" in result["content"][-1]["text"], result)
        return server.dump()[0]

    parse = cost("parse", "true")
    for row, ours, base in [
        (
            "10 KB, with the budget and without",
            cost("comments", "total", size=KB_10),
            cost("whole", "total", size=KB_10),
        ),
        ("1 MB whole, and one `Value` parse", cost("whole", "total", size=MB_1), parse),
        ("1 MB with `pick`, and the same", cost("picked", "Ada", size=MB_1), parse),
        ("1 MB with `omit`, and the same", cost("omitted", "Ada", size=MB_1), parse),
        ("1 MB cut and stored, and the same", cost("comments", "read_more", size=MB_1), parse),
        ("All parts of 10 MB, and of 1 MB", all_parts(MB_10), all_parts(MB_1)),
    ]:
        table.add(row, COST, ours / 1000)
        table.add(row, BASE, base / 1000)
    return table
