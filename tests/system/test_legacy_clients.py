"""The official 1.x clients, on one instance and through round-robin nginx over two."""

import json
from functools import partial

import pytest

from harness.client import Client
from harness.scripts import run_node, run_python

CLIENTS = {
    "typescript": partial(run_node, "typescript_legacy.mjs", timeout=90),
    "python": partial(run_python, "python_legacy.py", mcp1=True, timeout=90),
}


@pytest.fixture(scope="module", params=["one instance", "round robin"])
def server(request, module_servers, issuer, sites):
    if request.param == "one instance":
        return module_servers.testbed(issuer=issuer.url, legacy=True, keep_alive_ms=100)
    return sites("postgres", legacy=True, keep_alive_ms=100).proxy


@pytest.mark.parametrize(("path", "revision"), [("/mcp", "2025-11-25"), ("/sse", "2024-11-05")])
@pytest.mark.parametrize("client", CLIENTS)
def test_an_older_client_works(server, issuer, client, path, revision):
    token = issuer.token(server.url, subject="ada", tenant="analytical")
    seen = CLIENTS[client](server.origin + path, token)

    assert seen["revision"] == revision
    listed = Client(server.url, token).request("tools/list").result["tools"]
    assert seen["names"] == [tool["name"] for tool in listed]
    assert structured(seen["whoami"]) == {"subject": "ada", "tenant": "analytical"}
    assert structured(seen["numbers"]) == [1, 2, 3]
    assert structured(seen["steps"]) == {"steps": 3, "resumed_at": 0}

    # The script breaks this stream where the transport can resume one.
    assert seen["resumptions"] == (1 if path == "/mcp" else 0)
    assert not seen["count"].get("isError")
    # A client may settle the call before it handles a report that came with the result.
    assert seen["progress"] in ([1, 2, 3, 4], [1, 2, 3, 4, 5])

    [question] = seen["questions"]
    assert "lamp" in question["message"]
    assert seen["confirm"]["content"][0]["text"] == "Confirmed lamp."
    assert seen["updated"] == "test://notes/7"


def structured(result):
    return json.loads(result["content"][0]["text"])
