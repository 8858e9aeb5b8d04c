//! Settings with which state would be lost: a store that nobody chose, and a setter called twice.

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::routing::post;
use http::Request;
use mcp_axum::search::Search;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::toolset::Resolver;
use mcp_axum::{
    BuildError, Input, Limits, Mcp, McpBuilder, McpRouter, Principal, ServerCard, Tool,
};
use mcp_axum_events::Events;
use mcp_axum_legacy::Legacy;
use mcp_axum_oauth::DevIssuer;
use serde_json::json;
use tower::ServiceExt;

use crate::support::{Connection, Counter, builder, client};

const FIX: &str = "`.store(MemoryStore::new())`";

fn open() -> McpBuilder {
    Mcp::builder("com.example/state", "1")
}

#[tokio::test]
async fn a_tool_that_must_survive_a_restart_needs_a_named_store() {
    for setting in [Tool::idempotent, Tool::resumable] {
        let tools = move || McpRouter::new().tool(setting(Tool::new("pay", "", async || "paid")));
        let resolver = || Resolver::new(move |_| async move { Ok(tools()) }).with_tasks();
        let mcp = builder().toolsets(resolver()).build(McpRouter::new());
        let mcp = mcp.unwrap();
        for error in [
            builder().build(tools()).map(drop),
            mcp.catalogue().add(tools()),
            mcp.toolsets().check(tools()),
        ] {
            let error = error.unwrap_err().to_string();
            assert!(error.contains("`pay`") && error.contains(FIX), "{error}");
        }
        let reply = client(&mcp).call("pay", json!({})).await;
        assert!(reply.error()["message"].to_string().contains(FIX));

        builder().store(MemoryStore::new()).build(tools()).unwrap();
    }
}

#[tokio::test]
async fn so_does_a_rest_request_with_a_key() {
    let (mcp, runs) = (open().build(McpRouter::new()).unwrap(), Counter::default());
    let counter = runs.clone();
    let pay = post(async move || counter.add().to_string()).layer(mcp.idempotency_layer());
    let request = Request::post("/pay").header("idempotency-key", "k");
    let app = Router::new().route("/pay", pay);
    let Ok(reply) = app.oneshot(request.body(Body::empty()).unwrap()).await;
    assert_eq!((reply.status().as_u16(), runs.get()), (500, 0));
    let body = to_bytes(reply.into_body(), 4096).await.unwrap();
    assert!(str::from_utf8(&body).unwrap().contains(FIX));
}

#[tokio::test]
async fn so_does_a_single_use_confirmation_that_outlasts_a_restart() {
    let confirm = async |builder: McpBuilder| {
        let pay = async |input: Input| input.confirm_once("ok", "Pay?").await.map(|()| "paid");
        let mcp = builder.build(McpRouter::new().tool(Tool::new("pay", "", pay)));
        let client = TestClient::new(&mcp.unwrap()).accept("ok", json!({"ok": true}));
        client.call("pay", json!({})).await
    };
    let refused = confirm(open().sealing_key([7; 32])).await;
    assert!(refused.error()["message"].to_string().contains(FIX));

    // With the default key, a restart ends the confirmation together with the record of its use.
    assert_eq!(confirm(open()).await.text(), "paid");
    let named = open().sealing_key([7; 32]).store(MemoryStore::new());
    assert_eq!(confirm(named).await.text(), "paid");
}

#[test]
fn a_second_call_of_a_setter_does_not_replace_the_first_in_silence() {
    type Setter = fn(McpBuilder) -> McpBuilder;
    const URL: &str = "https://example.com/mcp";
    let setters: [(&str, Setter); 11] = [
        ("auth", |it| it.auth(DevIssuer::new(URL).unwrap().oauth())),
        ("login", |it| it.login(async || None::<Principal>)),
        ("store", |it| it.store(MemoryStore::new())),
        ("bus", |it| it.bus(Connection::to(&MemoryStore::new()))),
        ("sealing_key", |it| it.sealing_key([7; 32])),
        ("limits", |it| it.limits(Limits::default())),
        ("legacy", |it| it.legacy(Legacy::v2025())),
        ("events", |it| it.events(Events::new())),
        ("search", |it| it.search(Search::new())),
        ("server_card", |it| {
            it.server_card(ServerCard::new("A card.").url(URL))
        }),
        ("toolsets", |it| {
            it.toolsets(Resolver::new(async |_| Ok(McpRouter::new())))
        }),
    ];
    for (setter, set) in setters {
        match set(set(open())).build(McpRouter::new()) {
            Err(BuildError::Setting { name, problem, .. }) if name == setter => {
                assert!(problem.contains("twice"), "{setter}: {problem}");
            }
            other => panic!("{setter}: {other:?}"),
        }
    }
}

#[test]
fn so_does_revocation() {
    let error = builder().revocable().build(McpRouter::new()).unwrap_err();
    assert!(error.to_string().contains(FIX), "{error}");
}
