"""One caller takes all that it can, and another is still served."""

import json
import re
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.client import Client
from harness.ledger import (
    await_task,
    balance_in,
    deposit,
    get_task,
    is_replay,
    key_status,
    start_task,
    text_of,
    unique,
)
from harness.raw import call_bytes, connect, read_reply, start_call
from harness.testbed import Testbed
from harness.wait import wait_until

MIB = 1 << 20


@pytest.fixture
def store_url(servers, postgres, store):
    return postgres.create_database() if store == "postgres" else f"sqlite://{servers.folder()}/db"


@pytest.mark.parametrize(
    "value, count, limit",
    [
        ({"": {"": {"": 0}}}, 180_000, "json_memory"),
        ([[[0]]], 400_000, "json_memory"),
        # The most of each that passes.
        ({"": {"": {"": 0}}}, 13_000, None),
        ([[[0]]], 60_000, None),
        (0, 900_000, None),
    ],
)
def test_tiny_values_take_at_most_ten_times_the_largest_body(servers, value, count, limit):
    testbed = servers.testbed()
    client = Client(testbed.url)
    client.call("deposit", deposit())
    before = testbed.peak_memory()

    reply = client.call("deposit", deposit(more=[value] * count))

    assert reply.messages[-1].get("error", {}).get("data", {}).get("limit") == limit
    assert testbed.peak_memory() - before < 40 * MIB


def test_a_share_of_the_store_holds_after_a_crash(crowd, store_url):
    testbed = crowd.testbed(store=store_url, stored_bytes=5000)
    greedy, first = crowd.client(testbed), deposit()
    greedy.call("deposit", first)
    statuses = [greedy.call("deposit", deposit()).status for _ in range(15)]
    assert statuses == sorted(statuses) and 5 <= statuses.count(200) <= 10

    second = crowd.testbed(store=store_url, stored_bytes=5000)
    # It overflows and stores nothing, so only what the first instance recorded can refuse it.
    probe = deposit() | {"account": first["account"], "amount": 2**63 - 1}
    wait_until(lambda: crowd.client(second).call("deposit", probe).status == 429, "a merge")
    testbed.kill()
    testbed.start()

    assert greedy.call("deposit", deposit()).error["data"]["limit"] == "stored_bytes"
    assert is_replay(greedy.call("deposit", first).result)
    assert balance_in(crowd.client(testbed, "bob").call("deposit", deposit()).result) == 5


def test_a_quiet_caller_goes_ahead_of_128_slow_transactions(crowd, store_url):
    testbed = crowd.testbed(store=store_url)
    quiet, token = crowd.client(testbed, "bob"), crowd.token("alice")
    with ExitStack() as stack:
        calls = [deposit(delay_ms=1000) for _ in range(128)]
        for call in calls:
            stack.enter_context(start_call(testbed, "deposit", call, token))
        wait_until(lambda: 'kind="call"} 128' in testbed.get("/metrics").text, "the flood")

        assert [balance_in(quiet.call("deposit", deposit()).result) for _ in range(3)] == [5] * 3

        # In the order of arrival, all of these would have gone first.
        in_flight = re.search(r'in_flight{kind="call"} (\d+)', testbed.get("/metrics").text)
        assert int(in_flight[1]) > 20


def test_128_large_idempotent_calls_at_once_take_bounded_memory_and_storage(crowd, store_url):
    testbed = crowd.testbed(store=store_url)
    quiet, marker = crowd.client(testbed, "bob"), unique()
    arguments = {"idempotency_key": marker, "text": "x" * 3_900_000}
    head, body = call_bytes("keep", arguments, crowd.token("alice"))
    before, after = body.split(marker.encode())

    def keep(connection):
        for part in head, before, unique().encode(), after:
            connection.sendall(part)
        return read_reply(connection)[0].status

    with ThreadPoolExecutor(128) as pool, ExitStack() as stack:
        connections = [stack.enter_context(connect(testbed)) for _ in range(128)]
        started = time.monotonic()
        flood = [pool.submit(keep, connection) for connection in connections]

        def count_served():
            return [call.result() for call in flood if call.done()].count(200)

        wait_until(lambda: count_served() >= 3, "some of the flood")
        assert text_of(quiet.call("echo", {"text": "in"}).result) == "in"
        served, memory = count_served(), testbed.peak_memory()
        seconds = time.monotonic() - started
        testbed.kill()

    assert served <= 5 + 1.7 * seconds
    assert memory < 300 * MIB


