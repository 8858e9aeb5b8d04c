"""Events with the official client, and what only PostgreSQL can show."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest

from harness.client import Client
from harness.events import EVENT, Receiver, amounts, new_secret, poll
from harness.ledger import call_until_answered, deposit, unique
from harness.paths import program
from harness.pgbouncer import PgBouncer
from harness.scripts import run_node
from harness.testbed import Testbed
from harness.wait import wait_until

RESOURCE = "http://localhost/mcp"
#: A commit that writes an account waits for the lock of `held_commits`.
LATE_COMMITS = """
    CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON accounts INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.balance = 1) EXECUTE FUNCTION linger()"""


@pytest.fixture
def start(servers, issuer):
    """Starts a testbed, and gives it with a client."""

    def start(store=None, **settings):
        shared = {"issuer": issuer.url, "resource": RESOURCE, "state_key": "5a" * 32}
        testbed = Testbed(servers.folder(), store=store, allow_loopback=True, **shared, **settings)
        return servers.start(testbed), Client(testbed.url, issuer.token(RESOURCE))

    return start


@contextmanager
def held_commits(postgres, database):
    """Holds up each commit that opens an account with 1. Gives a function that waits for one."""
    postgres.sql(database, LATE_COMMITS)
    locks = """SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    psql = [program("psql"), "-XAtq", database]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as holder:
        holder.stdin.write(b"BEGIN; SELECT txid_current(), pg_advisory_xact_lock(7);\n")
        holder.stdin.flush()
        wait_until(lambda: postgres.sql(database, locks) == "1", "the lock")
        yield lambda: wait_until(lambda: postgres.sql(database, locks) == "2", "a commit to wait")


def next_event(stream):
    messages = (event.message for event in stream if event.message)
    return next(each["params"] for each in messages if "eventId" in each["params"])


def test_the_official_client_subscribes_in_every_mode(servers, issuer):
    testbed = servers.testbed(issuer=issuer.url, allow_loopback=True)
    seen = run_node("typescript_events.mjs", testbed.url, issuer.token(testbed.url))
    listed, _ = seen["listed"]
    assert (listed["name"], listed["delivery"]) == ("deposit.made", ["poll", "push", "webhook"])
    expected = {"live": [1, 2], "replayed": [1, 2, 3]}
    assert seen["modes"] == dict.fromkeys(listed["delivery"], expected)
    assert seen["problems"] == []


def test_webhooks_verify_through_a_rotation_and_end_when_any_instance_revokes(
    start, database, servers
):
    (a, on_a), (b, on_b), receiver = start(database), start(database), Receiver(servers)
    receiver.subscribe(on_a)
    on_b.call("deposit", deposit(1, account="é\u2028\0"))
    wait_until(receiver.received, "a delivery")
    receiver.subscribe(on_b, new_secret())
    on_b.call("deposit", deposit(2))
    wait_until(lambda: len(receiver.received()) == 2, "a delivery")
    revoke = {"subject": "alice", "tenant": "acme"}
    httpx.post(f"{b.origin}/admin/revoke", params=revoke, timeout=60, trust_env=False)
    wait_until(lambda: len(receiver.received()) == 3, "the end of the subscription")
    *events, end = receiver.received()
    assert (amounts(events), events[0]["data"]["account"]) == ([1, 2], "é\u2028\0")
    assert (end["type"], end["error"]["code"]) == ("terminated", -32024)
    metrics = a.get("/metrics").text + b.get("/metrics").text
    assert 'mcp_server_events_lag_count{event="deposit.made",mode="webhook"} 2' in metrics


def test_a_note_reaches_its_author_and_a_deposit_the_tenant(start, database, issuer):
    testbed, alice = start(database)
    bob = Client(testbed.url, issuer.token(RESOURCE, subject="bob"))

    def notes(client, cursor=None):
        return client.request("events/poll", {"name": "note.made", "cursor": cursor}).result

    hers, his, deposits = notes(alice)["cursor"], notes(bob)["cursor"], poll(bob)["cursor"]
    alice.call("note", {"text": "mine"})
    alice.call("deposit", deposit(1))
    assert [event["data"] for event in notes(alice, hers)["events"]] == [{"text": "mine"}]
    assert notes(bob, his)["events"] == []
    assert amounts(poll(bob, deposits)["events"]) == [1]


def test_a_late_commit_is_not_skipped_and_holds_up_no_other(start, postgres, database):
    (_, on_a), (_, on_b) = start(database), start(database)
    with ThreadPoolExecutor() as pool, on_b.open("events/stream", EVENT) as stream:
        cursor = stream.next_message()["params"]["cursor"]
        with held_commits(postgres, database) as wait_for_commit:
            late = pool.submit(on_a.call, "deposit", deposit(1))
            wait_for_commit()
            on_a.call("deposit", deposit(2))
            first = poll(on_b, cursor)
            assert amounts(first["events"]) == amounts([next_event(stream)]) == [2]
        late.result()
        assert amounts(poll(on_a, first["cursor"])["events"]) == [1]
        assert amounts([next_event(stream)]) == [1]


