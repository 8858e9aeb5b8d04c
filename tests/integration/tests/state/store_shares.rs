//! Each principal's share of the store.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Handle, Handles, Limits, Mcp, McpRouter, TaskSupport, Tool};
use serde_json::json;

use crate::support::{Connection, Counter, STRANGERS, builder, client, client_as, wait};

const RESULT: usize = 100_000;

#[derive(serde::Serialize, serde::Deserialize)]
struct Draft(String);

impl Handle for Draft {
    const PURPOSE: &'static str = "draft";
    const LIFETIME: Duration = Duration::from_secs(600);
}

fn endpoint(store: impl Store, limits: Limits, runs: &Counter) -> Mcp {
    let runs = runs.clone();
    let large = async move || {
        runs.add();
        wait(0.01).await;
        "x".repeat(RESULT)
    };
    let draft = async |handles: Handles| handles.store(&Draft("x".repeat(RESULT))).await;
    let router = McpRouter::new()
        .tool(Tool::new("keep", "", large.clone()).idempotent())
        .tool(Tool::new("job", "", large).task(TaskSupport::Required))
        .tool(Tool::new("draft", "", draft))
        .tool(Tool::new("plain", "", async || "plain"));
    builder().store(store).limits(limits).build(router).unwrap()
}

/// Room for ten results.
fn ten() -> Limits {
    Limits::default().stored_bytes(10 * RESULT as u64)
}

async fn call(client: &TestClient, tool: &str, key: usize) -> TestReply {
    let key = json!({"idempotency_key": key.to_string()});
    let reply = client
        .call(tool, if tool == "keep" { key } else { json!({}) })
        .await;
    wait(0.1).await;
    reply
}

/// How many calls pass before one is refused for `limit`.
async fn until_refused(client: &TestClient, tool: &str, first_key: usize, limit: &str) -> usize {
    for passed in 0..100 {
        let reply = call(client, tool, first_key + passed).await;
        if reply.status() != 200 {
            assert_eq!(reply.status(), 429, "{reply:?}");
            assert_eq!(reply.error()["data"]["limit"], limit);
            return passed;
        }
    }
    panic!("{tool} was never refused");
}

