//! A long result that is stored under a key or as a task, and read again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_axum::operation::{self, Next, Operation};
use mcp_axum::route::Route;
use mcp_axum::store::{MemoryStore, Store, Write};
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, TaskSupport, Tool, ToolResult};
use serde_json::{Value, json};

use crate::support::*;

fn serving(store: &MemoryStore, tool: Tool) -> TestClient {
    let builder = Mcp::builder("tests", "1").store(store.clone());
    TestClient::new(&builder.build(McpRouter::new().tool(tool)).unwrap())
}

fn long() -> Tool {
    tool(answering_json(comments(300)), Route::post("/"))
}

/// The records of parts, each with its version.
async fn stored(store: &MemoryStore) -> Vec<(String, i64)> {
    let mut found = Vec::new();
    for key in store.keys("reply:", "", 1000).await.unwrap() {
        let version = store.get(&key).await.unwrap().unwrap().version;
        found.push((key, version));
    }
    found
}

/// Dates the stored reply back, since it goes by the wall clock.
async fn age(store: &MemoryStore, minutes: u64) {
    for (key, version) in stored(store).await {
        let record = store.get(&key).await.unwrap().unwrap();
        if let Ok(mut reply) = serde_json::from_slice::<Value>(&record.value) {
            reply["stored_at"] = (reply["stored_at"].as_u64().unwrap() - minutes * 60_000).into();
            let write = Write::put(
                key,
                Some(version),
                reply.to_string().into(),
                Duration::from_secs(60),
            );
            assert!(store.write(&write).await.unwrap());
        }
    }
}

#[tokio::test]
async fn a_result_that_will_be_cut_counts_once_against_its_size() {
    let size = comments(300).to_string().len();
    type Kind = fn(Tool) -> Tool;
    let kinds: [(Kind, _); 2] = [
        (Tool::idempotent, json!({"idempotency_key": "k"})),
        (|tool| tool.task(TaskSupport::WithFallback), json!({})),
    ];
    for (kind, arguments) in kinds {
        let call = async |tool: Tool| {
            let client = serving(&MemoryStore::new(), kind(tool));
            (client.call("t", arguments.clone()).await, client)
        };
        let (first, client) = call(long().result_size(size + 200)).await;
        assert_eq!(
            joined(&all_parts(&client, first.result()).await),
            comments(300)
        );

        let own = Tool::new("t", "A tool.", async || {
            ToolResult::json(&comments(300)).unwrap()
        });
        for too_long in [
            own.reply_budget(8000).result_size(size - 1),
            long().without_reply_budget().result_size(size + 200),
        ] {
            assert!(
                call(too_long)
                    .await
                    .0
                    .message()
                    .to_string()
                    .contains("result_size")
            );
        }
    }
}

#[tokio::test]
async fn replays_use_the_stored_parts_until_those_are_about_to_expire() {
    let (store, key) = (MemoryStore::new(), json!({"idempotency_key": "k"}));
    let client = serving(&store, long().idempotent());
    let first = client.call("t", key.clone()).await;
    for (minutes, is_renewed) in [(9, false), (2, true), (0, false)] {
        age(&store, minutes).await;
        let before = stored(&store).await;
        let replay = client.call("t", key.clone()).await;
        assert_eq!(replay.text(), first.text());
        assert_eq!(stored(&store).await != before, is_renewed);
        assert_eq!(
            joined(&all_parts(&client, replay.result()).await),
            comments(300)
        );
    }
}

#[tokio::test]
async fn a_replay_that_a_layer_changes_gets_parts_of_its_own() {
    let censors = Arc::new(AtomicBool::new(false));
    let is_on = censors.clone();
    let layer = operation::from_fn(move |operation: Operation, next: Next| {
        let is_on = is_on.load(Ordering::Relaxed);
        async move {
            let mut outcome = next.run(operation).await?;
            let result = outcome.tool_result_mut().unwrap();
            if let Some(json) = result.structured_content.as_ref().filter(|_| is_on) {
                let censored: Value =
                    serde_json::from_str(&json.get().replace("Ada", "***")).unwrap();
                *result = ToolResult::json(&censored).unwrap();
            }
            Ok(outcome)
        }
    });
    let client = serving(&MemoryStore::new(), long().idempotent().layer(layer));
    for name in ["Ada", "***"] {
        let reply = client.call("t", json!({"idempotency_key": "k"})).await;
        let all = joined(&all_parts(&client, reply.result()).await);
        assert_eq!(all["comments"][299]["author"]["name"], name);
        censors.store(true, Ordering::Relaxed);
    }
}
