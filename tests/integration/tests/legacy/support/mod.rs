mod client;
mod fixtures;
mod reply;
mod store;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
pub(crate) use client::Client;
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::{Mcp, McpBuilder, Principal};
use mcp_axum_legacy::{Legacy, SessionLimits};
pub(crate) use reply::Reply;
use serde_json::{Value, json};
pub(crate) use store::Severable;

pub(crate) const NOVEMBER: &str = "2025-11-25";
pub(crate) const JUNE: &str = "2025-06-18";
pub(crate) const MARCH: &str = "2025-03-26";
pub(crate) const OLDEST: &str = "2024-11-05";

/// A token is its subject, and after a `+` a scope. That of `root` has the scope `admin`, and that of `brief` lasts 30 s.
struct Names;

impl Verifier for Names {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        let mut words = token.split('+');
        let who = Principal::builder("names", words.next().unwrap()).scopes(words);
        Ok(match token {
            "root" => who.scopes(["admin"]).build(),
            "brief" => who
                .expires_at(SystemTime::now() + Duration::from_secs(30))
                .build(),
            _ => who.build(),
        })
    }
}

/// One instance of an endpoint.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) mcp: Mcp,
    pub(crate) app: Router,
    running: Arc<()>,
}

impl Server {
    pub(crate) fn new() -> Self {
        Self::with(|builder| builder)
    }

    pub(crate) fn with(configure: impl FnOnce(McpBuilder) -> McpBuilder) -> Self {
        Self::serving(Legacy::v2025().http_sse(), configure)
    }

    pub(crate) fn of(legacy: Legacy) -> Self {
        Self::serving(legacy, |builder| builder)
    }

    pub(crate) fn serving(
        legacy: Legacy,
        configure: impl FnOnce(McpBuilder) -> McpBuilder,
    ) -> Self {
        let builder = Mcp::builder("fixture", "1.0.0")
            .title("Fixture")
            .instructions("Be brief.")
            .auth(Names)
            .sealing_key([7; 32])
            .legacy(legacy);
        let running = Arc::new(());
        let mcp = configure(builder)
            .build(fixtures::router(&running).any_signed_in_caller())
            .unwrap();
        Self {
            app: mcp.router(),
            mcp,
            running,
        }
    }

    pub(crate) fn limited(limits: SessionLimits) -> Self {
        Self::of(Legacy::v2025().http_sse().limits(limits))
    }

    pub(crate) fn on(store: impl Store) -> Self {
        Self::with(|builder| builder.store(store))
    }

    /// Two instances on one store.
    pub(crate) fn pair() -> (Self, Self) {
        let store = MemoryStore::new();
        (Self::on(store.clone()), Self::on(store))
    }

    /// A client with no session.
    pub(crate) fn client(&self) -> Client {
        Client::new(self.app.clone())
    }

    pub(crate) async fn session(&self, revision: &str) -> Client {
        self.client().initialize(revision).await
    }

    /// How many handlers of `count` are alive, once everything that can run has.
    pub(crate) async fn running(&self) -> usize {
        tokio::time::sleep(Duration::from_millis(1)).await;
        Arc::strong_count(&self.running) - 1
    }
}

pub(crate) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub(crate) fn call(id: impl Into<Value>, name: &str, arguments: Value) -> Value {
    let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": "p"}});
    request(id, "tools/call", params)
}

/// A call that reports `n` times, a second apart.
pub(crate) fn count(id: impl Into<Value>, n: u32) -> Value {
    call(id, "count", json!({"n": n}))
}

pub(crate) fn cancel(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.into()}})
}

pub(crate) fn answer(question: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": question["id"], "result": result})
}

pub(crate) fn yes() -> Value {
    json!({"action": "accept", "content": {"ok": true}})
}

pub(crate) fn greeting(revision: &str) -> Value {
    let params = json!({
        "protocolVersion": revision,
        "capabilities": {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}},
        "clientInfo": {"name": "tester", "version": "1"},
    });
    request(0, "initialize", params)
}

pub(crate) fn text(response: &Value) -> &str {
    let text = response["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text in {response}"))
}

pub(crate) fn progress(messages: &[Value]) -> Vec<u64> {
    let reports = messages
        .iter()
        .map(|message| &message["params"]["progress"]);
    reports.filter_map(Value::as_u64).collect()
}

pub(crate) async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
