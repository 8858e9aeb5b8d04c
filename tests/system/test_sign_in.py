"""The embedded authorization server, with the official clients and a real browser."""

import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import httpx
import pytest

from harness.client import Client
from harness.conformance import problems
from harness.helpdesk import Helpdesk
from harness.oidc import OidcProvider, signing_key
from harness.paths import program
from harness.ports import free_port
from harness.scripts import npm_command, run_node, run_python
from harness.session import Session
from harness.sign_in import SignInClient
from harness.wait import wait_until


def two_instances(servers, database, port, host="127.0.0.1", **settings):
    """The URL of two testbeds on PostgreSQL behind round-robin nginx, and the testbeds."""
    url = f"http://{host}:{port}/mcp"
    settings |= {"store": database, "resource": url, "state_key": "ab" * 32}
    instances = [servers.testbed(sign_in=True, scopes="tools", **settings) for _ in range(2)]
    servers.round_robin(instances, port)
    return url, instances


@pytest.fixture(params=["own login", "upstream"])
def deployment(request, servers, database):
    """The URL, and how many consent pages a sign-in has."""
    port = free_port()
    if request.param == "own login":
        return two_instances(servers, database, port)[0], 1
    # To a browser, this host and the provider's are different sites.
    callback = f"http://localhost:{port}/oauth/callback"
    provider = servers.start(OidcProvider(servers.folder(), [signing_key("a")], callback=callback))
    return two_instances(servers, database, port, "localhost", upstream=provider.url)[0], 2


def check_journey(seen, name, pages):
    assert (seen["subject"], seen["admin"]) == ("alice", "You are an administrator.")
    first, step_up = seen["consents"]
    assert len(first) == len(step_up) == pages
    assert all(f"{name} wants to use your Testbed account" in page for page in first + step_up)
    assert "alice" in first[-1] and "need tools" in first[-1] and "administrator" not in first[-1]
    assert "need tools" in step_up[-1] and "administrator" in step_up[-1]


def test_the_typescript_client_signs_in_refreshes_and_steps_up(deployment):
    url, pages = deployment
    seen = run_node("typescript_sign_in.mjs", program("chromium"), url)
    check_journey(seen, "TypeScript", pages)
    assert seen["rotated"] and seen["scope"] == "tools admin"


def test_the_typescript_client_asks_again_when_it_may_only_read(servers):
    url = servers.testbed(sign_in=True).url
    seen = run_node("typescript_sign_in.mjs", program("chromium"), url, "read")
    assert len(seen["consents"]) == 2 and json.loads(seen["admin"])["balance"] == 1


def test_the_python_client_signs_in_and_steps_up(deployment):
    url, pages = deployment
    check_journey(run_python("python_sign_in.py", program("chromium"), url), "Python", pages)


@pytest.mark.parametrize(
    ("way", "then"),
    [
        ("strict", ["GET /oauth/authorize"]),
        ("form_post", ["POST /oauth/callback", "GET /oauth/callback"]),
    ],
)
def test_a_browser_that_comes_from_another_site_is_known_by_its_cookie(servers, way, then):
    # To a browser, this host and 127.0.0.1 are different sites.
    port = free_port()
    origin, settings = f"http://localhost:{port}", {}
    if way == "form_post":
        callback = f"{origin}/oauth/callback"
        provider = OidcProvider(servers.folder(), [signing_key("a")], callback=callback)
        settings["upstream"] = servers.start(provider).url
    testbed = servers.testbed(port, sign_in=True, resource=f"{origin}/mcp", **settings)
    query = f"response_type=code&client_id={SignInClient(testbed.origin).id}"
    query += f"&code_challenge_method=S256&code_challenge={'a' * 43}"
    seen = run_node("cross_site.mjs", program("chromium"), way, f"{origin}/oauth/authorize?{query}")
    assert seen["requests"] == ["GET /oauth/authorize", *then]
    assert "alice" in seen["page"]


def follow_printed_link(process, *credentials):
    pattern = r"http\S+/oauth/authorize\?\S+(?=\n)"
    wait_until(lambda: re.search(pattern, process.log()), "a link to the login")
    run_node("person.mjs", program("chromium"), re.findall(pattern, process.log())[0], *credentials)


def test_inspector_signs_in_to_the_helpdesk_and_outlives_its_restart(servers):
    desk, home = servers.start(Helpdesk(servers.folder())), servers.folder()
    command = [npm_command("mcp-inspector"), "--cli", desk.url, "--method", "tools/call"]
    command += ["--tool-name", "whoami", "--callback-url", f"http://127.0.0.1:{free_port()}/back"]
    # It signs in with no terminal only if it may open a browser, which `true` stands in for.
    env = {"HOME": str(home), "MCP_AUTO_OPEN_ENABLED": "true", "BROWSER": program("true")}
    env["MCP_INSPECTOR_SECRET_STORE"] = "file"
    first = servers.process(command, env=env)
    follow_printed_link(first, "agent", desk.password("agent"))
    assert first.wait() == 0 and '"name": "agent"' in first.log()

    desk.kill()
    desk.start()
    second = servers.process([*command, "--stored-auth-only"], env=env)
    assert second.wait() == 0 and '"name": "agent"' in second.log()


