use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::store::{Bus, BusStream, MemoryStore, Store, StoreError, StoreFuture, Write};
use mcp_axum::testing::{TestClient, TestReply, TestStream};
use mcp_axum::{Mcp, McpBuilder, Principal};
use serde_json::{Value, json};
use tokio::sync::watch;

/// Accepts any token of the form `subject/tenant/scope`.
struct Tokens;

impl Verifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        let mut parts = token.split('/');
        let (subject, tenant) = parts
            .next()
            .zip(parts.next())
            .ok_or_else(|| VerifyError::invalid("no tenant"))?;
        Ok(Principal::builder("tests", subject)
            .tenant(tenant)
            .scopes(parts)
            .build())
    }
}

pub(crate) const OWNER: &str = "u1/acme";
/// Another subject of the owner's tenant, and the owner's subject in another tenant.
pub(crate) const STRANGERS: [&str; 2] = ["u2/acme", "u1/globex"];

pub(crate) fn keyless() -> McpBuilder {
    Mcp::builder("state", "1.0.0").auth(Tokens)
}

pub(crate) fn builder() -> McpBuilder {
    keyless().sealing_key([7; 32])
}

pub(crate) fn in_memory() -> McpBuilder {
    builder().store(MemoryStore::new())
}

pub(crate) fn client(mcp: &Mcp) -> TestClient {
    client_as(mcp, OWNER)
}

pub(crate) fn client_as(mcp: &Mcp, token: &str) -> TestClient {
    TestClient::new(mcp).token(token)
}

pub(crate) async fn wait(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub(crate) fn add(&self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

/// The call again, with the answers and the state of an `input_required` reply.
pub(crate) async fn retry(
    client: &TestClient,
    tool: &str,
    arguments: Value,
    asked: &TestReply,
    answers: Value,
) -> TestReply {
    let params = json!({"name": tool, "arguments": arguments, "requestState": asked.result()["requestState"], "inputResponses": answers});
    client.request("tools/call", params).await
}

pub(crate) fn accepted(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

pub(crate) fn task_id(created: &TestReply) -> String {
    assert_eq!(created.result()["resultType"], "task", "{created:?}");
    created.result()["taskId"].as_str().unwrap().to_owned()
}

pub(crate) async fn get_task(client: &TestClient, id: &str) -> Value {
    client
        .request("tasks/get", json!({"taskId": id}))
        .await
        .result()
        .clone()
}

/// The messages that a stream has within a second.
pub(crate) async fn drain(stream: &mut TestStream) -> Vec<Value> {
    let mut messages = Vec::new();
    while let Ok(Some(message)) = tokio::time::timeout(Duration::from_secs(1), stream.next()).await
    {
        messages.push(message);
    }
    messages
}

/// One instance's connection to a shared store and its bus. To the other instances, one that is
/// cut for good has died.
#[derive(Clone)]
pub(crate) struct Connection {
    store: MemoryStore,
    up: watch::Sender<bool>,
    write_time: Duration,
}

impl Connection {
    pub(crate) fn to(store: &MemoryStore) -> Self {
        Self {
            store: store.clone(),
            up: watch::Sender::new(true),
            write_time: Duration::ZERO,
        }
    }

    /// As over a network, a write then lands this much later, even if its future is dropped.
    pub(crate) fn with_write_time(self, write_time: Duration) -> Self {
        Self { write_time, ..self }
    }

    pub(crate) fn cut(&self) {
        self.up.send_replace(false);
    }

    pub(crate) fn restore(&self) {
        self.up.send_replace(true);
    }

    fn check(&self) -> Result<&MemoryStore, StoreError> {
        self.up
            .borrow()
            .then_some(&self.store)
            .ok_or_else(|| StoreError::new("the secret address is unreachable"))
    }
}

impl Store for Connection {
    forward!(self => self.check()?; get, count, keys);

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        Box::pin(async {
            // Lets concurrent calls interleave between a read and its write.
            tokio::task::yield_now().await;
            if self.write_time.is_zero() {
                return self.check()?.write(write).await;
            }
            let (store, write, time) = (self.check()?.clone(), write.clone(), self.write_time);
            let on_its_way = tokio::spawn(async move {
                tokio::time::sleep(time).await;
                store.write(&write).await
            });
            on_its_way.await.unwrap()
        })
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        Some(Arc::new(self.clone()))
    }
}

impl Bus for Connection {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        assert!(message.is_ascii() && message.len() <= 4096);
        Box::pin(async { self.check()?.bus().unwrap().publish(message).await })
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        Box::pin(async {
            let (messages, mut up) = (
                self.check()?.bus().unwrap().subscribe().await?,
                self.up.subscribe(),
            );
            Ok(
                Box::pin(messages.take_until(async move { up.changed().await.is_ok() }))
                    as BusStream,
            )
        })
    }
}
