"""Instances that start together, and a store that is down."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import Client
from harness.ledger import balance_in, deposit, is_replay, retry_advice, text_of, unique


def test_instances_that_start_together_create_the_store(servers, postgres, store):
    urls = {
        "postgres": postgres.url(f"new-{unique()}"),
        "sqlite": f"sqlite://{servers.folder()}/new/store.db",
    }

    def start_and_deposit(_):
        testbed = servers.testbed(store=urls[store], state_key="5a" * 32)
        return balance_in(Client(testbed.url).call("deposit", deposit(1, account="a")).result)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(start_and_deposit, range(4))) == [1, 2, 3, 4]


def test_postgres_with_a_random_sealing_key_does_not_start(servers, database):
    with pytest.raises(RuntimeError, match="sealing_key"):
        servers.testbed(store=database)


def test_with_the_store_down_writes_fail_closed_and_other_calls_go_on(sites, postgres):
    site, call = sites("postgres"), deposit(5)
    client = site.client()
    # The testbed keeps each tenant's own tools in the database too, and a list needs them.
    for instance in site.instances:
        site.client(instance).request("tools/list")
    postgres.stop()
    with ThreadPoolExecutor() as pool:
        tools = ["deposit", "deposit_outside", "deposit_as_task"]
        writes = [pool.submit(client.call, tool, call) for tool in tools]
        assert text_of(client.call("echo", {"text": "still here"}).result) == "still here"
        assert client.request("tools/list").result["tools"]
    for reply in (each.result() for each in writes):
        assert "store is unavailable" in reply.error["message"]
        assert retry_advice(reply)["safe"] is True
        assert reply.is_sse or (reply.status, reply.headers["retry-after"]) == (503, "1")

    postgres.start()
    result = client.call("deposit", call).result
    assert (is_replay(result), balance_in(result)) == (False, 5)
