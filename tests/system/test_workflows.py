"""Handles and confirmations, from one step to the next and one instance to the other."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.ledger import balance_in, deposit, is_replay, text_of, unique

KINDS = ["sealed", "stored"]
YES = {"confirm": {"action": "accept", "content": {"ok": True}}}


def quote(client, kind, amount=5, **more):
    """The arguments that accept a new quote for a new account."""
    quoted = {"account": unique(), "kind": kind}
    handle = text_of(client.call("quote", quoted | {"amount": amount, **more}).result)
    return quoted | {"handle": handle}


def accept(client, quoted, key=None):
    return client.call("accept_quote", quoted | {"idempotency_key": key or unique()}).result


def ask(client, tool, arguments):
    """The parameters that confirm the call."""
    result = client.call(tool, arguments).result
    assert result["resultType"] == "input_required"
    return {"requestState": result["requestState"], "inputResponses": YES}


def test_a_restart_between_the_steps(site):
    first = site.client(site.a)
    quotes = [quote(first, kind) for kind in KINDS]
    call = {"account": unique(), "amount": 7}
    confirmed = ask(first, "deposit_confirmed", call)

    site.crash_and_revive()
    second = site.client(site.b)
    assert [balance_in(accept(second, each, each["kind"])) for each in quotes] == [5, 5]
    assert balance_in(second.call("deposit_confirmed", call, **confirmed).result) == 7

    site.crash_and_revive()
    assert all(is_replay(accept(first, each, each["kind"])) for each in quotes)
    again = first.call("deposit_confirmed", call, **confirmed).result
    assert again["isError"] and "already been used" in text_of(again)
    assert site.balance(call["account"]) == 7


@pytest.mark.parametrize("kind", KINDS)
def test_bad_handles_are_refused_alike(site, kind):
    client = site.client()
    expired, good, stale = quote(client, kind, brief=True), quote(client, kind), quote(client, kind)
    client.call("deposit", deposit(1, account=stale["account"]))
    # A stored handle is refused for having been used, even where the balance has not moved.
    used = quote(client, kind, amount=0 if kind == "stored" else 5)
    assert not accept(client, used).get("isError")
    handle = good["handle"]
    forged = handle[:20] + ("a" if handle[20] != "a" else "b") + handle[21:]
    time.sleep(0.2)

    refusals = {
        "forged": accept(client, good | {"handle": forged}),
        "cut short": accept(client, good | {"handle": handle[:-4]}),
        "made up": accept(client, good | {"handle": "\0é"}),
        "expired": accept(client, expired),
        "replayed": accept(client, used),
        "stale": accept(client, stale),
        "another account": accept(client, good | {"account": unique()}),
        "another tenant": accept(site.client(tenant="globex"), good),
        "another principal": accept(site.client(subject="bob"), good),
    }
    assert refusals["forged"]["isError"] and "not valid" in text_of(refusals["forged"])
    assert refusals == dict.fromkeys(refusals, refusals["forged"])
    assert balance_in(accept(client, good)) == 5


def race(attempt):
    """Makes eight attempts at once, and counts those that succeed."""
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda _: attempt(), range(8))
        return sum(not result.get("isError") for result in results)


def test_a_stored_handle_is_taken_once_across_instances(site):
    client = site.client()
    quoted = quote(client, "stored", amount=0)
    assert race(lambda: accept(client, quoted)) == 1


def test_a_confirmation_is_used_once_across_instances(site):
    client, call = site.client(), {"account": unique(), "amount": 7, "delay_ms": 20}
    confirmed = ask(client, "deposit_confirmed", call)
    assert race(lambda: client.call("deposit_confirmed", call, **confirmed).result) == 1
    assert site.balance(call["account"]) == 7


def test_a_confirmation_holds_only_for_its_caller_and_arguments(site):
    client, call = site.client(), {"account": unique(), "amount": 7}
    confirmed = ask(client, "deposit_confirmed", call)
    for sender, arguments in [
        (site.client(subject="bob"), call),
        (site.client(tenant="globex"), call),
        (client, call | {"amount": 7000}),
    ]:
        assert sender.call("deposit_confirmed", arguments, **confirmed).error["code"] == -32602
    assert client.call("deposit_confirmed", call | {"approved": True}).result["isError"]
    unasked = client.call("deposit_confirmed", call, inputResponses=YES)
    assert unasked.result["resultType"] == "input_required"
    assert site.balance(call["account"]) == 0
    assert balance_in(client.call("deposit_confirmed", call, **confirmed).result) == 7
