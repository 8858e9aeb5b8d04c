"""Today's testbed opens what the testbed of each release stored. See tests/formats/README.md."""

import html
import json
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from harness.client import Client
from harness.events import amounts, poll
from harness.frozen import DOCUMENT, ROWS, SigningClient, Store, browse, clock_ahead
from harness.ledger import await_task, balance_in, deposit, is_replay, start_task, text_of
from harness.paths import ROOT, program
from harness.pgbouncer import PgBouncer
from harness.ports import is_listening
from harness.postgres import Postgres
from harness.process import Process
from harness.reply import Json
from harness.scripts import CLIENTS
from harness.servers import Servers
from harness.session import Session
from harness.sign_in import SignInClient
from harness.site import CAPABILITIES
from harness.testbed import Drivers, Testbed
from harness.wait import wait_until


def release_of(held: Path) -> list[int]:
    return [int(number) for number in held.parents[1].name.split(".")]


FROZEN = sorted(ROOT.glob("tests/formats/*/testbed/*.json"), key=lambda it: (release_of(it), it))
FROM_0_2 = [held for held in FROZEN if release_of(held) >= [0, 2]]
GRACE = {"X-Api-Key": "grace"}


def on(stores: list[Path]) -> pytest.MarkDecorator:
    ids = [f"{held.parents[1].name}-{held.stem}" for held in stores]
    return pytest.mark.parametrize("frozen", stores, ids=ids, indirect=True)


@dataclass(frozen=True)
class Frozen:
    """A copy of a frozen store."""

    store: Store
    #: What the clients held when it was frozen.
    held: Json
    receiver: Process

    def settings(self, **more: object) -> Json:
        return {"store": self.store.url, **self.held["settings"], **more}

    def ada(self, testbed: Testbed) -> Client:
        return Client(testbed.url, self.held["tokens"]["access_token"], capabilities=CAPABILITIES)

    def expect_same_keys(self, prefix: str, write: Callable[[], object]) -> None:
        """Today's build would look for the records under the keys that they have."""
        keys = self.store.records(prefix)
        self.store.sql(f"DELETE FROM mcp_axum_records WHERE key LIKE '{prefix}%'")
        write()
        wait_until(lambda: self.store.records(prefix), f"a new record of {prefix}")
        assert self.store.records(prefix).keys() == keys.keys()


@dataclass(frozen=True)
class Thawed:
    testbed: Testbed
    held: Json
    app: SignInClient
    ada: Client


def restore(held: Path, servers: Servers, postgres: Postgres) -> Store:
    if held.stem == "sqlite":
        return Store(f"sqlite://{shutil.copy(held.with_suffix('.db'), servers.folder())}", None)
    store = Store(postgres.create_database(), postgres)
    store.sql(held.with_suffix(".sql").read_text())
    return store


@pytest.fixture
def frozen(request: pytest.FixtureRequest, servers: Servers, postgres: Postgres) -> Frozen:
    held = json.loads(request.param.read_text())
    port, secret = held["webhook"]["port"], held["webhook"]["params"]["delivery"]["secret"]
    assert not is_listening(port), f"port {port}, which the frozen webhook names, is taken"
    command = [program("node"), str(CLIENTS / "webhook_receiver.mjs"), str(port), secret]
    receiver = servers.process(command, ready=lambda: is_listening(port))
    return Frozen(restore(request.param, servers, postgres), held, receiver)


@pytest.fixture
def thawed(frozen: Frozen, servers: Servers) -> Thawed:
    testbed = servers.testbed(**frozen.settings())
    app = SignInClient(testbed.origin)
    app.id = frozen.held["client"]
    return Thawed(testbed, frozen.held, app, frozen.ada(testbed))


def balance(client: Client, account: str) -> int:
    return balance_in(client.call("balance", {"account": account}).result)


def whoami(testbed: Testbed, tokens: Json) -> tuple[str, str | None]:
    who = Client(testbed.url, tokens["access_token"]).call("whoami").result["structuredContent"]
    return who["subject"], who.get("tenant")


