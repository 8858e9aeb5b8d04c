"""Subscribers of all three kinds end with exactly the events of the deposits that committed."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.events import Follower, Receiver, poll
from harness.ledger import call_until_answered, deposit, unique
from harness.wait import wait_until

SEED = 20260728
COUNT = 2000


@pytest.fixture
def site(sites, store):
    return sites(store, allow_loopback=True, no_quotas=True)


def test_two_thousand_deposits_with_rollbacks_duplicates_slow_commits_and_kills(
    site, store, servers
):
    dice, instances, target = random.Random(SEED), site.instances, None
    if store == "sqlite":
        site.b.kill()
        instances, target = [site.a], site.a
    client, other = site.client(target), site.client(target, tenant="globex")
    receiver, start, theirs = Receiver(servers), poll(client)["cursor"], poll(other)["cursor"]
    receiver.subscribe(client)
    poller, stream = (Follower(client, start, streams=streams) for streams in (False, True))

    # No two have the same amount, so an event names its deposit.
    accounts = [unique() for _ in range(40)]
    calls = [deposit(n + 1, account=dice.choice(accounts)) for n in range(COUNT)]
    mishaps = dice.choices(["none", "rollback", "twin", "slow"], [78, 10, 10, 2], k=COUNT)
    for call, mishap in zip(calls, mishaps, strict=True):
        call |= {"fail": mishap == "rollback", "delay_ms": 60 if mishap == "slow" else 0}

    def send(call, mishap):
        twin = mishap == "twin" and twins.submit(call_until_answered, client, "deposit", call)
        result = call_until_answered(client, "deposit", call)
        assert bool(result.get("isError")) == call["fail"], result
        return twin and twin.result()

    with ThreadPoolExecutor(4) as twins, ThreadPoolExecutor(10) as pool:
        futures = [pool.submit(send, *each) for each in zip(calls, mishaps, strict=True)]
        for n, moment in enumerate(sorted(dice.sample(range(100, 1500), 4))):
            wait_until(lambda n=moment: sum(each.done() for each in futures) >= n, "deposits", 400)
            instances[n % len(instances)].kill()
            instances[n % len(instances)].start()
    for each in futures:
        each.result()

    committed = [call for call in calls if not call["fail"]]
    for account in accounts:
        held = client.call("balance", {"account": account}).result["structuredContent"]["balance"]
        assert held == sum(call["amount"] for call in committed if call["account"] == account)
    last = deposit(COUNT + 1)
    call_until_answered(client, "deposit", last)
    expected = Counter((call["account"], call["amount"]) for call in [*committed, last])

    def is_exact(events):
        assert all("type" not in event for event in events), "a gap, or a bad signature"
        seen = Counter((event["data"]["account"], event["data"]["amount"]) for event in events)
        assert not seen - expected
        return seen == expected

    for follower in poller, stream:
        wait_until(lambda each=follower: is_exact(each.events), "the last event", 120)
        follower.stop()
        assert follower.gaps == 0
    wait_until(lambda: is_exact(receiver.messages()), "the last webhook", 240)
    ids = [[event["eventId"] for event in each.events] for each in (poller, stream)]
    assert ids[0] == ids[1] and stream.connections > 1
    assert {event["eventId"] for event in receiver.received()} == set(ids[0])
    assert poll(other, theirs)["events"] == []
