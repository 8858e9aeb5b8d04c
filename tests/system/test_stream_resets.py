"""A reset stream cancels its own call: over HTTP/3 through Caddy, and HTTP/2 through HAProxy."""

import pytest

from harness.deployment import documented_caddy, documented_haproxy
from harness.scripts import run_python_quic


@pytest.mark.parametrize(
    ("start", "protocol"), [(documented_caddy, "h3"), (documented_haproxy, "h2")]
)
def test_a_reset_stops_one_handler_and_the_connection_goes_on(servers, start, protocol):
    testbed = servers.testbed(keep_alive_ms=1000)
    proxy = start(servers, testbed, tls=True)
    arguments = [protocol, proxy.url, str(proxy.certificate), f"{testbed.origin}/stats"]
    seen = run_python_quic("stream_reset.py", *arguments)

    assert seen["running"] == [3, 2, 1]
    *reports, response = seen["whole"]
    assert reports[-1]["params"]["progress"] == 3
    assert response["result"]["content"] and not response["result"].get("isError")