@on(FROZEN)
def test_grants_clients_and_revocations_hold(thawed: Thawed) -> None:
    testbed, held, app = thawed.testbed, thawed.held, thawed.app
    assert whoami(testbed, held["tokens"]) == ("ada", "acme")
    refreshed = app.refresh(held["tokens"]).raise_for_status().json()
    assert (whoami(testbed, refreshed), refreshed["scope"]) == (("ada", "acme"), "tools")

    # The revocation is dated ahead, so it alone refuses a token of today.
    assert Client(testbed.url, app.connect("mallory")["access_token"]).call("whoami").status == 401
    assert whoami(testbed, app.connect("carol")) == ("carol", None)

    with httpx.Client(base_url=testbed.origin, timeout=30, trust_env=False) as http:
        form = {"ticket": held["consent"]["ticket"], "decision": "allow"}
        allowed = http.post("/oauth/consent", data=form, headers={"Cookie": "user=bob"})
        code = httpx.URL(allowed.headers["location"]).params["code"]
        form = {"grant_type": "authorization_code", "code": code, **held["consent"]["proof"]}
        tokens = http.post("/oauth/token", data=form).raise_for_status().json()
        assert whoami(testbed, tokens) == ("bob", None)

        # This finds the grant through its user's index.
        http.post("/admin/revoke?subject=ada&tenant=acme").raise_for_status()
        assert app.refresh(refreshed).json()["error"] == "invalid_grant"


@on(FROZEN)
def test_a_job_resumes_from_its_checkpoint_and_a_hand_off_ends(thawed: Thawed) -> None:
    ada, held = thawed.ada, thawed.held
    assert start_task(ada, "deposit_steps", held["job arguments"]) == held["job"]
    taken = await_task(ada, held["job"])["result"]["structuredContent"]
    assert 3 <= taken["resumed_at"] < taken["steps"] == 8
    assert balance(ada, "steps") == 8

    for wanted in "tool=hand_off_deposit", "tenant=acme&status=working", "status=working":
        listed = thawed.testbed.get(f"/admin/tasks?{wanted}").json()["tasks"]
        assert [each["taskId"] for each in listed] == [held["handed off"]], wanted
    ada.call("finish_job", {"task_id": held["handed off"], "text": "Sent"})
    assert text_of(await_task(ada, held["handed off"])["result"]) == "Sent"


@on(FROZEN)
def test_a_cursor_polls_the_events_and_a_webhook_gets_what_it_is_owed(thawed: Thawed) -> None:
    ada, held, webhook = thawed.ada, thawed.held, thawed.held["webhook"]
    polled = poll(ada, held["cursor"])
    assert polled["events"] == held["events"] and amounts(polled["events"]) == [3, 4, 5]
    assert not polled["truncated"] and poll(ada, held["stale cursor"])["truncated"]

    def received() -> list[Json]:
        return list(httpx.get(webhook["params"]["delivery"]["url"], trust_env=False).json())

    ada.call("deposit", deposit(6, account="watched"))
    wait_until(lambda: amounts(poll(ada, polled["cursor"])["events"]) == [6], "a new event")
    wait_until(lambda: len(received()) >= 3, "three deliveries")
    assert all("type" not in each for each in received()), "a gap, or a bad signature"
    assert sorted(amounts(received())) == [3, 5, 6]
    refreshed = ada.request("events/subscribe", webhook["params"]).result
    assert refreshed["id"] == webhook["id"] and refreshed["deliveryStatus"]["active"]


@on(FROZEN)
def test_what_a_caller_has_stored_counts_against_their_share(
    frozen: Frozen, servers: Servers
) -> None:
    testbed = servers.testbed(**frozen.settings(stored_bytes=1000))
    assert "stored_bytes" in str(frozen.ada(testbed).call("deposit", deposit()).messages)
    carol = Client(testbed.url, SignInClient(testbed.origin).connect("carol")["access_token"])
    assert balance_in(carol.call("deposit", deposit()).result) == 5


