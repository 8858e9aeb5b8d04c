//! A stream ends when its token expires.

use std::time::Duration;

use mcp_axum::testing::TestReply;
use mcp_axum::{Cancellation, McpBuilder, McpRouter, Tool};
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::support::*;

const LIFETIME: Duration = Duration::from_secs(100);

/// A token expires by the wall clock, which does not jump with tokio's paused one. The two agree
/// only on a stream that opens at once.
fn streaming() -> McpBuilder {
    protected().stream_after(Duration::ZERO)
}

fn assert_ended_at_expiry(reply: &TestReply, started: Instant) {
    assert_eq!(reply.status(), 200);
    assert!(
        reply.error()["message"]
            .as_str()
            .unwrap()
            .contains("the token expired")
    );
    assert!((90..=100).contains(&started.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_subscription_ends() {
    let client = client(
        &streaming().build(whoami()).unwrap(),
        alice().lifetime(LIFETIME),
    );
    let (wanted, started) = (
        json!({"notifications": {"toolsListChanged": true}}),
        Instant::now(),
    );
    let reply = timeout(LIFETIME * 2, client.request("subscriptions/listen", wanted)).await;
    assert_ended_at_expiry(&reply.unwrap(), started);
}

#[tokio::test(start_paused = true)]
async fn a_call_ends_and_its_work_is_cancelled() {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let endless = async move |cancellation: Cancellation| {
        sender.send(cancellation).unwrap();
        std::future::pending::<()>().await
    };
    let tools = McpRouter::new().tool(Tool::new("endless", "Wait.", endless));
    let client = client(
        &streaming().build(tools).unwrap(),
        alice().lifetime(LIFETIME),
    );

    let started = Instant::now();
    assert_ended_at_expiry(&client.call("endless", json!({})).await, started);
    let cancellation = receiver.recv().await.unwrap();
    timeout(Duration::from_secs(1), cancellation.cancelled())
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_finishes_and_a_new_token_gets_its_result() {
    let slow = async || {
        tokio::time::sleep(LIFETIME + Duration::from_secs(10)).await;
        "written"
    };
    let tools = McpRouter::new().tool(Tool::new("slow", "Write slowly.", slow).idempotent());
    let mcp = streaming().build(tools).unwrap();
    let (arguments, started) = (json!({"idempotency_key": "k"}), Instant::now());
    let expiring = client(&mcp, alice().lifetime(LIFETIME));
    assert_ended_at_expiry(&expiring.call("slow", arguments.clone()).await, started);

    tokio::time::sleep(LIFETIME).await;
    let retry = client(&mcp, alice()).call("slow", arguments).await;
    assert_eq!((retry.is_replay(), &*retry.text()), (true, "written"));
}

#[tokio::test(start_paused = true)]
async fn only_a_call_that_writes_nothing_is_told_to_be_sent_again() {
    let endless = |name| Tool::new(name, "Wait.", std::future::pending::<()>);
    let tools = McpRouter::new()
        .tool(endless("read").read_only())
        .tool(endless("write"))
        .tool(endless("keyed").idempotent());
    let client = client(
        &streaming().build(tools).unwrap(),
        alice().lifetime(LIFETIME),
    );
    let unknown = json!({"safe": false, "outcome": "unknown"});
    for (name, words, retry) in [
        ("read", "send the request again", json!(null)),
        ("write", "may or may not have taken effect", unknown.clone()),
        ("keyed", "the same idempotency key", unknown),
    ] {
        let arguments = match name {
            "keyed" => json!({"idempotency_key": "k"}),
            _ => json!({}),
        };
        let reply = client.call(name, arguments).await;
        let error = reply.error();
        assert!(
            error["message"].as_str().unwrap().contains(words),
            "{error}"
        );
        assert_eq!(error["data"]["retry"], retry);
    }
}
