"""Fills a testbed's store with all that the app in `tests/integration` does not write."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

import fill_calls
import fill_sign_in
from fill_calls import balance
from writer import AHEAD, FIXED_PORT, SETTINGS, Writer

from harness.client import Client
from harness.events import EVENT, new_secret, poll
from harness.frozen import Store
from harness.ledger import deposit, get_task, start_task
from harness.paths import program
from harness.ports import is_listening
from harness.reply import Json
from harness.scripts import CLIENTS
from harness.site import CAPABILITIES
from harness.testbed import Testbed
from harness.wait import wait_until

#: An instance merges what its principals have stored every 10 s.
USAGE_MERGE = 12
#: An instance's lease would otherwise last as long as the rest. A job's checkpoint must stay.
LAPSE_LEASES = """UPDATE mcp_axum_records SET expires_at_ms = 0
    WHERE key LIKE 'lease:%' AND key NOT LIKE 'lease:job-%'"""
OTHER_BACKENDS = """SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND state <> 'idle'"""


def fill(writer: Writer) -> Json:
    """Ends as in a crash, and gives what the clients hold."""
    assert not is_listening(FIXED_PORT), f"port {FIXED_PORT} is taken"
    held = {"settings": SETTINGS} | fill_calls.crashed_route(writer) | fill_calls.long_reply(writer)
    testbed = writer.start(Testbed, event_backlog=3, **SETTINGS)
    held |= fill_sign_in.grants(testbed)
    token = held["tokens"]["access_token"]
    ada = Client(testbed.url, token, capabilities=CAPABILITIES)
    held |= fill_calls.approvals(testbed, ada) | fill_calls.plan(ada)
    held |= fill_calls.older_clients(writer, testbed, token)
    fill_calls.switches(testbed)
    held |= events(writer, ada)
    time.sleep(USAGE_MERGE)
    # From here on, some records last only a minute.
    inherit_webhook(testbed, writer.store)
    held |= fill_sign_in.visits(writer) | fill_calls.bus_message(writer, ada)
    fill_sign_in.use_proof(testbed, held["signer"])
    held |= fill_calls.activity(testbed, ada)
    held["note cursor"] = ada.request("events/poll", {"name": "note.made"}).result["cursor"]
    with no_positions(writer.store):
        assert not ada.call("note", {"text": "Queued é"}).result.get("isError")
        held |= jobs(ada)
        testbed.kill()
    writer.store.sql(LAPSE_LEASES)
    return held | {"frozen at": int(time.time()) + AHEAD}


def inherit_webhook(testbed: Testbed, store: Store) -> None:
    testbed.kill()
    store.sql(LAPSE_LEASES)
    testbed.start()
    wait_until(lambda: store.records("webhook-heir:"), "the webhook to be inherited")
    [heir] = map(json.loads, store.records("webhook-heir:").values())
    wait_until(lambda: heir["lease"] in str(store.records("webhook:")), "its record to say so")


@contextmanager
def no_positions(store: Store) -> Iterator[None]:
    """Leaves new events in PostgreSQL's queue, as a crash just after their commit does."""
    if store.postgres:
        store.sql("ALTER TABLE mcp_axum_events ADD CONSTRAINT closed CHECK (false) NOT VALID")
    yield
    if store.postgres:
        wait_until(lambda: not store.sql(OTHER_BACKENDS), "the writer's statements to end")
        store.sql("ALTER TABLE mcp_axum_events DROP CONSTRAINT closed")


def events(writer: Writer, ada: Client) -> Json:
    """The log has dropped the deposits of 1 and 2. The webhook is owed those of 3 and 5."""
    stale = poll(ada)["cursor"]
    for amount in 1, 2:
        ada.call("deposit", deposit(amount, account="watched"))
    wait_until(lambda: len(poll(ada, stale)["events"]) == 2, "two events")
    cursor = poll(ada, stale)["cursor"]

    replaced, secret = new_secret(), new_secret()
    command = [program("node"), str(CLIENTS / "webhook_receiver.mjs"), str(FIXED_PORT), replaced]
    receiver = writer.servers.process(
        command, env=writer.env, ready=lambda: is_listening(FIXED_PORT)
    )
    for each in replaced, secret:
        delivery = {"mode": "webhook", "url": f"http://127.0.0.1:{FIXED_PORT}/", "secret": each}
        params = {**EVENT, "arguments": {"account": "watched"}, "delivery": delivery}
        subscription = ada.request("events/subscribe", params).result["id"]
    receiver.kill()

    for amount, account in (3, "watched"), (4, 'é"😀\n'), (5, "watched"):
        ada.call("deposit", deposit(amount, account=account))
    wait_until(lambda: poll(ada, stale)["truncated"], "the log to drop events")
    wait_until(lambda: poll(ada, stale)["events"] == poll(ada, cursor)["events"], "it to drop both")
    wait_until(lambda: writer.store.records("failing-webhook:"), "a delivery to fail")
    return {
        "stale cursor": stale,
        "cursor": cursor,
        "events": poll(ada, cursor)["events"],
        "webhook": {"port": FIXED_PORT, "id": subscription, "params": params},
    }


def jobs(ada: Client) -> Json:
    """The job is left running, with at least three of its eight steps saved."""
    queued = {"account": "queued", "idempotency_key": "queued"}
    handed_off = start_task(ada, "hand_off_deposit", queued)
    wait_until(lambda: balance(ada, "queued") == 1, "the hand-off")
    arguments = {"account": "steps", "n": 8, "every_ms": 200, "idempotency_key": "steps"}
    job = start_task(ada, "deposit_steps", arguments)
    wait_until(lambda: balance(ada, "steps") >= 3, "three steps")
    assert get_task(ada, job)["status"] == "working"
    return {"handed off": handed_off, "job": job, "job arguments": arguments}
