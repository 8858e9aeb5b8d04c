//! A store that fills or goes away, and comes back.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use mcp_axum::store::{MemoryStore, Store, StoreError, StoreFuture, Write};
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, TaskSupport, Tool};
use serde_json::json;

use crate::support::{builder, client, get_task, task_id, wait};

/// A store whose writes take 1 ms.
#[derive(Clone, Default)]
struct Disk {
    records: MemoryStore,
    is_full: Arc<AtomicBool>,
    is_down: Arc<AtomicBool>,
    writing: Arc<AtomicUsize>,
    /// For each write, its key and how many were under way.
    log: Arc<Mutex<Vec<(String, usize)>>>,
}

impl Store for Disk {
    forward!(self => self.records; get, count, keys);

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(async {
            let at_once = self.writing.fetch_add(1, SeqCst) + 1;
            self.log.lock().unwrap().push((write.key.clone(), at_once));
            wait(0.001).await;
            self.writing.fetch_sub(1, SeqCst);
            if self.is_down.load(SeqCst) || (self.is_full.load(SeqCst) && write.new.is_some()) {
                return Err(StoreError::new("it cannot write"));
            }
            self.records.write(write).await
        })
    }
}

fn client_of(disk: &Disk, result_size: usize) -> TestClient {
    let work = async move || {
        wait(2.0).await;
        "x".repeat(result_size)
    };
    let router = McpRouter::new()
        .tool(Tool::new("call", "", work).idempotent())
        .tool(Tool::new("task", "", work).task(TaskSupport::Required))
        .tool(Tool::new("long", "", async || wait(3000.0).await).task(TaskSupport::Required));
    client(&builder().store(disk.clone()).build(router).unwrap()).with_tasks()
}

async fn after_a_second(flag: &AtomicBool) {
    wait(1.0).await;
    flag.store(true, SeqCst);
}

#[tokio::test(start_paused = true)]
async fn after_a_full_disk_work_ends_while_other_work_holds_the_lease() {
    for (size, status) in [(100, "completed"), (100_000, "failed")] {
        let disk = Disk::default();
        let (client, key) = (client_of(&disk, size), json!({"idempotency_key": "k"}));
        let long = task_id(&client.call("long", json!({})).await);
        let task = task_id(&client.call("task", json!({})).await);
        tokio::join!(
            client.call("call", key.clone()),
            after_a_second(&disk.is_full)
        );
        wait(120.0).await;
        disk.is_full.store(false, SeqCst);
        wait(2.0).await;

        assert_eq!(get_task(&client, &long).await["status"], "working");
        let (task, retry) = (
            get_task(&client, &task).await,
            client.call("call", key).await,
        );
        assert_eq!(task["status"], status);
        if status == "completed" {
            assert!(retry.is_replay());
        } else {
            assert!(task["statusMessage"].as_str().unwrap().contains("no room"));
            assert!(retry.tool_error().contains("unknown"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_work_comes_back_a_few_at_a_time() {
    let disk = Disk::default();
    let client = client_of(&disk, 10);
    let calls = |keys: std::ops::Range<u32>| {
        join_all(keys.map(|key| client.call("call", json!({"idempotency_key": key.to_string()}))))
    };
    tokio::join!(calls(0..100), after_a_second(&disk.is_down));
    wait(5.0).await;
    disk.log.lock().unwrap().clear();
    wait(30.0).await;
    assert!(
        disk.log.lock().unwrap().len() < 30 * 25,
        "few ask while it is down"
    );

    disk.is_down.store(false, SeqCst);
    wait(2.0).await;
    let log = std::mem::take(&mut *disk.log.lock().unwrap());
    assert!(log.iter().all(|(_, at_once)| *at_once <= 10));
    assert!(calls(0..100).await.iter().all(|retry| retry.is_replay()));

    calls(100..200).await;
    let log = disk.log.lock().unwrap();
    let leases = log.iter().filter(|(key, _)| key.starts_with("lease:"));
    assert!(leases.count() <= 2, "new work shares one new lease");
}
