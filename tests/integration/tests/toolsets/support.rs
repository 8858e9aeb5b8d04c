use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use mcp_axum::testing::{TestClient, TestStream};
use mcp_axum::toolset::{Owner, Resolver};
use mcp_axum::{Error, Mcp, McpRouter, Tool};
use serde_json::{Value, json};

pub(crate) use crate::state_support::*;

pub(crate) fn saying(name: &str, reply: &str) -> Tool {
    let reply = reply.to_owned();
    Tool::new(name, "Say something.", move || async { reply })
}

pub(crate) fn router(tools: impl IntoIterator<Item = Tool>) -> McpRouter {
    tools.into_iter().fold(McpRouter::new(), McpRouter::tool)
}

pub(crate) fn owner(tenant: &str) -> Owner {
    Owner::new("tests", tenant)
}

/// Gives `acme` what `toolset` makes, and other tenants nothing.
pub(crate) fn for_acme(toolset: impl Fn() -> McpRouter + Send + Sync + 'static) -> Resolver {
    Resolver::new(move |owner| {
        let own = (owner.id() == "acme").then(&toolset);
        async { Ok(own.unwrap_or_default()) }
    })
}

/// Each tenant's replies by tool name. A read takes a second to come back.
#[derive(Clone, Default)]
pub(crate) struct Database {
    rows: Arc<Mutex<HashMap<Owner, BTreeMap<String, String>>>>,
    is_down: Arc<AtomicBool>,
    pub(crate) reads: Counter,
}

impl Database {
    pub(crate) fn save(&self, tenant: &str, name: &str, reply: &str) {
        let mut rows = self.rows.lock().unwrap();
        rows.entry(owner(tenant))
            .or_default()
            .insert(name.into(), reply.into());
    }

    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    pub(crate) fn resolver(&self) -> Resolver {
        let database = self.clone();
        Resolver::new(move |owner| database.clone().read(owner))
    }

    async fn read(self, owner: Owner) -> Result<McpRouter, Error> {
        self.reads.add();
        if self.is_down.load(Ordering::SeqCst) {
            return Err(Error::invalid("the secret database is down"));
        }
        let rows = self.rows.lock().unwrap().get(&owner).cloned();
        wait(1.0).await;
        Ok(router(
            rows.iter()
                .flatten()
                .map(|(name, reply)| saying(name, reply)),
        ))
    }
}

pub(crate) fn names(tools: &Value) -> Vec<String> {
    let tools = tools["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

pub(crate) async fn listed(client: &TestClient) -> Vec<String> {
    names(client.request("tools/list", json!({})).await.result())
}

pub(crate) async fn found(client: &TestClient, query: &str) -> Vec<String> {
    names(
        client
            .call("search_tools", json!({"query": query}))
            .await
            .structured(),
    )
}

pub(crate) async fn said(client: &TestClient, tool: &str) -> String {
    client.call(tool, json!({})).await.text()
}

pub(crate) async fn assert_unknown(client: &TestClient, tool: &str) {
    let reply = client.call(tool, json!({})).await;
    assert_eq!(reply.error()["message"], format!("unknown tool: {tool}"));
}

pub(crate) async fn listening(mcp: &Mcp, token: &str) -> TestStream {
    let wanted = json!({"notifications": {"toolsListChanged": true}});
    let mut stream = client_as(mcp, token)
        .open("subscriptions/listen", wanted)
        .await;
    stream.next().await.unwrap();
    stream
}