def test_a_tenants_costly_output_schema_is_bounded(servers, database):
    testbed = servers.testbed(store=database, api_keys=True, state_key="5a" * 32)
    client = Client(testbed.url, headers={"X-Api-Key": "acme"})

    def call_with(schema, values):
        schema = {"type": "object", "properties": {"many": {"items": schema}}}
        reply = json.dumps({"output_schema": schema, "content": {"many": values}})
        name = unique()
        defined = client.call("define", {"name": name, "reply": reply})
        return defined if defined.result.get("isError") else client.call(name)

    costly = {"allOf": [{"minimum": 0}] * 2000}
    assert call_with(costly, [1] * 100).result["structuredContent"] == {"many": [1] * 100}
    assert call_with(costly, [1] * 10_000).error["data"]["limit"] == "result_size"
    # Each value is at fault 2,000 times.
    before = testbed.peak_memory()
    assert call_with(costly, [-1] * 5000).error["code"] == -32603
    assert testbed.peak_memory() - before < 40 * MIB
    endless = {"$ref": "#/properties/many/items"}
    assert "refers to itself" in text_of(call_with(endless, [1]).result)


def test_idle_connections_cannot_hold_every_file_descriptor(crowd):
    testbed = crowd.testbed()
    resource.prlimit(testbed.pid, resource.RLIMIT_NOFILE, (128, 128))
    with ExitStack() as stack:
        busy = start_call(testbed, "sleep", {"ms": 3000}, crowd.token("alice"))
        stack.enter_context(busy)
        idle = []
        for _ in range(400):
            idle.append(stack.enter_context(connect(testbed)))
            idle[-1].sendall(b"GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert read_reply(idle[-1])[0].status == 401

        assert text_of(crowd.client(testbed).call("echo", {"text": "in"}).result) == "in"
        assert "result" in read_reply(busy)[1]
        assert idle[0].recv(1) == b""
    assert "cannot accept" not in testbed.log()


def test_after_sqlite_could_not_grow_all_work_reaches_its_end(crowd, servers):
    """A limit on the size of files fails SQLite's writes as a full disk does, and needs no root."""
    folder = servers.folder()
    testbed = Testbed(folder, None, **crowd.settings(), store=f"sqlite://{folder}/db")
    testbed.command = ["sh", "-c", 'trap "" XFSZ; exec "$0"', *testbed.command]
    testbed.env["RUST_LOG"] = "off"
    client = crowd.client(servers.start(testbed))
    holds_the_lease = start_task(client, "ask_name")
    await_task(client, holds_the_lease)
    task, call = start_task(client, "slow_compute", {"seconds": 4}), deposit(delay_ms=4000)

    def limit_files(size):
        resource.prlimit(testbed.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with ThreadPoolExecutor() as pool:
        answered = pool.submit(client.call, "deposit_outside", call)
        account = {"account": call["account"]}
        wait_until(lambda: balance_in(client.call("balance", account).result), "the deposit")
        limit_files(0)
        assert balance_in(answered.result().result) == 5
    time.sleep(20)
    assert get_task(client, task)["status"] == "working"
    limit_files(resource.RLIM_INFINITY)

    assert await_task(client, task)["status"] == "completed"
    wait_until(lambda: key_status(client, "deposit_outside", call)["status"] == "done", "the key")
    assert get_task(client, holds_the_lease)["status"] == "input_required"
