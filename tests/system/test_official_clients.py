"""The official TypeScript and Python clients, against a testbed that requires a token."""

import pytest

from harness.client import Client
from harness.scripts import run_node, run_python

CLIENTS = {
    "typescript": (run_node, "typescript_client.mjs"),
    "python": (run_python, "python_client.py"),
}


@pytest.fixture(scope="module")
def testbed(module_servers, issuer):
    return module_servers.testbed(issuer=issuer.url)


@pytest.fixture(scope="module")
def token(testbed, issuer):
    return issuer.token(testbed.url, subject="ada", tenant="analytical")


@pytest.fixture(scope="module", params=CLIENTS)
def seen(request, testbed, token):
    run, script = CLIENTS[request.param]
    return run(script, testbed.url, token)


def test_negotiates_the_current_revision(seen):
    assert seen["revision"] == "2026-07-28"


def test_lists_every_tool(seen, testbed, token):
    # A client silently drops a tool whose definition it finds invalid.
    listed = Client(testbed.url, token).request("tools/list").result["tools"]
    assert seen["names"] == [tool["name"] for tool in listed]
    assert {"whoami", "count", "confirm"} <= set(seen["names"])


def test_calls_as_the_owner_of_the_token(seen):
    assert seen["whoami"]["structuredContent"] == {"subject": "ada", "tenant": "analytical"}


def test_receives_progress(seen):
    assert seen["progress"] == [1, 2, 3]
    assert not seen["count"].get("isError")


def test_waits_on_a_task_that_resumes(seen):
    assert seen["steps"]["structuredContent"] == {"steps": 3, "resumed_at": 0}


def test_answers_an_elicitation(seen):
    [question] = seen["questions"]
    assert "lamp" in question["message"]
    assert question["requestedSchema"]["properties"]["ok"]["type"] == "boolean"
    assert not seen["confirm"].get("isError")
    assert "lamp" in seen["confirm"]["content"][0]["text"]