@on(FROM_0_2)
def test_grants_keep_their_bounds_and_proofs_stay_used(frozen: Frozen, thawed: Thawed) -> None:
    testbed, held = thawed.testbed, thawed.held
    tokens = thawed.app.refresh(held["read-only tokens"]).raise_for_status().json()
    dan = Client(testbed.url, tokens["access_token"])
    assert balance(dan, "plan") == 4 and dan.call("deposit", deposit()).status == 403
    browse(f"{testbed.origin}/admin/clients/robot/on", {}).raise_for_status()
    assert whoami(testbed, held["machine tokens"]) == ("robot", None)

    signer = SigningClient(testbed.origin, held["signer"]["id"], held["signer"]["key"])
    tokens = held["signer"]["tokens"]
    assert signer.caller(tokens["access_token"], "used").call("whoami").status == 401
    assert signer.caller(tokens["access_token"], "new").call("whoami").result

    # With its document's host down, only the grant has the client's key.
    frozen.receiver.kill()
    form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    counted = frozen.store.records("signin:%:asserted:")
    assert signer.token(form, "used").json()["error"] == "invalid_client"
    assert frozen.store.records("signin:%:asserted:") == counted
    assert signer.token(form, "first", with_proof=False).json()["error"] == "invalid_grant"
    assert signer.token(form, "second").json()["token_type"] == "DPoP"


@on(FROM_0_2)
def test_a_visit_opens_its_page_for_its_browser(frozen: Frozen, servers: Servers) -> None:
    origin = servers.testbed(**frozen.settings(single_page=True)).origin
    visits = frozen.held["visits"]
    assert browse(origin + visits["opened"]).status_code == 403
    first = browse(origin + visits["unopened"]).headers["set-cookie"].split(";")[0]
    for link, cookie in (visits["opened"], visits["cookie"]), (visits["unopened"], first):
        page = browse(origin + link, Cookie=cookie).text
        assert "dan" in page and "Harness" in page


@on(FROM_0_2)
def test_approvals_keep_their_answers_and_a_plan_its_result(thawed: Thawed) -> None:
    ada, approvals, login = thawed.ada, thawed.held["approvals"], "user=ada; tenant=acme"
    waiting = approvals["waiting"]
    url = thawed.testbed.origin + waiting["page"]
    page = html.unescape(browse(url, Cookie=login).text)
    for part in "Harness", "deposit_approved", '"account": "waiting"', '"balance": 25':
        assert part in page
    form = {"ticket": waiting["ticket"], "decision": "allow"}
    assert "Approved" in browse(url, form, Cookie=login).text
    for state in "approved", "waiting":
        assert balance_in(ada.call("deposit_approved", approvals[state]["call"]).result) == 25
    assert "declined" in text_of(ada.call("deposit_approved", approvals["declined"]["call"]).result)

    again = ada.call("run_plan", thawed.held["plan"]).result
    assert again["structuredContent"] == {"results": [{"balance": 2}, {"balance": 4}]}
    assert is_replay(again) and balance(ada, "plan") == 4


@on(FROM_0_2)
def test_an_event_that_had_no_position_gets_one(thawed: Thawed) -> None:
    def notes() -> list[Json]:
        params = {"name": "note.made", "cursor": thawed.held["note cursor"]}
        return [each["data"] for each in thawed.ada.request("events/poll", params).result["events"]]

    wait_until(notes, "the event")
    assert notes() == [{"text": "Queued é"}]


@on(FROM_0_2)
def test_a_webhook_that_still_fails_is_listed_as_before(frozen: Frozen, servers: Servers) -> None:
    frozen.receiver.kill()
    frozen.expect_same_keys("failing-webhook:", lambda: servers.testbed(**frozen.settings()))


@on(FROM_0_2)
def test_a_webhooks_heir_that_is_gone_is_replaced(frozen: Frozen, servers: Servers) -> None:
    [(key, heir)] = frozen.store.records("webhook-heir:").items()
    # The subscription has since named the heir's lease, so this is the record that is read next.
    moved = f"webhook-heir:{json.loads(heir)['lease']}:{key[-1]}"
    frozen.store.sql(f"UPDATE mcp_axum_records SET key = '{moved}' WHERE key = '{key}'")
    servers.testbed(**frozen.settings())
    wait_until(lambda: frozen.store.records(moved)[moved] != heir, "a new heir")


