"""Each database driver, through the server of `tests/drivers`."""

import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.client import Client
from harness.events import EVENT, amounts, poll
from harness.ledger import (
    await_task,
    balance_in,
    call_until_answered,
    deposit,
    is_replay,
    start_task,
    unique,
)
from harness.paths import binary
from harness.pgbouncer import PgBouncer
from harness.session import Session
from harness.sign_in import SignInClient
from harness.testbed import Drivers
from harness.wait import wait_until

ON_SQLITE = ["sqlx-0.9", "sqlx-0.8", "sea-orm"]
DRIVERS = [*ON_SQLITE, "diesel-async", "diesel-async-bb8", "tokio-postgres"]
PAIRS = [(it, "postgres") for it in DRIVERS] + [(it, "sqlite") for it in ON_SQLITE]
KILLS = int(os.environ.get("DRIVER_KILLS", "6"))
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
LEDGER = "testbed://ledger"


@pytest.fixture
def new_database(postgres, servers):
    def new(store):
        is_sqlite = store == "sqlite"
        return f"sqlite://{servers.folder()}/app.db" if is_sqlite else postgres.create_database()

    return new


@pytest.fixture
def start(servers):
    def start(driver, url, **more):
        server = Drivers(servers.folder(), driver=driver, store=url, state_key="5a" * 32, **more)
        return servers.start(server)

    return start


def client_of(server, user="ada", token=None):
    headers = {} if token else {"X-Api-Key": user}
    return Client(server.url, token, headers=headers, capabilities=TASKS)


def run(driver, url, command):
    env = {**os.environ, "TESTBED_DRIVER": driver, "TESTBED_STORE": url}
    return subprocess.run(
        [binary("drivers"), *command], env=env, capture_output=True, text=True, timeout=280
    )


def balance(client, account):
    return balance_in(call_until_answered(client, "balance", {"account": account}))


def events_after(client, cursor):
    events = []
    while (page := poll(client, cursor))["events"]:
        events, cursor = events + page["events"], page["cursor"]
    return events


def post(server, body, user="ada"):
    headers = {"X-Api-Key": user} if user else {}
    url = f"{server.origin}/deposits"
    return httpx.post(url, json=body, headers=headers, timeout=60, trust_env=False)


def test_every_driver_keeps_the_contract(new_database):
    runs = [(driver, new_database(store), ["contract"]) for driver, store in PAIRS]
    with ThreadPoolExecutor(len(runs)) as pool:
        done = dict(zip(PAIRS, pool.map(lambda it: run(*it), runs), strict=True))
    failed = {pair: it.stderr[-1500:] for pair, it in done.items() if it.returncode}
    assert not failed, "\n".join(f"{pair}: {log}" for pair, log in failed.items())


def check_writes(a, b):
    """Writes in every way at one instance, and reads at another."""
    writer, reader, account = client_of(a), client_of(b), unique()
    cursor, once = poll(reader)["cursor"], deposit(1, account=account, undone=1000)
    assert balance_in(writer.call("deposit", once).result) == 1
    assert is_replay(reader.call("deposit", once).result)
    assert writer.call("deposit", deposit(1000, account=account, fail=True)).result["isError"]

    assert post(a, {"account": account, "amount": 2}).json() == {"balance": 3}
    assert post(a, {"account": account, "amount": 1000, "fail": True}).status_code == 422
    assert post(a, {"account": account, "amount": 1000}, user=None).status_code == 401

    for amount, fail in (1000, True), (4, False):
        by_hand = {"account": account, "amount": amount, "fail": fail}
        assert not writer.call("deposit_by_hand", by_hand).result.get("isError")

    task = start_task(writer, "deposit_as_task", deposit(8, account=account))
    assert balance_in(await_task(reader, task)["result"]) == 15
    steps = {"account": account, "n": 3, "idempotency_key": unique()}
    assert await_task(reader, start_task(writer, "deposit_steps", steps))["status"] == "completed"

    routed = deposit(16, account=account)
    assert not is_replay(writer.call("deposit_by_route", routed).result)
    assert is_replay(reader.call("deposit_by_route", routed).result)

    assert balance(reader, account) == 34
    wait_until(lambda: amounts(events_after(reader, cursor)) == [1, 2, 4, 8, 16], "each event once")
    assert events_after(client_of(b, "eve"), poll(client_of(b, "eve"))["cursor"]) == []


def check_bus(a, b):
    wanted = {"notifications": {"resourceSubscriptions": [LEDGER]}}
    with client_of(b).open("subscriptions/listen", wanted) as stream:
        stream.next_message()
        client_of(a).call("touch")
        assert stream.next_message()["params"]["uri"] == LEDGER
    with client_of(b).open("events/stream", EVENT) as stream:
        stream.next_message()
        post(a, {"account": unique(), "amount": 7})
        assert stream.next_message()["params"]["data"]["amount"] == 7


@pytest.mark.parametrize(("driver", "store"), PAIRS)
def test_writes_tasks_and_events(start, new_database, driver, store):
    url = new_database(store)
    a = start(driver, url, prepared=True)
    b = a if store == "sqlite" else start(driver, url, prepared=True)
    check_writes(a, b)
    check_bus(a, b)
    assert a.log() + b.log() == ""


@pytest.mark.parametrize(("driver", "store"), PAIRS)
def test_a_sign_in_and_a_session_outlive_a_kill(start, new_database, driver, store):
    server = start(driver, new_database(store), sign_in=True)
    app = SignInClient(server.origin)
    tokens = app.connect("ada")
    session = Session(server.url, tokens["access_token"])
    server.kill()
    server.start()
    call = {"name": "deposit", "arguments": deposit(3)}
    assert balance_in(session.post(server.url, id=1, method="tools/call", params=call).result) == 3
    assert app.refresh(tokens).status_code == 200


