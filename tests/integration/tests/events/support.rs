use std::time::Duration;

use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::testing::{TestClient, TestReply, TestStream};
use mcp_axum::{Mcp, McpBuilder, McpRouter, Principal};
use mcp_axum_events::{Emitter, Event, EventLimits, EventType, Events};
use mcp_axum_sqlx::SqliteStore;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use serde_json::{Value, json};
use sqlx::SqlitePool;
use tempfile::TempDir;

pub(crate) const ALICE: &str = "alice/acme";
pub(crate) const NOT_FOUND: i64 = -32023;
pub(crate) const FORBIDDEN: i64 = -32024;
pub(crate) const EXHAUSTED: i64 = -32025;
pub(crate) const UNSUPPORTED: i64 = -32026;
pub(crate) const CALLBACK: i64 = -32027;
pub(crate) const INVALID: i64 = -32602;

/// Accepts any token of the form `subject@issuer/tenant/scope`. Only the subject is required.
struct Tokens;

impl Verifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        Ok(principal(token))
    }
}

pub(crate) fn principal(token: &str) -> Principal {
    let mut parts = token.split('/');
    let name = parts.next().unwrap();
    let (subject, issuer) = name.split_once('@').unwrap_or((name, "tests"));
    let who = Principal::builder(issuer, subject);
    match parts.next() {
        Some(tenant) => who.tenant(tenant).scopes(parts).build(),
        None => who.build(),
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Note {
    pub(crate) n: u32,
    pub(crate) text: String,
}

impl Event for Note {
    const NAME: &'static str = "note.added";
}

pub(crate) fn note(n: u32) -> Note {
    let text = if n.is_multiple_of(2) { "even" } else { "odd" }.to_owned();
    Note { n, text }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Which {
    pub(crate) text: Option<String>,
    pub(crate) least: Option<u32>,
}

pub(crate) fn notes() -> EventType<Note, Which> {
    EventType::filtered("A note.", |which: &Which, note: &Note| {
        which.text.as_ref().is_none_or(|text| *text == note.text) && which.least <= Some(note.n)
    })
    .to_tenant()
}

pub(crate) fn limits() -> EventLimits {
    EventLimits::default().retry_time(Duration::from_millis(120))
}

pub(crate) fn events(notes: EventType<Note, Which>) -> Events {
    let events = Events::new().event(notes).limits(limits());
    events.allow_loopback_webhooks()
}

pub(crate) fn keyless() -> McpBuilder {
    Mcp::builder("events", "1.0.0").auth(Tokens)
}

pub(crate) fn builder() -> McpBuilder {
    keyless().sealing_key([7; 32])
}

pub(crate) fn serve(builder: McpBuilder, events: Events) -> Mcp {
    builder.events(events).build(McpRouter::new()).unwrap()
}

pub(crate) fn endpoint() -> Mcp {
    serve(builder(), events(notes()))
}

pub(crate) fn client(mcp: &Mcp, token: &str) -> TestClient {
    TestClient::new(mcp).token(token)
}

pub(crate) struct Database {
    pub(crate) pool: SqlitePool,
    _folder: TempDir,
}

impl Database {
    pub(crate) async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/db?mode=rwc", folder.path().display());
        Self {
            pool: SqlitePool::connect(&url).await.unwrap(),
            _folder: folder,
        }
    }

    pub(crate) async fn store(&self) -> SqliteStore {
        SqliteStore::new(self.pool.clone()).await.unwrap()
    }

    pub(crate) async fn builder(&self) -> McpBuilder {
        builder().store(self.store().await)
    }

    /// A builder for each kind of log.
    pub(crate) async fn and_memory(&self) -> [McpBuilder; 2] {
        [self.builder().await, builder()]
    }
}

pub(crate) async fn emit_to(mcp: &Mcp, tenant: &str, numbers: impl IntoIterator<Item = u32>) {
    let emitter = Emitter::new(mcp).for_tenant(tenant);
    for n in numbers {
        emitter.emit(&note(n)).await.unwrap();
    }
}

pub(crate) async fn emit(mcp: &Mcp, numbers: impl IntoIterator<Item = u32>) {
    emit_to(mcp, "acme", numbers).await;
}

/// `params` with the name of the note event, unless they have another.
pub(crate) fn named(mut params: Value) -> Value {
    if params.get("name").is_none() {
        params["name"] = Note::NAME.into();
    }
    params
}

pub(crate) async fn try_poll(client: &TestClient, params: Value) -> TestReply {
    client.request("events/poll", named(params)).await
}

pub(crate) async fn poll(client: &TestClient, params: Value) -> Value {
    try_poll(client, params).await.result().clone()
}

pub(crate) async fn now(client: &TestClient) -> Value {
    poll(client, json!({})).await["cursor"].clone()
}

pub(crate) fn numbers(result: &Value) -> Vec<u64> {
    let events = result["events"].as_array().unwrap().iter();
    events.map(|it| it["data"]["n"].as_u64().unwrap()).collect()
}

pub(crate) async fn since(client: &TestClient, cursor: &Value) -> Vec<u64> {
    numbers(&poll(client, json!({"cursor": cursor})).await)
}

/// Gives the stream with the `params` of its confirmation.
pub(crate) async fn stream(client: &TestClient, params: Value) -> (TestStream, Value) {
    let mut stream = client.open("events/stream", named(params)).await;
    let active = next(&mut stream, "active").await;
    (stream, active)
}

/// The `params` of the next notification, which must be of this kind. Heartbeats may come first.
pub(crate) async fn next(stream: &mut TestStream, kind: &str) -> Value {
    soon(async {
        loop {
            let message = stream.next().await.unwrap();
            if message["method"] == format!("notifications/events/{kind}") {
                return message["params"].clone();
            }
            assert_eq!(
                message["method"], "notifications/events/heartbeat",
                "{message}"
            );
        }
    })
    .await
}

pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    let limit = Duration::from_secs(60);
    tokio::time::timeout(limit, work)
        .await
        .expect("it never happened")
}

/// It counts tries and not time, which a test may skip.
pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened");
}

/// Moves the clock on, in a test that also has real I/O.
pub(crate) async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}
