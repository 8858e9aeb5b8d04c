"""Many webhook subscriptions through outages, takeovers and bad receivers.

`tests/soak/outages` runs these at full size, and then holds them to the documented times.
"""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest

from harness.client import Client
from harness.crowd import RESOURCE
from harness.deployment import self_signed
from harness.events import amounts, poll
from harness.ledger import balance_in, call_until_answered, deposit, is_replay, unique
from harness.postgres import Postgres
from harness.relay import Relay
from harness.wait import wait_until
from harness.webhook_crowd import (
    PER_USER,
    Sink,
    client_of,
    delivered_by,
    subscribe,
    subscribe_crowd,
)

IS_FULL_SIZE = os.environ.get("SYSTEM_FULL_SIZE") == "1"
SUBSCRIPTIONS, OUTAGE, IDLE = (10_000, 65, 20) if IS_FULL_SIZE else (192, 1, 3)
SETTINGS = {"state_key": "5a" * 32, "api_keys": True, "allow_loopback": True}


def report(what, started, target=None):
    seconds = time.monotonic() - started
    print(f"\n{what}: {seconds:.1f} s", end="")
    assert not (IS_FULL_SIZE and target and seconds > target), what


def health(testbed):
    return httpx.get(f"{testbed.origin}/health", timeout=30, trust_env=False).status_code


def wait_for_all(*instances):
    wait_until(lambda: delivered_by(*instances) == SUBSCRIPTIONS, "every subscription", 200)


def deliver(testbed, sink, users):
    """Each user makes a deposit that one of its subscriptions follows. Waits for the webhooks."""
    before = {user: sink.count(user) for user in users}
    for user in users:
        call_until_answered(client_of(testbed, user), "deposit", deposit(account="0"))
    wait_until(lambda: all(sink.count(user) > before[user] for user in users), "the webhooks")