@pytest.mark.parametrize("driver", DRIVERS)
def test_behind_pgbouncer(start, servers, postgres, database, driver):
    pooled, logged = (
        servers.start(PgBouncer(servers.folder(), postgres)).url(database),
        len(postgres.log()),
    )
    a, b = start(driver, pooled), start(driver, pooled)
    check_writes(a, b)
    check_bus(a, b)
    # Both pools open connections together, while the pooler's sessions are busy.
    clients = [client_of(it, f"user-{n}") for n, it in enumerate([a, b] * 12)]
    with ThreadPoolExecutor(len(clients)) as pool:
        calls = pool.map(lambda it: it.call("deposit", deposit(1, account="a")), clients * 2)
        assert sorted(balance_in(it.result) for it in calls) == list(range(1, 49))
    assert "prepared statement" not in postgres.log()[logged:]


def test_diesel_leaves_no_statement_in_a_session_of_pgbouncer(start, servers, postgres, database):
    """The signal of a new event is given up on after a second, here while it is being prepared."""
    pooled = servers.start(PgBouncer(servers.folder(), postgres)).url(database)
    server = start("diesel-async", pooled)
    check_bus(server, server)
    lock = "BEGIN; LOCK mcp_axum_records; SELECT pg_sleep(4); COMMIT"
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    left = "BEGIN; SELECT pg_sleep(1); SELECT statement FROM pg_prepared_statements; COMMIT"
    with ThreadPoolExecutor(8) as pool:
        locked = pool.submit(postgres.sql, database, lock)
        wait_until(lambda: locked.done() or postgres.sql(database, sleeping) != "0", "the lock")
        assert post(server, {"account": "a", "amount": 1}).is_success
        locked.result()
        assert set(pool.map(lambda _: postgres.sql(pooled, left), range(8))) == {""}


@pytest.mark.parametrize(("driver", "store"), PAIRS)
def test_a_dropped_savepoint_leaves_no_transaction_open(
    start, new_database, postgres, driver, store
):
    url = new_database(store)
    server = start(driver, url, pool=2)
    for _ in range(4):
        assert post(server, {"account": "a", "amount": 9, "abandons_savepoint": True}).is_error
    if store == "postgres":
        left = "SELECT count(*) FROM pg_stat_activity WHERE state LIKE 'idle in transaction%'"
        wait_until(lambda: postgres.sql(url, left) == "0", "the rollbacks", 10)
    assert post(server, {"account": "a", "amount": 1}).json() == {"balance": 1}


def test_instances_on_different_drivers_are_one_app(start, database):
    servers = [start(driver, database) for driver in DRIVERS]
    for a, b in zip(servers, [*servers[1:], servers[0]], strict=True):
        call = deposit()
        assert not is_replay(client_of(a).call("deposit", call).result)
        assert is_replay(client_of(b).call("deposit", call).result)
        check_bus(a, b)


@pytest.mark.parametrize(("driver", "store"), PAIRS)
def test_kills_lose_and_double_no_write_or_event(start, new_database, driver, store):
    """`DRIVER_KILLS` sets how many."""
    server, dice = start(driver, new_database(store), no_quotas=True), random.Random(KILLS)
    client, stopped, made = client_of(server), threading.Event(), []
    cursor, numbers = poll(client)["cursor"], iter(range(1, 1 << 30))

    def keep_depositing(account):
        while not stopped.is_set():
            call = deposit(next(numbers), account=account, delay_ms=2)
            assert balance_in(call_until_answered(client, "deposit", call)) > 0
            made.append(call)

    accounts = ["a", "a", "b", "c", "d", "e"]
    with ThreadPoolExecutor(len(accounts)) as pool:
        writers = [pool.submit(keep_depositing, account) for account in accounts]
        try:
            for _ in range(KILLS):
                wait_until(lambda before=len(made): len(made) > before, "a deposit")  # noqa: B008
                time.sleep(dice.uniform(0, 0.05))
                server.kill()
                server.start()
        finally:
            stopped.set()
    for writer in writers:
        writer.result()
    for account in set(accounts):
        expected = sum(it["amount"] for it in made if it["account"] == account)
        assert balance(client, account) == expected
    wait_until(lambda: len(events_after(client, cursor)) >= len(made), "the events")
    assert sorted(amounts(events_after(client, cursor))) == sorted(it["amount"] for it in made)
    print(f"{driver} on {store}: {KILLS} kills, {len(made)} deposits")


@pytest.mark.parametrize("driver", ["sqlx-0.8", "diesel-async", "tokio-postgres"])
def test_a_role_that_cannot_make_tables_is_told_to_run_the_migrations(
    start, postgres, database, driver
):
    steps = run(driver, database, ["migrations"]).stdout.split("-- mcp_axum_")[1:]
    [records, events] = [step.split("\n", 1)[1] for step in steps]
    role = f"app_{unique()[:8]}"
    grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
    postgres.sql(database, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM public")
    url = database.replace("postgres@", f"{role}@")
    assert "MissingTables" in run(driver, url, []).stderr

    postgres.sql(database, records + grant)
    server = start(driver, url)
    assert client_of(server).call("deposit", deposit()).status == 503
    assert "`migrations()`" in server.log()

    postgres.sql(database, events + grant)
    check_writes(server, server)
