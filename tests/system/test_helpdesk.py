"""The helpdesk example, through the official clients."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.client import Client
from harness.helpdesk import Helpdesk
from harness.scripts import run_node, run_python

CLIENTS = {
    "typescript": (run_node, "typescript_calls.mjs", Helpdesk.api_key, []),
    "typescript-2025": (run_node, "typescript_calls.mjs", Helpdesk.session, ["legacy"]),
    "python": (run_python, "python_calls.py", Helpdesk.session, []),
}
PICTURE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
#: In order, by the user `agent`, who is no administrator. The new ticket is number 4.
CALLS = {
    "whoami": ("whoami", {}),
    "create": ("create_ticket", {"title": "No sound"}),
    "assign": ("update_ticket", {"id": 4, "assignee": "admin"}),
    "comment": ("add_comment", {"id": 4, "text": "50% & more = loud"}),
    "upload": ("upload_attachment", {"id": 4, "name": "a b/c?.png", "file": PICTURE}),
    "download": ("download_attachment", {"id": 4, "name": "a b/c?.png"}),
    "close": ("close_ticket", {"id": 4}),
    "search": ("list_tickets", {"status": "closed"}),
    "delete": ("delete_ticket", {"id": 4}),
    "foreign": ("get_ticket", {"id": 3}),
}


@pytest.fixture(scope="module", params=CLIENTS)
def visit(request, module_servers):
    desk = module_servers.start(Helpdesk(module_servers.folder()))
    run, script, credentials, mode = CLIENTS[request.param]
    headers = credentials(desk, "agent")
    seen = run(script, desk.url, json.dumps(headers), json.dumps(list(CALLS.values())), *mode)
    assert seen["revision"] == ("2025-11-25" if mode else "2026-07-28")
    with httpx.Client(base_url=desk.origin, headers=headers, trust_env=False) as rest:
        yield {**seen, **dict(zip(CALLS, seen["results"], strict=True)), "rest": rest}


def test_every_documented_route_is_a_tool(visit):
    paths = visit["rest"].get("/openapi.json").json()["paths"]
    ids = [operation["operationId"] for item in paths.values() for operation in item.values()]
    assert sorted(visit["names"]) == sorted(
        [*ids, "merge_tickets", "read_more", "read_thread", "run_plan"]
    )
    assert len(ids) >= 12


def test_the_apps_own_login_names_the_caller(visit):
    assert visit["whoami"]["structuredContent"]["name"] == "agent"


def test_json_and_form_bodies_reach_their_routes(visit):
    assert visit["create"]["structuredContent"]["id"] == 4
    assert visit["assign"]["structuredContent"]["assignee"] == "admin"
    comments = visit["rest"].get("/tickets/4/comments").json()
    assert comments == [{"author": "agent", "text": "50% & more = loud"}]


def test_an_upload_comes_back_as_an_image(visit):
    assert visit["upload"]["structuredContent"] == {"name": "a b/c?.png", "bytes": 264}
    [image] = visit["download"]["content"]
    assert (image["type"], image["mimeType"], image["data"]) == ("image", "image/png", PICTURE)


def test_a_query_filters(visit):
    assert not visit["close"].get("isError")
    found = json.loads(visit["search"]["content"][0]["text"])
    assert [ticket["id"] for ticket in found] == [4]


@pytest.mark.parametrize(
    "call, method, path, status",
    [("delete", "DELETE", "/admin/tickets/4", 403), ("foreign", "GET", "/tickets/3", 404)],
)
def test_what_rest_refuses_is_refused_in_the_same_words(visit, call, method, path, status):
    refusal = visit["rest"].request(method, path)
    assert refusal.status_code == status
    assert visit[call]["isError"]
    assert refusal.text in visit[call]["content"][0]["text"]
    assert visit["rest"].get("/tickets/4").status_code == 200


def test_callers_at_once_stay_themselves_and_their_work_outlives_a_crash(servers):
    desk = servers.start(Helpdesk(servers.folder()))
    clients = {
        "admin": Client(desk.url, headers=desk.api_key("admin")),
        "outsider": Client(desk.url, headers=desk.session("outsider")),
    }
    users = list(clients) * 30

    def create(user):
        return clients[user].call("create_ticket", {"title": "Load"}).result["structuredContent"]

    with ThreadPoolExecutor(8) as pool:
        created = list(pool.map(create, users))
    assert [ticket["author"] for ticket in created] == users

    desk.kill()
    desk.start()

    for user, client in clients.items():
        listed = client.call("list_tickets", {"title": "load"}).result["content"][0]["text"]
        assert [ticket["author"] for ticket in json.loads(listed)] == [user] * 30
