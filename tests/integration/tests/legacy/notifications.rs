use mcp_axum::Limits;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

const NOTE: &str = "notes://alice/1";

fn updated(uri: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": {"uri": uri}})
}

fn touch(server: &Server, uri: &str) {
    server
        .mcp
        .notifier()
        .for_all_tenants()
        .resource_updated(uri)
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_subscription_holds_from_its_reply_until_it_is_undone() {
    let (a, b) = Server::pair();
    let session = a.session(JUNE).await;
    let mut stream = session.get().await;
    let (elsewhere, started) = (session.to(&b), Instant::now());
    assert_eq!(
        elsewhere
            .ask("resources/subscribe", json!({"uri": NOTE}))
            .await["result"],
        json!({})
    );
    assert!(started.elapsed().is_zero());
    touch(&a, NOTE);
    assert_eq!(stream.next().await, updated(NOTE));

    elsewhere
        .ask("resources/unsubscribe", json!({"uri": NOTE}))
        .await;
    touch(&a, NOTE);
    assert!(stream.is_quiet().await);
}

#[tokio::test(start_paused = true)]
async fn anothers_resource_is_refused_like_one_that_does_not_exist() {
    let server = Server::new();
    let session = server.session(JUNE).await;
    let mut stream = session.get().await;
    for uri in ["notes://bob/1", "other://1"] {
        for method in ["resources/subscribe", "resources/read"] {
            let expected =
                json!({"code": -32002, "message": "resource not found", "data": {"uri": uri}});
            assert_eq!(
                session.ask(method, json!({"uri": uri})).await["error"],
                expected
            );
        }
        touch(&server, uri);
    }
    assert!(stream.is_quiet().await);
}

#[tokio::test(start_paused = true)]
async fn subscriptions_are_bounded() {
    let server = Server::with(|builder| builder.limits(Limits::default().subscription_uris(1)));
    let session = server.session(JUNE).await;
    for (uri, limit) in [
        (NOTE, json!(null)),
        (NOTE, json!(null)),
        ("notes://alice/2", json!("subscription_uris")),
    ] {
        let response = session
            .ask("resources/subscribe", json!({"uri": uri}))
            .await;
        assert_eq!(response["error"]["data"]["limit"], limit);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_newest_stream_gets_notifications() {
    let (a, b) = Server::pair();
    let session = a.session(MARCH).await;
    let (mut first, mut second) = (session.get().await, session.to(&b).get().await);
    assert!(first.rest().await.is_empty());
    b.mcp.catalogue().remove_tool("point");
    let changed =
        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": {}});
    assert_eq!(second.next().await, changed);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_stream_tells_of_what_it_may_have_missed() {
    let server = Server::new();
    let session = server.session(NOVEMBER).await;
    session
        .ask("resources/subscribe", json!({"uri": NOTE}))
        .await;
    let mut stream = session.get().await;
    stream.event().await;
    let last = stream.last_id.clone();
    drop(stream);
    wait(1).await;
    touch(&server, NOTE);
    assert_eq!(session.resume(&last).await.next().await, updated(NOTE));
}

#[tokio::test(start_paused = true)]
async fn the_log_level_is_the_sessions_on_every_instance() {
    let (a, b) = Server::pair();
    let session = a.session(JUNE).await;
    let logs = async || {
        session
            .post(call(1, "chatter", json!({"n": 1})))
            .await
            .rest()
            .await
            .len()
            - 1
    };
    assert_eq!(logs().await, 1);
    for (level, expected) in [("debug", 2), ("error", 0)] {
        session
            .to(&b)
            .ask("logging/setLevel", json!({"level": level}))
            .await;
        assert_eq!(logs().await, expected);
    }
    let refusal = session
        .ask("logging/setLevel", json!({"level": "loud"}))
        .await;
    assert_eq!(refusal["error"]["code"], -32602);
}

#[tokio::test(start_paused = true)]
async fn every_silent_stream_gets_keep_alives() {
    let server = Server::new();
    let session = server.session(JUNE).await;
    let mut asking = session.post(call(1, "confirm", json!({}))).await;
    asking.next().await;
    let mut listening = session.get().await;
    listening.event().await;
    for mut stream in [asking, listening, server.client().connect("/sse").await.0] {
        let started = Instant::now();
        assert_eq!(stream.event().await.unwrap(), ": keep-alive");
        assert_eq!(started.elapsed().as_secs(), 15);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_at_its_limit_of_subscriptions_can_unsubscribe_and_keep_its_stream() {
    let limits = Limits::default().subscriptions_per_principal(1);
    let server = Server::with(|builder| builder.limits(limits));
    let (session, other) = (server.session(JUNE).await, "notes://alice/2");
    for uri in [NOTE, other] {
        session
            .ask("resources/subscribe", json!({"uri": uri}))
            .await;
    }
    let mut stream = session.get().await;
    session
        .ask("resources/unsubscribe", json!({"uri": NOTE}))
        .await;
    touch(&server, NOTE);
    assert!(stream.is_quiet().await);
    touch(&server, other);
    assert_eq!(stream.next().await, updated(other));
}

#[tokio::test(start_paused = true)]
async fn each_uri_of_a_session_is_paid_for_as_it_is_added_and_not_again() {
    let server = Server::new();
    let session = server.session(JUNE).await;
    let mut stream = session.get().await;
    let started = Instant::now();
    for id in 0..200 {
        let uri = json!({"uri": format!("notes://alice/{id}")});
        assert_eq!(
            session.ask("resources/subscribe", uri).await["result"],
            json!({})
        );
    }
    assert_eq!(started.elapsed().as_secs(), 0);
    touch(&server, NOTE);
    assert_eq!(stream.next().await, updated(NOTE));
}
