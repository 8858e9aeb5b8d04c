//! Tools that model APIs refuse.

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{
    mock::{Asked, Mock, healthy, result},
    run::{Run, doctor},
};

fn tool(name: &str, property: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": {"a": property}}})
}

fn page(asked: &Asked) -> Value {
    let wide = json!({"type": "integer", "maximum": u64::MAX});
    match asked.params["cursor"].as_str() {
        None => json!({"tools": [tool("fine", json!({})), tool("wide", wide)], "nextCursor": "2"}),
        Some(_) => json!({"tools": [tool("with.dot", wide)]}),
    }
}

fn findings(run: &Run) -> Vec<Value> {
    let mut checks = run.report()["checks"].as_array().unwrap().clone();
    checks.retain(|check| check["name"] == "tools");
    checks
}

#[tokio::test]
async fn each_broken_rule_is_a_warning_that_names_a_tool() {
    let mock = Mock::start(|asked| match asked.method.as_str() {
        "tools/list" => result(page(asked)),
        _ => healthy(asked),
    })
    .await;
    let run = doctor(&mock.url, &[]).await;
    run.expect(0, &[])
        .says("2 of 3, such as `wide`: `inputSchema/properties/a/maximum`")
        .says("1 of 3, such as `with.dot`: `name`");
    let statuses: Vec<_> = findings(&run)
        .iter()
        .map(|it| it["status"].clone())
        .collect();
    assert_eq!(statuses, ["warning", "warning"]);
}

#[tokio::test]
async fn the_tools_of_an_older_server_are_checked_too() {
    let mock = Mock::start(|asked| match asked.method.as_str() {
        "initialize" => {
            result(json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}))
        }
        "tools/list" => result(json!({"tools": [tool("fine", json!({}))]})),
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    })
    .await;
    let run = doctor(&mock.url, &[]).await;
    assert_eq!(findings(run.says("1 listed"))[0]["status"], "ok");
}

#[tokio::test]
async fn the_size_of_all_pages_is_shown_with_the_limits_that_it_passes() {
    let mock = Mock::start(|asked| match asked.method.as_str() {
        "tools/list" => result(page(asked)),
        _ => healthy(asked),
    })
    .await;
    let run = doctor(&mock.url, &[]).await;
    run.expect(0, &[])
        .says("about 77 tokens for 3 tools; the heaviest: `with.dot` 30, `wide` 29, `fine` 18")
        .says("OpenAI's directory asks for")
        .says("It affects 3 tools: `fine`, `wide`, `with.dot`");
}

#[tokio::test]
async fn an_empty_cursor_ends_the_list() {
    let mock = Mock::start(|asked| match asked.method.as_str() {
        "tools/list" => result(json!({"tools": [tool("fine", json!({}))], "nextCursor": ""})),
        _ => healthy(asked),
    })
    .await;
    let run = doctor(&mock.url, &["--watch", "0.1"]).await;
    run.says("\"1 listed");
    assert_eq!(mock.asked("tools/list").len(), 1);
}
