"""A long reply in parts, over several instances and with the official clients."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import Client
from harness.scripts import run_node, run_python
from harness.session import Session

DOCUMENT = """
openapi: 3.0.3
paths:
  /reply:
    post:
      operationId: reply
      requestBody: {content: {application/json: {schema: {type: object}}}}
"""
ROWS = [{"id": number, "text": "é" * 100} for number in range(1000)]
ASKED = {"body": {"base64": base64.b64encode(json.dumps({"rows": ROWS}).encode()).decode()}}


@pytest.fixture
def start(servers, database):
    path = servers.folder() / "openapi.yaml"
    path.write_text(DOCUMENT)
    settings = {"openapi": path, "store": database, "state_key": "11" * 32}
    return lambda **more: servers.testbed(**settings, **more)


def rows_from(result, call):
    rows = json.loads(result["content"][0]["text"])["rows"]
    while more := result["_meta"].get("mcp-axum/more"):
        result = call(more)
        assert len(json.dumps(result, ensure_ascii=False).encode()) <= 32_000
        rows += json.loads(result["content"][0]["text"])["rows"]
    return rows


def test_parts_outlive_their_instance_and_are_their_callers_own(start):
    first, second = start(api_keys=True), start(api_keys=True)
    names = [f"user{number}" for number in range(4)]

    def client(instance, name):
        return Client(instance.url, headers={"X-Api-Key": name})

    def read(name, result):
        reader = client(second, name)
        return rows_from(result, lambda more: reader.request("tools/call", more).result)

    with ThreadPoolExecutor(len(names)) as pool:
        results = list(pool.map(lambda it: client(first, it).call("reply", ASKED).result, names))
        first.kill()
        assert list(pool.map(read, names, results)) == [ROWS] * len(names)
    stolen = client(second, "other").request("tools/call", results[0]["_meta"]["mcp-axum/more"])
    assert stolen.result["isError"]


def test_a_2025_client_reads_every_part(start):
    testbed = start(legacy=True)
    session = Session(testbed.url, "none")
    ids = iter(range(1, 1000))

    def call(params):
        return session.post(testbed.url, id=next(ids), method="tools/call", params=params).result

    assert rows_from(call({"name": "reply", "arguments": ASKED}), call) == ROWS


def test_a_write_is_a_success_while_the_store_is_down(start, postgres):
    testbed = start()
    postgres.kill()
    result = Client(testbed.url).call("reply", ASKED).result
    assert not result.get("isError") and "mcp-axum/more" not in result["_meta"]
    assert "could not be stored" in result["content"][-1]["text"]


CLIENTS = {
    ("typescript", "2026-07-28"): lambda *it: run_node("typescript_parts.mjs", *it),
    ("typescript", "2025-11-25"): lambda *it: run_node("typescript_parts.mjs", *it, "legacy"),
    ("python", "2026-07-28"): lambda *it: run_python("python_parts.py", *it),
    ("python", "2025-11-25"): lambda *it: run_python("python_parts.py", *it, mcp1=True),
}


@pytest.fixture(scope="module")
def tickets(module_servers):
    return module_servers.testbed(tickets=True, legacy=True)


@pytest.mark.parametrize(("client", "revision"), CLIENTS)
def test_an_official_client_reads_every_part_under_an_output_schema(tickets, client, revision):
    whole = Client(tickets.url).call("whole", {"size": 1}).result["structuredContent"]
    call = json.dumps({"name": "described", "arguments": {"size": 1}})
    seen = CLIENTS[client, revision](tickets.url, call)

    assert seen["revision"] == revision
    [tool] = [it for it in seen["tools"] if it["name"] == "described"]
    assert set(tool["outputSchema"]["properties"]) == {"comments", "total", "mcp-axum/more"}
    first = seen["results"][0]
    parts = [json.loads(result["content"][0]["text"]) for result in seen["results"]]
    assert first["structuredContent"] == {**parts[0], "mcp-axum/more": first["content"][1]["text"]}
    assert len(parts) > 30 and parts[0]["total"] == whole["total"]
    assert [comment for part in parts for comment in part["comments"]] == whole["comments"]
    for result in seen["results"]:
        assert len(json.dumps(result, separators=(",", ":"))) <= 32_000


def test_a_reply_of_10_mb_is_recorded_and_replayed(tickets):
    client, arguments = Client(tickets.url), {"size": 2, "idempotency_key": "k"}
    first, replay = (client.call("recorded", arguments).result for _ in range(2))
    assert replay["_meta"]["mcp-axum/replayed"] and replay["content"] == first["content"]
    second = client.request("tools/call", replay["_meta"]["mcp-axum/more"]).result
    assert second["_meta"]["mcp-axum/part"]["count"] > 300
