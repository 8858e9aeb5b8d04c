"""The activity log and switches, between instances and through kills and outages."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.client import Client, tool_call
from harness.events import Receiver
from harness.ledger import call_until_answered, deposit, text_of, unique
from harness.session import Session
from harness.sign_in import SignInClient
from harness.wait import wait_until


@pytest.fixture
def site(sites, store):
    return sites(store, activity=True, legacy=True, no_quotas=True, allow_loopback=True)


def log_of(testbed, **wanted):
    """Every entry, the latest first."""
    entries, after = [], ""
    while after is not None:
        page = testbed.get(f"/admin/activity?{httpx.QueryParams(**wanted, after=after)}").json()
        entries, after = entries + page["calls"], page["nextCursor"]
    return entries


def switch(testbed, path):
    httpx.post(f"{testbed.origin}/admin/{path}", trust_env=False).raise_for_status()


def is_off(client):
    return "turned off" in text_of(client.call("echo", {"text": "a"}).result)


def test_no_kill_hides_a_write_or_doubles_its_entry(site):
    dice, subject, account = random.Random(7), unique(), unique()
    client = site.client(subject=subject)
    calls = [deposit(amount, account=account, delay_ms=2) for amount in range(1, 301)]
    with ThreadPoolExecutor(8) as pool:
        sent = [pool.submit(call_until_answered, client, "deposit", call) for call in calls]
        for done in range(30, 300, 45):
            wait_until(lambda n=done: sum(each.done() for each in sent) >= n, "deposits", 200)
            dice.choice(site.instances).kill()
            site.revive()
    assert all(each.result() for each in sent)
    site.crash_and_revive()
    entries = log_of(site.b, subject=subject, tool="deposit", outcome="ok")
    written = [entry["arguments"]["amount"] for entry in entries if not entry["isReplay"]]
    assert sorted(written) == list(range(1, 301))


def test_reads_of_each_revision_reach_the_other_instance(site, issuer):
    subject = unique()
    token = issuer.token(site.proxy.url, subject=subject, tenant="acme")
    session = Session(site.a.url, token)
    assert session.post(site.a.url, id=1, method="tools/call", params=tool_call("whoami")).result
    assert site.client(site.a, subject=subject).call("echo", {"text": "private"}).result
    wait_until(lambda: len(log_of(site.b, subject=subject)) == 2, "both entries", 15)
    entries = log_of(site.b, subject=subject)
    assert [(it["tool"], it["tenant"], it["outcome"]) for it in entries] == [
        ("echo", "acme", "ok"),
        ("whoami", "acme", "ok"),
    ]
    assert "private" not in str(entries)


def test_a_switch_holds_on_each_instance_and_revision_and_after_a_restart(site, issuer):
    tenant = unique()
    client = site.client(site.b, tenant=tenant)
    session = Session(site.b.url, issuer.token(site.proxy.url, tenant=tenant))

    def listed():
        reply = session.post(site.b.url, id=unique(), method="tools/list", params={})
        return "echo" in [tool["name"] for tool in reply.result["tools"]]

    assert listed()
    switch(site.a, f"tools/echo/off?tenant={tenant}&reason=Audit")
    wait_until(lambda: is_off(client), "the switch", 10)
    site.crash_and_revive()
    assert is_off(client) and not listed() and not is_off(site.client())
    call = tool_call("echo", {"text": "a"})
    assert "Audit" in text_of(
        session.post(site.b.url, id=1, method="tools/call", params=call).result
    )
    switch(site.a, f"tools/echo/on?tenant={tenant}")
    wait_until(lambda: not is_off(client) and listed(), "the tool to come back", 10)


@pytest.mark.parametrize("store", ["postgres"])
def test_an_outage_lifts_no_switch_and_its_calls_are_logged_afterwards(site, postgres):
    tenant, subject = unique(), unique()
    off, on = site.client(site.a, tenant=tenant), site.client(site.a, subject=subject)
    assert not is_off(on)
    switch(site.a, f"tenants/{tenant}/off")
    postgres.stop()
    for _ in range(50):
        assert is_off(off) and not is_off(on)
        time.sleep(0.1)
    postgres.start()
    wait_until(lambda: site.a._healthy() and len(log_of(site.a, subject=subject)) > 50, "the log")
    assert len(log_of(site.a, subject=subject)) == 51
    kinds = Counter((it["kind"], it["reason"]) for it in log_of(site.a, tenant=tenant))
    assert kinds == {("tool", "switched_off"): 50, ("change", None): 1}


@pytest.mark.parametrize("store", ["postgres"])
def test_webhooks_wait_while_their_subscriber_is_off(site, servers, issuer):
    tenant, receiver, client_id = unique(), Receiver(servers), unique()
    token = issuer.token(site.proxy.url, subject="bob", tenant=tenant, client_id=client_id)
    listener = Client(site.a.url, token)
    receiver.subscribe(listener)
    switch(site.b, f"clients/{client_id}/off")
    wait_until(lambda: is_off(listener), "the switch", 10)
    before = len(receiver.received())
    assert site.client(tenant=tenant).call("deposit", deposit()).result
    time.sleep(2)
    assert len(receiver.received()) == before
    switch(site.b, f"clients/{client_id}/on")
    wait_until(lambda: len(receiver.received()) == before + 1, "the event")


def test_a_person_sees_what_their_own_apps_did(servers):
    testbed = servers.testbed(sign_in=True, activity=True)
    app = SignInClient(testbed.origin)
    for user, tool in [("alice", "whoami"), ("bob", "numbers"), ("alice", "<b>x")]:
        Client(testbed.url, app.connect(user)["access_token"]).call(tool)
    SignInClient(testbed.origin).connect("carol")

    def page(user):
        url = f"{testbed.origin}/oauth/apps"
        return httpx.get(url, headers={"Cookie": f"user={user}"}, trust_env=False).text

    assert "whoami" in page("alice") and "numbers" not in page("alice")
    assert "refused" in page("alice") and "<b>" not in page("alice")
    assert "nothing lately" in page("carol")