def some(users):
    return users[:: len(users) // 5]


@pytest.fixture(scope="module")
def sink():
    with closing(Sink()) as sink:
        yield sink


@pytest.fixture(scope="module")
def original(module_servers, cluster, sink):
    database = (cluster if cluster.running else cluster.start()).create_database()
    testbed = module_servers.testbed(store=database, **SETTINGS)
    users = subscribe_crowd(testbed, sink, SUBSCRIPTIONS)
    assert testbed.stop() == 0
    return database.rsplit("/", 1)[1], users


@pytest.fixture
def subscribed(postgres, original):
    """A database that has the subscriptions, and their users."""
    name, users = unique(), original[1]
    postgres.sql(postgres.url(), f'CREATE DATABASE "{name}" TEMPLATE {original[0]}')
    return postgres.url(name), users


def test_it_comes_back_from_an_outage_and_says_so_in_few_lines(servers, postgres, subscribed, sink):
    database, users = subscribed
    testbed = servers.testbed(store=database, **SETTINGS)
    wait_for_all(testbed)
    postgres.stop()
    stopped = time.monotonic()
    with ThreadPoolExecutor(10) as pool:
        calls = pool.map(lambda _: client_of(testbed, "a").call("deposit", deposit()), range(10))
        assert health(testbed) == 503
        assert all("unavailable" in reply.error["message"] for reply in calls)
    report("Ten calls at once are refused", stopped, 10)
    time.sleep(max(0, stopped + OUTAGE - time.monotonic()))

    postgres.start()
    back = time.monotonic()
    assert balance_in(call_until_answered(client_of(testbed, "a"), "deposit", deposit())) == 5
    report("A write after the outage", back, 5)
    wait_until(lambda: health(testbed) == 200, "readiness")
    report("Ready", back, 5)
    deliver(testbed, sink, some(users))
    report("Webhooks", back, 5)
    assert delivered_by(testbed) == SUBSCRIPTIONS
    assert testbed.stop() == 0
    sessions = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
    connections, lines = int(postgres.sql(database, sessions)), testbed.log().splitlines()
    print(f"\n{connections} connections in all, and {len(lines)} lines of log")
    assert connections < 100 and len(lines) < 100
    assert any("repeats" in line for line in lines)


def test_idle_instances_cost_little_and_take_over_at_a_shutdown(
    servers, postgres, subscribed, sink
):
    database, users = subscribed
    leaving = servers.testbed(store=database, **SETTINGS)
    wait_for_all(leaving)
    staying = [servers.testbed(store=database, **SETTINGS) for _ in range(2)]
    # The newcomers read each record once.
    wait_until(lambda: postgres.statements_per_second(1) < 60, "the instances to be idle", 120)
    cost = postgres.statements_per_second(IDLE)
    print(f"\nThree idle instances: {cost:.0f} statements a second", end="")
    assert cost < 60

    leaving.send_signal(signal.SIGTERM)
    signalled = time.monotonic()
    deliver(staying[0], sink, some(users))
    report("Webhooks after a SIGTERM", signalled, 3)
    wait_for_all(*staying)
    report("Every subscription is taken over", signalled, 3)
    assert leaving.wait() == 0
    orphans = """SELECT count(*) FROM mcp_axum_records WHERE CASE WHEN key LIKE 'webhook:%' THEN
        'lease:' || (convert_from(value, 'UTF8')::json ->> 'lease')
        NOT IN (SELECT key FROM mcp_axum_records WHERE key LIKE 'lease:%') END"""
    while postgres.sql(database, orphans) != "0":
        assert time.monotonic() < signalled + 200
        time.sleep(1)
    report("Every record names a new lease", signalled)
    # Its lease was released, and has not merely lapsed.
    leases = "SELECT count(*) FROM mcp_axum_records WHERE key LIKE 'lease:%'"
    assert int(postgres.sql(database, leases)) <= 2


def test_an_event_for_every_subscription_just_after_a_sigterm_is_not_late(
    crowd, issuer, database, sink
):
    leaving = crowd.testbed(store=database, allow_loopback=True)

    def member(testbed, number):
        return Client(testbed.url, issuer.token(RESOURCE, subject=str(number), tenant="all"))

    def subscribe_member(first):
        client = member(leaving, first)
        for number in range(first, min(first + PER_USER, SUBSCRIPTIONS)):
            assert subscribe(client, f"{sink.url}/all?{number}", "0").result["id"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(subscribe_member, range(0, SUBSCRIPTIONS, PER_USER)))
    wait_for_all(leaving)
    staying = [crowd.testbed(store=database, allow_loopback=True) for _ in range(2)]
    client = member(staying[0], 0)

    def burst(what, target=None):
        started, expected = time.monotonic(), sink.count("all") + SUBSCRIPTIONS
        assert client.call("deposit", deposit(account="0")).result
        wait_until(lambda: sink.count("all") == expected, "the webhooks", 200)
        report(what, started, target)
        return time.monotonic() - started

    # Each time, the records are old enough to be read again before a send.
    time.sleep(IDLE)
    usual = burst("An event for all")
    time.sleep(IDLE)
    leaving.send_signal(signal.SIGTERM)
    burst("The same after a SIGTERM", usual + 3)
    assert leaving.wait() == 0


def test_on_sqlite_a_restart_takes_them_up_while_it_serves(servers, sink):
    testbed = servers.testbed(store=f"sqlite://{servers.folder()}/store.db", **SETTINGS)
    users = subscribe_crowd(testbed, sink, SUBSCRIPTIONS)
    deliver(testbed, sink, some(users))
    testbed.restart()
    started, client, slowest = time.monotonic(), client_of(testbed, "a"), 0.0
    while delivered_by(testbed) < SUBSCRIPTIONS:
        sent = time.monotonic()
        assert balance_in(client.call("deposit", deposit()).result) == 5
        slowest = max(slowest, time.monotonic() - sent)
        assert sent < started + 200
        time.sleep(0.1)
    report(f"SQLite, while no write took over {slowest:.2f} s", started)
    deliver(testbed, sink, some(users))
    # A call that holds the one writer is no outage.
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.call, "deposit", deposit(delay_ms=3000))
        while not slow.done():
            assert health(testbed) == 200
            time.sleep(0.2)
    assert "trying again" not in testbed.log()