def test_a_kill_during_the_commit_loses_no_event(start, postgres, database):
    (a, on_a), (_, on_b) = start(database), start(database)
    with ThreadPoolExecutor() as pool, on_b.open("events/stream", EVENT) as stream:
        stream.next_message()
        with held_commits(postgres, database) as wait_for_commit:
            pool.submit(on_a.call, "deposit", deposit(1))
            wait_for_commit()
            a.kill()
        assert amounts([next_event(stream)]) == [1]


def test_the_apps_own_transaction_decides_and_a_crash_of_postgres_loses_nothing(
    start, postgres, database
):
    (_, on_a), (_, on_b) = start(database), start(database)
    with on_b.open("events/stream", EVENT) as stream:
        stream.next_message()
        for amount in 1, 2:
            on_a.call("deposit_by_hand", {"account": "a", "amount": amount, "fail": amount == 1})
        postgres.kill()
        postgres.start()
        call_until_answered(on_a, "deposit", deposit(3))
        assert amounts([next_event(stream), next_event(stream)]) == [2, 3]


def test_another_instance_hears_an_update_whose_instance_was_killed_during_the_commit(
    start, postgres, database
):
    (writer, on_writer), (_, on_other) = (start(database) for _ in "ab")
    on_writer.call("deposit", deposit(2))
    undone, done = (f"test://notes/{unique()}" for _ in "ab")
    wanted = {"notifications": {"resourceSubscriptions": [undone, done]}}
    with ThreadPoolExecutor() as pool, on_other.open("subscriptions/listen", wanted) as stream:
        stream.next_message()
        failed = on_writer.call("touch_with_write", {"uri": undone, "fail": True})
        assert failed.result["isError"]
        with held_commits(postgres, database) as wait_for_commit:
            pool.submit(on_writer.call, "touch_with_write", {"uri": done})
            wait_for_commit()
            writer.kill()
        assert stream.next_message()["params"]["uri"] == done


def test_events_work_and_expire_behind_pgbouncer(start, servers, postgres, database):
    pooled = servers.start(PgBouncer(servers.folder(), postgres)).url(database)
    (a, on_a), (b, on_b) = (start(pooled, store_direct=database) for _ in "ab")
    with ThreadPoolExecutor(8) as pool, on_b.open("events/stream", EVENT) as stream:
        cursor = stream.next_message()["params"]["cursor"]
        list(pool.map(lambda n: [on_a, on_b][n % 2].call("deposit", deposit(n)), range(60)))
        streamed = amounts([next_event(stream) for _ in range(60)])
    assert sorted(streamed) == list(range(60))
    assert amounts(poll(on_a, cursor)["events"]) == streamed

    c, _ = start(pooled, event_backlog=3)
    wait_until(lambda: amounts(poll(on_a, cursor)["events"]) == streamed[-3:], "a shorter log")
    on_a.call("deposit", deposit(60))
    wait_until(lambda: amounts(poll(on_a, cursor)["events"]) == [*streamed[-2:], 60], "the same")
    d, _ = start(pooled, event_retention_ms=1)
    wait_until(lambda: poll(on_a, cursor)["events"] == [], "the events to expire")
    assert poll(on_b, cursor)["truncated"]
    assert not any("mcp_axum_events" in each.log() for each in (a, b, c, d))


def back_up_sqlite(url):
    """Takes a backup, and gives a function that restores it under the running server."""
    path, backup = url.removeprefix("sqlite://"), sqlite3.connect(":memory:")
    with closing(sqlite3.connect(path, timeout=60)) as live:
        live.backup(backup)

    def restore():
        with closing(backup), closing(sqlite3.connect(path, timeout=60)) as live:
            backup.backup(live)

    return restore


def back_up_postgres(url):
    """The same with `pg_dump`. A restore can lose a deadlock to the server, and then runs again."""
    dump = subprocess.check_output([program("pg_dump"), "--clean", url])
    psql = [program("psql"), "-Xq1", "-v", "ON_ERROR_STOP=1", "-f-", url]
    return lambda: wait_until(
        lambda: subprocess.run(psql, input=dump, capture_output=True).returncode == 0, "a restore"
    )


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_cursor_a_stream_and_a_webhook_get_every_event_after_a_restore(
    start, servers, database, kind
):
    store = database if kind == "postgres" else f"sqlite://{servers.folder()}/db"
    (_, client), receiver = start(store), Receiver(servers)
    receiver.subscribe(client)

    def make(wanted):
        for amount in wanted:
            call_until_answered(client, "deposit", deposit(amount))

    def delivered():
        return sorted(amounts([each for each in receiver.messages() if "eventId" in each]))

    with client.open("events/stream", EVENT) as stream:
        stream.next_message()
        make([1, 2])
        assert amounts([next_event(stream) for _ in range(2)]) == [1, 2]
        restore = back_up_postgres(store) if kind == "postgres" else back_up_sqlite(store)
        make(range(3, 13))
        saved = [next_event(stream) for _ in range(10)][-1]["cursor"]
        wait_until(lambda: len(delivered()) == 12, "the deliveries")

        restore()
        new = list(range(13, 28))
        make(new)
        wait_until(lambda: 27 in amounts(poll(client, saved)["events"]), "the last event")
        assert amounts(poll(client, saved)["events"]) == new
        assert amounts([next_event(stream) for _ in new]) == new
    wait_until(lambda: delivered() == list(range(1, 28)), "each event under an id of its own")
