use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::Principal;
use mcp_axum::store::record::{digest, owner_of};
use mcp_axum::store::{MemoryStore, Store, Write};
use mcp_axum_legacy::{Legacy, SessionLimits};
use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn another_principal_gets_404_and_leaves_the_session_untouched() {
    let session = Server::new().session(NOVEMBER).await;
    let thief = session.named("bob");
    let unknown = session.with("mcp-session-id", "made up");
    assert_eq!(thief.ping().await, 404);
    assert_eq!(thief.call("caller").await, unknown.call("caller").await);
    assert_eq!(
        (thief.get().await.status, thief.delete().await.status),
        (404, 404)
    );
    assert_eq!(session.ping().await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_missing_session_is_400_and_an_ended_one_is_404() {
    let session = Server::new().session(JUNE).await;
    assert_eq!(session.without("mcp-session-id").ping().await, 400);
    assert_eq!(session.delete().await.status, 204);
    assert_eq!(session.ping().await, 404);
    assert_eq!(
        (session.get().await.status, session.delete().await.status),
        (404, 404)
    );
}

#[tokio::test(start_paused = true)]
async fn a_session_works_and_ends_on_any_instance() {
    let (a, b) = Server::pair();
    let session = a.session(JUNE).await;
    assert_eq!(
        text(&session.to(&b).call("caller").await),
        "tester 2025-06-18"
    );
    let (mut stream, mut counting) = (session.get().await, session.post(count(1, 100)).await);

    session.to(&b).delete().await;
    assert!(stream.rest().await.is_empty());
    assert!(counting.last().await["error"].is_object());
    assert_eq!(a.running().await, 0);
}

#[tokio::test(start_paused = true)]
async fn only_an_idle_session_expires() {
    let store = MemoryStore::new();
    let server = Server::on(store.clone());
    let (idle, busy, listening) = (
        server.session(JUNE).await,
        server.session(JUNE).await,
        server.session(JUNE).await,
    );
    let stream = listening.get().await;
    for _ in 0..4 {
        wait(29 * 60).await;
        assert_eq!(busy.ping().await, 200);
    }
    assert_eq!((idle.ping().await, listening.ping().await), (404, 200));

    drop(stream);
    wait(34 * 60).await;
    assert_eq!(store.count("").await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn sessions_are_bounded_for_a_principal_and_in_all() {
    let limits = SessionLimits::default()
        .sessions_per_principal(2)
        .sessions(3)
        .idle_time(Duration::from_secs(60));
    let client = Server::limited(limits).client();
    // Sessions with an open stream do not give way.
    let listening = async |_| client.initialize(JUNE).await.get().await;
    let streams = join_all((0..2).map(listening)).await;
    let own = (429, "sessions_per_principal".to_owned());
    assert_eq!(client.post(greeting(JUNE)).await.refusal().await, own);
    assert_eq!(client.at("/sse").get().await.refusal().await, own);

    let bobs = client.named("bob").initialize(JUNE).await.get().await;
    let refused = client.named("carol").post(greeting(JUNE)).await;
    assert_eq!(refused.refusal().await, (503, "sessions".into()));
    drop((streams, bobs));
    wait(70).await;
    client.named("carol").initialize(JUNE).await;
    client.initialize(JUNE).await;
}

#[tokio::test(start_paused = true)]
async fn anonymous_callers_cannot_take_every_session() {
    let legacy = Legacy::v2025().limits(SessionLimits::default().sessions(2));
    let client = Server::serving(legacy, |builder| builder.anonymous()).client();
    let stranger = client.without("authorization");
    let _stream = stranger.initialize(JUNE).await.get().await;
    assert_eq!(stranger.post(greeting(JUNE)).await.status, 503);
    client.initialize(JUNE).await;
}

#[tokio::test(start_paused = true)]
async fn what_a_client_says_of_itself_is_bounded() {
    let mut huge = greeting(JUNE);
    huge["params"]["capabilities"]["experimental"] = json!({"padding": "x".repeat(70_000)});
    let refused = Server::new().client().post(huge).await;
    assert_eq!(refused.refusal().await, (400, "session_size".into()));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_away_does_not_end_a_session() {
    let link = Severable::new(MemoryStore::new());
    let session = Server::on(link.clone()).session(JUNE).await;
    link.sever(true);
    assert_eq!(session.ping().await, 503);
    assert_eq!(session.modern("tools/list").await.status, 200);
    link.sever(false);
    assert_eq!(session.ping().await, 200);
}

#[tokio::test(start_paused = true)]
async fn a_record_of_the_first_format_is_read_and_a_later_one_is_not() {
    let store = MemoryStore::new();
    let client = Server::on(store.clone()).client();
    let alice = Principal::builder("names", "alice").build();
    let hex = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };
    for (format, status) in [(1, 200), (2, 500)] {
        let (id, owner) = (format!("id{format}"), owner_of(Some(&alice)));
        let key = format!(
            "session:{}:{}",
            hex(owner),
            hex(&digest(&[owner, id.as_bytes()])[..20])
        );
        let record = json!({
            "format": format,
            "revision": JUNE,
            "client": {"capabilities": {}, "info": null},
            "log_level": "info",
            "uris": [],
            "listener": null,
        });
        let write = Write::put(
            key,
            None,
            record.to_string().into(),
            Duration::from_secs(60),
        );
        store.write(&write).await.unwrap();
        assert_eq!(client.with("mcp-session-id", &id).ping().await, status);
    }
}

#[tokio::test(start_paused = true)]
async fn revoking_a_principal_ends_its_sessions_and_their_calls() {
    let server = Server::with(|builder| builder.revocable().store(MemoryStore::new()));
    let (session, other) = (
        server.session(JUNE).await,
        server.client().named("bob").initialize(JUNE).await,
    );
    let _call = session.post(count(1, 100)).await;
    server
        .mcp
        .revoke(&mcp_axum::Principal::builder("names", "alice").build())
        .await
        .unwrap();
    wait(1).await;
    assert_eq!((session.ping().await, other.ping().await), (404, 200));
    assert_eq!(server.running().await, 0);
}
