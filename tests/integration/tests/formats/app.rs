//! The app whose state is frozen. Its names, callers and arguments are part of what is stored, so
//! add to them and change none.

use std::future::pending;
use std::time::Duration;

use axum::body::Body;
use axum::routing::post;
use axum::{Json, Router};
use http::{HeaderMap, Request, Response, StatusCode};
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::store::Store;
use mcp_axum::task::Task;
use mcp_axum::testing::TestClient;
use mcp_axum::{
    Error, Handle, Input, Limits, Mcp, McpRouter, Principal, Progress, TaskSupport, Tool,
};
use mcp_axum_legacy::{Legacy, SessionLimits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower::ServiceExt;

const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
pub(crate) const LABEL: &[u8] = b"\x00\xff not text";

/// What clients hold when the store is frozen, by name.
pub(crate) type Held = std::collections::BTreeMap<String, String>;

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Quote {
    pub(crate) cents: u64,
}

pub(crate) const QUOTE: Quote = Quote { cents: 1250 };

impl Handle for Quote {
    const PURPOSE: &'static str = "quote";
    const LIFETIME: Duration = CENTURY;
}

/// One caller of each kind: anonymous, with no tenant, and with one.
pub(crate) fn callers() -> [(&'static str, Option<Principal>); 3] {
    let bob = Principal::builder("formats", "bob").build();
    [
        ("anonymous", None),
        ("bob", Some(bob)),
        ("ada", Some(ada())),
    ]
}

fn ada() -> Principal {
    let ada = Principal::builder("formats", "ada").tenant("acme");
    ada.scopes(["export"]).build()
}

struct Names;

impl Verifier for Names {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        match token {
            "ada" => Ok(ada()),
            "ada-without-scopes" => Ok(Principal::builder("formats", "ada").tenant("acme").build()),
            _ => Err(VerifyError::invalid("unknown name")),
        }
    }
}

pub(crate) fn endpoint(store: impl Store) -> Mcp {
    let task = |tool: Tool| tool.task(TaskSupport::Required).scope("export");
    let hand_off = async |task: Task, _: Json<Value>| task.hand_off();
    let tools = McpRouter::new()
        .tool(Tool::new("work", "Work.", work).idempotent())
        .tool(Tool::new("ask", "Ask.", ask))
        .tool(Tool::new("report", "Report progress.", report))
        .tool(task(Tool::new("work_as_task", "Work.", work).idempotent()))
        .tool(task(Tool::new("ask_as_task", "Ask.", ask)))
        .tool(
            task(Tool::new("hand_off", "Hand off.", hand_off))
                .input_schema(json!({"type": "object"})),
        );
    let limits = Limits::default()
        .idempotency_retention(CENTURY)
        .input_time(CENTURY)
        .task_time(CENTURY)
        .task_retention(CENTURY);
    let sessions = SessionLimits::default()
        .idle_time(CENTURY)
        .replay_time(CENTURY);
    Mcp::builder("formats", "1.0.0")
        .auth(Names)
        .store(store)
        .sealing_key([7; 32])
        .limits(limits)
        .legacy(Legacy::v2025().limits(sessions))
        .build(tools.any_signed_in_caller())
        .unwrap()
}

pub(crate) fn client(mcp: &Mcp) -> TestClient {
    TestClient::new(mcp).token("ada").with_tasks()
}

/// The arguments of `work`, with each kind of value that a fingerprint covers.
pub(crate) fn order(ending: &str) -> Value {
    let details = json!({"z": [1, -2, 2.5, 1e21, u64::MAX, true, null], "é": "\"😀\n", "a": null});
    json!({"ending": ending, "details": details, "idempotency_key": ending})
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    ending: String,
    #[serde(rename = "details")]
    _details: Value,
}

async fn work(Json(order): Json<Order>) -> Result<Json<Quote>, Error> {
    match order.ending.as_str() {
        "done" => Ok(Json(QUOTE)),
        "refused" => Err(Error::invalid("Out of stock.")),
        "unknown" => Err(Error::timed_out("The bank")),
        "failed" => Err(Error::rpc(7, "jammed")),
        _ => pending().await,
    }
}

/// Its second round's state holds an answer, a remembered value and a confirmation.
async fn ask(input: Input) -> Result<String, Error> {
    let remembered = input.recall::<u64>("rounds").unwrap_or(0);
    input.remember("rounds", &(remembered + 1))?;
    let quote = input.elicit::<Quote>("price", "How much?").await.accepted();
    input.confirm_once("sure", "Go ahead?").await?;
    Ok(format!(
        "{:?} after {remembered} rounds",
        quote.map(|quote| quote.cents)
    ))
}

async fn report(input: Input, progress: Progress) -> String {
    progress.report_with(1.0, None, "Halfway").await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    format!("can sample: {}", input.can_sample())
}

pub(crate) async fn confirm(mcp: &Mcp, state: &str) -> mcp_axum::testing::TestReply {
    let yes = json!({"sure": {"action": "accept", "content": {"ok": true}}});
    let params = json!({"name": "ask", "requestState": state, "inputResponses": yes});
    client(mcp).request("tools/call", params).await
}

/// Sends a REST request with the body as its key.
pub(crate) async fn post_label(mcp: &Mcp, body: &'static str) -> Response<Body> {
    let create = async || (StatusCode::CREATED, [("location", "/labels/1")], LABEL);
    let route = post(create)
        .route_layer(mcp.idempotency_layer())
        .route_layer(mcp.bearer_layer().any_signed_in_caller());
    let request = Request::post("/labels?size=a6")
        .header("authorization", "Bearer ada")
        .header("idempotency-key", body);
    let app = Router::new().route("/labels", route);
    app.oneshot(request.body(Body::from(body)).unwrap())
        .await
        .unwrap()
}

pub(crate) const REST_BODIES: [&str; 2] = [r#"{"to": "Oslo", "kg": 2}"#, "plain text"];

pub(crate) async fn get_task(mcp: &Mcp, id: &str) -> Value {
    let reply = client(mcp)
        .request("tasks/get", json!({"taskId": id}))
        .await;
    reply.result().clone()
}

/// Sends a message as a 2025-11-25 client, or with no message opens a stream. It gives the reply's
/// headers and text.
pub(crate) async fn older(
    mcp: &Mcp,
    headers: &[(&str, &str)],
    message: Option<Value>,
) -> (HeaderMap, String) {
    let request = if message.is_some() {
        Request::post("/mcp")
    } else {
        Request::get("/mcp")
    };
    let usual = [
        ("host", "localhost"),
        ("authorization", "Bearer ada"),
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
    ];
    let request = usual
        .iter()
        .chain(headers)
        .fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
    let body = Body::from(message.map(|json| json.to_string()).unwrap_or_default());
    let response = mcp
        .router::<()>()
        .oneshot(request.body(body).unwrap())
        .await;
    let (head, body) = response.unwrap().into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let text = String::from_utf8(body.into()).unwrap();
    assert!(head.status.is_success(), "{} {text}", head.status);
    (head.headers, text)
}

pub(crate) fn call_report() -> Option<Value> {
    let params = json!({"name": "report", "_meta": {"progressToken": 1}});
    Some(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}))
}
