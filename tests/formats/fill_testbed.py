"""Fills a testbed's store with grants, jobs, events, a webhook subscription and a revocation."""

import base64
import hashlib
import re
import secrets
import time

import httpx

from harness.client import Client
from harness.events import EVENT, new_secret, poll
from harness.ledger import deposit, get_task, start_task
from harness.paths import program
from harness.ports import is_listening
from harness.reply import Json
from harness.scripts import CLIENTS
from harness.servers import Servers
from harness.sign_in import CALLBACK, SignInClient
from harness.site import CAPABILITIES
from harness.testbed import Testbed
from harness.wait import wait_until

#: These are part of what is stored, so whoever opens the store needs the same.
SETTINGS: Json = {
    "sign_in": True,
    "scopes": "tools",
    "resource": "http://localhost/mcp",
    "state_key": "07" * 32,
    "allow_loopback": True,
}
#: It is sealed into the subscription. The harness and the kernel hand out only higher ones.
WEBHOOK_PORT = 11_973
#: An instance merges what its principals have stored every 10 s.
USAGE_MERGE = 12


def fill(servers: Servers, store: str, env: dict[str, str]) -> Json:
    """Ends as in a crash, and gives what the clients hold. Each process gets `env`."""
    testbed = Testbed(servers.folder(), None, store=store, event_backlog=3, **SETTINGS)
    testbed.env |= env
    servers.start(testbed)
    held = {"settings": SETTINGS, **grants(testbed)}
    ada = Client(testbed.url, held["tokens"]["access_token"], capabilities=CAPABILITIES)
    held |= events(servers, ada, env)
    time.sleep(USAGE_MERGE)
    held |= jobs(ada)
    testbed.kill()
    return held


def grants(testbed: Testbed) -> Json:
    app = SignInClient(testbed.origin)
    # The login is a pair of cookies.
    tokens = app.refresh(app.connect("ada; tenant=acme")).raise_for_status().json()
    app.connect("mallory")
    revoke = f"{testbed.origin}/admin/revoke?subject=mallory"
    httpx.post(revoke, timeout=30, trust_env=False).raise_for_status()
    return {"client": app.id, "tokens": tokens, "consent": open_consent(testbed)}


def open_consent(testbed: Testbed) -> Json:
    """A page that awaits bob's answer, for a client that has a secret."""
    metadata = {
        "client_name": "Confidential",
        "redirect_uris": [CALLBACK],
        "token_endpoint_auth_method": "client_secret_post",
    }
    verifier = secrets.token_urlsafe(32)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    with httpx.Client(base_url=f"{testbed.origin}/oauth", trust_env=False) as http:
        client = http.post("register", json=metadata).raise_for_status().json()
        request = {
            "response_type": "code",
            "client_id": client["client_id"],
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        page = http.get("authorize", params=request, headers={"Cookie": "user=bob"})
    [ticket] = re.findall(r'name="ticket" value="(.*?)"', page.text)
    proof = {name: client[name] for name in ("client_id", "client_secret")}
    return {"ticket": ticket, "proof": {**proof, "code_verifier": verifier}}


def events(servers: Servers, ada: Client, env: dict[str, str]) -> Json:
    """The log has dropped the deposits of 1 and 2. The webhook is owed those of 3 and 5."""
    stale = poll(ada)["cursor"]
    for amount in 1, 2:
        ada.call("deposit", deposit(amount, account="watched"))
    wait_until(lambda: len(poll(ada, stale)["events"]) == 2, "two events")
    cursor = poll(ada, stale)["cursor"]

    assert not is_listening(WEBHOOK_PORT), f"port {WEBHOOK_PORT} is taken"
    replaced, secret = new_secret(), new_secret()
    command = [program("node"), str(CLIENTS / "webhook_receiver.mjs"), str(WEBHOOK_PORT), replaced]
    receiver = servers.process(command, env=env, ready=lambda: is_listening(WEBHOOK_PORT))
    for each in replaced, secret:
        delivery = {"mode": "webhook", "url": f"http://127.0.0.1:{WEBHOOK_PORT}/", "secret": each}
        params = {**EVENT, "arguments": {"account": "watched"}, "delivery": delivery}
        subscription = ada.request("events/subscribe", params).result["id"]
    receiver.kill()

    for amount, account in (3, "watched"), (4, 'é"😀\n'), (5, "watched"):
        ada.call("deposit", deposit(amount, account=account))
    wait_until(lambda: poll(ada, stale)["truncated"], "the log to drop events")
    wait_until(lambda: poll(ada, stale)["events"] == poll(ada, cursor)["events"], "it to drop both")
    return {
        "stale cursor": stale,
        "cursor": cursor,
        "events": poll(ada, cursor)["events"],
        "webhook": {"port": WEBHOOK_PORT, "id": subscription, "params": params},
    }


def jobs(ada: Client) -> Json:
    """The job is left running, with at least three of its eight steps saved."""
    queued = {"account": "queued", "idempotency_key": "queued"}
    handed_off = start_task(ada, "hand_off_deposit", queued)
    wait_until(lambda: balance(ada, "queued") == 1, "the hand-off")
    arguments = {"account": "steps", "n": 8, "every_ms": 200, "idempotency_key": "steps"}
    job = start_task(ada, "deposit_steps", arguments)
    wait_until(lambda: balance(ada, "steps") >= 3, "three steps")
    assert get_task(ada, job)["status"] == "working"
    return {"handed off": handed_off, "job": job, "job arguments": arguments}


def balance(client: Client, account: str) -> int:
    return int(client.call("balance", {"account": account}).result["structuredContent"]["balance"])
