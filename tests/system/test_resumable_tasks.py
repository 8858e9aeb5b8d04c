"""Tasks that resume, and hand-offs, while instances and the database come and go."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from harness.client import Client
from harness.ledger import await_task, call_until_answered, get_task, start_task, text_of, unique
from harness.session import Session
from harness.wait import wait_until

SEED = 20260728
STEPS = 6


def saved_steps(client, task):
    return int(get_task(client, task).get("statusMessage", "Step 0").split()[1])


def test_every_step_and_hand_off_happens_once_under_kills_drains_and_a_restart(
    site, store, postgres
):
    dice = random.Random(SEED)
    clients = [site.client(subject=f"user-{n}") for n in range(10)]
    kinds = ["deposit_steps"] * 200 + ["hand_off_deposit"] * 100
    dice.shuffle(kinds)
    calls = [(dice.choice(clients), kind, unique()) for kind in kinds]

    def start(client, kind, account):
        pace = {"n": STEPS, "every_ms": 400} if kind == "deposit_steps" else {}
        arguments = {"account": account, "idempotency_key": account, **pace}
        # A hand-off that a drain cut short is answered as failed, and has left its key unused.
        for _ in range(3):
            created = call_until_answered(client, kind, arguments)
            if created["status"] != "failed":
                return created["taskId"]
        raise AssertionError(created)

    def restart_database():
        postgres.kill()
        postgres.start()

    mishaps = [lambda: dice.choice(site.instances).kill()] * 4
    mishaps += [lambda: dice.choice(site.instances).stop()] * 2
    mishaps += [restart_database] if store == "postgres" else [site.crash_and_revive]
    dice.shuffle(mishaps)
    futures = []
    with ThreadPoolExecutor(12) as pool:
        for place, mishap in enumerate(mishaps):
            batch = [pool.submit(start, *call) for call in calls[place :: len(mishaps)]]
            futures += zip(calls[place :: len(mishaps)], batch, strict=True)
            moment = dice.randrange(10, 30)
            wait_until(lambda b=batch, n=moment: sum(f.done() for f in b) >= n, "tasks", 200)
            mishap()
            site.revive()

    resumed = 0
    for (client, kind, account), future in futures:
        task = future.result()
        if kind == "hand_off_deposit":
            finished = client.call("finish_job", {"task_id": task, "text": "done"}).result
            assert finished["structuredContent"] == {"finished": True}
        ended = await_task(client, task)
        assert ended["status"] == "completed" and not ended["result"].get("isError"), ended
        balance = client.call("balance", {"account": account}).result["structuredContent"]
        assert balance == {"balance": STEPS if kind == "deposit_steps" else 1}
        resumed += ended["result"].get("structuredContent", {}).get("resumed_at", 0) > 0
    assert resumed > 0, "no mishap met a running task"


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_the_other_instance_goes_on_from_the_last_checkpoint(site, ending):
    task = start_task(site.client(site.a), "steps", {"n": 20, "every_ms": 200})
    other = site.client(site.b)
    wait_until(lambda: saved_steps(other, task) >= 2, "two steps")
    getattr(site.a, ending)()
    taken = await_task(other, task)["result"]["structuredContent"]
    assert taken["steps"] == 20 and 2 <= taken["resumed_at"] < 20


def test_a_kill_while_a_task_waits_to_retry_uses_no_attempt(crowd, postgres, database):
    a = crowd.testbed(store=database, task_attempts=4)
    account = {"account": unique()}
    task = start_task(crowd.client(a), "deposit_and_fail", account)
    state = f"SELECT encode(value, 'escape') FROM mcp_axum_records WHERE key = 'lease:job-{task}'"

    def is_frozen_while_waiting():
        a.send_signal(signal.SIGSTOP)
        if '"attempt_is_unused":true' in postgres.sql(database, state):
            return True
        a.send_signal(signal.SIGCONT)
        return False

    wait_until(is_frozen_while_waiting, "a pause between attempts")
    a.kill()
    # As its 15 s would.
    postgres.sql(database, "DELETE FROM mcp_axum_records WHERE key ~ '^lease:[0-9a-f]+$'")

    b = crowd.testbed(store=database, task_attempts=4)
    client = crowd.client(b)
    assert await_task(client, task)["error"]["data"]["limit"] == "task_attempts"
    assert client.call("balance", account).result["structuredContent"] == {"balance": 4}
    assert "has used all of its `task_attempts`" in b.log()


def test_a_client_without_the_extension_attaches_again_after_a_crash(site):
    plain = site.client()
    plain.capabilities = {}
    call = {"account": unique(), "n": 10, "every_ms": 200, "idempotency_key": unique()}
    with site.send("deposit_steps", call, site.a):
        wait_until(lambda: site.balance(call["account"]) >= 2, "two steps")
        site.crash_and_revive()
    assert call_until_answered(plain, "deposit_steps", call)["structuredContent"]["steps"] == 10
    assert site.balance(call["account"]) == 10


def test_a_retry_replaces_the_hand_off_of_a_dead_instance_at_once(site):
    call = {"account": unique(), "delay_ms": 2000, "idempotency_key": unique()}
    with ThreadPoolExecutor() as pool:
        pool.submit(site.client(site.a).call, "hand_off_deposit", call)
        wait_until(site.has_uncommitted_write, "the transaction")
        site.a.kill()

    task = start_task(site.client(site.b), "hand_off_deposit", call)

    site.revive()
    assert start_task(site.client(site.a), "hand_off_deposit", call) == task
    assert site.balance(call["account"]) == 1


def test_a_retry_leaves_the_hand_off_of_a_living_instance_alone(site):
    call = {"account": unique(), "delay_ms": 3000, "idempotency_key": unique()}
    with ThreadPoolExecutor() as pool:
        first = pool.submit(start_task, site.client(site.a), "hand_off_deposit", call)
        wait_until(site.has_uncommitted_write, "the transaction")
        retried = call_until_answered(site.client(site.b), "hand_off_deposit", call)
    assert retried["taskId"] == first.result()
    assert site.balance(call["account"]) == 1


def test_revoking_on_one_instance_ends_all_of_a_principal_on_the_other(sites, store, issuer):
    site, subject = sites(store, legacy=True, keep_alive_ms=100), unique()
    token = issuer.token(site.proxy.url, subject=subject)
    gone, stays = site.client(site.b, subject=subject), site.client(site.b, subject=unique())
    tasks = [start_task(each, "steps", {"n": 9999, "every_ms": 100}) for each in (gone, stays)]
    session = Session(site.b.url, token)
    notes = {"notifications": {"resourceSubscriptions": ["test://notes/1"]}}

    with gone.open("subscriptions/listen", notes) as stream:
        stream.next_message()
        revoke = f"{site.a.origin}/admin/revoke?subject={subject}&tenant=acme"
        httpx.post(revoke, timeout=30, trust_env=False).raise_for_status()
        deadline = time.monotonic() + 60
        with suppress(httpx.RemoteProtocolError):
            assert all(time.monotonic() < deadline for _ in stream), "the stream stays open"

    assert gone.call("whoami").status == 401
    listed = site.a.get("/admin/tasks?tool=steps&tenant=acme").json()["tasks"]
    statuses = {each["taskId"]: each["status"] for each in listed}
    assert [statuses[task] for task in tasks] == ["cancelled", "working"]

    later = issuer.token(site.proxy.url, subject=subject)
    assert Client(site.b.url, later).call("whoami").status == 200
    session.headers["Authorization"] = f"Bearer {later}"
    assert session.post(site.b.url, id=1, method="ping").status == 404
    stays.request("tasks/cancel", {"taskId": tasks[1]})


def test_a_model_reads_and_cancels_a_task_through_tools(site):
    task, plain = start_task(site.client(), "steps", {"n": 9999, "every_ms": 100}), site.client()
    plain.capabilities = {}
    assert "working" in text_of(plain.call("task_status", {"task_id": task}).result)
    plain.call("task_cancel", {"task_id": task})
    assert get_task(site.client(), task)["status"] == "cancelled"