def test_the_conformance_suites_authorization_scenarios_pass(servers):
    testbed, folder = servers.testbed(sign_in=True), servers.folder()
    options = ["--url", testbed.origin, "--resource", testbed.url, "--port", str(free_port())]
    options += ["--client-id", SignInClient(testbed.origin).id, "--output-dir", str(folder)]
    suite = servers.process([npm_command("conformance"), "authorization", *options])
    follow_printed_link(suite)
    assert suite.wait() == 0
    reports = [json.loads(path.read_text()) for path in folder.glob("*/checks.json")]
    assert [problems(checks) for checks in reports] == [[], []]


def test_instances_share_grants_through_races_and_kills(servers, database):
    url, instances = two_instances(servers, database, free_port())
    client = SignInClient(url.removesuffix("/mcp"))

    def statuses(tokens):
        callers = [Client(each.url, tokens["access_token"]) for each in instances]
        return {caller.call("whoami").status for caller in callers}

    with ThreadPoolExecutor(12) as pool:
        first, *others = pool.map(client.connect, ["alice"] * 12)
        replies = pool.map(lambda each: client.refresh(first, each.origin), instances * 6)
        refreshed = [reply.raise_for_status().json() for reply in replies]
    assert len({tokens["refresh_token"] for tokens in refreshed}) == 1

    for each in instances:
        each.kill()
        each.start()
    assert all(statuses(tokens) == {200} for tokens in refreshed[:2] + others[:2])
    newest = client.refresh(refreshed[0]).raise_for_status().json()
    assert statuses(newest) == {200}

    client.revoke(newest, instances[0].origin)
    assert client.refresh(newest, instances[1].origin).json()["error"] == "invalid_grant"
    wait_until(lambda: statuses(newest) == {401}, "both instances to refuse the token")
    assert statuses(others[0]) == {200}


def test_a_stream_ends_when_another_instance_ends_its_grant(servers, database):
    url, (one, other) = two_instances(servers, database, free_port())
    client = SignInClient(url.removesuffix("/mcp"))
    tokens = client.connect("alice")
    wanted = {"notifications": {"toolsListChanged": True}}
    with Client(other.url, tokens["access_token"]).open("subscriptions/listen", wanted) as stream:
        stream.next_message()
        client.revoke(tokens, one.origin)
        revoked_at = time.monotonic()
        assert "revoked" in stream.finish().error["message"]
        assert time.monotonic() - revoked_at < 5


def test_an_older_client_calls_with_the_same_token(servers):
    testbed = servers.testbed(sign_in=True, legacy=True)
    tokens = SignInClient(testbed.origin).connect("bob")
    session = Session(testbed.url, tokens["access_token"])
    reply = session.post(testbed.url, id=1, method="tools/call", params={"name": "whoami"})
    assert reply.result["structuredContent"]["subject"] == "bob"


def test_an_older_client_that_may_only_read_is_refused_a_write(servers):
    testbed = servers.testbed(sign_in=True, legacy=True)
    tokens = SignInClient(testbed.origin).connect("bob", access="read")
    session = Session(testbed.url, tokens["access_token"])
    listed = session.post(testbed.url, id=1, method="tools/list").result["tools"]
    assert listed and all(tool["annotations"]["readOnlyHint"] for tool in listed)
    write = {"name": "deposit", "arguments": {"account": "a", "amount": 1, "idempotency_key": "k"}}
    assert session.post(testbed.url, id=2, method="tools/call", params=write).status == 403


def test_a_client_that_hangs_up_leaves_no_grant_out_of_reach(servers, postgres, database):
    testbed = servers.testbed(sign_in=True, store=database, state_key="ab" * 32)
    client, address = SignInClient(testbed.origin), urlsplit(testbed.origin)

    def grants():
        query = "SELECT count(*) FROM mcp_axum_records WHERE key LIKE 'signin:%:grant:%'"
        return int(postgres.sql(database, query))

    for _ in range(100):
        client.connect("alice")
    for number in range(60):
        body = urlencode({"client_id": client.id, **client.allow("alice")})
        head = (
            f"POST /oauth/token HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(body)}"
        )
        with socket.create_connection((address.hostname, address.port)) as connection:
            connection.sendall(f"{head}\r\n\r\n{body}".encode())
            time.sleep(0.002 * (1 + number % 10))
    wait_until(lambda: grants() == 100, "the user's grants to be at their limit")
    httpx.post(f"{testbed.origin}/admin/revoke?subject=alice", trust_env=False, timeout=60)
    wait_until(lambda: grants() == 0, "the user's grants to end")
