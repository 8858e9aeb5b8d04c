use axum::Router;
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum_legacy::Legacy;
use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn calls_and_answers_reach_the_stream_from_any_instance() {
    let (a, b) = Server::pair();
    let (mut stream, client) = a.client().connect_as(NOVEMBER).await;
    for (caller, answerer) in [
        (client.to(&b), client.clone()),
        (client.clone(), client.to(&b)),
    ] {
        assert_eq!(caller.post(call(1, "confirm", json!({}))).await.status, 202);
        answerer.post(answer(&stream.next().await, yes())).await;
        assert_eq!(text(&stream.next().await), "confirmed");

        caller.post(call(2, "chatter", json!({"n": 5000}))).await;
        for line in 0..5000 {
            assert_eq!(stream.next().await["params"]["data"], line);
        }
        assert_eq!(text(&stream.next().await), "said");
    }
}

#[tokio::test(start_paused = true)]
async fn the_endpoint_event_keeps_the_prefix() {
    let app = Router::new().nest("/api/{team}", Server::new().app);
    for path in ["/api/red/sse", "/api/red/sse/", "/api/red/sse?x=1"] {
        let event = Client::new(app.clone())
            .at(path)
            .get()
            .await
            .event()
            .await
            .unwrap();
        assert!(
            event.starts_with("event: endpoint\ndata: /api/red/message?sessionId="),
            "{event}"
        );
        let (_stream, client) = Client::new(app.clone()).connect(path).await;
        assert_eq!(client.ping().await, 202);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_does_not_delay_its_post_and_can_be_cancelled() {
    let server = Server::new();
    let (mut stream, client) = server.client().connect_as(OLDEST).await;
    let started = tokio::time::Instant::now();
    let silent = request(
        1,
        "tools/call",
        json!({"name": "count", "arguments": {"n": 9}}),
    );
    assert_eq!(client.post(silent).await.status, 202);
    assert!(started.elapsed().is_zero());
    client.post(cancel(1)).await;
    assert_eq!(server.running().await, 0);
    assert!(stream.is_quiet().await);
}

#[tokio::test(start_paused = true)]
async fn the_session_ends_with_its_stream_and_leaves_nothing() {
    let store = MemoryStore::new();
    let (a, b) = (Server::on(store.clone()), Server::on(store.clone()));
    let (stream, client) = a.client().connect_as(OLDEST).await;
    client.to(&b).post(count(1, 100)).await;
    drop(stream);
    assert_eq!(b.running().await, 0);
    assert_eq!(client.ping().await, 404);
    assert_eq!(store.count("").await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_session_belongs_to_its_principal_and_its_transport() {
    let server = Server::new();
    let mut stream = server.client().at("/sse").get().await;
    let event = stream.event().await.unwrap();
    let id = event.split_once('=').unwrap().1;
    let client = server.client().at(&format!("/message?sessionId={id}"));
    assert_eq!(client.named("bob").ping().await, 404);
    assert_eq!(server.client().with("mcp-session-id", id).ping().await, 404);
    let later = server.session(JUNE).await;
    assert_eq!(
        later
            .at(&format!("/message?sessionId={}", later.session_id()))
            .ping()
            .await,
        404
    );
    assert_eq!(client.at("/message").ping().await, 400);
    assert_eq!(client.at("/sse").ping().await, 405);

    client.post(call(1, "caller", json!({}))).await;
    assert_eq!(
        stream.next().await["error"]["message"],
        "send `initialize` first"
    );
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_is_refused_and_then_dropped() {
    let (a, b) = Server::pair();
    for server in [&a, &b] {
        let (_unread, client) = a.client().connect_as(OLDEST).await;
        let client = client.to(server);
        client.post(call(1, "chatter", json!({"n": 6000}))).await;
        wait(1).await;
        let refused = client.post(request(2, "ping", json!({}))).await;
        assert_eq!(refused.refusal().await, (429, "queue_size".into()));
        wait(70).await;
        assert_eq!(client.ping().await, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_switched_on_by_itself() {
    let without = Server::of(Legacy::v2025()).client();
    assert_eq!(without.at("/sse").get().await.status, 404);

    let alone = Legacy::new([]).http_sse_at("/mcp/sse", "/mcp/messages");
    let client = Server::of(alone).client();
    assert_eq!(client.post(greeting(JUNE)).await.status, 400);
    let (_stream, client) = client.connect("/mcp/sse").await;
    assert_eq!(client.ping().await, 202);
}
