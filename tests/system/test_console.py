"""The console in Chromium. The screenshots go to `SYSTEM_SCREENSHOTS`, if that is set."""

import os
from contextlib import closing
from pathlib import Path

import httpx

from harness.client import Client
from harness.events import EVENT, new_secret
from harness.helpdesk import Helpdesk
from harness.issuer import Issuer
from harness.paths import program
from harness.scripts import run_node
from harness.servers import Servers
from harness.site import CAPABILITIES
from harness.wait import wait_until
from harness.webhook_crowd import Sink

HOSTILE = "<img src=x>\u202e=1+1\"' שלום z" + "\u0351" * 40 + "W" * 300


def browse(servers: Servers, journey: str, origin: str, path: str, *words: str) -> None:
    """The journey makes the other assertions."""
    folder = Path(os.environ.get("SYSTEM_SCREENSHOTS") or servers.folder())
    seen = run_node("console.mjs", program("chromium"), journey, origin + path, str(folder), *words)
    assert seen == {"origins": [origin], "blocked": []}


def test_the_testbed_has_it_with_no_settings(servers: Servers) -> None:
    assert "The activity log is off" in servers.testbed().get("/admin/console").text


def test_the_helpdesks_staff_find_a_call_and_turn_its_tool_off(servers: Servers) -> None:
    desk = servers.start(Helpdesk(servers.folder()))
    assert f"Console: {desk.origin}/console" in desk.log()
    agent = Client(desk.url, headers=desk.api_key("agent"))
    for tool, arguments in [("create_ticket", {"title": "No sound"}), ("get_ticket", {})]:
        agent.call(tool, arguments)

    credentials = ["admin", desk.password("admin"), "staff", desk.password("staff")]
    browse(servers, "helpdesk", desk.origin, "/console", *credentials)
    refused = agent.call("create_ticket", {"title": "No picture"}).result
    assert "We are moving the tickets." in refused["content"][0]["text"]
    key = desk.api_key("staff")
    assert httpx.get(f"{desk.origin}/console", headers=key, trust_env=False).status_code == 403


def test_hostile_names_on_two_instances_behind_nginx_at_another_path(
    servers: Servers, issuer: Issuer, database: str
) -> None:
    resource = "http://127.0.0.1/mcp"
    settings = {"issuer": issuer.url, "resource": resource, "store": database, "activity": True}
    a, b = (
        servers.testbed(None, state_key="5a" * 32, allow_loopback=True, **settings) for _ in "ab"
    )
    proxy = servers.nginx(
        "location = /ops/ { proxy_pass http://both/admin/console; }",
        http=f"upstream both {{ server {a.address}; server {b.address}; }}",
    )
    token = issuer.token(resource, subject=HOSTILE, tenant=HOSTILE, client_id=HOSTILE)
    agent = Client(a.url, token, capabilities=CAPABILITIES)
    with closing(Sink()) as sink:
        sink.faults["hush"] = "500"
        delivery = {"mode": "webhook", "url": f"{sink.url}/hush", "secret": new_secret()}
        agent.request("events/subscribe", {**EVENT, "delivery": delivery})
        agent.call("deposit", {"account": "a", "amount": 1, "idempotency_key": "k" * 16})
        agent.call("echo", {"text": "a", HOSTILE: 1})
        agent.call(HOSTILE)
        task = agent.call("steps", {"n": 1000, "every_ms": 1000}).result["taskId"]

        def shows(page: str, words: str) -> bool:
            return words in b.get(f"/admin/console?page={page}").text

        wait_until(lambda: shows("webhooks", "HTTP 5xx"), "the webhook to fail")
        wait_until(lambda: shows("overview", "Busiest tools"), "the sums to be written")
        assert not shows("webhooks", "hush")
        browse(servers, "hostile", proxy.origin, "/ops/", HOSTILE)
    assert agent.request("tasks/get", {"taskId": task}).result["status"] == "cancelled"
