//! Who may read the rest of a long reply, and how much of the store it may take.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::{Json, Router};
use mcp_axum::operation::{self, Next, Operation};
use mcp_axum::route::{App, Parameter, Route};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::toolset::Resolver;
use mcp_axum::{Error, Limits, Mcp, McpBuilder, McpRouter, Principal, Tool};
use serde_json::{Value, json};

use crate::support::*;

fn builder() -> McpBuilder {
    Mcp::builder("tests", "1").login(async || None::<Principal>)
}

fn user(mcp: &Mcp, name: &str, scopes: &[&str]) -> TestClient {
    TestClient::new(mcp).principal(
        Principal::builder("tests", name)
            .tenant("acme")
            .scopes(scopes.to_vec())
            .build(),
    )
}

fn long() -> Tool {
    tool(answering_json(comments(300)), Route::get("/"))
}

async fn read_on(client: &TestClient, first: &TestReply) -> TestReply {
    client
        .call("read_more", more(first.result())["arguments"].clone())
        .await
}

#[tokio::test]
async fn parts_are_for_their_caller_on_any_instance() {
    let store = MemoryStore::new();
    let instance = || {
        builder()
            .store(store.clone())
            .build(McpRouter::new().tool(long()))
            .unwrap()
    };
    let (first, other) = (
        user(&instance(), "ada", &[]).call("t", json!({})).await,
        instance(),
    );
    let ada = user(&other, "ada", &[]);
    assert_eq!(
        joined(&all_parts(&ada, first.result()).await),
        comments(300)
    );
    let unknown = ada
        .call("read_more", json!({"cursor": "abc.2"}))
        .await
        .tool_error();
    assert_eq!(
        read_on(&user(&other, "bob", &[]), &first)
            .await
            .tool_error(),
        unknown
    );
    let past_the_end = format!(
        "{}9",
        more(first.result())["arguments"]["cursor"]
            .as_str()
            .unwrap()
    );
    assert!(
        ada.call("read_more", json!({"cursor": past_the_end}))
            .await
            .tool_error()
            .contains("from 1 to 5")
    );
}

#[tokio::test]
async fn with_no_principal_the_apps_key_and_the_url_tell_callers_apart() {
    let app = App::new(answering_json(comments(300))).pass_header("x-api-key");
    let mcp = endpoint(tool(app, Route::get("/")));
    let site = Router::new().nest("/{tenant}", mcp.router());
    let client = |path: &str, key| {
        TestClient::new(&mcp)
            .through(site.clone())
            .path(path)
            .header("x-api-key", key)
    };
    let first = client("/a/mcp", "ada").call("t", json!({})).await;
    assert!(
        read_on(&client("/a/mcp", "ada"), &first)
            .await
            .text()
            .contains("part 2")
    );
    for other in [client("/a/mcp", "bob"), client("/b/mcp", "ada")] {
        assert!(
            read_on(&other, &first)
                .await
                .tool_error()
                .contains("not valid")
        );
    }
}

#[tokio::test]
async fn parts_take_the_scopes_that_the_call_took() {
    let handler = async |who: Principal| who.require_scope("extra").map(|()| Json(comments(300)));
    let tool = tool(Router::new().fallback(handler), Route::get("/")).scope("read");
    let mcp = builder().build(McpRouter::new().tool(tool)).unwrap();
    let ada = user(&mcp, "ada", &["read", "extra"]);
    let first = ada.call("t", json!({})).await;
    assert_eq!(read_on(&ada, &first).await.status(), 200);
    for scopes in [["read"], ["extra"]] {
        assert_eq!(
            read_on(&user(&mcp, "ada", &scopes), &first).await.status(),
            403
        );
    }
}

#[tokio::test]
async fn a_layer_sees_the_whole_result_and_can_refuse_a_part() {
    let is_closed = Arc::new(AtomicBool::new(false));
    let closed = is_closed.clone();
    let layer = operation::from_fn(move |operation: Operation, next: Next| {
        let is_refused = closed.load(Ordering::Relaxed) && operation.arguments()["project"] == "x";
        async move {
            if is_refused {
                return Err(Error::invalid("The project is closed."));
            }
            let (is_recheck, mut outcome) = (operation.is_recheck(), next.run(operation).await?);
            if !is_recheck {
                let result = outcome.tool_result_mut().unwrap();
                let json = result
                    .structured_content
                    .as_ref()
                    .unwrap()
                    .get()
                    .replace("Ada", "***");
                *result =
                    mcp_axum::ToolResult::json(&serde_json::from_str::<Value>(&json).unwrap())
                        .unwrap();
            }
            Ok(outcome)
        }
    });
    let route = Route::get("/").parameter(Parameter::query("project", json!({})));
    let client = TestClient::new(&endpoint(
        tool(answering_json(comments(300)), route).layer(layer),
    ));
    let first = client.call("t", json!({"project": "x"})).await;
    assert_eq!(
        joined(&all_parts(&client, first.result()).await)["comments"][299]["author"]["name"],
        "***"
    );
    is_closed.store(true, Ordering::Relaxed);
    assert_eq!(
        read_on(&client, &first).await.tool_error(),
        "The project is closed."
    );
}

#[tokio::test]
async fn long_replies_leave_room_for_writes_and_for_other_callers() {
    let write = Tool::new("write", "Write.", async || "Written.").idempotent();
    let mcp = builder()
        .store(MemoryStore::new())
        .limits(Limits::default().stored_bytes(1 << 20));
    let mcp = mcp
        .build(McpRouter::new().tool(long()).tool(write))
        .unwrap();
    let ada = user(&mcp, "ada", &[]);
    let replies = futures_util::future::join_all((0..20).map(|_| ada.call("t", json!({})))).await;
    let (stored, refused): (Vec<_>, Vec<_>) =
        replies.iter().partition(|it| more(it.result()).is_object());
    assert!((5..=8).contains(&stored.len()), "{}", stored.len());
    assert!(
        refused
            .iter()
            .all(|it| it.text().contains("could not be stored"))
    );
    assert_eq!(
        ada.call("write", json!({"idempotency_key": "k"}))
            .await
            .text(),
        "Written."
    );
    assert!(more(user(&mcp, "bob", &[]).call("t", json!({})).await.result()).is_object());
}

#[tokio::test]
async fn the_reader_comes_with_a_toolset_a_group_and_search() {
    let resolver = || Resolver::new(async |_| Ok(McpRouter::new().tool(long().toolset("talk"))));
    for shared in [
        McpRouter::new(),
        McpRouter::new().tool(long().name("shared")),
    ] {
        let mcp = builder()
            .narrow_by_url()
            .search(mcp_axum::search::Search::new());
        let mcp = mcp.toolsets(resolver()).build(shared).unwrap();
        let ada = user(&mcp, "ada", &[]).path("/mcp?toolsets=talk&read_only=true");
        let listed = ada
            .request("tools/list", json!({}))
            .await
            .result()
            .to_string();
        assert_eq!(listed.matches(r#""name":"read_more""#).count(), 1);
        let first = ada.call("call_read_tool", json!({"name": "t"})).await;
        assert_eq!(
            joined(&all_parts(&ada, first.result()).await),
            comments(300)
        );
    }
}
