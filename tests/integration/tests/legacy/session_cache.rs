//! An instance keeps a copy of a session that it has read, until it hears of a change.

use mcp_axum::store::MemoryStore;
use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_change_on_one_instance_reaches_the_copy_on_another() {
    let (a, b) = Server::pair();
    let session = a.session(JUNE).await;
    let chatter = async || {
        let call = call(1, "chatter", json!({"n": 1}));
        session.to(&b).post(call).await.rest().await.len()
    };
    assert_eq!(chatter().await, 2);
    session
        .ask("logging/setLevel", json!({"level": "debug"}))
        .await;
    assert_eq!(chatter().await, 3);

    assert_eq!(session.to(&b).named("bob").ping().await, 404);
    session.delete().await;
    assert_eq!(session.ping().await, 404);
    assert_eq!(session.to(&b).ping().await, 404);
}

#[tokio::test(start_paused = true)]
async fn a_copy_serves_for_five_seconds_at_most() {
    let link = Severable::new(MemoryStore::new());
    let session = Server::on(link.clone()).session(JUNE).await;
    assert_eq!(session.ping().await, 200);
    link.sever(true);
    assert_eq!(session.ping().await, 200);
    wait(5).await;
    assert_eq!(session.ping().await, 503);
}
