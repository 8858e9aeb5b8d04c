//! With `TESTBED_FEATURES`: one tool, resource or prompt for each row of the benchmark's matrix.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::put;
use axum::{Json, Router};
use mcp_axum::{McpRouter, Progress, Prompt, Resource, TaskSupport, Tool};
use mcp_axum_openapi::Routes;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Failure, tools, typed};

/// The scope of the tools that write. Half of the fillers need it too.
const SCOPE: &str = "even";

type Texts = BTreeMap<String, String>;

/// The file that the setting names.
#[derive(Deserialize)]
struct Inputs {
    /// The descriptions of the tools to search among, by name.
    tools: Texts,
    /// The texts to serve at `bench://notes/{name}`.
    notes: Texts,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Order {
    customer: Customer,
    items: Vec<Item>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Customer {
    full_name: String,
    address: Address,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Address {
    street: String,
    city: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Item {
    title: String,
    #[schemars(range(min = 1, max = 1000))]
    quantity: u32,
    unit_price: f64,
    gift: bool,
    state: Stage,
    labels: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Stage {
    InStock,
    OnOrder,
    Shipped,
}

#[derive(Deserialize, JsonSchema)]
struct Steps {
    steps: Vec<String>,
}

pub(super) fn router(path: &str) -> Result<McpRouter, Failure> {
    let Inputs { tools, notes } = serde_json::from_slice(&std::fs::read(path)?)?;
    let same = async |order: Json<Order>| order;
    let save = Tool::new("save_order", "Return the order, once for each key.", same);
    let export = Tool::new("export_order", "Return the order from a task.", same);
    let router = McpRouter::new()
        .tool(Tool::new("check_order", "Return the order.", same).read_only())
        .tool(save.idempotent().scope(SCOPE))
        .tool(export.task(TaskSupport::WithFallback).read_only())
        .tool(Tool::new("report", "Report each step as progress.", report).read_only())
        .resource(Resource::new("bench://notes/{name}", "note", note))
        .prompt(Prompt::new("repeat", "Return the text.", tools::echo))
        .with_state(Arc::new(notes));
    let searched = tools
        .into_iter()
        .map(|(name, description)| Tool::new(name, description, async || "Found.").read_only());
    Ok(searched
        .fold(router, McpRouter::tool)
        .merge(typed::router())
        .merge(route()?))
}

async fn report(progress: Progress, Json(Steps { steps }): Json<Steps>) -> &'static str {
    let total = Some(steps.len() as f64);
    for (done, step) in (1..).zip(&steps) {
        progress.report_with(f64::from(done), total, step).await;
    }
    "Done."
}

async fn note(
    State(notes): State<Arc<Texts>>,
    Path(name): Path<String>,
) -> Result<String, StatusCode> {
    notes.get(&name).cloned().ok_or(StatusCode::NOT_FOUND)
}

/// `PUT /orders/{id}` as the tool `put_order`.
fn route() -> Result<McpRouter, Failure> {
    let put_order = async |_: Path<u64>, order: Json<Order>| order;
    let api = Router::new().route("/orders/{id}", put(put_order));
    let inline = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = Order::json_schema(&mut inline.into_generator());
    let operation = json!({
        "operationId": "put_order",
        "parameters": [{"name": "id", "in": "path", "schema": {"type": "integer"}}],
        "requestBody": {"required": true, "content": {"application/json": {"schema": schema}}},
    });
    let document = json!({"openapi": "3.1.0", "paths": {"/orders/{id}": {"put": operation}}});
    Ok(Routes::new(api, document)?
        .tool("put_order", |tool| tool.scope(SCOPE).without_reply_budget())
        .build()?)
}
