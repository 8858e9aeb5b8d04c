"""Quotas and a bus that instances share through Redis."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from harness.paths import binary, program
from harness.ports import free_port, is_listening
from harness.raw import start_call
from harness.redis import Redis
from harness.relay import Relay
from harness.testbed import Testbed
from harness.wait import wait_until

UP = "mcp_server_redis_up 1"


@pytest.fixture
def redis(servers):
    return servers.start(Redis(servers.folder()))


def refusal(client):
    """The limit that an `echo` passes, if any."""
    reply = client.call("echo", {"text": "a"})
    return None if reply.status == 200 else reply.error["data"]["limit"]


def hold(stack, crowd, testbed, count):
    before, token = testbed.running_handlers(), crowd.token("alice")
    for _ in range(count):
        stack.enter_context(start_call(testbed, "sleep", {"ms": 200_000}, token))
    wait_until(lambda: testbed.running_handlers() == before + count, "the calls to start")


def test_the_bus_keeps_the_contract(redis):
    command = [binary("examples/redis-checks"), redis.url]
    assert subprocess.check_output(command, text=True, timeout=120) == "ok\n"


def test_tls_needs_no_setup(servers):
    folder, port = servers.folder(), free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run(f"{make} {extensions}".split(), cwd=folder, check=True, capture_output=True)
    tls = f"--tls-port {port} --tls-cert-file cert --tls-key-file key --tls-auth-clients no"
    servers.start(Redis(folder, *tls.split()))
    testbed = Testbed(servers.folder(), redis=f"rediss://127.0.0.1:{port}")
    testbed.env["SSL_CERT_FILE"] = str(folder / "cert")
    servers.start(testbed)
    wait_until(lambda: UP in testbed.get("/metrics").text, "a connection")


def test_a_cluster_is_refused_at_the_start(servers):
    options = f"--cluster-enabled yes --cluster-port {free_port()}"
    node = servers.start(Redis(servers.folder(), *options.split()))
    with pytest.raises(RuntimeError, match="Redis Cluster"):
        servers.testbed(redis=node.url)


def test_a_sentinel_is_refused_at_the_start(servers):
    folder, port = servers.folder(), free_port()
    (folder / "sentinel.conf").write_text(f"bind 127.0.0.1\nport {port}\n")
    command = [program("redis-server"), folder / "sentinel.conf", "--sentinel"]
    servers.process(command, ready=lambda: is_listening(port))
    with pytest.raises(RuntimeError, match="Sentinel"):
        servers.testbed(redis=f"redis://127.0.0.1:{port}")


def test_three_instances_hold_a_principal_to_its_rate(crowd, redis):
    rate, burst = 10, 5
    instances = [crowd.testbed(redis=redis.url, call_rate=f"{rate},{burst}") for _ in range(3)]
    clients = [crowd.client(each) for each in instances]
    for each in instances:
        assert refusal(crowd.client(each, "warming-up")) is None
    started = time.monotonic()

    def served(client):
        count = 0
        while time.monotonic() - started < 8:
            count += refusal(client) is None
            # A caller who floods would get its refusals late.
            time.sleep(0.05)
        return count

    with ThreadPoolExecutor() as pool:
        counts = list(pool.map(served, clients))
    allowed = burst + rate * (time.monotonic() - started)

    assert 0.9 * allowed <= sum(counts) <= allowed, counts
    assert refusal(crowd.client(instances[0], "bob")) is None


def test_a_tenants_rate_and_calls_are_counted_together(crowd, redis):
    a, b = (crowd.testbed(redis=redis.url, tenant_calls=3) for _ in range(2))
    with ExitStack() as stack:
        hold(stack, crowd, a, 3)
        assert refusal(crowd.client(b, "bob")) == "tenant_calls"
    wait_until(lambda: refusal(crowd.client(b, "bob")) is None, "the places to come back")

    instances = [crowd.testbed(redis=redis.url, tenant_rate="1,6") for _ in range(2)]
    started = time.monotonic()
    refusals = [refusal(crowd.client(instances[at % 2], f"user-{at}")) for at in range(12)]
    assert 6 <= refusals.count(None) <= 6 + time.monotonic() - started
    assert set(refusals) <= {None, "tenant_call_rate"}


def test_calls_are_counted_together_and_come_back_even_from_the_dead(crowd, redis):
    a, b, c = (crowd.testbed(redis=redis.url) for _ in range(3))
    client = crowd.client(c)
    with ExitStack() as stack:
        hold(stack, crowd, a, 100)
        with ExitStack() as ending:
            hold(ending, crowd, b, 28)
            assert refusal(client) == "calls_per_principal"
            assert refusal(crowd.client(c, "bob")) is None
        wait_until(lambda: refusal(client) is None, "ended calls to give their places back", 4)

        wait_until(lambda: b.running_handlers() == 0, "the calls to end")
        time.sleep(0.5)
        hold(stack, crowd, b, 28)
        b.kill()
        assert refusal(client) == "calls_per_principal"
        wait_until(lambda: refusal(client) is None, "the dead instance's places", timeout=25)

        # Those of the living have been renewed meanwhile.
        hold(stack, crowd, c, 28)
        assert refusal(client) == "calls_per_principal"


def test_while_redis_is_down_each_instance_counts_alone_and_says_so(crowd, redis):
    a = crowd.testbed(redis=redis.url)
    redis.kill()
    b = crowd.testbed(redis=redis.url)
    with ExitStack() as stack:
        hold(stack, crowd, a, 128)
        assert [refusal(crowd.client(each)) for each in (a, b)] == ["calls_per_principal", None]
        for each in a, b:
            assert "Redis is unavailable" in each.log()
            assert UP not in each.get("/metrics").text

        redis.start()
        wait_until(lambda: refusal(crowd.client(b)), "the running calls to be reported")
        assert UP in b.get("/metrics").text


def test_updates_cross_instances_and_a_silent_gap_makes_subscribers_refresh(crowd, redis):
    wanted = {"notifications": {"resourceSubscriptions": ["test://notes/1", "test://notes/2"]}}
    with closing(Relay(redis.port)) as relay:
        a = crowd.testbed(redis=redis.url)
        b = crowd.testbed(redis=f"redis://127.0.0.1:{relay.port}")
        with crowd.client(b).open("subscriptions/listen", wanted) as stream:
            stream.next_message()
            crowd.client(a).call("touch", {"uri": "test://notes/2"})
            assert stream.next_message()["params"]["uri"] == "test://notes/2"

            relay.drop()
            assert refusal(crowd.client(b)) is None
            relay.restore()

            refreshed = {stream.next_message()["params"]["uri"] for _ in range(2)}
            assert refreshed == set(wanted["notifications"]["resourceSubscriptions"])
        wait_until(lambda: UP in b.get("/metrics").text, "a new connection")
