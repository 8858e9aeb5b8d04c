"""The requests whose cost has a target, as multiples of bare axum's cost for the same bytes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from cost import FLOOR
from harness.client import REVISION
from inputs import Inputs
from lab import OURS, Lab, Server
from table import Table
from wire import OLDER, Connection, Request, call, prose, require

ORIGIN = "https://app.example.com"
TOOLS = 103


@dataclass(frozen=True)
class Row:
    name: str
    target: float
    revision: str
    #: What `echo` is sent. With none, the request is `tools/list`.
    text: str | None
    setting: tuple[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    #: Where rmcp, which runs with no login, CORS or database, serves a request like it.
    peer: str | None = "/mcp"

    def ask(self, request: Request, connection: Connection) -> None:
        result = connection.result(request)
        if self.text is None:
            require(len(result["tools"]) == TOOLS, result)
        else:
            require(result["content"] == [{"type": "text", "text": self.text}], result)


def rows() -> list[Row]:
    # As JSON in ASCII, it is about 300 KB.
    escaped, plain = Inputs(1).text(138_000), prose(256_000)
    small = partial(Row, text=prose(50), peer=None)
    login, cors = {"X-Api-Key": "alice"}, {"Origin": ORIGIN}
    return [
        small("Small call, 2026, token", 1.5, REVISION, peer="/mcp"),
        small("Small call, 2026, login", 1.7, REVISION, setting=("api_keys", "1"), headers=login),
        small("Small call, 2026, CORS", 2.2, REVISION, setting=("origins", ORIGIN), headers=cors),
        small("Small call, 2025, session in memory", 2.0, OLDER, peer="/session"),
        small("Small call, 2025, session on SQLite", 2.2, OLDER, setting=("store", "sqlite")),
        small("Small call, 2025, session on PostgreSQL", 2.2, OLDER, setting=("store", "postgres")),
        small(
            "Small call, 2025, no session", 1.7, OLDER, setting=("sessionless", "1"), peer="/mcp"
        ),
        Row("List of 103 tools, 2026", 1.8, REVISION, None),
        Row("List of 103 tools, 2025", 2.2, OLDER, None),
        Row("300 KB with `\\u` escapes, 2026", 1.1, REVISION, escaped),
        Row("300 KB with `\\u` escapes, 2025", 1.2, OLDER, escaped),
        Row("256 KB of plain text, 2026", 0.6, REVISION, plain),
        Row("256 KB of plain text, 2025", 0.6, OLDER, plain),
    ]


def targets(lab: Lab) -> Table:
    table = Table("Requests with a target", "thousands of instructions", FLOOR)
    rmcp: Callable[[], Server] = cache(lambda: lab.peer("rmcp", 100, counted=True))

    @cache
    def ours(setting: tuple[str, str] | None) -> Server:
        settings = dict([setting] if setting else [])
        if "store" in settings:
            settings |= {"store": lab.database(settings["store"]), "state_key": "5a" * 32}
        return lab.ours(counted=True, fillers=100, legacy=1, **settings)

    for row in filter(lambda row: lab.wants(row.name), rows()):
        server = ours(row.setting)
        request = first_request(lab, server, row)
        lists = {"tools": request.fetch()} if row.text is None else {}
        floor = lab.floor(lists, counted=True)
        columns = {
            FLOOR: (floor, request.to(floor.port, "/list/tools" if lists else "/echo")),
            OURS: (server, request),
        }
        if row.peer and lab.peers:
            sent = replace(request.to(rmcp().port, row.peer), headers={})
            in_session = row.peer == "/session"
            columns["rmcp"] = rmcp(), sent.initialized(session=True) if in_session else sent
        for column, (at, sent) in columns.items():
            cost = lab.count(at, partial(row.ask, sent), label=f"{row.name} {column}")
            table.add(row.name, column, cost / 1000)
        table.note(row.name, "target", f"{row.target}×")
        floor.process.kill()
    return table


def first_request(lab: Lab, server: Server, row: Row) -> Request:
    """The row's request, after the handshake that it needs."""
    if row.text is None:
        request = lab.request(server, "tools/list", {})
    else:
        request = lab.request(server, "tools/call", call("echo", text=row.text))
    token = "" if "X-Api-Key" in row.headers else request.token
    request = replace(request, token=token, headers=row.headers)
    if row.revision == OLDER:
        request = request.initialized(session=row.setting != ("sessionless", "1"))
    with Connection(server.port) as connection:
        headers, body = connection.exchange(request)
    require(headers["Access-Control-Allow-Origin"] == row.headers.get("Origin"), headers.items())
    require("result" in json.loads(body), body)
    return request
