//! The 2025 revisions with no sessions.

use mcp_axum::store::MemoryStore;
use mcp_axum_legacy::Legacy;
use serde_json::json;

use crate::support::*;

/// Its store is down, so whatever works needs none.
fn client() -> Client {
    let store = Severable::new(MemoryStore::new());
    store.sever(true);
    Server::serving(Legacy::v2025().sessionless(), |builder| {
        builder.store(store)
    })
    .client()
}

#[tokio::test(start_paused = true)]
async fn the_handshake_gives_no_id_and_offers_no_updates() {
    let mut reply = client().post(greeting(JUNE)).await;
    assert_eq!(reply.header("mcp-session-id"), None);
    let result = &reply.last().await["result"];
    assert_eq!(result["protocolVersion"], JUNE);
    assert_eq!(result["capabilities"]["resources"], json!({}));
    assert_eq!(result["capabilities"]["tools"], json!({}));
}

#[tokio::test(start_paused = true)]
async fn the_header_alone_decides_the_revision() {
    let client = client().with("mcp-session-id", "left over");
    assert!(text(&client.call("caller").await).ends_with(MARCH));
    for revision in [NOVEMBER, JUNE] {
        let client = client.with("mcp-protocol-version", revision);
        assert!(text(&client.call("caller").await).ends_with(revision));
    }
    assert_eq!(
        client
            .with("mcp-protocol-version", "1999-01-01")
            .ping()
            .await,
        400
    );
    assert_eq!(client.without("authorization").ping().await, 401);
    assert_eq!(client.modern("tools/list").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn progress_streams_with_no_ids_and_no_other_client_can_cancel_it() {
    let client = client().with("mcp-protocol-version", NOVEMBER);
    let mut counting = client.post(count(1, 3)).await;
    assert_eq!(client.post(cancel(1)).await.status, 202);
    let mut events = Vec::new();
    while let Some(event) = counting.event().await {
        events.push(event);
    }
    assert!(events.iter().all(|event| !event.contains("id: ")));
    assert_eq!(
        events
            .iter()
            .filter(|event| event.contains("notifications/progress"))
            .count(),
        3
    );
    assert!(events.last().unwrap().contains(r#""result""#));
}

#[tokio::test(start_paused = true)]
async fn what_needs_a_session_is_refused_with_the_cause() {
    let client = client().with("mcp-protocol-version", NOVEMBER);
    assert_eq!(
        (client.get().await.status, client.delete().await.status),
        (405, 405)
    );
    let subscribed = client
        .ask("resources/subscribe", json!({"uri": "a://b"}))
        .await;
    assert_eq!(subscribed["error"]["code"], -32601);
    let asked = client.call("confirm").await;
    assert!(
        asked["error"]["message"]
            .as_str()
            .unwrap()
            .contains("sessionless"),
        "{asked}"
    );
    let level = client
        .ask("logging/setLevel", json!({"level": "error"}))
        .await;
    assert_eq!(level["result"], json!({}));
}

#[tokio::test(start_paused = true)]
async fn without_the_setting_the_error_names_it() {
    let refused = Server::new().client().call("caller").await;
    assert!(
        refused["error"]["message"]
            .as_str()
            .unwrap()
            .contains("Legacy::sessionless")
    );
}
