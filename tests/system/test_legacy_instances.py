"""One session of 2025-11-25, spread over two instances on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import tool_call
from harness.session import Session, last_event_id
from harness.wait import wait_until


@pytest.fixture
def site(sites):
    return sites("postgres", legacy=True, keep_alive_ms=100)


@pytest.fixture
def session(site, issuer):
    return Session(site.a.url, issuer.token(site.proxy.url))


def call(name, **arguments):
    return {"id": 1, "method": "tools/call", "params": tool_call(name, arguments, progress=True)}


def test_a_disconnect_leaves_a_call_running_and_the_other_instance_cancels_it(site, session):
    with session.open("POST", site.a.url, call("count", n=1000, every_ms=100)) as reply:
        reply.next_message()
    time.sleep(0.5)
    assert site.a.running_handlers() == 1

    cancel = session.post(site.b.url, method="notifications/cancelled", params={"requestId": 1})
    assert cancel.status == 202
    wait_until(lambda: site.a.running_handlers() == 0, "the handler to stop")


def test_an_answer_reaches_the_instance_that_asked(site, session):
    with session.open("POST", site.a.url, call("confirm", item="lamp")) as reply:
        answer = {"action": "accept", "content": {"ok": True}}
        assert session.post(site.b.url, id=reply.next_message()["id"], result=answer).status == 202
        assert reply.finish().result["content"][0]["text"] == "Confirmed lamp."


def test_a_stream_resumes_after_its_instance_has_drained(site, session):
    with session.open("POST", site.a.url, call("count", n=5, every_ms=200)) as first:
        first.next_message()
    site.a.stop()

    with session.open("GET", site.b.url, after=last_event_id(first)) as rest:
        reports = first.notifications + rest.finish().notifications
    assert [report["params"]["progress"] for report in reports] == [1, 2, 3, 4, 5]
    assert not rest.result.get("isError")


def test_a_session_outlives_the_instance_that_started_it(site, session):
    site.a.kill()
    assert session.post(site.b.url, id=1, method="tools/list").result["tools"]


def test_open_streams_and_questions_do_not_hold_up_a_shutdown(site, session):
    with (
        session.open("GET", site.a.url) as notifications,
        session.open("GET", f"{site.a.origin}/sse") as oldest,
        session.open("POST", site.a.url, call("confirm", item="lamp")) as asking,
    ):
        asking.next_message()
        assert (notifications.status, oldest.status) == (200, 200)
        assert site.a.stop() == 0
        assert "shutting down" in asking.finish().error["message"]
        assert notifications.finish().messages == []
    assert "drain time is up" not in site.a.log()


def test_concurrent_replies_all_reach_a_2024_stream_on_the_other_instance(site, session):
    with session.open("GET", f"{site.a.origin}/sse") as stream:
        url = site.b.origin + stream.endpoint()
        with ThreadPoolExecutor(40) as pool:
            posts = pool.map(lambda n: session.post(url, id=n, method="ping"), range(80))
            assert {post.status for post in posts} == {202}
        assert sorted(stream.next_message()["id"] for _ in range(80)) == list(range(80))


def test_a_session_for_each_call_is_not_locked_out(site, issuer, session):
    token, urls = issuer.token(site.proxy.url), [site.a.url, site.b.url]

    def call_once(n):
        fresh = Session(urls[n % 2], token)
        assert fresh.post(urls[n // 2 % 2], id=1, method="ping").status == 200
        time.sleep(0.05)  # Keeps within the rate of calls.

    with ThreadPoolExecutor(8) as pool, session.open("GET", site.a.url):
        oldest = Session(site.b.url, token)
        list(pool.map(call_once, range(300)))
        assert oldest.post(site.a.url, id=1, method="ping").status == 404
        assert session.post(site.b.url, id=1, method="ping").status == 200
