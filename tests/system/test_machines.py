"""Machines, companies' assertions and DPoP, with the official clients and on two instances."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

from harness.client import Client
from harness.dpop import DpopKey
from harness.oidc import MACHINE, RESOURCE_SERVER, OidcProvider, signing_key
from harness.paths import program
from harness.ports import free_port
from harness.scripts import run_node, run_python
from harness.sign_in import SignInClient
from harness.wait import wait_until

KEY = ec.generate_private_key(ec.SECP256R1())
PRIVATE = KEY.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()
PUBLIC = KEY.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
ROBOT = ("robot", "p+ss %w:rd")
SETTINGS = {"sign_in": True, "scopes": "tools", "machine": ":".join(ROBOT)}


@pytest.fixture(scope="module")
def testbed(module_servers, issuer):
    more = {"machine_key": f"signer:{PUBLIC.decode()}", "company": f"acme={issuer.url}"}
    return module_servers.testbed(legacy=True, **SETTINGS, **more)


def way(name, testbed, issuer):
    """A client's settings, and who it should be."""
    settings = {"url": testbed.url, "issuer": testbed.origin}
    if name == "key":
        return settings | {"id": "signer", "key": PRIVATE}, {"subject": "signer", "tenant": None}
    settings |= {"id": ROBOT[0], "secret": ROBOT[1]}
    if name == "secret":
        return settings, {"subject": "robot", "tenant": None}
    claims = {"client_id": "robot", "resource": testbed.url, "jti": secrets.token_urlsafe()}
    signed = issuer.token(
        testbed.origin, tenant="globex", lifetime=300, typ="oauth-id-jag+jwt", **claims
    )
    return settings | {"assertion": signed}, {"subject": "alice", "tenant": "acme"}


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("secret", {}),
        ("key", {}),
        ("assertion", {}),
        ("assertion", {"dpop": "ES256"}),
        ("key", {"dpop": "PS256", "mode": "legacy"}),
    ],
)
def test_the_typescript_client_signs_in_with_no_person(testbed, issuer, name, more):
    settings, who = way(name, testbed, issuer)
    seen = run_node("typescript_machine.mjs", json.dumps(settings | more))
    assert seen == who | {"type": "DPoP" if more else "Bearer"}


@pytest.mark.parametrize("name", ["secret", "key", "assertion"])
def test_the_python_client_signs_in_with_no_person(testbed, issuer, name):
    settings, who = way(name, testbed, issuer)
    assert run_python("python_machine.py", json.dumps(settings)) == who


@pytest.mark.parametrize("token_format", ["jwt", "opaque"])
def test_an_outside_issuers_bound_token_is_checked(servers, token_format):
    provider = servers.start(OidcProvider(servers.folder(), [signing_key("a")], token_format))
    introspect = ":".join(RESOURCE_SERVER)
    testbed = servers.testbed(
        issuer=provider.url, scopes="tools", introspect=introspect, require_dpop=True
    )
    settings = {"url": testbed.url, "issuer": provider.url, "id": MACHINE[0], "secret": MACHINE[1]}
    seen = run_node("typescript_machine.mjs", json.dumps(settings | {"dpop": "ES256"}))
    assert (seen["subject"], seen["type"]) == ("machine", "DPoP")
    assert Client(testbed.url, provider.token(testbed.url)).call("whoami").status == 401


@pytest.mark.parametrize("client", ["typescript", "python"])
def test_a_person_signs_in_at_their_companys_provider(servers, client):
    """The TypeScript client also has its tokens bound, through a refresh and a step-up."""
    # To a browser, this host and the provider's are different sites.
    port = free_port()
    url = f"http://localhost:{port}/mcp"
    callback = f"http://localhost:{port}/oauth/callback/company/acme"
    provider = servers.start(OidcProvider(servers.folder(), [signing_key("a")], callback=callback))
    settings = {"company": f"acme={provider.url}", "require_dpop": client == "typescript"}
    servers.testbed(port, resource=url, company_sign_in=True, **SETTINGS, **settings)
    if client == "typescript":
        seen = run_node("typescript_sign_in.mjs", program("chromium"), url)
        assert seen["rotated"]
    else:
        seen = run_python("python_sign_in.py", program("chromium"), url)
    assert (seen["subject"], seen["admin"]) == ("alice", "You are an administrator.")
    assert all("alice (acme)" in pages[-1] for pages in seen["consents"])


def machine_token(origin, **headers):
    form = {"grant_type": "client_credentials"}
    url = f"{origin}/oauth/token"
    reply = httpx.post(url, data=form, auth=ROBOT, headers=headers, timeout=30, trust_env=False)
    return reply.raise_for_status().json()["access_token"]


def test_a_machine_cannot_read_the_work_of_the_user_of_its_name(testbed):
    tokens = machine_token(testbed.origin), SignInClient(testbed.origin).connect("robot")
    tasks = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
    machine = Client(testbed.url, tokens[0], capabilities=tasks)
    user = Client(testbed.url, tokens[1]["access_token"], capabilities=tasks)
    for owner, other in [(machine, user), (user, machine)]:
        task = {"taskId": owner.call("slow_compute", {"seconds": 30}).result["taskId"]}
        assert owner.request("tasks/get", task).result["status"] == "working"
        assert other.request("tasks/get", task).error["code"] == -32602


def test_a_proof_works_once_across_instances_and_kills(servers, database):
    origin, key = f"http://127.0.0.1:{free_port()}", DpopKey()
    settings = {"store": database, "resource": f"{origin}/mcp", "state_key": "ab" * 32}
    instances = [servers.testbed(**SETTINGS, **settings) for _ in range(2)]
    token = machine_token(instances[0].origin, DPoP=key.proof(f"{origin}/oauth/token"))

    def statuses(headers=None):
        headers = headers or key.headers(f"{origin}/mcp", token)
        clients = [Client(each.url, headers=headers) for each in instances * 4]
        with ThreadPoolExecutor(8) as pool:
            return sorted(pool.map(lambda client: client.call("whoami").status, clients))

    used = key.headers(f"{origin}/mcp", token)
    assert statuses(used) == [200] + [401] * 7
    for each in instances:
        each.kill()
        each.start()
    assert statuses(used) == [401] * 8
    assert statuses() == [200] + [401] * 7

    revoke = f"{instances[1].origin}/admin/revoke?subject=robot"
    httpx.post(revoke, timeout=30, trust_env=False).raise_for_status()
    wait_until(lambda: statuses() == [401] * 8, "both instances to refuse the machine")
