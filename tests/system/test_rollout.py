"""Release 0.1.0 and this one on one database, through a rollout and a rollback."""

import pytest

from harness.client import Client
from harness.ledger import (
    await_task,
    balance_in,
    deposit,
    get_task,
    is_replay,
    start_task,
    text_of,
    unique,
)
from harness.paths import program
from harness.session import Session
from harness.site import CAPABILITIES
from harness.testbed import Testbed
from harness.wait import wait_until

RESOURCE = "http://localhost/mcp"


@pytest.fixture
def releases(servers, issuer, store, request):
    """The old instance and the new one, each with a client."""
    is_postgres = store == "postgres"
    url = request.getfixturevalue("database") if is_postgres else f"sqlite://{servers.folder()}/db"
    shared = {"issuer": issuer.url, "resource": RESOURCE, "store": url, "state_key": "5a" * 32}
    old, new = (Testbed(servers.folder(), None, legacy=True, **shared) for _ in range(2))
    old.command = [program("testbed-0.1.0")]
    return [
        (servers.start(each), Client(each.url, issuer.token(RESOURCE), capabilities=CAPABILITIES))
        for each in (old, new)
    ]


def test_each_release_uses_what_the_other_wrote(releases):
    clients = [client for _, client in releases]
    for writer, reader in clients, clients[::-1]:
        call = deposit(5)
        writer.call("deposit", call)
        assert is_replay(reader.call("deposit", call).result)

        call = deposit(7)
        task = start_task(writer, "deposit_as_task", call)
        assert balance_in(await_task(reader, task)["result"]) == 7
        assert start_task(reader, "deposit_as_task", call) == task

        task = start_task(writer, "hand_off", {"idempotency_key": unique()})
        reader.call("finish_job", {"task_id": task, "text": "ready"})
        assert text_of(get_task(writer, task)["result"]) == "ready"


def test_a_resumable_task_waits_out_a_rollback_and_can_be_cancelled_in_it(releases):
    (old, on_old), (new, on_new) = releases
    call = {"account": unique(), "n": 15, "every_ms": 200, "idempotency_key": unique()}
    task = start_task(on_new, "deposit_steps", call)
    unwanted = start_task(on_new, "steps", {"n": 9999, "every_ms": 200})
    # The old release fails this one once the new instance's lease has lapsed.
    ordinary = start_task(on_new, "ask_name")

    def balance():
        return balance_in(on_old.call("balance", {"account": call["account"]}).result)

    wait_until(lambda: balance() >= 2, "two steps")
    new.kill()
    old.restart()
    wait_until(lambda: get_task(on_old, ordinary)["status"] == "failed", "the lease to lapse")
    assert get_task(on_old, task)["status"] == "working" and balance() < 15
    on_old.request("tasks/cancel", {"taskId": unwanted})

    new.start()
    assert await_task(on_old, task)["result"]["structuredContent"]["resumed_at"] >= 2
    assert balance() == 15
    assert get_task(on_new, unwanted)["status"] == "cancelled"
    assert start_task(on_new, "deposit_steps", call) == task
    listed = {each["taskId"] for each in new.get("/admin/tasks").json()["tasks"]}
    assert listed == {task, unwanted, ordinary}


@pytest.mark.parametrize("store", ["postgres"])
def test_each_release_hears_the_other_on_the_bus(releases, issuer):
    for (runner, listener), (other, writer) in releases, releases[::-1]:
        notes = {"notifications": {"resourceSubscriptions": ["test://notes/1", "test://notes/2"]}}
        with listener.open("subscriptions/listen", notes) as stream:
            stream.next_message()
            writer.call("touch", {"uri": "test://notes/1"})
            assert stream.next_message()["params"]["uri"] == "test://notes/1"
            # The old release passes over word of a toolset, and does not take it for a gap.
            releases[1][1].call("define", {"name": "motto", "reply": "We try."})
            releases[1][1].call("touch", {"uri": "test://notes/2"})
            assert stream.next_message()["params"]["uri"] == "test://notes/2"

        session = Session(runner.url, issuer.token(RESOURCE))
        params = {"name": "count", "arguments": {"n": 9999, "every_ms": 100}}
        params["_meta"] = {"progressToken": 1}
        with session.open("POST", runner.url, {"id": 1, "method": "tools/call", "params": params}):
            wait_until(runner.running_handlers, "the handler to start")
            session.post(other.url, method="notifications/cancelled", params={"requestId": 1})
            wait_until(lambda each=runner: not each.running_handlers(), "the handler to stop")
