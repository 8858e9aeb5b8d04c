"""What each feature costs on each revision, with small and large inputs."""

import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from harness.reply import Json
from inputs import Inputs
from lab import Lab, Server
from table import Table
from wire import Connection, Request, call, require

NEW, SESSION, SESSIONLESS = "2026", "2025, session", "2025, no session"
#: Uses a feature once and checks the result. The request has the caller's token and revision.
Use = Callable[[Request, Connection], None]


def matrix(lab: Lab) -> Table:
    table, inputs = Table("Features by revision", "thousands of instructions"), Inputs(lab.seed)
    notes = {"small": inputs.text(200), "large": inputs.text(100_000)}
    path = lab.servers.folder() / "features.json"
    path.write_text(json.dumps({"tools": inputs.tools(500), "notes": notes}))

    @cache
    def start(sessionless: bool) -> Server:
        settings = {"legacy": 1, "sessionless": int(sessionless), "tenant_fillers": 49}
        return lab.ours(counted=True, fillers=0, features=path, **settings)

    for row, use in uses(inputs, notes):
        if not lab.wants(row):
            continue
        for column in NEW, SESSION, SESSIONLESS:
            server = start(column == SESSIONLESS)
            caller = replace(lab.request(server, "tools/call", {}), ascii=False)
            if column == NEW:
                # Only where it is used, since the other rows would pay for reading it.
                extensions: Json = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
                caller = replace(caller, capabilities=extensions if "Task" in row else {})
            else:
                caller = caller.initialized(session=column == SESSION)
            work = partial(use, caller)
            cost = lab.count(server, work, label=f"{row} {column}", connections=1)
            table.add(row, column, cost / 1000)
        for column, title in (SESSION, "session / 2026"), (SESSIONLESS, "no session / 2026"):
            table.note(row, title, f"{table.ratio(row, column, NEW):.2f}×")
    return table


def uses(inputs: Inputs, notes: Mapping[str, str]) -> Iterator[tuple[str, Use]]:
    for size, length, items, strings, steps, words, found in [
        ("small", 60, 1, 5, 3, 6, 5),
        ("large", 100_000, 200, 5000, 100, 60, 100),
    ]:
        text, order, tags = inputs.text(length), inputs.order(items), inputs.texts(strings, 24)
        features: dict[str, Use] = {
            "Text": partial(echo, "echo", text),
            "Typed arguments": partial(returns, call("check_order", **order), order),
            "Repaired arguments": partial(returns, call("check_order", **sloppy(order)), order),
            "Typed strings": partial(returns, call("typed", tags=tags), {"tags": tags}),
            "Route tool": partial(returns, call("put_order", id=7, **order), order),
            "Idempotent write": partial(write, order),
            "Progress": partial(progress, inputs.texts(steps, 60)),
            "Resource read": partial(read, size, notes[size]),
            "Prompt": partial(prompt, text),
            "Task": partial(task, order),
            "Search": partial(search, " ".join(inputs.words(words)), found),
            "Tenant's tool": partial(echo, "own_echo", text),
        }
        yield from ((f"{feature}, {size}", use) for feature, use in features.items())


def sloppy(order: Json) -> Json:
    """The order with the mistakes that models make, each of which has one repair."""

    def item(clean: Json) -> Json:
        wrong = {name: str(clean[name]) for name in ["quantity", "gift"]}
        wrong["state"] = clean["state"].replace("_", " ").title()
        kept = {name: clean[name] for name in ["title", "labels"]}
        return {**kept, **wrong, "unitPrice": clean["unit_price"]}

    return {"customer": json.dumps(order["customer"]), "items": list(map(item, order["items"]))}


def holds(result: Json, expected: Json) -> None:
    found = result.get("structuredContent", {})
    require(all(found.get(name) == value for name, value in expected.items()), result)


def returns(params: Json, expected: Json, caller: Request, connection: Connection) -> None:
    holds(connection.result(replace(caller, params=params)), expected)


def echo(tool: str, text: str, caller: Request, connection: Connection) -> None:
    result = connection.result(replace(caller, params=call(tool, text=text)))
    require(result["content"][0]["text"] == text, result)


def write(order: Json, caller: Request, connection: Connection) -> None:
    params = call("save_order", idempotency_key=str(uuid.uuid4()), **order)
    returns(params, order, caller, connection)


def progress(steps: list[str], caller: Request, connection: Connection) -> None:
    params = {**call("report", steps=steps), "_meta": {"progressToken": 1}}
    *reports, last = connection.messages(replace(caller, params=params))
    require([report["params"]["message"] for report in reports] == steps, reports)
    require(last["result"]["content"][0]["text"] == "Done.", last)


def read(name: str, text: str, caller: Request, connection: Connection) -> None:
    params = {"uri": f"bench://notes/{name}"}
    result = connection.result(replace(caller, method="resources/read", params=params))
    require(result["contents"][0]["text"] == text, result)


def prompt(text: str, caller: Request, connection: Connection) -> None:
    params = call("repeat", text=text)
    result = connection.result(replace(caller, method="prompts/get", params=params))
    require(result["messages"][0]["content"]["text"] == text, result)


def task(order: Json, caller: Request, connection: Connection) -> None:
    """A 2026 client polls for the result. An older client's call waits on the task."""
    result = connection.result(replace(caller, params=call("export_order", **order)))
    if caller.capabilities:
        poll = replace(caller, method="tasks/get", params={"taskId": result["taskId"]})
        while (state := connection.result(poll))["status"] == "working":
            pass
        result = state["result"]
    holds(result, order)


def search(query: str, limit: int, caller: Request, connection: Connection) -> None:
    params = call("search_tools", query=query, limit=limit)
    result = connection.result(replace(caller, params=params))
    require(len(result["structuredContent"]["tools"]) == limit, result)
