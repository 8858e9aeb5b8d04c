"""What one request costs the server."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import quantiles
from typing import Self

from lab import LOAD_CORE, OURS, PEERS, RESOURCE, SERVER_CORE, Lab, Server
from table import Table
from wire import Request, call, prose

FLOOR = "floor"
SMALL = call("echo", text=prose(50))
#: In the reply to every `echo`.
ECHOED = prose(20)


@dataclass(frozen=True)
class Work:
    name: str
    #: By the server's name.
    targets: Mapping[str, tuple[Server, Request]]
    #: The text of an `echo`, or the length of a list.
    expected: str | int

    def check(self, request: Request) -> int:
        """Fails unless the reply is the real result, and gives its size."""
        body = request.fetch()
        result = json.loads(body)["result"]
        found = len(result["tools"]) if "tools" in result else result["content"][0]["text"]
        if found != self.expected:
            raise RuntimeError(f"{self.name}: the reply is wrong: {body[:500]!r}")
        return len(body)

    def without(self, servers: Sequence[str]) -> Self:
        targets = {name: at for name, at in self.targets.items() if name not in servers}
        return replace(self, targets=targets)


def workloads(lab: Lab) -> Iterator[Work]:
    ours = lab.ours(fillers=100)
    servers = {OURS: ours} | {name: lab.peer(name, 100) for name in lab.peers}
    whole = lab.request(ours, "tools/list", {})
    half = replace(whole, token=lab.issuer.token(RESOURCE, scopes=["even"]))
    floor = lab.floor({"whole": whole.fetch(), "half": half.fetch()})

    def on(
        request: Request, floor_path: str, but: Sequence[str] = ()
    ) -> dict[str, tuple[Server, Request]]:
        others = {name: (at, request.to(at.port, "/mcp")) for name, at in servers.items()}
        on_floor = {FLOOR: (floor, request.to(floor.port, floor_path))}
        return on_floor | {name: target for name, target in others.items() if name not in but}

    def echo(tool: str, size: int) -> Request:
        return lab.request(ours, "tools/call", call(tool, text=prose(size)))

    yield Work("`echo`, 50 B", on(echo("echo", 50), "/echo"), prose(50))
    yield Work("`echo_later`, 50 B", on(echo("echo_later", 50), "/later"), prose(50))
    yield Work("`echo`, 256 KB", on(echo("echo", 256_000), "/echo"), prose(256_000))
    yield Work("`tools/list`, 103 tools", on(whole, "/list/whole"), 103)
    yield Work("`tools/list`, 53 of 103 by scope", on(half, "/list/half", PEERS), 53)


def measure(lab: Lab, table: Table, work: Work) -> None:
    for _ in range(lab.rounds):
        for name, (server, request) in work.targets.items():
            size, before = work.check(request), server.cpu_seconds()
            replies = lab.saturate(request, size)
            table.add(work.name, name, (server.cpu_seconds() - before) / replies * 1e6)


def cpu(lab: Lab) -> Table:
    table = Table("CPU time for each request", "µs", FLOOR)
    for work in workloads(lab):
        measure(lab, table, work)
    return table


def threads(lab: Lab) -> Table:
    """A lock that calls share costs more once two threads take it."""
    table = Table("CPU time for each request, with two worker threads", "µs", FLOOR)
    lab.server_cores = f"{SERVER_CORE},{LOAD_CORE}"
    for work in islice(workloads(lab), 2):
        measure(lab, table, work.without(PEERS))
    return table


def layers(lab: Lab) -> Table:
    table = Table("Each layer alone, in front of the floor", "thousands of instructions")
    server = lab.ours(fillers=100, counted=True)
    request = lab.request(server, "tools/call", SMALL)

    def cost(layer: str) -> float:
        return lab.instructions(server, request.to(server.port, f"/layer/{layer}"), ECHOED)

    bare = cost("none")
    for layer in ["origin", "bearer", "body_limit", "version", "cancel"]:
        table.add(f"`{layer}`", "added", (cost(layer) - bare) / 1000)
    return table


def latency(lab: Lab) -> Table:
    table, rate = Table("Latency of `echo` at 2,000 requests a second", "µs"), 2000
    work = next(workloads(lab))
    for _ in range(lab.rounds):
        for name, (_, request) in work.targets.items():
            percentiles = quantiles(lab.pace([request], rate * lab.seconds, ECHOED, rate), n=100)
            table.add("p50", name, percentiles[49])
            table.add("p99", name, percentiles[98])
    return table


def tokens(lab: Lab) -> Table:
    table, count = Table("A first-seen token beside a repeated one (RS256)", "µs of CPU"), 2000
    minted = [lab.issuer.token(RESOURCE, jti=str(n)) for n in range(count)]
    for _ in range(lab.rounds):
        server = lab.ours(fillers=100)
        request = lab.request(server, "tools/call", SMALL)
        lab.pace([request], count, ECHOED)
        for column in ["first seen", "repeated"]:
            before = server.cpu_seconds()
            lab.pace((replace(request, token=token) for token in minted), count, ECHOED)
            table.add("`echo`, 50 B", column, (server.cpu_seconds() - before) / count * 1e6)
        lab.stop_servers()
    return table