@on(FROM_0_2)
def test_a_long_reply_goes_on_and_its_issuer_is_known(frozen: Frozen, servers: Servers) -> None:
    document, key = servers.folder() / "openapi.yaml", frozen.held["settings"]["state_key"]
    document.write_text(DOCUMENT)
    testbed = servers.testbed(store=frozen.store.url, state_key=key, openapi=document, api_keys=1)
    grace, held = Client(testbed.url, headers=GRACE), frozen.held["long reply"]
    frozen.expect_same_keys("issuer:", lambda: grace.request("tools/list"))
    rows, more = ROWS[: held["rows shown"]], held["more"]
    assert Client(testbed.url, headers={"X-Api-Key": "eve"}).call(**more).result["isError"]
    while more:
        part = grace.call(**more).result
        rows, more = rows + json.loads(text_of(part))["rows"], part["_meta"].get("mcp-axum/more")
    assert rows == ROWS


@on(FROM_0_2)
def test_a_route_that_died_before_its_transaction_runs(frozen: Frozen, servers: Servers) -> None:
    key, call = frozen.held["settings"]["state_key"], frozen.held["crashed route"]
    app = Drivers(servers.folder(), None, driver="sqlx-0.9", store=frozen.store.url, state_key=key)
    grace = Client(servers.start(app).url, headers=GRACE)
    assert balance_in(grace.call("deposit_by_route", call).result) == 5
    app.restart()
    frozen.expect_same_keys("transactional:", lambda: grace.call("deposit_by_route", deposit()))


@on(FROM_0_2)
def test_the_activity_log_has_its_entries_indexes_and_sums(
    frozen: Frozen, servers: Servers
) -> None:
    testbed = Testbed(servers.folder(), None, **frozen.settings())
    # The sums are those of the last hour.
    testbed.env |= clock_ahead(frozen.held["frozen at"] - time.time())
    summary, filed = servers.start(testbed).get("/admin/summary").json(), frozen.held["log"]
    for name in "calls", "errors", "refusals":
        assert summary[name] >= frozen.held["summary"][name] > 0

    def log(**wanted: str) -> list[Json]:
        found = testbed.get(f"/admin/activity?{httpx.QueryParams(limit=1000, **wanted)}").json()
        return list(found["calls"])

    def as_held(entries: list[Json]) -> list[Json]:
        """A later release may say more of an entry."""
        held = {each["id"]: each for each in filed}
        return [{name: it[name] for name in held[it["id"]]} for it in entries if it["id"] in held]

    assert as_held(log()) == filed
    ada = {"subject": "ada", "client": frozen.held["client"]}
    terms = ada | {"tenant": "acme", "tool": "deposit", "outcome": "ok"}
    for wanted in ada, *({name: value} for name, value in terms.items()):
        assert as_held(log(**wanted)) == [it for it in filed if wanted.items() <= it.items()] != []
    [unfiled] = log(tool="deposit_silently")
    assert terms.items() - unfiled.items() == {("tool", "deposit")}


@on(FROM_0_2)
def test_switches_stay_off_until_they_are_turned_on(frozen: Frozen, thawed: Thawed) -> None:
    testbed, ada, echo = thawed.testbed, thawed.ada, {"text": "On"}

    def user(tenant: str) -> Client:
        return Client(testbed.url, thawed.app.connect(f"carol; tenant={tenant}")["access_token"])

    audited = user("audited")
    robot = Client(testbed.url, thawed.held["machine tokens"]["access_token"])
    for reason, reply in (
        ("One tool", audited.call("numbers")),
        ("One tool of a tenant", ada.call("echo", echo)),
        ("The writes of a tenant", audited.call("deposit", deposit())),
        ("One tenant", user("closed").call("whoami")),
        ("One client", robot.call("whoami")),
    ):
        assert reason in text_of(reply.result)
    assert text_of(audited.call("echo", echo).result) == "On"

    version = "SELECT version FROM mcp_axum_records WHERE key LIKE 'switches:%'"
    [before] = frozen.store.sql(version)
    browse(f"{testbed.origin}/admin/tools/echo/on?tenant=acme", {}).raise_for_status()
    [after] = frozen.store.sql(version)
    assert after != before and text_of(ada.call("echo", echo).result) == "On"


