//! Background work's way to the store, and the readiness check.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use futures_util::future::join_all;
use http::Request;
use mcp_axum::host::{Attachment, Host, Plugin};
use mcp_axum::store::{Capacity, MemoryStore, Store, StoreError, StoreFuture, Write};
use mcp_axum::{BuildError, Mcp, McpBuilder, McpRouter, Readiness, Tool};
use serde_json::json;
use tokio::time::{Instant, timeout};
use tower::ServiceExt;

use crate::support::{builder, client, wait};

/// A shared store with a pool of 24, whose operations take a time and then work or fail.
#[derive(Clone, Default)]
struct Remote(Arc<RemoteState>);

#[derive(Default)]
struct RemoteState {
    records: MemoryStore,
    delay_ms: AtomicU64,
    is_down: AtomicBool,
    is_replica: AtomicBool,
    asked: AtomicUsize,
    running: AtomicUsize,
    most_running: AtomicUsize,
}

impl Remote {
    fn set(&self, delay_ms: u64, is_down: bool) {
        self.0.delay_ms.store(delay_ms, SeqCst);
        self.0.is_down.store(is_down, SeqCst);
    }

    async fn reach(&self, writes: bool) -> Result<&MemoryStore, StoreError> {
        let state = &self.0;
        state.asked.fetch_add(1, SeqCst);
        let running = state.running.fetch_add(1, SeqCst) + 1;
        state.most_running.fetch_max(running, SeqCst);
        tokio::time::sleep(Duration::from_millis(state.delay_ms.load(SeqCst))).await;
        state.running.fetch_sub(1, SeqCst);
        match state.is_down.load(SeqCst) || (writes && state.is_replica.load(SeqCst)) {
            true => Err(StoreError::new("no answer")),
            false => Ok(&state.records),
        }
    }
}

impl Store for Remote {
    forward!(self => self.reach(false).await?; get, count, keys);

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(async { self.reach(true).await?.write(write).await })
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn capacity(&self) -> Capacity {
        Capacity::default().transactions(12, Duration::from_secs(10))
    }
}

struct KeepHost(Arc<OnceLock<Host>>);

impl Plugin for KeepHost {
    fn attach(self: Box<Self>, host: Host) -> Result<Attachment, BuildError> {
        self.0.get_or_init(|| host);
        Ok(Attachment::new())
    }
}

fn serve(builder: McpBuilder, store: &Remote) -> (Mcp, Host) {
    let host = Arc::new(OnceLock::new());
    let builder = builder.store(store.clone()).plugin(KeepHost(host.clone()));
    let tools = McpRouter::new().tool(Tool::new("hello", "", async || "hello"));
    (builder.build(tools).unwrap(), host.get().unwrap().clone())
}

/// Starts this many loops that read the store for ever.
fn crowd(host: &Host, count: usize) {
    for host in vec![host.clone(); count] {
        tokio::spawn(async move {
            loop {
                if host.background().run(host.store().get("a")).await.is_err() {
                    host.background().store_is_up().await;
                }
            }
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_crowd_takes_few_connections_and_delays_no_lease_or_upkeep() {
    let store = Remote::default();
    store.set(100, false);
    let ((_a, host), (_b, other)) = (serve(builder(), &store), serve(builder(), &store));
    let lease = host.lease().await.unwrap();
    // The queue is 50 s long.
    crowd(&host, 2000);
    wait(1.0).await;
    assert_eq!(store.0.most_running.load(SeqCst), 4);

    for _ in 0..60 {
        let asking = host.background().run_upkeep(other.is_alive(&lease.id));
        assert!(
            timeout(Duration::from_secs(1), asking)
                .await
                .unwrap()
                .unwrap()
        );
        wait(1.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_probe_asks_a_store_that_is_down_and_the_crowd_follows_it_back() {
    let store = Remote::default();
    store.set(1, true);
    let (_mcp, host) = serve(builder(), &store);
    crowd(&host, 2000);
    wait(60.0).await;
    assert!(store.0.asked.swap(0, SeqCst) < 100);

    store.set(1, false);
    wait(2.5).await;
    assert!(store.0.asked.load(SeqCst) > 2000);
    assert!(store.0.most_running.load(SeqCst) <= 5);
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_ends_at_once_and_for_good_and_ends_no_other() {
    let store = Remote::default();
    let ((_a, host), (_b, other)) = (serve(builder(), &store), serve(builder(), &store));
    let own = host.exclusive_lease().await.unwrap();
    let shared = host.lease().await.unwrap();
    own.release().await.unwrap();
    for pause in [0.0, 20.0] {
        wait(pause).await;
        assert!(!other.is_alive(&own.id).await.unwrap());
        assert!(other.is_alive(&shared.id).await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn calls_share_the_first_read_of_the_revocations() {
    let store = Remote::default();
    store.set(10_000, true);
    let (mcp, _) = serve(builder().revocable(), &store);
    let (client, started) = (client(&mcp), Instant::now());
    let replies = join_all((0..10).map(|_| client.call("hello", json!({})))).await;
    assert!(replies.iter().all(|reply| reply.status() == 503));
    assert!(started.elapsed() < Duration::from_secs(11));

    store.set(0, false);
    assert_eq!(client.call("hello", json!({})).await.text(), "hello");
}

#[tokio::test(start_paused = true)]
async fn readiness_follows_the_store_and_a_drain() {
    let store = Remote::default();
    let (mcp, _) = serve(builder(), &store);
    let app = axum::Router::new().route("/ready", mcp.readiness_route());
    let status = async || {
        wait(2.0).await;
        let request = Request::get("/ready").body(Body::empty()).unwrap();
        let reply = timeout(Duration::from_millis(2100), app.clone().oneshot(request));
        reply.await.unwrap().unwrap().status()
    };
    let answers = join_all((0..100).map(|_| mcp.readiness())).await;
    assert_eq!(answers, [Readiness::Ready; 100]);
    assert_eq!(store.0.asked.load(SeqCst), 1);

    for (delay_ms, is_down, is_replica) in
        [(0, true, false), (0, false, true), (3000, false, false)]
    {
        store.set(delay_ms, is_down);
        store.0.is_replica.store(is_replica, SeqCst);
        assert_eq!(status().await, 503);
        store.set(0, false);
        store.0.is_replica.store(false, SeqCst);
        assert_eq!(status().await, 200);
    }
    mcp.shutdown().await;
    assert_eq!(mcp.readiness().await, Readiness::Draining);
    assert_eq!(status().await, 503);
}

#[tokio::test(start_paused = true)]
async fn a_revocation_finishes_when_its_caller_hangs_up() {
    let store = Remote::default();
    store.set(10, false);
    let (mcp, _) = serve(builder().revocable(), &store);
    let who = mcp_axum::Principal::builder("tests", "u1")
        .tenant("acme")
        .build();
    assert!(
        timeout(Duration::from_millis(1), mcp.revoke(&who))
            .await
            .is_err()
    );
    wait(5.0).await;
    assert_eq!(store.count("revoked:").await.unwrap(), 1);
}