#[tokio::test(start_paused = true)]
async fn only_the_caller_is_refused_and_before_the_work() {
    for tool in ["keep", "job", "draft"] {
        let runs = Counter::default();
        let mcp = endpoint(Connection::to(&MemoryStore::new()), ten(), &runs);
        let greedy = client(&mcp).with_tasks();

        assert_eq!(
            until_refused(&greedy, tool, 0, "stored_bytes").await,
            10,
            "{tool}"
        );
        assert_eq!(runs.get(), if tool == "draft" { 0 } else { 10 });
        assert_eq!(call(&greedy, "plain", 0).await.text(), "plain");
        for stranger in STRANGERS {
            let stranger = client_as(&mcp, stranger).with_tasks();
            assert_eq!(call(&stranger, tool, 0).await.status(), 200);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn replays_go_on_and_room_comes_back_as_records_expire() {
    let limits = Limits::default()
        .stored_records(3)
        .idempotency_retention(Duration::from_secs(3200));
    let client = client(&endpoint(MemoryStore::new(), limits, &Counter::default()));
    assert_eq!(until_refused(&client, "keep", 0, "stored_records").await, 3);
    assert!(call(&client, "keep", 0).await.is_replay());

    wait(3190.0).await;
    assert_eq!(
        until_refused(&client, "keep", 10, "stored_records").await,
        0
    );
    wait(210.0).await;
    assert_eq!(
        until_refused(&client, "keep", 10, "stored_records").await,
        3
    );
}

#[tokio::test(start_paused = true)]
async fn a_handle_that_is_used_up_gives_its_room_back() {
    let mcp = endpoint(MemoryStore::new(), ten(), &Counter::default());
    let handles = mcp.handles(None);
    for round in 0..50 {
        let handle = handles.store(&Draft("x".repeat(RESULT))).await.unwrap();
        wait(3.0).await;
        match round % 2 {
            0 => drop(handles.take::<Draft>(&handle).await.unwrap()),
            _ => handles.revoke::<Draft>(&handle).await.unwrap(),
        }
    }
    for _ in 0..10 {
        handles.store(&Draft("x".repeat(RESULT))).await.unwrap();
    }
    let refusal = handles.store(&Draft(String::new())).await.unwrap_err();
    assert_eq!(refusal.status(), 429);
}

#[tokio::test(start_paused = true)]
async fn instances_share_it_and_it_outlasts_them() {
    let (store, runs) = (MemoryStore::new(), Counter::default());
    let instance = || endpoint(Connection::to(&store), ten(), &runs);
    let both = [client(&instance()), client(&instance())];
    for key in 0..30 {
        call(&both[key % 2], "keep", key).await;
        wait(1.0).await;
    }
    assert!((10..=12).contains(&runs.get()), "{}", runs.get());

    drop(both);
    assert_eq!(
        until_refused(&client(&instance()), "keep", 100, "stored_bytes").await,
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_records_what_was_not_yet_merged() {
    let (store, runs) = (MemoryStore::new(), Counter::default());
    let instance = || endpoint(store.clone(), Limits::default().stored_records(80), &runs);
    let first = instance();
    call(&client(&first), "keep", 0).await;
    first.shutdown().await;
    drop(first);
    assert_eq!(
        until_refused(&client(&instance()), "keep", 1, "stored_records").await,
        79
    );
}

#[tokio::test(start_paused = true)]
async fn calls_that_all_start_in_time_cannot_fill_a_memory_store() {
    let store = MemoryStore::with_capacity(40 * RESULT);
    let mcp = endpoint(store, Limits::default(), &Counter::default());
    let greedy = client(&mcp);
    let replies = join_all((0..100).map(|key| call(&greedy, "keep", key))).await;
    assert!(replies.iter().all(|reply| reply.text().len() == RESULT));
    wait(60.0).await;

    let other = client_as(&mcp, STRANGERS[0]);
    assert_eq!(until_refused(&other, "keep", 0, "stored_bytes").await, 10);
    for key in 0..10 {
        assert!(call(&other, "keep", key).await.is_replay());
    }
}

fn retry_after(reply: &TestReply) -> f64 {
    assert_eq!(reply.status(), 429, "{reply:?}");
    let seconds = reply.headers()["retry-after"].to_str().unwrap();
    seconds.parse().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_full_share_says_when_it_will_have_room() {
    let retention = Duration::from_secs(3200);
    for limits in [
        Limits::default().stored_records(2),
        Limits::default().stored_bytes(2 * RESULT as u64),
    ] {
        let limits = limits.idempotency_retention(retention);
        let client = client(&endpoint(MemoryStore::new(), limits, &Counter::default()));
        call(&client, "keep", 0).await;
        wait(1000.0).await;
        call(&client, "keep", 1).await;

        let seconds = retry_after(&call(&client, "keep", 2).await);
        wait(seconds - 3.0).await;
        assert!(retry_after(&call(&client, "keep", 2).await) <= 3.0);
        wait(3.0).await;
        assert_eq!(call(&client, "keep", 2).await.status(), 200);
    }
}

#[tokio::test(start_paused = true)]
async fn too_many_stored_tasks_says_when_the_first_will_expire() {
    let limits = Limits::default()
        .stored_tasks(2)
        .task_time(Duration::from_secs(100))
        .task_retention(Duration::from_secs(500));
    let mcp = endpoint(MemoryStore::new(), limits, &Counter::default());
    let client = client(&mcp).with_tasks();
    for key in 0..2 {
        assert_eq!(call(&client, "job", key).await.status(), 200);
    }
    let seconds = retry_after(&call(&client, "job", 2).await);
    assert!((590.0..=601.0).contains(&seconds), "{seconds}");
    wait(seconds + 1.0).await;
    assert_eq!(call(&client, "job", 2).await.status(), 200);
}
