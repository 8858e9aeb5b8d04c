//! What many webhook subscriptions cost the store, and callers who hang up.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::auth::{GrantCheck, Verifier, VerifyError};
use mcp_axum::store::journal::Journal;
use mcp_axum::store::{Bus, MemoryStore, Record, Store, StoreFuture, Write};
use mcp_axum::{Mcp, Principal};
use tokio::time::{sleep, timeout};

use crate::receiver::{HANG, Receiver};
use crate::support::*;

/// One instance's view of a shared store. It is the verifier too, whose grants cost a read.
#[derive(Clone)]
struct Counted(MemoryStore, Arc<Counts>);

#[derive(Default)]
struct Counts {
    operations: AtomicUsize,
    webhook_writes: AtomicUsize,
    delay_ms: AtomicU64,
    grants_have_ended: AtomicBool,
}

impl Counted {
    fn new(store: &MemoryStore) -> Self {
        Self(store.clone(), Arc::default())
    }

    fn serve(&self, webhooks_per_principal: u64) -> Mcp {
        let builder = Mcp::builder("events", "1.0.0").auth(self.clone());
        let limits = limits().webhooks_per_principal(webhooks_per_principal);
        let events = mcp_axum_events::Events::new().event(notes()).limits(limits);
        let builder = builder.sealing_key([7; 32]).store(self.clone());
        serve(builder, events.allow_loopback_webhooks())
    }

    async fn reach(&self) -> &MemoryStore {
        self.1.operations.fetch_add(1, SeqCst);
        match self.1.delay_ms.load(SeqCst) {
            0 => {}
            ms => sleep(Duration::from_millis(ms)).await,
        }
        &self.0
    }
}

impl Store for Counted {
    forward!(self => self.reach().await; get, count, keys);

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        let is_webhook = write.key.starts_with("webhook:");
        self.1.webhook_writes.fetch_add(is_webhook.into(), SeqCst);
        Box::pin(async { self.reach().await.write(write).await })
    }

    fn records<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Record)>> {
        Box::pin(async move { self.reach().await.records(prefix, after, limit).await })
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        self.0.bus()
    }

    fn journal(&self) -> Option<Arc<dyn Journal>> {
        self.0.journal()
    }
}

impl Verifier for Counted {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        Ok(principal(token))
    }

    fn grant_of(&self, _: &Principal) -> Option<GrantCheck> {
        let counts = self.1.clone();
        Some(GrantCheck::new("grant", move || {
            counts.operations.fetch_add(1, SeqCst);
            std::future::ready(Ok(!counts.grants_have_ended.load(SeqCst)))
        }))
    }
}

/// Each user `N` is in the tenant `N`, and gets ten subscriptions.
async fn subscribe(mcp: &Mcp, receiver: &Receiver, users: std::ops::Range<u32>) {
    for user in users {
        let client = client(mcp, &format!("{user}/{user}"));
        for least in 0..10 {
            let params = json!({"arguments": {"least": least}});
            receiver.subscribe(&client, params).await;
            // Lets the instance take it up, since a memory store never waits.
            tokio::task::yield_now().await;
        }
    }
}

#[tokio::test]
async fn idle_subscriptions_cost_the_same_however_many_there_are() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let (a, b) = (Counted::new(&store), Counted::new(&store));
    let mcp = a.serve(32);
    let mut costs = Vec::new();
    for users in [0..40, 40..120] {
        subscribe(&mcp, &receiver, users).await;
        let _standby = b.serve(32);
        tokio::time::pause();
        sleep(Duration::from_secs(70)).await;
        let count = || a.1.operations.swap(0, SeqCst) + b.1.operations.swap(0, SeqCst);
        count();
        sleep(Duration::from_secs(60)).await;
        costs.push(count());
        tokio::time::resume();
    }
    assert!(
        costs[1] < costs[0] * 11 / 10 && costs[1] < 60 * 20,
        "{costs:?}"
    );
}

#[tokio::test]
async fn an_idle_webhook_is_sent_nothing_after_its_grant_has_ended() {
    let (store, receiver) = (Counted::new(&MemoryStore::new()), Receiver::start().await);
    let mcp = store.serve(32);
    for user in 0..120 {
        let client = client(&mcp, &format!("{user}/acme"));
        receiver.subscribe(&client, json!({})).await;
    }
    tokio::time::pause();
    sleep(Duration::from_secs(4)).await;
    store.1.grants_have_ended.store(true, SeqCst);
    tokio::time::resume();
    sleep(Duration::from_millis(3100)).await;
    emit(&mcp, [1]).await;
    receiver.wait("terminated", 120).await;
    assert!(receiver.seen("event").is_empty());
}

