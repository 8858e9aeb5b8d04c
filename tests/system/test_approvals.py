"""Approval in a real browser, and previews and plans on PostgreSQL."""

import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.client import Client
from harness.events import amounts, poll
from harness.ledger import balance_in, call_until_answered, deposit, is_replay, unique
from harness.paths import program
from harness.scripts import run_node
from harness.sign_in import SignInClient
from harness.wait import wait_until

KEY = "5a" * 32
KILLS = int(os.environ.get("PLAN_KILLS", "12"))


@pytest.fixture
def bank(servers, database):
    testbed = servers.testbed(sign_in=True, legacy=True, store=database, state_key=KEY)
    return testbed, SignInClient(testbed.origin).connect("alice")["access_token"]


def visit(url, form=None, **headers):
    verb = "POST" if form else "GET"
    return httpx.request(verb, url, data=form, headers=headers, timeout=30, trust_env=False)


@pytest.mark.parametrize("mode", ["url", "legacy", "text"])
def test_an_official_client_goes_through_the_page_to_the_result(bank, tmp_path, mode):
    testbed, token = bank
    shot = str(tmp_path / "approval.png")
    seen = run_node("typescript_approval.mjs", program("chromium"), testbed.url, token, mode, shot)
    assert seen["result"] == {"balance": 25}
    for part in "Harness", "alice", "deposit_approved", '"amount": 25', '"balance": 25':
        assert part in seen["page"]
    assert seen["answered"].startswith("Approved") and seen["width"] == 360


def test_an_approval_outlives_kills_and_is_spent_once(bank):
    testbed, token = bank
    client, call = Client(testbed.url, token), deposit()
    link = client.call("deposit_approved", call).result["_meta"]["mcp-axum/approval"]
    testbed.kill()
    testbed.start()
    [ticket] = re.findall(r'name="ticket" value="(.*?)"', visit(link, Cookie="user=alice").text)
    form = {"ticket": ticket, "decision": "allow"}
    for sent in None, form:
        assert visit(link, sent, Cookie="user=eve").status_code == 404
        assert visit(link, sent, Cookie="user=alice", Authorization=f"Bearer {token}").is_error
    assert "Approved" in visit(link, form, Cookie="user=alice").text
    testbed.kill()
    testbed.start()
    calls = [call | {"idempotency_key": unique()} for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda it: client.call("deposit_approved", it).result, calls))
    [(spent, _)] = [it for it in zip(calls, results, strict=True) if not it[1].get("isError")]
    assert is_replay(client.call("deposit_approved", spent).result)
    assert balance_in(client.call("balance", {"account": call["account"]}).result) == 5


def plan(amount, accounts, **more):
    steps = [
        {"tool": "deposit", "arguments": {"account": it, "amount": amount, **more}}
        for it in accounts
    ]
    return {"steps": steps, "idempotency_key": unique()}


def test_a_preview_meets_a_deferred_constraint(servers, postgres, database):
    client = Client(servers.testbed(store=database, state_key=KEY).url)
    postgres.sql(
        database,
        "CREATE TABLE allowed (balance bigint PRIMARY KEY); INSERT INTO allowed VALUES (2);"
        "ALTER TABLE accounts ADD FOREIGN KEY (balance) REFERENCES allowed INITIALLY DEFERRED",
    )
    kept, broken = (client.call("run_plan", plan(1, it) | {"preview": True}) for it in ("aa", "a"))
    assert kept.result["structuredContent"] == {"results": [{"balance": 1}, {"balance": 2}]}
    assert broken.result["isError"]
    assert postgres.sql(database, "SELECT count(*) FROM accounts") == "0"


def test_kills_split_and_double_no_plan(servers, postgres, database):
    """`PLAN_KILLS` sets how many."""
    testbed = servers.testbed(store=database, state_key=KEY, no_quotas=True)
    client, dice, stopped, made = Client(testbed.url), random.Random(KILLS), threading.Event(), []
    cursor, numbers = poll(client)["cursor"], iter(range(1, 1 << 30))
    spread = "SELECT count(DISTINCT balance) FROM accounts GROUP BY substring(name for 1)"

    def keep_planning(group):
        while not stopped.is_set():
            amount = next(numbers)
            steps = plan(amount, [f"{group}{n}" for n in range(4)], delay_ms=2)
            results = call_until_answered(client, "run_plan", steps)["structuredContent"]["results"]
            assert len({it["balance"] for it in results}) == 1
            made.append(amount)

    with ThreadPoolExecutor(4) as pool:
        planners = [pool.submit(keep_planning, group) for group in "aabc"]
        try:
            for _ in range(KILLS):
                wait_until(lambda before=len(made): len(made) > before, "a plan")  # noqa: B008
                time.sleep(dice.uniform(0, 0.05))
                testbed.kill()
                assert set(postgres.sql(database, spread).split()) == {"1"}
                testbed.start()
        finally:
            stopped.set()
    for planner in planners:
        planner.result()
    assert int(postgres.sql(database, "SELECT sum(balance) FROM accounts")) == 4 * sum(made)
    events = []

    def has_all_events():
        nonlocal cursor
        while (page := poll(client, cursor))["events"]:
            events.extend(page["events"])
            cursor = page["cursor"]
        return len(events) >= 4 * len(made)

    wait_until(has_all_events, "the events")
    assert sorted(amounts(events)) == sorted(made * 4)
    print(f"{KILLS} kills, {len(made)} plans")
