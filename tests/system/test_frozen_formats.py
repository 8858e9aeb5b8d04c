"""Today's testbed opens what the testbed of each release stored. See tests/formats/README.md."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from harness.client import Client
from harness.events import amounts, poll
from harness.ledger import await_task, balance_in, deposit, start_task, text_of
from harness.paths import ROOT, program
from harness.ports import is_listening
from harness.postgres import Postgres
from harness.reply import Json
from harness.scripts import CLIENTS
from harness.servers import Servers
from harness.sign_in import SignInClient
from harness.site import CAPABILITIES
from harness.testbed import Testbed
from harness.wait import wait_until

FROZEN = sorted(ROOT.glob("tests/formats/*/testbed/*.json"))


@dataclass(frozen=True)
class Thawed:
    testbed: Testbed
    #: What the clients held when the store was frozen.
    held: Json
    app: SignInClient
    ada: Client


def restore(held: Path, servers: Servers, postgres: Postgres) -> str:
    if held.stem == "sqlite":
        return f"sqlite://{shutil.copy(held.with_suffix('.db'), servers.folder())}"
    database = postgres.create_database()
    postgres.sql(database, held.with_suffix(".sql").read_text())
    return database


@pytest.fixture(params=FROZEN, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def thawed(request: pytest.FixtureRequest, servers: Servers, postgres: Postgres) -> Thawed:
    held = json.loads(request.param.read_text())
    port, secret = held["webhook"]["port"], held["webhook"]["params"]["delivery"]["secret"]
    assert not is_listening(port), f"port {port}, which the frozen webhook names, is taken"
    receiver = [program("node"), str(CLIENTS / "webhook_receiver.mjs"), str(port), secret]
    servers.process(receiver, ready=lambda: is_listening(port))

    testbed = servers.testbed(store=restore(request.param, servers, postgres), **held["settings"])
    app = SignInClient(testbed.origin)
    app.id = held["client"]
    ada = Client(testbed.url, held["tokens"]["access_token"], capabilities=CAPABILITIES)
    return Thawed(testbed, held, app, ada)


def whoami(testbed: Testbed, tokens: Json) -> tuple[str, str | None]:
    who = Client(testbed.url, tokens["access_token"]).call("whoami").result["structuredContent"]
    return who["subject"], who.get("tenant")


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


def test_a_job_resumes_from_its_checkpoint_and_a_hand_off_ends(thawed: Thawed) -> None:
    ada, held = thawed.ada, thawed.held
    assert start_task(ada, "deposit_steps", held["job arguments"]) == held["job"]
    taken = await_task(ada, held["job"])["result"]["structuredContent"]
    assert 3 <= taken["resumed_at"] < taken["steps"] == 8
    assert balance_in(ada.call("balance", {"account": "steps"}).result) == 8

    for wanted in "tool=hand_off_deposit", "tenant=acme&status=working", "status=working":
        listed = thawed.testbed.get(f"/admin/tasks?{wanted}").json()["tasks"]
        assert [each["taskId"] for each in listed] == [held["handed off"]], wanted
    ada.call("finish_job", {"task_id": held["handed off"], "text": "Sent"})
    assert text_of(await_task(ada, held["handed off"])["result"]) == "Sent"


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
