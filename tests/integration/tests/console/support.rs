//! A shop with the console at `/ops/console`. A cookie is an operator: `name`, or `name/tenant`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::operations::ActivityLog;
use mcp_axum::store::{MemoryStore, Store, StoreError};
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, McpBuilder, McpRouter, Principal, TaskSupport, Tool};
use mcp_axum_console::{Console, Operator};
pub(crate) use serde_json::{Value, json};
use tower::ServiceExt;

pub(crate) const PATH: &str = "/ops/console";
pub(crate) const WRITES: (&str, &str) = ("off", "writes");
pub(crate) const PAGES: [&str; 7] = [
    "overview", "log", "export", "switches", "tasks", "webhooks", "tools",
];

/// A token is the hex of a JSON array: the subject, the tenant and the client.
struct Tokens;

impl Verifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        let byte = |at| u8::from_str_radix(&token[at..at + 2], 16).unwrap();
        let bytes = Vec::from_iter((0..token.len()).step_by(2).map(byte));
        let [subject, tenant, client]: [String; 3] = serde_json::from_slice(&bytes).unwrap();
        Ok(Principal::builder("tests", subject)
            .tenant(tenant)
            .client(client)
            .build())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Flaky {
    records: MemoryStore,
    pub(crate) is_down: Arc<AtomicBool>,
}

impl Flaky {
    fn reach(&self) -> Result<&MemoryStore, StoreError> {
        match self.is_down.load(SeqCst) {
            true => Err(StoreError::new("no route to db.internal")),
            false => Ok(&self.records),
        }
    }
}

impl Store for Flaky {
    forward!(self => self.reach()?; get, write, count, keys);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    /// What to buy.
    item: String,
}

async fn order(Json(order): Json<Order>) -> Result<String, Error> {
    match order.item.as_str() {
        "" => Err(Error::invalid("Sold out.")),
        _ => Ok(order.item),
    }
}

pub(crate) fn tools() -> McpRouter {
    McpRouter::new()
        .tool(Tool::new("order", "Order an item.", order).log_arguments(["item"]))
        .tool(Tool::new("ping", "Say pong.", async || "pong").read_only())
        .tool(
            Tool::new("wait", "Never end.", std::future::pending::<String>)
                .task(TaskSupport::Required),
        )
}

pub(crate) fn bare(store: &Flaky) -> McpBuilder {
    let builder = Mcp::builder("Shop", "1").auth(Tokens);
    builder.store(store.clone()).sealing_key([7; 32])
}

pub(crate) fn builder(store: &Flaky) -> McpBuilder {
    bare(store).activity(ActivityLog::default()).switches()
}

async fn operator(headers: HeaderMap) -> Result<Option<Operator>, StatusCode> {
    let cookie = headers.get("cookie").ok_or(StatusCode::UNAUTHORIZED)?;
    Ok(match cookie.to_str().unwrap() {
        "customer" => None,
        "broken" => return Err(StatusCode::BAD_GATEWAY),
        cookie => Some(match cookie.split_once('/') {
            Some((name, tenant)) => Operator::new(name).for_tenant(tenant),
            None => Operator::new(cookie),
        }),
    })
}

pub(crate) struct Shop {
    pub(crate) mcp: Mcp,
    pub(crate) app: Router,
}

pub(crate) struct Seen {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Shop {
    pub(crate) fn new() -> Self {
        Self::with(builder(&Flaky::default()), tools())
    }

    pub(crate) fn with(builder: McpBuilder, tools: McpRouter) -> Self {
        let mcp = builder.build(tools.any_signed_in_caller()).unwrap();
        let console = Console::new(&mcp).login_page("/login").router(operator);
        let app = Router::new().nest("/ops", Router::new().nest("/console", console));
        Self { mcp, app }
    }

    /// With a console that `configure` sets up, which takes everyone for `operator`.
    pub(crate) fn opened_by(&self, operator: Operator, configure: fn(Console) -> Console) -> Self {
        let check = move || std::future::ready(operator.clone());
        let console = configure(Console::new(&self.mcp)).router(check);
        Self {
            mcp: self.mcp.clone(),
            app: Router::new().nest(PATH, console),
        }
    }

    pub(crate) fn agent(&self, subject: &str, tenant: &str, client: &str) -> TestClient {
        let token = json!([subject, tenant, client]).to_string();
        let token = String::from_iter(token.bytes().map(|byte| format!("{byte:02x}")));
        TestClient::new(&self.mcp).token(&token).with_tasks()
    }

    /// A GET, or with a form a POST.
    pub(crate) async fn send(
        &self,
        query: &str,
        headers: &[(&str, &str)],
        form: Option<&[(&str, &str)]>,
    ) -> Seen {
        let request = Request::builder()
            .uri(format!("{PATH}{query}"))
            .header("host", "shop.test");
        let request = request.method(if form.is_some() { "POST" } else { "GET" });
        let request = (headers.iter()).fold(request, |it, (name, value)| it.header(*name, *value));
        let request = request.body(Body::from(encoded(form.unwrap_or_default())));
        let Ok(response) = self.app.clone().oneshot(request.unwrap()).await;
        let (head, body) = response.into_parts();
        Seen {
            status: head.status,
            headers: head.headers,
            text: String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap(),
        }
    }

    pub(crate) async fn get(&self, operator: &str, query: &str) -> Seen {
        self.send(query, &[("cookie", operator)], None).await
    }

    /// The text of a page that opens.
    pub(crate) async fn page(&self, operator: &str, page: &str) -> String {
        let seen = self.get(operator, &format!("?page={page}")).await;
        assert_eq!(seen.status, 200, "{page}: {}", seen.text);
        seen.text
    }

    pub(crate) async fn ticket(&self, operator: &str) -> String {
        attribute(
            &self.page(operator, "switches").await,
            r#"name="ticket" value="#,
        )
    }

    pub(crate) async fn submit(&self, operator: &str, page: &str, fields: &[(&str, &str)]) -> Seen {
        let ticket = self.ticket(operator).await;
        let form = [fields, &[("ticket", &ticket)]].concat();
        self.send(
            &format!("?page={page}"),
            &[("cookie", operator)],
            Some(&form),
        )
        .await
    }

    /// Each switch that is off, in words.
    pub(crate) async fn off(&self) -> Vec<String> {
        let all = self.mcp.operations().switches().await.unwrap();
        let mut all = Vec::from_iter(all.iter().map(|it| it.switch.to_string()));
        all.sort();
        all
    }
}

pub(crate) fn encoded(fields: &[(&str, &str)]) -> String {
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields).finish()
}

/// The quoted value that follows `start`.
pub(crate) fn attribute(page: &str, start: &str) -> String {
    let (_, rest) = (page.split_once(start)).unwrap_or_else(|| panic!("no {start} in {page}"));
    let value = rest.split('"').nth(1).unwrap();
    value.replace("&#34;", "\"").replace("&#38;", "&")
}

pub(crate) async fn start_task(agent: &TestClient) -> String {
    let started = agent.call("wait", json!({})).await;
    started.result()["taskId"].as_str().unwrap().to_owned()
}

pub(crate) async fn task_status(agent: &TestClient, id: &str) -> Value {
    let task = agent.request("tasks/get", json!({"taskId": id})).await;
    task.result()["status"].clone()
}
