"""The official 1.x clients, through round-robin nginx over two instances that share nothing."""

from functools import partial

import pytest

from harness.scripts import run_node, run_python

CLIENTS = {
    "typescript": partial(run_node, "typescript_sessionless.mjs", timeout=90),
    "python": partial(run_python, "python_sessionless.py", mcp1=True, timeout=90),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_an_older_client_needs_no_session(servers, client):
    instances = [servers.testbed(legacy=True, sessionless=True) for _ in range(2)]
    proxy = servers.round_robin(instances)

    seen = CLIENTS[client](proxy.url)

    assert seen["session"] is None
    assert "typed" in seen["names"]
    typed = seen["typed"]["structuredContent"]
    assert (typed["n"], typed["user_id"], typed["limit"]) == (5, "a\u2028b", 10)
    assert not seen["count"].get("isError")
    # A client may settle the call before it handles a report that came with the result.
    assert seen["progress"] in ([1, 2], [1, 2, 3])
    for instance in instances:
        assert 'mcp_protocol_version="2025-11-25"' in instance.get("/metrics").text
