//! A client that leaves or stalls, or a store that fails, at the worst moment.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::{
    MemoryStore, OpenTransaction, Record, Store, StoreFuture, Transaction, Write,
};
use mcp_axum::{Error, Handle, Handles, Mcp, McpRouter, Notifier, Resource, TaskSupport, Tool};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::support::{Connection, Counter, builder, client, drain, get_task, task_id, wait};

/// A database with one connection, on which a read takes 0.2 s and a commit 2 s.
#[derive(Clone, Default)]
struct Slow {
    records: MemoryStore,
    connection: Arc<Mutex<()>>,
    commits: Counter,
}

impl Store for Slow {
    forward!(self => self.records; write, count, keys);

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async {
            let _connection = self.connection.lock().await;
            wait(0.2).await;
            self.records.get(key).await
        })
    }

    fn begin(&self) -> StoreFuture<'_, Option<Box<dyn Transaction>>> {
        Box::pin(async { Ok(Some(Box::new(self.clone()) as Box<dyn Transaction>)) })
    }
}

impl Transaction for Slow {
    fn write<'a>(&'a mut self, write: &'a Write) -> StoreFuture<'a, bool> {
        self.records.write(write)
    }

    fn commit(self: Box<Self>) -> StoreFuture<'static, ()> {
        // A database finishes a commit that it was sent, whether or not anyone waits.
        let sent = tokio::spawn(async move {
            wait(2.0).await;
            self.commits.add();
        });
        Box::pin(async {
            sent.await.unwrap();
            Ok(())
        })
    }
}

fn slow_endpoint(store: &Slow) -> Mcp {
    let edit = async |notifier: Notifier, _: OpenTransaction<Slow>| {
        notifier.resource_updated("test://note")
    };
    let router = McpRouter::new()
        .tool(Tool::new("edit", "", edit))
        .tool(Tool::new("work", "", async || wait(60.0).await).task(TaskSupport::Required))
        .resource(Resource::new("test://note", "note", async || "note"));
    builder().store(store.clone()).build(router).unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_update_follows_a_commit_that_the_client_left_during() {
    let store = Slow::default();
    let client = client(&slow_endpoint(&store));
    let filter = json!({"notifications": {"resourceSubscriptions": ["test://note"]}});
    let mut stream = client.open("subscriptions/listen", filter).await;
    stream.next().await.unwrap();

    let left = timeout(Duration::from_secs(1), client.call("edit", json!({})));
    assert!(left.await.is_err());

    let update = timeout(Duration::from_secs(10), stream.next()).await;
    assert_eq!(update.unwrap().unwrap()["params"]["uri"], "test://note");
    assert_eq!(store.commits.get(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_that_stops_reading_holds_no_connection() {
    let store = Slow::default();
    let client = client(&slow_endpoint(&store)).with_tasks();
    let id = task_id(&client.call("work", json!({})).await);
    wait(1.0).await;
    let filter = json!({"notifications": {"taskIds": [id]}});
    let mut stream = client.open("subscriptions/listen", filter).await;
    stream.next().await.unwrap();

    // The stream is now in the middle of reading its task.
    let stalled = timeout(Duration::from_millis(100), stream.next());
    assert!(stalled.await.is_err());

    let other = timeout(Duration::from_secs(3), get_task(&client, &id)).await;
    assert_eq!(other.unwrap()["status"], "working");
    assert_eq!(drain(&mut stream).await[0]["params"]["status"], "working");
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Receipt;

impl Handle for Receipt {
    const PURPOSE: &'static str = "receipt";
    const LIFETIME: Duration = Duration::from_secs(600);
}

#[tokio::test(start_paused = true)]
async fn a_handle_that_cannot_be_stored_after_the_work_does_not_free_the_key() {
    let (store, charges) = (Connection::to(&MemoryStore::new()), Counter::default());
    let (outage, counted) = (store.clone(), charges.clone());
    let charge = async move |handles: Handles| -> Result<String, Error> {
        counted.add();
        outage.cut();
        handles.store(&Receipt).await
    };
    let router = McpRouter::new().tool(Tool::new("charge", "", charge).idempotent());
    let client = client(&builder().store(store.clone()).build(router).unwrap());
    let key = json!({"idempotency_key": "k"});

    let first = client.call("charge", key.clone()).await;
    store.restore();
    wait(2.0).await;
    let second = client.call("charge", key).await;

    assert_eq!(charges.get(), 1);
    assert_eq!(first.error()["data"]["retry"]["safe"], false);
    assert!(second.tool_error().contains("unknown"));
}

#[tokio::test(start_paused = true)]
async fn a_result_that_never_fits_the_store_is_let_go() {
    let large = async || "x".repeat(20_000);
    let router = McpRouter::new()
        .tool(Tool::new("call", "", large).idempotent())
        .tool(Tool::new("task", "", large).task(TaskSupport::Required));
    let store = MemoryStore::with_capacity(10_000);
    let client = client(&builder().store(store).build(router).unwrap()).with_tasks();
    let key = json!({"idempotency_key": "k"});

    assert_eq!(client.call("call", key.clone()).await.text().len(), 20_000);
    let id = task_id(&client.call("task", json!({})).await);
    wait(45.0).await;

    assert_eq!(get_task(&client, &id).await["status"], "failed");
    let retried = client.call("call", key).await;
    assert!(retried.tool_error().contains("unknown"));
}

#[tokio::test(start_paused = true)]
async fn a_result_outlasts_a_long_outage() {
    let store = Connection::to(&MemoryStore::new());
    let outage = store.clone();
    let work = async move || {
        outage.cut();
        "done"
    };
    let router = McpRouter::new().tool(Tool::new("work", "", work).idempotent());
    let client = client(&builder().store(store.clone()).build(router).unwrap());
    let key = json!({"idempotency_key": "k"});

    client.call("work", key.clone()).await;
    wait(600.0).await;
    store.restore();
    wait(2.0).await;

    let retried = client.call("work", key).await;
    assert_eq!((&*retried.text(), retried.is_replay()), ("done", true));
}
