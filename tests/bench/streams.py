"""What an open stream costs in memory."""

import socket
import time
from contextlib import ExitStack

from cost import FLOOR
from lab import OURS, Lab, Server
from table import Table
from wire import Request, call, read_until

STREAMS = 5000


def open_streams(
    stack: ExitStack, request: Request, count: int, marker: bytes | None
) -> list[socket.socket]:
    """Opens each stream and reads up to `marker`, if there is one to wait for."""
    connections = []
    for _ in range(count):
        connections.append(stack.enter_context(request.send()))
        if marker:
            read_until(connections[-1], marker)
        else:
            time.sleep(0.0005)
    return connections


def kib_each(server: Server, request: Request, marker: bytes | None) -> float:
    with ExitStack() as stack:
        open_streams(stack, request, 100, marker)
        before = server.resident_kib()
        connections = open_streams(stack, request, STREAMS, marker)
        # Past the time at which a silent call becomes a stream.
        time.sleep(1 if marker else 7)
        after = server.resident_kib()
        for connection in connections:
            require_still_open(connection)
    return (after - before) / STREAMS


def require_still_open(connection: socket.socket) -> None:
    connection.setblocking(False)
    try:
        received = connection.recv(65536)
    except BlockingIOError:
        return
    if not received or b'"error"' in received or b'"result"' in received:
        raise RuntimeError(f"a stream that should be open has ended: {received[:500]!r}")


def memory(lab: Lab) -> Table:
    table = Table(f"Memory for each of {STREAMS:,} open streams", "KiB")
    listen = {"notifications": {"toolsListChanged": True}}
    sleep = call("sleep", ms=120_000)

    def start(name: str) -> Server:
        lab.stop_servers()
        if name == FLOOR:
            return lab.floor({})
        return lab.ours(fillers=100) if name == OURS else lab.peer(name, 100)

    for name in [FLOOR, OURS, *lab.peers]:
        server = start(name)
        request = lab.request(server, "subscriptions/listen", listen)
        request = request.to(server.port, "/listen" if name == FLOOR else "/mcp")
        table.add("An idle subscription", name, kib_each(server, request, b"acknowledged"))
    for name in [OURS, *lab.peers]:
        server = start(name)
        request = lab.request(server, "tools/call", sleep)
        request = request.to(server.port, "/mcp" if name == OURS else "/sse")
        table.add("A sleeping SSE call", name, kib_each(server, request, None))
    return table
