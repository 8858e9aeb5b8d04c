"""PostgreSQL behind a network that drops packets, and behind pgbouncer."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from harness.client import Client
from harness.ledger import balance_in, call_until_answered, deposit, is_replay, unique
from harness.pgbouncer import PgBouncer
from harness.relay import Relay
from harness.wait import wait_until

KEY = "5a" * 32


def deposits(client):
    return "structuredContent" in client.call("deposit", deposit()).messages[-1].get("result", {})


def test_after_each_of_four_outages_it_serves_within_30_seconds(servers, postgres, database):
    with closing(Relay(postgres.port)) as relay, ThreadPoolExecutor(8) as pool:
        url = database.replace(f":{postgres.port}/", f":{relay.port}/")
        client = Client(servers.testbed(store=url, state_key=KEY, pool=8).url)

        def keep_calling(tool, stop):
            while not stop.is_set():
                client.call(tool, deposit())

        for _ in range(4):
            stop = threading.Event()
            tools = ["deposit"] * 6 + ["deposit_outside"] * 2
            callers = [pool.submit(keep_calling, tool, stop) for tool in tools]
            time.sleep(0.5)
            relay.drop()
            stop.set()
            time.sleep(2)
            relay.restore()

            wait_until(lambda: deposits(client), "a deposit", timeout=30)
            for caller in callers:
                caller.result(timeout=30)

        # The whole pool is back: its four transactions are open at once.
        sleeping = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
            AND query LIKE 'INSERT INTO accounts%' AND xact_start > now() - interval '3 s'"""

        def four_are_open():
            slow = [pool.submit(client.call, "deposit", deposit(delay_ms=3000)) for _ in range(4)]
            counts = set()
            while not all(each.done() for each in slow):
                counts.add(postgres.sql(database, sleeping))
            return "4" in counts and all(balance_in(each.result().result) == 5 for each in slow)

        # An idle connection that died is found out only when it is next used.
        wait_until(four_are_open, "four transactions", 30)


@pytest.fixture
def pooled(servers, postgres, database):
    return servers.start(PgBouncer(servers.folder(), postgres)).url(database)


def listen(testbed, uris):
    wanted = {"notifications": {"resourceSubscriptions": uris}}
    return Client(testbed.url).open("subscriptions/listen", wanted)


def test_the_store_works_through_pgbouncer(servers, pooled):
    clients = [Client(servers.testbed(store=pooled, state_key=KEY).url) for _ in "ab"]
    calls = [(tool, deposit(1, account="a")) for tool in ["deposit", "deposit_outside"] * 40]

    def call_twice(call):
        return [is_replay(call_until_answered(client, *call)) for client in clients]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(call_twice, calls)) == [[False, True]] * 80
    assert balance_in(clients[0].call("balance", {"account": "a"}).result) == 80
    assert not any("prepared statement" in each.log() for each in servers.processes)


def test_behind_pgbouncer_a_direct_listener_hears_every_update(servers, pooled, database):
    a, b = (servers.testbed(store=pooled, store_direct=database, state_key=KEY) for _ in "ab")
    uris = [f"test://notes/{n}" for n in range(88)]
    with listen(b, uris) as stream:
        stream.next_message()
        for uri in uris:
            Client(a.url).call("touch", {"uri": uri})
        assert {stream.next_message()["params"]["uri"] for _ in uris} == set(uris)
    assert "ERROR" not in b.log()


def test_behind_pgbouncer_the_bus_polls_and_hears_an_instance_that_listens(
    servers, pooled, database
):
    direct, polling = (servers.testbed(store=url, state_key=KEY) for url in (database, pooled))
    for sender, hearer in (direct, polling), (polling, direct):
        uri = f"test://notes/{unique()}"
        with listen(hearer, [uri]) as stream:
            stream.next_message()
            Client(sender.url).call("touch", {"uri": uri})
            assert stream.next_message()["params"]["uri"] == uri
    assert "ERROR" not in polling.log()


def test_behind_pgbouncer_one_callers_long_transactions_leave_room(servers, postgres, database):
    pooled = servers.start(PgBouncer(servers.folder(), postgres, pool_size=20)).url(database)
    urls = [servers.testbed(store=pooled, state_key=KEY, api_keys=True).url for _ in range(3)]
    holding = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"

    def hold(url):
        with suppress(httpx.TransportError):
            Client(url, headers={"X-Api-Key": "hog"}).call("deposit", deposit(delay_ms=30_000))

    with ThreadPoolExecutor(48) as pool:
        pool.map(hold, urls * 16)
        wait_until(lambda: int(postgres.sql(database, holding)) >= 9, "the long transactions")
        quiet = [Client(url, headers={"X-Api-Key": "quiet"}) for url in urls * 6]
        try:
            assert [balance_in(it.call("deposit", deposit()).result) for it in quiet] == [5] * 18
        finally:
            servers.close()
