"""The subcommands of mcp-doctor, against the testbed."""

import json
import os
import subprocess

import pytest

from harness.paths import binary

DOCUMENT = """
openapi: 3.0.3
paths:
  /notes:
    get:
      operationId: list_notes
      parameters: [{name: limit, in: query, schema: {type: integer, maximum: 100}}]
"""


def doctor(*arguments, token=""):
    """The exit code, and what was printed."""
    done = subprocess.run(
        [binary("mcp-doctor"), *arguments],
        env={**os.environ, "NO_PROXY": "127.0.0.1", "MCP_DOCTOR_TOKEN": token},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def testbed(module_servers, issuer):
    return module_servers.testbed(legacy=True, issuer=issuer.url)


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25", "2025-03-26"])
def test_it_lists_calls_saves_and_compares(testbed, issuer, revision, tmp_path):
    def run(*arguments):
        return doctor(*arguments, "--revision", revision, token=token)

    url, token, saved = testbed.url, issuer.token(testbed.url), tmp_path / "saved.json"
    assert "\necho(text)\n" in run("list", url)[1]
    assert run("call", url, "user_header", "--args", '{"user_id": "é 7"}') == (0, "é 7\n")
    assert run("call", url, "echo")[0] == 1
    assert run("call", url, "admin")[0] == 3

    assert run("save", url, saved)[0] == 0
    catalogue = json.loads(saved.read_text())
    assert (catalogue["revision"], len(catalogue["revisions"])) == (revision, 4)
    assert all(catalogue[kind] for kind in ["tools", "prompts", "resources", "resourceTemplates"])
    assert doctor("compare", saved, url, token=token) == (0, "No change would break a client.\n")
    assert doctor("compare", saved, url)[0] == 3

    code, report = run("schemas", url, "--json")
    faulted = {breach["tool"] for breach in json.loads(report)["breaches"]}
    assert code == 1 and "json_schema_2020_12_tool" in faulted and "typed" not in faulted
    assert doctor("schemas", saved, "--json") == (code, report)


def test_a_deploy_that_would_break_clients_is_named(servers, tmp_path):
    def serve(document, **settings):
        path = servers.folder() / "openapi.yaml"
        path.write_text(document)
        return servers.testbed(openapi=path, **settings).url

    saved = tmp_path / "saved.json"
    saved.write_text(doctor("save", serve(DOCUMENT, legacy=True))[1])
    wider = serve(DOCUMENT.replace("100", "200"), legacy=True)
    assert doctor("compare", saved, wider)[0] == 0

    code, text = doctor("compare", saved, serve(DOCUMENT.replace("100", "50")))
    assert code == 1
    assert "tool `list_notes`: `arguments.limit` changed its `maximum` from 100 to 50\n" in text
    assert "revision `2025-11-25`: it is no longer spoken\n" in text


def test_the_sign_in_server_has_all_that_clients_need(servers):
    code, report = doctor("issuer", servers.testbed(sign_in=True).origin, "--json")
    assert (code, {check["status"] for check in json.loads(report)["checks"]}) == (0, {"ok"})


def test_the_log_and_the_doctor_give_one_size_and_the_same_limits(servers):
    paths = {f"/p{n}": {"get": {"operationId": f"op{n}"}} for n in range(129)}
    paths["/p7"]["get"]["description"] = "Long. " * 400
    path = servers.folder() / "openapi.json"
    path.write_text(json.dumps({"openapi": "3.2.0", "paths": paths}))
    testbed = servers.testbed(openapi=path)

    code, printed = doctor("schemas", testbed.url, "--json")
    size = json.loads(printed)["size"]
    assert (code, size["heaviest"][0]["name"]) == (0, "op7")
    assert {limit["client"] for limit in size["passed_limits"]} == {"Copilot", "Claude Code"}
    assert f"about {size['tokens']} tokens for {size['tools']} tools" in testbed.log()
    assert testbed.log().count("passes a limit") == 2