#[tokio::test]
async fn after_a_takeover_no_event_waits_for_the_records_to_be_rewritten() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let [a, b, c] = [(); 3].map(|()| Counted::new(&store));
    let (first, second) = (a.serve(32), b.serve(32));
    subscribe(&first, &receiver, 0..60).await;
    tokio::time::pause();
    sleep(Duration::from_secs(5)).await;
    tokio::time::resume();
    a.1.webhook_writes.store(0, SeqCst);

    b.1.delay_ms.store(20, SeqCst);
    c.1.delay_ms.store(20, SeqCst);
    first.shutdown().await;
    for tenant in ["5", "20", "35", "50"] {
        emit_to(&second, tenant, [0]).await;
    }
    receiver.accepted(4).await;
    // The heir leaves in its turn, before it has rewritten them.
    let third = c.serve(32);
    sleep(Duration::from_millis(500)).await;
    second.shutdown().await;
    for tenant in ["6", "21", "36", "51"] {
        emit_to(&third, tenant, [0]).await;
    }
    receiver.accepted(8).await;
    assert_eq!(a.1.webhook_writes.load(SeqCst), 0);
    assert!(b.1.webhook_writes.load(SeqCst) + c.1.webhook_writes.load(SeqCst) < 300);

    c.1.delay_ms.store(0, SeqCst);
    let leases = async || {
        let records = store.records("webhook:", "", 1000).await.unwrap();
        let read = |(_, record): (_, Record)| serde_json::from_slice::<Value>(&record.value);
        HashSet::<_>::from_iter(
            records
                .into_iter()
                .map(|it| read(it).unwrap()["lease"].to_string()),
        )
    };
    until(async || leases().await.len() == 1).await;
    assert_eq!(receiver.seen("event").len(), 8);
}

#[tokio::test]
async fn an_heir_leaves_what_it_cannot_open_to_an_instance_that_can() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let leaving = Counted::new(&store).serve(32);
    subscribe(&leaving, &receiver, 0..1).await;
    leaving.shutdown().await;
    let _heir = serve(
        keyless().sealing_key([8; 32]).store(store.clone()),
        events(notes()),
    );
    until(async || store.count("webhook-heir:").await.unwrap() == 1).await;

    let able = Counted::new(&store).serve(32);
    emit_to(&able, "0", [9]).await;
    receiver.accepted(10).await;
}

#[tokio::test]
async fn receivers_that_hang_take_a_bounded_number_of_requests_and_leave_room_for_others() {
    let (hanging, quiet) = (Receiver::start().await, Receiver::start().await);
    let limits = limits()
        .deliveries(8)
        .delivery_time(Duration::from_secs(600));
    let mcp = serve(builder(), events(notes()).limits(limits));
    subscribe(&mcp, &hanging, 0..3).await;
    quiet.subscribe(&client(&mcp, ALICE), json!({})).await;
    hanging.answer(|_| HANG);
    for user in ["0", "1", "2"] {
        emit_to(&mcp, user, [10, 11]).await;
    }
    hanging.wait("event", 6).await;
    emit(&mcp, 0..20).await;
    quiet.accepted(20).await;
    assert_eq!(hanging.seen("event").len(), 6);
}

#[tokio::test]
async fn a_delivery_does_not_queue_behind_the_retries_of_others() {
    let (store, failing) = (Counted::new(&MemoryStore::new()), Receiver::start().await);
    let (mcp, quiet) = (store.serve(32), Receiver::start().await);
    subscribe(&mcp, &failing, 0..30).await;
    quiet.subscribe(&client(&mcp, ALICE), json!({})).await;
    failing.answer(|_| 500);
    for user in 0..30 {
        emit_to(&mcp, &user.to_string(), [10]).await;
    }
    store.1.delay_ms.store(50, SeqCst);
    failing.wait("event", 300).await;
    // By now the quiet one must read its record before it sends.
    sleep(Duration::from_millis(2100)).await;

    store.1.operations.store(0, SeqCst);
    emit(&mcp, [1]).await;
    quiet.accepted(1).await;
    assert!(store.1.operations.load(SeqCst) < 100);
}

#[tokio::test]
async fn callers_who_hang_up_leave_no_more_than_their_limit() {
    let (store, receiver) = (Counted::new(&MemoryStore::new()), Receiver::start().await);
    let mcp = store.serve(2);
    let alice = client(&mcp, ALICE);
    receiver.subscribe(&alice, json!({})).await;
    store.1.delay_ms.store(100, SeqCst);
    tokio::time::pause();
    // A read, a count and the write have ended, and the second count has not.
    let hang_up = async |least| {
        let subscribing = receiver.try_subscribe(&alice, json!({"arguments": {"least": least}}));
        assert!(
            timeout(Duration::from_millis(350), subscribing)
                .await
                .is_err()
        );
    };
    join_all((0..10).map(hang_up)).await;
    assert_eq!(store.0.count("webhook:").await.unwrap(), 11);
    sleep(Duration::from_secs(2)).await;
    assert!(store.0.count("webhook:").await.unwrap() <= 2);
}
