//! What a client gets of a long reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::{Json, Router};
use mcp_axum::apps::View;
use mcp_axum::route::Route;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Content, Mcp, McpRouter, TaskSupport, Tool, ToolResult};
use serde_json::{Value, json};

use crate::support::*;

async fn names(client: &TestClient) -> Vec<Value> {
    let reply = client.request("tools/list", json!({})).await;
    reply.result()["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].clone())
        .collect()
}

fn counting() -> (Router, Arc<AtomicUsize>) {
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    let handler = async move || {
        counted.fetch_add(1, Ordering::Relaxed);
        Json(comments(300))
    };
    (Router::new().fallback(handler), runs)
}

fn with_store(store: MemoryStore, router: McpRouter) -> TestClient {
    TestClient::new(
        &Mcp::builder("tests", "1")
            .store(store)
            .build(router)
            .unwrap(),
    )
}

#[tokio::test]
async fn a_long_reply_is_sent_once_and_names_the_next_call() {
    let (api, runs) = counting();
    let client = client(api, Route::get("/"));
    let first = client.call("t", json!({})).await;
    assert!(
        first.message().to_string().len() <= 32_000
            && first.result().get("structuredContent").is_none()
    );
    let call = format!(
        "call `read_more` with {}",
        more(first.result())["arguments"]
    );
    assert!(block(first.result(), 1).ends_with(&call));
    assert_eq!(
        joined(&all_parts(&client, first.result()).await),
        comments(300)
    );
    assert_eq!(runs.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_reply_that_fits_only_once_loses_its_copy() {
    for (count, is_structured) in [(30, true), (60, false)] {
        let reply = client(answering_json(comments(count)), Route::get("/"))
            .call("t", json!({}))
            .await;
        assert_eq!(reply.text(), comments(count).to_string());
        assert_eq!(
            reply.result().get("structuredContent").is_some(),
            is_structured
        );
    }
}

#[tokio::test]
async fn the_reader_is_listed_only_beside_a_budget() {
    let route = || tool(answering_json(comments(300)), Route::get("/"));
    let view = View::new("ui://t/view.html", "<p>");
    for lifted in [route().without_reply_budget(), route().view(view)] {
        let client = TestClient::new(&endpoint(lifted));
        assert_eq!(names(&client).await, ["t"]);
        assert_eq!(
            *client.call("t", json!({})).await.structured(),
            comments(300)
        );
    }
    let mcp = endpoint(Tool::new("plain", "A tool.", async || "x"));
    let client = TestClient::new(&mcp);
    mcp.catalogue().add(McpRouter::new().tool(route())).unwrap();
    assert_eq!(names(&client).await, ["plain", "read_more", "t"]);
    mcp.catalogue().remove_tool("t");
    assert_eq!(names(&client).await, ["plain"]);

    assert!(refusal(route().name("read_more")).contains("rename yours"));
    assert!(refusal(route().reply_budget(100)).contains("in bytes"));
}

#[tokio::test]
async fn any_tool_can_have_a_budget_and_keeps_its_other_blocks() {
    let handler = async || {
        let mut result = ToolResult::json(&comments(50)).unwrap().meta("own", 1);
        result.content.extend([
            Content::text("A summary."),
            Content::image([0; 9000], "image/png"),
        ]);
        result.content.push(Content::text("line\n".repeat(2000)));
        result
    };
    let client = TestClient::new(&endpoint(
        Tool::new("t", "A tool.", handler).reply_budget(8000),
    ));
    let parts = all_parts(&client, client.call("t", json!({})).await.result()).await;
    assert_eq!(
        (block(&parts[0], 1), &parts[0]["content"][2]["type"]),
        ("A summary.", &json!("image"))
    );
    assert_eq!(parts[0]["_meta"]["own"], 1);
    let (json, text): (Vec<_>, Vec<_>) = parts
        .into_iter()
        .partition(|it| it["_meta"]["mcp-axum/part"]["form"] == "json");
    assert_eq!(joined(&json), comments(50));
    assert_eq!(
        text.iter().map(|it| block(it, 0)).collect::<String>(),
        "line\n".repeat(2000)
    );
}

#[tokio::test]
async fn a_long_file_is_announced_and_then_comes_whole() {
    let parts_of = async |media_type: &'static str, bytes: Vec<u8>| {
        let api = Router::new().fallback(async move || ([("content-type", media_type)], bytes));
        let client = client(api, Route::get("/"));
        all_parts(&client, client.call("t", json!({})).await.result()).await
    };
    let parts = parts_of("application/pdf", vec![0xff; 90_000]).await;
    assert!(parts[0].to_string().len() < 1000);
    assert!(block(&parts[0], 0).contains("`application/pdf`, which comes whole: 120000 bytes"));
    let file =
        json!({"uri": "reply:///t", "mimeType": "application/pdf", "blob": "/".repeat(120_000)});
    assert_eq!(
        (parts.len(), &parts[1]["content"][0]["resource"]),
        (2, &file)
    );

    let log = "A line of a log.\n".repeat(9000);
    let parts = parts_of("application/octet-stream", log.clone().into()).await;
    assert!(parts.iter().all(|it| it.to_string().len() <= 32_000));
    assert_eq!(parts.iter().map(|it| block(it, 0)).collect::<String>(), log);

    for (media_type, size, kind) in [
        ("application/pdf", 20_000, "resource"),
        ("image/png", 90_000, "image"),
    ] {
        let parts = parts_of(media_type, vec![0xff; size]).await;
        assert_eq!(
            (parts.len(), &parts[0]["content"][0]["type"]),
            (1, &json!(kind))
        );
    }
}

#[tokio::test]
async fn a_first_part_fits_the_listed_output_schema() {
    let list = json!({"type": "array", "minItems": 5000});
    let schema = json!({"type": "object", "properties": {"a": list, "b": list}, "required": ["a", "b"], "additionalProperties": false});
    let whole = json!({"a": vec!["item"; 5000], "b": vec!["item"; 5000]});
    let route = || Route::get("/").output_schema(schema.clone());
    let client = client(answering_json(&whole), route());
    let first = client.call("t", json!({})).await;
    assert!(first.message().to_string().len() <= 32_000);
    jsonschema::validate(&listed(&client).await["outputSchema"], first.structured()).unwrap();
    assert_eq!(
        first.structured()["mcp-axum/more"],
        block(first.result(), 1)
    );
    assert!(block(first.result(), 1).contains("yet to come include `b`"));
    assert_eq!(joined(&all_parts(&client, first.result()).await), whole);

    let strays = crate::support::client(answering_json(json!({"a": []})), route());
    assert_eq!(
        strays.call("t", json!({})).await.error()["message"],
        "internal error"
    );
}

#[tokio::test]
async fn a_first_part_fits_a_choice_of_closed_objects() {
    let closed = |name: &str| json!({"properties": {name: {"type": "array"}}, "additionalProperties": false});
    let schema = json!({"type": "object", "oneOf": [closed("a"), closed("b")]});
    let client = client(
        answering_json(json!({"a": vec!["item"; 9000]})),
        Route::get("/").output_schema(schema),
    );
    let first = client.call("t", json!({})).await;
    assert!(first.structured()["mcp-axum/more"].is_string());
    jsonschema::validate(&listed(&client).await["outputSchema"], first.structured()).unwrap();
}

#[tokio::test]
async fn parts_can_be_narrowed_to_fields() {
    let client = client(answering_json(comments(1500)), Route::get("/"));
    let first = client.call("t", json!({})).await;
    let shown = joined(&[first.result().clone()])["comments"]
        .as_array()
        .unwrap()
        .len();
    for fields in [
        json!(["id", "author.name"]),
        json!(["comments[].id, comments.author.name"]),
    ] {
        let cursor = &more(first.result())["arguments"]["cursor"];
        let second = client
            .call("read_more", json!({"cursor": cursor, "fields": fields}))
            .await;
        let parts = all_parts(&client, second.result()).await;
        let rest: Value = (shown..1500)
            .map(|id| json!({"id": id, "author": {"name": "Ada"}}))
            .collect();
        assert_eq!(joined(&parts), json!({"comments": rest}));
        assert!(parts.len() <= 4 && parts.iter().all(|it| it.to_string().len() <= 32_000));
    }
}

#[tokio::test]
async fn fields_that_match_nothing_are_said_to() {
    let client = client(answering_json(comments(300)), Route::get("/"));
    let first = client.call("t", json!({})).await;
    let cursor = &more(first.result())["arguments"]["cursor"];
    for (field, is_miss) in [("title", true), ("author.name", false)] {
        let reply = client
            .call("read_more", json!({"cursor": cursor, "fields": [field]}))
            .await;
        assert_eq!(reply.text().contains("None of these `fields`"), is_miss);
    }
}

#[tokio::test]
async fn credentials_are_withheld_from_every_part() {
    let mut whole = comments(300);
    whole["comments"][299]["key"] = "hunter2".into();
    whole["comments"][298]["body"] = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln".into();
    let client = client(answering_json(whole), Route::get("/").withhold("key"));
    let all = joined(&all_parts(&client, client.call("t", json!({})).await.result()).await);
    assert_eq!(
        [&all["comments"][299]["key"], &all["comments"][298]["body"]],
        ["[credential withheld]"; 2]
    );
}

#[tokio::test(start_paused = true)]
async fn a_handle_expires_and_a_replay_renews_it() {
    let (api, runs) = counting();
    let router = McpRouter::new()
        .tool(tool(api, Route::post("/")).idempotent())
        .tool(Tool::idempotency_status("status"));
    let (client, key) = (
        with_store(MemoryStore::new(), router),
        json!({"idempotency_key": "k"}),
    );
    let first = client.call("t", key.clone()).await;
    let next = async || {
        client
            .call("read_more", more(first.result())["arguments"].clone())
            .await
    };
    tokio::time::advance(std::time::Duration::from_secs(14 * 60)).await;
    assert!(next().await.text().contains("part 2 of"));
    tokio::time::advance(std::time::Duration::from_secs(61)).await;
    assert!(next().await.tool_error().contains("Repeat the call"));

    let replay = client.call("t", key).await;
    assert!(replay.is_replay() && replay.text() == first.text());
    assert_eq!(
        joined(&all_parts(&client, replay.result()).await),
        comments(300)
    );
    let status = client
        .call("status", json!({"tool": "t", "idempotency_key": "k"}))
        .await;
    assert!(status.message().to_string().len() <= 32_000);
    assert_eq!(
        joined(&all_parts(&client, &status.structured()["result"]).await),
        comments(300)
    );
    assert_eq!(runs.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn the_result_of_a_task_comes_in_parts() {
    let (api, runs) = counting();
    let router = McpRouter::new().tool(tool(api, Route::get("/")).task(TaskSupport::WithFallback));
    let waiting = with_store(MemoryStore::new(), router);
    assert_eq!(
        joined(&all_parts(&waiting, waiting.call("t", json!({})).await.result()).await),
        comments(300)
    );

    let polling = waiting.with_tasks();
    let id = json!({"taskId": polling.call("t", json!({})).await.result()["taskId"]});
    let task = loop {
        let task = polling
            .request("tasks/get", id.clone())
            .await
            .result()
            .clone();
        if task["status"] != "working" {
            break task;
        }
        tokio::task::yield_now().await;
    };
    assert_eq!(
        polling.request("tasks/get", id).await.result()["result"],
        task["result"]
    );
    let parts = all_parts(&polling, &task["result"]).await;
    assert_eq!((parts.len(), joined(&parts)), (5, comments(300)));
    assert_eq!(runs.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn a_write_whose_rest_cannot_be_stored_is_still_a_success() {
    let router = McpRouter::new().tool(tool(counting().0, Route::post("/")));
    let reply = with_store(MemoryStore::with_capacity(100_000), router)
        .call("t", json!({}))
        .await;
    assert!(
        reply.text().contains("The call succeeded") && reply.text().contains("could not be stored")
    );
    assert_eq!(*more(reply.result()), Value::Null);
    assert_eq!(joined(&[reply.result().clone()])["total"], 300);
}
