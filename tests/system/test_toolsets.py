"""Each tenant's own tools on two instances, the tools that a URL picks, and search."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness.client import Client, tool_call
from harness.session import Session
from harness.wait import wait_until

TENANTS, TOOLS = 1000, 50
CHANGED = "notifications/tools/list_changed"
NOTE = "test://notes/last"


class Tenant:
    """A caller with an API key. The clients are shared, since each takes long to make."""

    def __init__(self, client, name):
        self.client, self.name, self.key = client, name, {"X-Api-Key": name}

    def request(self, method, params=None):
        return self.client.request(method, params, headers=self.key)

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", tool_call(tool, arguments)).result
        assert not result.get("isError"), result
        return result.get("structuredContent") or "".join(it["text"] for it in result["content"])

    def listen(self, stack):
        wanted = {"notifications": {"toolsListChanged": True, "resourceSubscriptions": [NOTE]}}
        opening = self.client.open("subscriptions/listen", wanted, headers=self.key)
        stream = stack.enter_context(opening)
        stream.next_message()
        return stream


def names(found):
    return [tool["name"] for tool in found["tools"]]


@pytest.fixture
def pair(servers, database):
    return [servers.testbed(store=database, api_keys=True, state_key="5a" * 32) for _ in "ab"]


def test_a_thousand_tenants_replace_their_tools_and_nothing_fails_or_crosses(
    pair, postgres, database
):
    """All have the same names but one, and every reply starts with its tenant."""
    postgres.sql(
        database,
        f"""INSERT INTO definitions SELECT 'api-keys', ('t' || t)::bytea,
            CASE n WHEN 1 THEN 'own_t' || t ELSE 'own_' || n END, ('t' || t || ' old')::bytea
        FROM generate_series(1, {TENANTS}) t, generate_series(1, {TOOLS}) n""",
    )
    clients = [Client(each.url) for each in pair]

    def visit(number):
        name = f"t{number}"
        here, there = (Tenant(clients[(number + n) % 2], name) for n in (0, 1))
        assert here.call("own_2") == f"{name} old"
        if number % 10 == 1:
            own = {f"own_{name}", *(f"own_{n}" for n in range(2, TOOLS + 1))}
            for tools in (
                there.request("tools/list").result,
                there.call("search_tools", query=f"own_t{number + 1} saved reply", limit=100),
            ):
                assert {it for it in names(tools) if it.startswith("own_")} == own
            assert (
                "unknown tool"
                in there.request("tools/call", tool_call(f"own_t{number + 1}")).error["message"]
            )
            here.call("define", name="own_2", reply=f"{name} new")
            assert here.call("own_2") == f"{name} new"
            wait_until(lambda: there.call("own_2") == f"{name} new", "the other instance to hear")

    def call_while(visiting, client):
        """One tenant, whose toolset is replaced all the time."""
        tenant, calls = Tenant(client, "t2"), 0
        while not all(each.done() for each in visiting):
            calls += 1
            if calls % 5 == 0:
                tenant.call("define", name="own_3", reply=f"t2 {calls}")
            assert tenant.call("own_3").startswith("t2 ")
        return calls

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool, ThreadPoolExecutor(2) as busy:
        changed, untouched = (
            [Tenant(client, name).listen(stack) for client in clients] for name in ("t1", "t3")
        )
        visiting = [pool.submit(visit, number) for number in range(1, TENANTS + 1)]
        calling = [busy.submit(call_while, visiting, client) for client in clients]
        for each in visiting:
            each.result()
        assert min(each.result() for each in calling) >= 10
        Tenant(clients[0], "t3").call("touch", uri=NOTE)
        assert [stream.next_message()["method"] for stream in changed] == [CHANGED] * 2
        assert [stream.next_message()["params"]["uri"] for stream in untouched] == [NOTE] * 2


def test_a_toolset_outlasts_a_kill_and_an_outage_is_no_unknown_tool(pair, postgres):
    a, b = (Tenant(Client(each.url), "acme") for each in pair)
    a.call("define", name="motto", reply="We try.")
    for name in "echo", "no spaces":
        refused = a.request("tools/call", tool_call("define", {"name": name, "reply": ""})).result
        assert refused["isError"] and f"the tool `{name}`" in refused["content"][0]["text"]
    pair[0].kill()
    pair[0].start()
    assert a.call("motto") == "We try."
    postgres.stop()
    assert a.call("motto") == "We try."
    assert b.call("echo", text="still here") == "still here"
    for reply in b.request("tools/list"), b.request("tools/call", tool_call("motto")):
        assert reply.error["data"]["retry"]["safe"] is True
    postgres.start()
    call = tool_call("motto")
    wait_until(lambda: b.request("tools/call", call).status == 200, "the toolset to load")
    assert b.call("motto") == "We try."


def test_older_clients_hear_of_their_toolset_and_keep_to_their_url(crowd):
    server = crowd.testbed(legacy=True)
    session = Session(server.url, crowd.token("bob"))
    define = {"name": "motto", "reply": "We try."}
    with session.open("GET", server.url) as stream:
        crowd.client(server).call("define", define)
        assert stream.next_message()["method"] == CHANGED

    reading = f"{server.url}?read_only=true"
    listed = names(session.post(reading, id=1, method="tools/list").result)
    assert "motto" in listed and "define" not in listed
    write = {"method": "tools/call", "params": {"name": "define", "arguments": define}}
    assert session.post(reading, id=2, **write).error["message"] == "unknown tool: define"
    by_name = {"name": "call_read_tool", "arguments": {"name": "motto"}}
    reply = session.post(reading, id=3, method="tools/call", params=by_name)
    assert reply.result["content"][0]["text"] == "We try."

    with session.open("GET", f"{server.origin}/sse?toolsets=timed&key=secret") as stream:
        url = server.origin + stream.endpoint()
        assert url.endswith("&toolsets=timed")
        session.post(url, id=1, method="initialize", params={"protocolVersion": "2024-11-05"})
        stream.next_message()
        session.post(url, id=2, **write)
        assert stream.next_message()["error"]["message"] == "unknown tool: define"
    with session.open("GET", f"{server.origin}/sse?toolsets=timd") as refused:
        assert "unknown toolset, `timd`" in refused.finish().error["message"]


def test_described_tools_are_the_only_ones_and_are_behind_search(servers):
    path = servers.folder() / "tools.json"
    path.write_text(json.dumps({"RainRadar": "Forecasts showers.", "fx&rates": "Converts money."}))
    caller = Tenant(Client(servers.testbed(tools=path).url), "anyone")
    listed = names(caller.request("tools/list").result)
    assert listed == ["call_read_tool", "call_write_tool", "search_tools"]
    assert names(caller.call("search_tools", query="Will it rain?", limit=5)) == ["RainRadar"]
    assert caller.call("call_write_tool", name="fx_rates") == "fx_rates"
