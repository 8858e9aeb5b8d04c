"""What a route costs as a tool, and what a document costs to build."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from cost import SMALL
from lab import Lab, Server
from table import Table
from wire import Request, call

TOOL, REST, ECHO, SUM = "route tool", "REST request", "`echo` call", "REST and `echo`"
TITLE = "The printer on the second floor is jammed again"
TICKET = {"id": 7, "title": TITLE, "status": "open"}


@dataclass(frozen=True)
class Rest(Request):
    """A plain request with no token. Its `method` is HTTP's, and its `params` are its body."""

    def encode(self) -> bytes:
        body = json.dumps(self.params, separators=(",", ":")) if self.params else ""
        head = [f"{self.method} {self.path} HTTP/1.1", f"Host: 127.0.0.1:{self.port}"]
        if body:
            head += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
        return "\r\n".join([*head, "", body]).encode()


def pairs(lab: Lab, server: Server) -> Iterator[tuple[str, Mapping[str, Request]]]:
    echo = lab.request(server, "tools/call", SMALL)
    body = {"title": TITLE, "status": "open"}
    for row, rest, tool in [
        (
            "`GET` with a path and a query",
            Rest(server.port, "/tickets/7?status=open", "", "GET", {}),
            replace(echo, params=call("get_ticket", id=7, status="open")),
        ),
        (
            "`PUT` with a JSON body",
            Rest(server.port, "/tickets/7", "", "PUT", body),
            replace(echo, params=call("put_ticket", id=7, **body)),
        ),
    ]:
        replies = [
            json.loads(rest.fetch()),
            json.loads(tool.fetch())["result"]["structuredContent"],
        ]
        if replies != [TICKET, TICKET]:
            raise RuntimeError(f"{row}: the replies are wrong: {replies}")
        yield row, {REST: rest, ECHO: echo, TOOL: tool}


def expected(column: str) -> str:
    return '"result"' if column == ECHO else TITLE


def add(table: Table, row: str, costs: Mapping[str, float]) -> None:
    for column, cost in {**costs, SUM: costs[REST] + costs[ECHO]}.items():
        table.add(row, column, cost)


def timed(lab: Lab, title: str, load: Callable[[str, Request], int]) -> Table:
    """`load` gives how many requests it sent. Times differ by the start, so each round has one."""
    table = Table(title, "µs", SUM)

    def cost(server: Server, column: str, request: Request) -> float:
        before = server.cpu_seconds()
        count = load(column, request)
        return (server.cpu_seconds() - before) / count * 1e6

    for _ in range(lab.rounds):
        server = lab.ours(tickets=1)
        for row, requests in pairs(lab, server):
            add(table, row, {column: cost(server, column, it) for column, it in requests.items()})
        lab.stop_servers()
    return table


def route_cpu(lab: Lab) -> Table:
    def load(_: str, request: Request) -> int:
        return lab.saturate(request, len(request.fetch()))

    return timed(lab, "A route as a tool: CPU time", load)


def route_paced(lab: Lab) -> Table:
    """At full load the three run at different rates, and so batch and wake differently."""
    rate = 10_000

    def load(column: str, request: Request) -> int:
        lab.pace([request], rate * lab.seconds, expected(column), rate)
        return rate * lab.seconds

    return timed(lab, f"A route as a tool: CPU time at {rate:,} requests a second", load)


def route_instructions(lab: Lab) -> Table:
    """The layout of the heap moves a count by up to 4%, so each round has a start of its own."""
    table = Table("A route as a tool: user-space instructions", "thousands", SUM)

    def cost(server: Server, column: str, request: Request) -> float:
        return lab.instructions(server, request, expected(column)) / 1000

    for _ in range(lab.rounds):
        server = lab.ours(tickets=1, counted=True)
        for row, requests in pairs(lab, server):
            add(table, row, {column: cost(server, column, it) for column, it in requests.items()})
        lab.stop_servers()
    return table


def documents(lab: Lab) -> Table:
    """Each figure is the server's whole start, from the exec until it answers."""
    table = Table("Starting with an OpenAPI document", "ms of CPU", "400 operations")
    for row, suffix in [("JSON", "json"), ("YAML", "yaml")]:
        for count in [400, 4000]:
            path = lab.servers.folder() / f"openapi.{suffix}"
            made = document(count)
            path.write_text(json.dumps(made) if suffix == "json" else yaml(made))
            for _ in range(lab.rounds):
                server = lab.ours(openapi=path)
                last = call(f"delete_thing{count // 4 - 1}", id=1)
                result = json.loads(lab.request(server, "tools/call", last).fetch())["result"]
                table.add(row, f"{count:,} operations", server.cpu_seconds() * 1000)
                if result.get("isError") or "cannot be a tool" in server.process.log():
                    raise RuntimeError(f"not every operation is a tool:\n{server.process.log()}")
                lab.stop_servers()
    return table


def yaml(value: object, indent: str = "") -> str:
    """Mappings in block style. Lists and scalars are written as JSON, which YAML includes."""
    if not isinstance(value, dict):
        return f" {json.dumps(value)}"
    inner = indent + "  "
    return "".join(f"\n{indent}{json.dumps(key)}:{yaml(it, inner)}" for key, it in value.items())


def document(operations: int) -> dict[str, object]:
    """Four operations for each model, which has 12 fields, refers to itself and shares another."""

    def ref(name: str) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/{name}"}

    def text(about: str) -> dict[str, object]:
        return {"type": "string", "maxLength": 200, "description": f"The {about}, as plain text."}

    address = {name: text(name) for name in ["street", "city", "country"]}
    schemas = {"Address": {"type": "object", "properties": address}}
    paths: dict[str, object] = {}
    filters = [{"name": name, "in": "query", "schema": text(name)} for name in ["q", "after"]]
    for name in (f"thing{number}" for number in range(operations // 4)):
        fields = {f"field{number}": text(f"field {number} of a {name}") for number in range(8)}
        fields["id"] = {"type": "integer", "readOnly": True}
        fields["state"] = {"type": "string", "enum": ["new", "done"], "nullable": True}
        fields["address"] = {"allOf": [ref("Address")], "nullable": True}
        fields["children"] = {"type": "array", "items": ref(name)}
        schemas[name] = {"type": "object", "properties": fields}
        content = {"application/json": {"schema": ref(name)}}
        body = {"requestBody": {"required": True, "content": content}}
        common = {"summary": f"Work on a {name}.", "responses": {"200": {"content": content}}}
        paths[f"/{name}"] = {
            "get": {"operationId": f"list_{name}", "parameters": filters, **common},
            "post": {"operationId": f"create_{name}", **body, **common},
        }
        paths[f"/{name}/{{id}}"] = {
            "parameters": [{"name": "id", "in": "path", "schema": {"type": "integer"}}],
            "put": {"operationId": f"replace_{name}", **body, **common},
            "delete": {"operationId": f"delete_{name}", **common},
        }
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}
