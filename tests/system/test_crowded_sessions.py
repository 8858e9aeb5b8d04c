"""Forty users open sessions and delete none."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness.session import Session

PARAMS = {"protocolVersion": "2025-11-25", "capabilities": {}}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": PARAMS})


def test_a_newcomer_gets_a_session_and_a_quiet_user_keeps_one(crowd, postgres, database):
    a, b = (crowd.testbed(store=database, legacy=True, sessions=256) for _ in "ab")
    quiet = Session(a.url, crowd.token("quiet"))

    def hoard(user):
        headers = {"Content-Type": "application/json"}
        headers["Authorization"] = f"Bearer {crowd.token(f'user-{user}')}"
        with closing(http.client.HTTPConnection((a, b)[user % 2].address)) as connection:
            for _ in range(8):
                connection.request("POST", "/mcp", INITIALIZE, headers)
                reply = connection.getresponse()
                assert (reply.status, "result" in json.load(reply)) == (200, True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hoard, range(40)))

    newcomer = Session(b.url, crowd.token("newcomer"))
    for session in quiet, newcomer:
        assert session.post(b.url, id=1, method="ping").status == 200
    stored = "SELECT count(*) FROM mcp_axum_records WHERE key LIKE 'session:%'"
    assert 248 <= int(postgres.sql(database, stored)) <= 260
