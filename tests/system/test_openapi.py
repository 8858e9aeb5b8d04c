"""The testbed with a document of its own, and with an app's own authentication."""

import base64
import json
import os
import subprocess

import pytest

from harness.client import Client
from harness.paths import binary

DOCUMENT = """
openapi: 3.0.3
paths:
  /notes/{id}:
    put:
      operationId: put_note
      parameters: [{name: id, in: path, schema: {type: string}}]
      requestBody:
        content:
          application/json: {schema: {type: object, properties: {text: {type: string}}}}
  /admin/notes: {delete: {operationId: purge}}
  /status/{code}:
    get:
      operationId: answer
      parameters: [{name: code, in: path, schema: {type: integer}}]
  /reply:
    post:
      operationId: reply
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses:
        200: {content: {application/json: {schema: {properties: {pin: {writeOnly: true}}}}}}
  /split:
    get:
      operationId: split
      parameters: [{$ref: 'common.yaml#/limit'}]
"""


@pytest.fixture(scope="module")
def testbed(module_servers):
    path = module_servers.folder() / "openapi.yaml"
    path.write_text(DOCUMENT)
    return module_servers.testbed(openapi=path, api_keys=True)


def caller(testbed, key):
    return Client(testbed.url, headers={"X-Api-Key": key, "X-Other": "private"})


def text(reply):
    return reply.result["content"][0]["text"]


def test_the_operations_are_the_only_tools_and_the_rest_is_logged(testbed):
    tools = caller(testbed, "ada").request("tools/list").result["tools"]
    names = {tool["name"] for tool in tools}
    assert names == {"put_note", "purge", "answer", "reply", "read_more"}
    [warning] = [line for line in testbed.log().splitlines() if "cannot be a tool" in line]
    assert "GET /split" in warning
    assert "common.yaml" in warning


def test_the_mirror_gets_the_request_and_only_the_named_header(testbed):
    reply = caller(testbed, "ada").call("put_note", {"id": "a/b", "text": "hello"})
    seen = reply.result["structuredContent"]
    assert (seen["method"], seen["uri"]) == ("PUT", "/notes/a%2Fb")
    assert json.loads(seen["body"]) == {"text": "hello"}
    assert seen["headers"]["x-api-key"] == "[credential withheld]"
    assert "x-other" not in seen["headers"]


def test_the_mirror_gives_the_reply_that_it_is_asked_for(testbed):
    def reply(content, **more):
        asked = {"base64": base64.b64encode(content).decode(), **more}
        return caller(testbed, "ada").call("reply", {"body": asked})

    secret = reply(b'{"pin": 1234, "id": 7}\n').result["structuredContent"]
    assert secret == {"pin": "[credential withheld]", "id": 7}
    assert reply(b"\xff", type="image/png").result["content"][0]["mimeType"] == "image/png"
    assert text(reply(b"", status=303, headers={"Location": "/notes/1"})).startswith("Done.")
    assert reply(b"", status=303, headers={"Location": "/login"}).result["isError"]
    assert reply(b"Log in.", status=401).result["isError"]


def test_the_middleware_decides(testbed):
    assert caller(testbed, "ada").call("purge").result["isError"]
    assert caller(testbed, "root").call("purge").result["structuredContent"]["method"] == "DELETE"


def test_a_status_keeps_its_meaning(testbed):
    ada = caller(testbed, "ada")
    assert not ada.call("answer", {"code": 204}).result.get("isError")
    assert "status 409" in text(ada.call("answer", {"code": 409}))
    assert "status 500" not in json.dumps(ada.call("answer", {"code": 500}).messages)


def test_no_key_gets_401(testbed):
    assert Client(testbed.url).request("tools/list").status == 401


def test_one_tenant_never_gets_anothers_replay(servers):
    testbed = servers.testbed(api_keys=True)

    def keep(key, words):
        return text(caller(testbed, key).call("keep", {"text": words, "idempotency_key": "k"}))

    assert [keep("ada", "mine"), keep("bob", "his"), keep("ada", "mine")] == ["mine", "his", "mine"]
    who = caller(testbed, "bob").call("whoami").result["structuredContent"]
    assert who == {"subject": "bob", "tenant": "bob"}


def test_a_broken_document_stops_the_start_and_names_the_place(tmp_path):
    path = tmp_path / "openapi.yaml"
    path.write_text(DOCUMENT.replace("common.yaml", ""))
    env = {**os.environ, "TESTBED_OPENAPI": str(path), "TESTBED_ADDR": "127.0.0.1:0"}
    done = subprocess.run([binary("testbed")], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "#/paths/~1split/get/parameters/0" in done.stderr
