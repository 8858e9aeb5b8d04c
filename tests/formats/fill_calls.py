"""What calls and operators leave behind. Each function gives what the clients then hold."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager

from writer import SETTINGS, Writer

from harness.client import Client, tool_call
from harness.frozen import DOCUMENT, ORIGIN, ROWS, Store, browse, ticket_in
from harness.ledger import balance_in, deposit
from harness.pgbouncer import PgBouncer
from harness.reply import Json
from harness.session import Session
from harness.testbed import Drivers, Testbed
from harness.wait import wait_until

KEY = {"state_key": SETTINGS["state_key"]}
LOGIN = {"X-Api-Key": "grace"}


def balance(client: Client, account: str) -> int:
    return balance_in(client.call("balance", {"account": account}).result)


def crashed_route(writer: Writer) -> Json:
    """One process sees a route take its transaction. The next dies before it does."""
    first = writer.start(Drivers, driver="sqlx-0.9", **KEY)
    assert balance_in(Client(first.url, headers=LOGIN).call("deposit_by_route", deposit()).result)
    wait_until(lambda: writer.store.records("transactional:"), "the route to be remembered")
    first.kill()

    second, call = writer.start(Drivers, driver="sqlx-0.9", **KEY), deposit(account="route")
    with keys_unchanged(writer.store):
        Client(second.url, headers=LOGIN).call("deposit_by_route", call)
        second.kill()
    assert "is_provisional" in str(writer.store.records("idempotency:"))
    return {"crashed route": call}


@contextmanager
def keys_unchanged(store: Store) -> Iterator[None]:
    """Holds a claim in the moment before its transaction takes it over."""
    action = "BEGIN SELECT RAISE(ABORT, 'held'); END"
    if store.postgres:
        store.sql("CREATE FUNCTION held() RETURNS trigger AS 'BEGIN RAISE; END' LANGUAGE plpgsql")
        action = "EXECUTE FUNCTION held()"
    for verb in "UPDATE", "DELETE":
        store.sql(f"""CREATE TRIGGER held_{verb} BEFORE {verb} ON mcp_axum_records
            FOR EACH ROW WHEN (OLD.key LIKE 'idempotency:%') {action}""")
    yield
    if store.postgres:
        store.sql("SET client_min_messages = warning; DROP FUNCTION held CASCADE")
    else:
        for verb in "UPDATE", "DELETE":
            store.sql(f"DROP TRIGGER held_{verb}")


def long_reply(writer: Writer) -> Json:
    """Its caller has the app's own login, whose issuer is then remembered."""
    document = writer.servers.folder() / "openapi.yaml"
    document.write_text(DOCUMENT)
    testbed = writer.start(Testbed, openapi=document, api_keys=True, **KEY)
    asked = {"body": {"base64": base64.b64encode(json.dumps({"rows": ROWS}).encode()).decode()}}
    first = Client(testbed.url, headers=LOGIN).call("reply", asked).result
    wait_until(lambda: writer.store.records("issuer:"), "the issuer to be remembered")
    testbed.kill()
    shown = len(json.loads(first["content"][0]["text"])["rows"])
    return {"long reply": {"rows shown": shown, "more": first["_meta"]["mcp-axum/more"]}}


def approvals(testbed: Testbed, ada: Client) -> Json:
    held, login = {}, "user=ada; tenant=acme"
    for state, decision in ("approved", "allow"), ("declined", "deny"), ("waiting", None):
        call = deposit(25, account=state)
        link = ada.call("deposit_approved", call).result["_meta"]["mcp-axum/approval"]
        page = link.removeprefix(ORIGIN)
        ticket = ticket_in(browse(testbed.origin + page, Cookie=login))
        if decision:
            form = {"ticket": ticket, "decision": decision}
            browse(testbed.origin + page, form, Cookie=login).raise_for_status()
        held[state] = {"call": call, "page": page, "ticket": ticket}
    return {"approvals": held}


def plan(ada: Client) -> Json:
    amounts = 2, {"$result": "/0/balance"}
    steps = [{"tool": "deposit", "arguments": {"account": "plan", "amount": n}} for n in amounts]
    call = {"steps": steps, "idempotency_key": "plan"}
    assert ada.call("run_plan", call).result["structuredContent"]
    return {"plan": call}


def switches(testbed: Testbed) -> None:
    for switch in (
        "tools/numbers/off?reason=One tool",
        "tools/echo/off?reason=One tool of a tenant&tenant=acme",
        "writes/all/off?reason=The writes of a tenant&tenant=audited",
        "tenants/closed/off?reason=One tenant",
        "clients/robot/off?reason=One client",
    ):
        browse(f"{testbed.origin}/admin/{switch}", {}).raise_for_status()


def older_clients(writer: Writer, testbed: Testbed, token: str) -> Json:
    """An instance dies with an open question, and with a stream for which a reply is queued."""
    other = writer.start(Testbed, **SETTINGS)
    session, oldest = Session(other.url, token), Session(other.url, token)
    call = {"id": 1, "method": "tools/call", "params": tool_call("confirm", {"item": "lamp"})}
    with (
        session.open("POST", other.url, call) as asking,
        oldest.open("GET", f"{other.origin}/sse") as stream,
    ):
        question, messages = asking.next_message()["id"], stream.endpoint()
        other.kill()
    assert oldest.post(testbed.origin + messages, id="frozen", method="ping").status == 202
    wait_until(lambda: writer.store.records("queue:"), "the reply to be queued")
    return {"older": {"headers": session.headers, "question": question, "messages": messages}}


def bus_message(writer: Writer, ada: Client) -> Json:
    """An instance behind a pooler polls, so the others store their messages."""
    uri, store, servers = "test://notes/frozen", writer.store, writer.servers
    if store.postgres:
        pooler = servers.start(PgBouncer(servers.folder(), store.postgres))
        polling = writer.start(Testbed, store=pooler.url(store.url), **SETTINGS)
        wait_until(lambda: store.records("bus-polled"), "an instance to poll")
        polling.kill()
        ada.call("touch", {"uri": uri})
        wait_until(lambda: store.records("bus:"), "the message to be stored")
    return {"updated": uri}


def activity(testbed: Testbed, ada: Client) -> Json:
    """Reading the log files its entries. That of the last write then waits to be filed."""
    ada.call("balance", {"acount": "misspelt"})
    ada.call("deposit", deposit(fail=True))
    held = {
        "log": testbed.get("/admin/activity?limit=1000").json()["calls"],
        "summary": testbed.get("/admin/summary").json(),
    }
    ada.call("deposit_silently", deposit())
    return held
