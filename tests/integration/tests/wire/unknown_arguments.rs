//! Arguments that a tool does not have, and those that clients add by themselves.

use std::collections::BTreeMap;

use axum::Json;
use mcp_axum::route::{App, Parameter, Route};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpBuilder, McpRouter, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::builder;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Purge {
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    targets: Vec<Target>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Target {
    Status { status: String },
    Id { id: u32 },
}

fn purge() -> Tool {
    Tool::new("t", "Return the arguments.", async |all: Json<Purge>| all)
}

fn given(schema: Value) -> Tool {
    Tool::new("t", "Return the arguments.", async |all: Json<Value>| all).input_schema(schema)
}

fn with(builder: McpBuilder, tool: Tool) -> TestClient {
    let builder = builder.store(MemoryStore::new());
    TestClient::new(&builder.build(McpRouter::new().tool(tool)).unwrap())
}

async fn assert_refused(client: &TestClient, sent: Value, words: &str) {
    let text = client.call("t", sent).await.tool_error();
    assert!(text.contains(words), "{text}");
}

async fn assert_arrives(client: &TestClient, sent: Value, arrives: Value) {
    assert_eq!(*client.call("t", sent).await.structured(), arrives);
}

fn from_workflow(mut arguments: Value, call: &str) -> Value {
    for name in ["toolCallId", "sessionId", "action", "chatInput"] {
        let members = arguments.as_object_mut().unwrap();
        members.entry(name).or_insert(call.into());
    }
    arguments
}

#[tokio::test]
async fn an_unknown_argument_is_refused_at_any_depth() {
    let client = with(builder(), purge());
    for (sent, words) in [
        (json!({"dry_run": true}), "unknown argument 'dry_run'"),
        (json!({"limt": 1}), "'limt' (did you mean `limit`?)"),
        (json!({"action": "preview"}), "'action'"),
        (json!({"random_string": "a"}), "'random_string'"),
        (json!({"targets": [{"id": 1, "x": 1}]}), "'targets.0.x'"),
        (
            json!({"targets": [{"id": 1, "toolCallId": "c"}]}),
            "'targets.0.toolCallId'",
        ),
        (from_workflow(json!({"dry_run": true}), "c"), "'dry_run'"),
        // serde would take the first variant, and drop `id`.
        (
            json!({"targets": [{"status": "old", "id": 1}]}),
            "'targets.0.id'",
        ),
    ] {
        assert_refused(&client, sent, words).await;
    }
}

#[tokio::test]
async fn a_schema_that_allows_further_properties_takes_them() {
    let labels = json!({"labels": {"any": "thing"}});
    assert_arrives(&with(builder(), purge()), labels.clone(), labels).await;
    for open in [
        json!({"type": "object"}),
        json!({"type": "object", "properties": {}}),
        json!({"properties": {"a": {}}, "additionalProperties": true}),
        json!({"properties": {"a": {}}, "patternProperties": {"^x": {}}}),
    ] {
        let tool = given(json!({"type": "object", "properties": {"inner": open}}));
        let sent = json!({"inner": {"x": 1}});
        assert_arrives(&with(builder(), tool), sent.clone(), sent).await;
    }
}

#[tokio::test]
async fn a_condition_in_a_schema_adds_only_the_names_that_it_has() {
    let schema = json!({
        "type": "object",
        "properties": {"kind": {}},
        "if": {"properties": {"kind": {"const": "dated"}}},
        "then": {"allOf": [{"properties": {"before": {}}}]},
        "dependentSchemas": {"before": {"required": ["zone"]}},
    });
    let client = with(builder(), given(schema));
    let sent = json!({"kind": "dated", "before": 1, "zone": "UTC"});
    assert_arrives(&client, sent.clone(), sent).await;
    assert_refused(&client, json!({"dry_run": true}), "'dry_run'").await;
}

#[tokio::test]
async fn a_field_that_is_hidden_from_the_schema_is_known_beside_all_the_others() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Hiding {
        n: u8,
        #[schemars(skip)]
        hidden: Option<u8>,
    }
    let tool = Tool::new("t", "Return it.", async |all: Json<Hiding>| all);
    let sent = json!({"n": 1, "hidden": 2});
    assert_arrives(&with(builder(), tool), sent.clone(), sent).await;
}

#[tokio::test]
async fn what_a_workflow_tool_adds_is_left_out() {
    let closed =
        json!({"type": "object", "properties": {"limit": {}}, "additionalProperties": false});
    for (builder, tool) in [
        (builder(), purge()),
        (builder().strict_arguments(), purge()),
        (builder(), given(closed)),
        (builder(), given(json!({"type": "object"}))),
    ] {
        let (client, clean) = (with(builder, tool), json!({"limit": 1}));
        assert_arrives(&client, from_workflow(clean.clone(), "c"), clean).await;
        assert_arrives(&client, json!({"toolCallId": "c"}), json!({})).await;
    }

    let uri = async |uri: http::Uri| uri.to_string();
    let app = App::from(axum::Router::new().fallback(uri));
    let route = Route::get("/").parameter(Parameter::query("action", json!({})));
    let client = with(builder(), Tool::route("t", "A route.", &app, route));
    let sent = from_workflow(json!({"action": "own"}), "c");
    assert_eq!(client.call("t", sent).await.text(), "/?action=own");
}

#[tokio::test]
async fn a_tools_own_argument_with_a_workflow_tools_name_is_kept() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Own {
        action: String,
        #[serde(alias = "sessionId")]
        chat: Option<String>,
    }
    let tool = Tool::new("t", "Return it.", async |all: Json<Own>| all);
    let sent = from_workflow(json!({"action": "close", "sessionId": "s"}), "c");
    let own = json!({"action": "close", "chat": "s"});
    assert_arrives(&with(builder(), tool), sent, own).await;

    let (client, own) = (with(builder(), purge()), json!({"session_id": "s"}));
    assert_arrives(&client, from_workflow(own.clone(), "c"), own.clone()).await;
    assert_arrives(&client, json!({"sessionId": "s"}), own).await;
}

#[tokio::test]
async fn what_a_workflow_tool_adds_does_not_change_a_keys_fingerprint() {
    let client = with(builder(), purge().idempotent());
    let call = json!({"idempotency_key": "k", "limit": 1});
    let first = client.call("t", from_workflow(call.clone(), "one")).await;
    assert!(!first.is_replay());
    for retry in [from_workflow(call.clone(), "two"), call] {
        assert!(client.call("t", retry).await.is_replay());
    }
}

#[tokio::test]
async fn a_tool_with_no_arguments_takes_only_the_dummy_that_editors_add() {
    let client = with(builder(), Tool::new("t", "Take nothing.", async || "ran"));
    let dummy = client.call("t", json!({"random_string": "a"})).await;
    assert_eq!(dummy.text(), "ran");
    assert_refused(&client, json!({"a": 1}), "'a' (there are none)").await;
}

#[tokio::test]
async fn ignoring_is_asked_for_by_name() {
    let client = with(builder().ignore_unknown_arguments(), purge());
    let sent = json!({"limit": 1, "dry_run": true, "targets": [{"id": 1, "x": 1}]});
    assert_arrives(&client, sent, json!({"limit": 1, "targets": [{"id": 1}]})).await;
}