@on(FROM_0_2)
def test_an_instance_adds_to_what_an_older_clients_instance_awaits(
    frozen: Frozen, thawed: Thawed
) -> None:
    """As in a rollout, where the instance that has the stream is still of the earlier release."""
    testbed, held = thawed.testbed, thawed.held["older"]
    [roster] = frozen.store.records("roster:").values()
    session = Session(testbed.url, thawed.held["tokens"]["access_token"])
    [longer] = frozen.store.records("roster:").values()
    assert set(json.loads(longer)["last_used"]) > set(json.loads(roster)["last_used"])

    assert session.post(testbed.origin + held["messages"], id="new", method="ping").status == 202
    wait_until(lambda: "new" in str(frozen.store.records("queue:")), "the reply to be queued")
    [queue] = frozen.store.records("queue:").values()
    assert [json.loads(each)["id"] for each in json.loads(queue)["messages"]] == ["frozen", "new"]

    session.headers, answer = held["headers"], {"action": "decline"}
    assert session.post(testbed.url, id=held["question"], result=answer).status == 202
    [question] = frozen.store.records("question:").values()
    assert json.loads(question)["response"]["result"] == answer


@on([held for held in FROM_0_2 if held.stem == "postgres"])
def test_the_bus_stores_messages_and_one_that_polls_hears_them(
    frozen: Frozen, thawed: Thawed, servers: Servers, postgres: Postgres
) -> None:
    store, uri, messages = frozen.store, frozen.held["updated"], frozen.store.records("bus:")
    thawed.ada.call("touch", {"uri": "test://notes/other"})
    wait_until(lambda: store.records("bus:").keys() > messages.keys(), "a message to be stored")

    # A poll reads only the messages of new transactions, and this cluster counts them anew.
    store.sql("DELETE FROM mcp_axum_records WHERE key LIKE 'bus:%'")
    pooler = servers.start(PgBouncer(servers.folder(), postgres))
    ada = frozen.ada(servers.testbed(**frozen.settings(store=pooler.url(store.url))))
    wanted = {"notifications": {"resourceSubscriptions": [uri]}}
    with ada.open("subscriptions/listen", wanted, timeout=10) as stream:
        stream.next_message()
        for key, message in messages.items():
            store.sql(f"""INSERT INTO mcp_axum_records (key, version, value, expires_at_ms) VALUES
                ('bus:' || lpad(pg_current_xact_id()::text, 20, '0') || ':{key.split(":")[2]}',
                0, '{message}', {2**62})""")
        assert stream.next_message()["params"]["uri"] == uri


@pytest.mark.parametrize("held", FROZEN[-2:], ids=lambda held: held.stem)
def test_the_newest_stores_have_just_what_the_manual_lists(
    held: Path, servers: Servers, postgres: Postgres
) -> None:
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/formats.md").read_text())
    listed = set(re.findall("`(.*?)`", "".join(first_cells)))
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table'"
    if held.stem == "postgres":
        tables = "SELECT tablename FROM pg_tables"
    else:
        listed -= {"mcp_axum_event_queue", "bus:", "bus-polled"}

    found = set()
    for each in held, held.parents[1] / held.name:
        store = restore(each, servers, postgres)
        ours = [name for name in store.sql(tables) if name.startswith("mcp_axum")]
        found |= {name for name in ours if store.sql(f"SELECT 1 FROM {name} LIMIT 1")}
        for key in store.sql("SELECT key FROM mcp_axum_records"):
            rest = re.sub("^signin:.*?:", "", key)
            found.add(max(filter(rest.startswith, listed), key=len, default=key))
    assert found == listed