def test_receivers_that_fail_delay_no_other_and_get_their_events_later(servers, subscribed, sink):
    database, (quiet, *users) = subscribed
    testbed = servers.testbed(store=database, **SETTINGS)
    wait_for_all(testbed)
    accounts = range(PER_USER // 4)
    expected = {user: sink.count(user) + len(accounts) for user in users}
    sink.faults = {user: ["500", "reset", "hang"][n % 3] for n, user in enumerate(users)}
    sink.attempts.clear()

    def deposit_to_all(user):
        for account in accounts:
            assert client_of(testbed, user).call("deposit", deposit(account=str(account))).result

    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(deposit_to_all, users))
        wait_until(lambda: all(sink.attempts[user] >= len(accounts) for user in users), "attempts")
        started = time.monotonic()
        deliver(testbed, sink, [quiet])
        report(f"A webhook beside {len(users) * len(accounts)} that fail", started, 3)
    finally:
        sink.faults = {}
    # The next process tries at once.
    testbed.restart()
    wait_until(lambda: all(sink.count(user) == expected[user] for user in users), "retries", 200)


def test_an_https_receiver_needs_a_certificate_that_the_system_trusts(servers):
    trusted, unknown = self_signed(servers.folder()), self_signed(servers.folder())
    testbed = servers.testbed(**SETTINGS)
    testbed.env["SSL_CERT_FILE"] = str(trusted[0])
    client = client_of(testbed.restart(), "a")
    with closing(Sink(trusted)) as good, closing(Sink(unknown)) as bad:
        assert "tls_error" in str(subscribe(client, f"{bad.url}/a", "0").error)
        users = subscribe_crowd(testbed, good, SUBSCRIPTIONS // 3)
        deliver(testbed, good, users)


def test_a_full_share_stops_neither_its_owners_webhooks_nor_anyone_else(servers, database, sink):
    testbed = servers.testbed(store=database, stored_bytes=100_000, **SETTINGS)
    full, url = client_of(testbed, "full"), f"{sink.url}/full"
    assert subscribe(full, url, "0").result
    sink.faults = {"full": "500"}
    first = deposit(account="0")
    full.call("deposit", first)
    for _ in range(20):
        refused = full.call("keep", {"text": "x" * 20_000, "idempotency_key": unique()})
    assert refused.status == 429 and "stored_bytes" in refused.error["message"]
    sink.faults = {}
    wait_until(lambda: sink.count("full") == 1, "the retry of its webhook")
    assert is_replay(full.call("deposit", first).result)
    assert subscribe(full, url, "0").result["deliveryStatus"]["active"]
    assert balance_in(client_of(testbed, "other").call("deposit", deposit()).result) == 5
    assert health(testbed) == 200
    assert full.call("deposit", deposit()).status == 429
    assert client_of(testbed.restart(), "full").call("deposit", deposit()).status == 429


def test_a_replica_is_not_ready_until_it_is_promoted_and_then_nothing_is_lost(servers, sink):
    with ExitStack() as stack:
        primary = Postgres()
        stack.callback(primary.remove)
        replica = Postgres(replica_of=primary.start())
        stack.callback(replica.remove)
        replica.start()
        relay = stack.enter_context(closing(Relay(primary.port)))
        url = primary.url().replace(f":{primary.port}/", f":{relay.port}/")
        a, b = (servers.testbed(store=url, **SETTINGS) for _ in range(2))
        client, before = client_of(b, "moved"), deposit(1, account="0")
        assert subscribe(client_of(a, "moved"), f"{sink.url}/moved", "0").result
        cursor = poll(client)["cursor"]
        client.call("deposit", before)
        wait_until(lambda: sink.count("moved") == 1, "the first webhook")
        events = "SELECT count(*) FROM mcp_axum_events"
        wait_until(lambda: replica.sql(replica.url(), events) == "1", "replication")

        relay.switch_to(replica.port)
        primary.kill()
        wait_until(lambda: health(a) == health(b) == 503, "the instances to notice")
        refused = client.call("deposit", deposit(account="0"))
        assert "unavailable" in refused.error["message"]
        assert health(a) == 503
        replica.sql(replica.url(), "SELECT pg_promote()")
        promoted = time.monotonic()
        assert is_replay(call_until_answered(client, "deposit", before))
        assert balance_in(call_until_answered(client, "deposit", deposit(2, account="0"))) == 3
        wait_until(lambda: sink.count("moved") == 2, "the second webhook")
        wait_until(lambda: health(a) == health(b) == 200, "readiness")
        report("Writes, webhooks and readiness after a promotion", promoted, 5)
        assert amounts(poll(client, cursor)["events"]) == [1, 2]
