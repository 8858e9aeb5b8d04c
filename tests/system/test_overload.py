"""Clients that are slow, stall or vanish, against the default limits."""

import re
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from harness.client import Client
from harness.raw import call_bytes, connect, read_reply, start_call
from harness.wait import wait_until

MIB = 1 << 20
BODY_LIMIT = 4 * MIB
UPLOAD_BUDGET = 256 * MIB


def gauge(testbed, name):
    """The sum over all labels."""
    values = re.findall(rf"(?m)^{name}(?:{{.*}})? (\S+)$", testbed.get("/metrics").text)
    assert values, f"/metrics has no {name}"
    return sum(map(float, values))


def has_reply(connection, timeout=0.0):
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(timeout * 1000))


def echo_works(testbed):
    return Client(testbed.url).call("echo", {"text": "x" * MIB}).status == 200


def send_half_the_headers(testbed):
    with connect(testbed) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\nHost: loc")
        return has_reply(connection, timeout=25) and connection.recv(1)


def trickle_an_upload(testbed):
    head, body = call_bytes("echo", {"text": "x" * 1000})
    with connect(testbed) as connection:
        connection.sendall(head)
        for byte in body[:90]:
            connection.sendall(bytes([byte]))
            if has_reply(connection, timeout=0.7):
                break
        return read_reply(connection)


def stop_reading(testbed):
    """Waits to be dropped, and gives the growth of the server's memory."""
    assert echo_works(testbed)
    before = testbed.peak_memory()
    with start_call(testbed, "flood", {}) as connection:
        wait_until(lambda: testbed.running_handlers() == 1, "the handler to start")
        wait_until(
            lambda: connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR),
            "a reset",
            timeout=120,
        )
        wait_until(lambda: testbed.running_handlers() == 0, "the handler to stop", timeout=20)
    return testbed.peak_memory() - before


@pytest.fixture(scope="module", autouse=True)
def slow(module_servers):
    """Clients that wait out a default timeout, each on its own server, while other tests run."""
    clients = [send_half_the_headers, trickle_an_upload, stop_reading]
    with ThreadPoolExecutor(len(clients)) as pool:
        yield {client: pool.submit(client, module_servers.testbed()) for client in clients}


def test_stalled_uploads_stay_within_the_budget(servers):
    testbed = servers.testbed()
    before = testbed.peak_memory()
    head, body = call_bytes("echo", {"text": "x" * (BODY_LIMIT - 1000)})
    all_but_a_byte = head + body[:-1]

    with ExitStack() as stack:
        uploads = [stack.enter_context(connect(testbed)) for _ in range(100)]
        for upload in uploads:
            with suppress(ConnectionError):
                upload.sendall(all_but_a_byte)
        too_many = len(uploads) - UPLOAD_BUDGET // len(body)
        wait_until(lambda: sum(map(has_reply, uploads)) >= too_many, "the refusals", timeout=20)

        # All of them would take 400 MiB. The margin is for connections' buffers.
        assert testbed.peak_memory() - before < UPLOAD_BUDGET + 48 * MIB
        assert testbed.get("/health").is_success
        response, message = read_reply(next(filter(has_reply, uploads)))
        assert (response.status, message["error"]["data"]["limit"]) == (503, "upload_budget")
        assert response.headers["Retry-After"]

    wait_until(lambda: echo_works(testbed), "the budget to be given back", timeout=20)


def test_a_burst_of_progress_keeps_memory_flat(servers):
    testbed = servers.testbed()
    client = Client(testbed.url)
    client.call("count", {"n": 100, "every_ms": 0}, progress=True)
    before = testbed.peak_memory()

    for _ in range(5):
        reply = client.call("count", {"n": 20_000, "every_ms": 0}, progress=True)
        assert reply.notifications[-1]["params"]["progress"] == 20_000
        assert reply.result["content"]

    # One burst, if queued, would take more.
    assert testbed.peak_memory() - before < 2 * MIB


@pytest.mark.parametrize(
    "tool, arguments",
    [("sleep", {"ms": 250_000}), ("count", {"n": 250, "every_ms": 1000})],
    ids=["before-the-reply", "in-mid-stream"],
)
def test_2000_disconnects_leave_nothing_behind(servers, tool, arguments):
    testbed = servers.testbed()
    idle_tasks = gauge(testbed, "tokio_alive_tasks")

    for _ in range(4):
        with ExitStack() as stack:
            calls = [stack.enter_context(start_call(testbed, tool, arguments)) for _ in range(500)]
            wait_until(lambda: testbed.running_handlers() == 500, "the calls to start")
            if tool == "count":
                assert all(has_reply(call, timeout=60) for call in calls)
                assert gauge(testbed, "mcp_server_streams_open") == 500
            assert gauge(testbed, "mcp_server_in_flight") == 500
        wait_until(lambda: testbed.running_handlers() == 0, "the handlers to stop")

    wait_until(lambda: gauge(testbed, "mcp_server_in_flight") == 0, "the permits")
    if tool == "count":
        wait_until(lambda: gauge(testbed, "mcp_server_streams_open") == 0, "the streams")
    wait_until(lambda: gauge(testbed, "tokio_alive_tasks") <= idle_tasks, "the tasks")


def test_the_server_survives_running_out_of_file_descriptors(servers):
    testbed = servers.testbed()
    resource.prlimit(testbed.pid, resource.RLIMIT_NOFILE, (40, 40))

    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(connect(testbed))
        wait_until(lambda: "cannot accept a connection" in testbed.log(), "the error in the log")

    assert echo_works(testbed)


def test_a_client_that_sends_half_its_headers_is_dropped(slow):
    assert slow[send_half_the_headers].result() == b""


def test_an_upload_that_trickles_gets_a_408(slow):
    response, message = slow[trickle_an_upload].result()

    assert (response.status, message["error"]["data"]["limit"]) == (408, "upload_time")


def test_a_reader_that_stops_costs_no_memory_and_is_dropped(slow):
    assert slow[stop_reading].result() < 16 * MIB
