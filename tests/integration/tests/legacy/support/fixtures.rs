use std::sync::{Arc, Weak};

use axum::Json;
use axum::extract::State;
use mcp_axum::input::Sampling;
use mcp_axum::{
    Annotations, Content, Envelope, Error, Icon, Input, Log, LogLevel, McpRouter, Principal,
    Progress, Resource, TaskSupport, Tool, ToolResult,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::wait;

pub(super) fn router(running: &Arc<()>) -> McpRouter {
    let point = Tool::new("point", "An object.", async || Json(Point { x: 1 }))
        .title("Point")
        .icon(Icon::new("https://example.com/point.png"))
        .read_only();
    let open = json!({"type": "object", "properties": {"any": true, "none": false}});
    McpRouter::new()
        .tool(point)
        .tool(Tool::new("numbers", "A list.", async || {
            Json(vec![1, 2, 3])
        }))
        .tool(Tool::new("exact", "A long number.", exact).input_schema(open))
        .tool(Tool::new("media", "Newer blocks.", media))
        .tool(Tool::new("caller", "The client.", caller))
        .tool(Tool::new("admin", "Scoped.", async || "done").scope("admin"))
        .tool(Tool::new("job", "A task.", async || "done").task(TaskSupport::Optional))
        .tool(Tool::new("count", "Reports.", count))
        .tool(Tool::new("chatter", "Logs.", chatter))
        .tool(Tool::new("confirm", "Confirms.", confirm))
        .tool(Tool::new("survey", "Asks in two rounds.", survey))
        .tool(Tool::new("form", "Shows the given form.", form))
        .tool(Tool::new("pay", "Opens a page.", pay))
        .resource(Resource::new("notes://{owner}/{id}", "note", note))
        .with_state(Arc::downgrade(running))
}

#[derive(Serialize, JsonSchema)]
struct Point {
    x: i32,
}

async fn exact() -> ToolResult {
    let json = RawValue::from_string("{\"z\":\n123456789012345678901234567890,\"a\":1.10}".into());
    ToolResult::json(&json.unwrap()).unwrap()
}

async fn media() -> ToolResult {
    let annotations = Annotations::default()
        .priority(1.0)
        .last_modified("2026-01-01T00:00:00Z");
    ToolResult::new([
        Content::audio(b"wav", "audio/wav"),
        Content::link("notes://alice/1", "note", None)
            .annotations(annotations)
            .meta("k", 1),
    ])
}

async fn caller(envelope: Envelope) -> String {
    format!(
        "{} {}",
        envelope.client_name().unwrap_or_default(),
        envelope.revision()
    )
}

#[derive(Deserialize, JsonSchema)]
struct Times {
    n: u32,
}

async fn count(
    State(running): State<Weak<()>>,
    progress: Progress,
    Json(Times { n }): Json<Times>,
) -> &'static str {
    let _alive = running.upgrade();
    for done in 1..=n {
        progress.report_with(done.into(), None, "counting").await;
        wait(1).await;
    }
    "counted"
}

async fn chatter(log: Log, Json(Times { n }): Json<Times>) -> &'static str {
    log.send(LogLevel::Debug, "detail").await;
    for line in 0..n {
        log.send(LogLevel::Info, line).await;
    }
    "said"
}

async fn confirm(input: Input) -> Result<&'static str, Error> {
    input.confirm("go", "Go ahead?").await?;
    Ok("confirmed")
}

async fn survey(input: Input, progress: Progress) -> Result<String, Error> {
    progress.report(1.0, None).await;
    let (sampled, roots) = tokio::join!(
        input.sample("model", Sampling::new("Hello?", 10)),
        input.roots("roots")
    );
    progress.report(2.0, None).await;
    input.confirm("go", "Go ahead?").await?;
    Ok(format!("{} in {} roots", sampled.text(), roots.len()))
}

#[derive(Deserialize, JsonSchema)]
struct Form {
    schema: Value,
}

async fn form(input: Input, Json(Form { schema }): Json<Form>) {
    let _ = input.elicit_with_schema("form", "Choose.", schema).await;
}

async fn pay(input: Input) {
    let _ = input
        .open_url("pay", "Pay here.", "https://example.com/pay")
        .await;
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    owner: String,
}

async fn note(who: Principal, Json(Note { owner }): Json<Note>) -> Result<&'static str, Error> {
    (who.subject() == owner)
        .then_some("a note")
        .ok_or_else(|| Error::not_found("note"))
}
