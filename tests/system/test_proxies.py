"""Streams through the nginx, Caddy and HAProxy configurations of docs/deployment.md."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.client import tool_call
from harness.deployment import GOOD_PROXIES, GZIP_EVENTS, READ_TIMEOUT, documented_nginx
from harness.wait import wait_until

PROXIES = GOOD_PROXIES | {
    "nginx-gzip-events": lambda *pair: documented_nginx(*pair, changes=GZIP_EVENTS)
}
SILENCE_MS = 2 * READ_TIMEOUT * 1000
FOR_EVER = {"sleep": {"ms": 250_000}, "count": {"n": 2500, "every_ms": 100}}


@pytest.fixture(scope="module")
def testbed(module_servers):
    return module_servers.testbed(keep_alive_ms=1000)


@pytest.fixture(scope="module")
def proxies(module_servers, testbed):
    return {name: start(module_servers, testbed) for name, start in PROXIES.items()}


@pytest.fixture(params=PROXIES)
def proxy(request, proxies):
    return proxies[request.param]


@pytest.fixture(scope="module")
def silent_calls(module_servers, proxies):
    """A silent call through each proxy. They only wait, so all start at once."""
    control = {"rare-keep-alives": documented_nginx(module_servers, module_servers.testbed())}
    with ThreadPoolExecutor(len(proxies) + 1) as pool:
        return {
            name: pool.submit(proxy.client().call, "sleep", {"ms": SILENCE_MS})
            for name, proxy in (proxies | control).items()
        }


@pytest.mark.parametrize("name", PROXIES)
def test_a_silent_tool_outlives_the_read_timeout(proxies, silent_calls, name):
    reply = silent_calls[name].result()

    assert reply.result["content"] and not reply.result.get("isError")
    assert reply.http_version == ("HTTP/2" if proxies[name].certificate else "HTTP/1.1")


def test_the_read_timeout_does_cut_a_tool_with_rare_keep_alives(silent_calls):
    assert silent_calls["rare-keep-alives"].result().status == 504


def test_progress_arrives_while_the_tool_runs(proxy, testbed):
    # Too few bytes to fill any buffer before the tool ends.
    call = tool_call("count", {"n": 2, "every_ms": 1000}, progress=True)
    with proxy.client().open("tools/call", call) as reply:
        assert reply.next_message()["method"] == "notifications/progress"
        assert testbed.running_handlers() == 1
        assert reply.finish().result["content"]


@pytest.mark.parametrize("proxy", ["caddy"], indirect=True)
def test_no_stream_that_begins_at_once_is_cut_off(proxy):
    def calls(_):
        client, call = proxy.client(), tool_call("count", {"n": 2, "every_ms": 10}, progress=True)
        for _ in range(150):
            with client.open("tools/call", call) as reply:
                assert reply.finish().result["content"]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(calls, range(12)))


@pytest.mark.parametrize("tool", FOR_EVER)
def test_a_disconnect_stops_the_handler(proxy, testbed, tool):
    client = proxy.client()
    with client.open("tools/call", tool_call(tool, FOR_EVER[tool], progress=True)):
        assert testbed.running_handlers() == 1
    client.close()

    wait_until(lambda: testbed.running_handlers() == 0, "the handler to stop", timeout=20)


def test_a_large_call_passes_and_its_result_is_compressed(proxy):
    text = "x" * 3_000_000
    reply = proxy.client({"Accept-Encoding": "gzip"}).call("echo", {"text": text})

    assert reply.result["content"][0]["text"] == text
    assert reply.headers["content-encoding"] == "gzip"


def test_the_public_host_reaches_the_server(proxy):
    reply = proxy.client({"Host": "mcp.example.com"}).call("echo", {"text": "a"})

    assert reply.status == httpx.codes.FORBIDDEN
    assert "mcp.example.com" in reply.error["message"]


def test_a_long_token_and_a_header_with_an_underscore_get_through(proxy):
    headers = {"Authorization": "Bearer " + "t" * 16_384}
    assert proxy.client(headers).call("echo", {"text": "hi"}).result["content"][0]["text"] == "hi"

    reply = proxy.client({"Mcp-Param-user_id": "7"}).call("user_header", {"user_id": "7"})
    assert reply.result["content"][0]["text"] == "7"
