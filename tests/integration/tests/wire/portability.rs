//! Derived schemas keep to what model APIs take.

use std::collections::BTreeMap;

use axum::Json;
use mcp_axum::{McpRouter, Tool};
use mcp_axum_protocol::portability;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::client;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Awkward {
    id: u64,
    #[serde(default = "least")]
    offset: i64,
    sizes: Option<BTreeMap<String, Vec<usize>>>,
    point: Option<(f64, f64)>,
    pair: Option<(u8, String)>,
    none: Option<[u8; 0]>,
    /// How urgent it is.
    urgency: Option<Urgency>,
    shape: Option<Shape>,
}

fn least() -> i64 {
    i64::MIN
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Urgency {
    /// Today.
    High,
    Low,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Shape {
    Point,
    Line { length: u64 },
}

fn awkward() -> mcp_axum::testing::TestClient {
    client(McpRouter::new().tool(Tool::new("t", "Return it.", async |all: Json<Awkward>| all)))
}

async fn listed() -> Value {
    awkward().request("tools/list", json!({})).await.result()["tools"][0].clone()
}

#[tokio::test]
async fn derived_schemas_break_no_rule() {
    let mut tool = listed().await;
    assert!(portability::check(&tool).is_empty(), "{tool}");
    tool["inputSchema"] = tool["outputSchema"].clone();
    assert!(portability::check(&tool).is_empty(), "{tool}");
}

#[tokio::test]
async fn a_wide_integer_has_no_advertised_bound_and_keeps_its_range() {
    let properties = &listed().await["inputSchema"]["properties"];
    assert_eq!(properties["id"], json!({"type": "integer", "minimum": 0}));
    assert_eq!(properties["offset"], json!({"type": "integer"}));
    let widest = awkward().call("t", json!({"id": u64::MAX})).await;
    assert_eq!(widest.structured()["id"], u64::MAX);
    let beyond = awkward()
        .call("t", json!({"id": 0, "offset": u64::MAX}))
        .await;
    assert!(beyond.tool_error().contains("`offset` is greater"));
}

#[tokio::test]
async fn a_tuple_has_items_beside_its_prefix() {
    let properties = &listed().await["inputSchema"]["properties"];
    assert_eq!(properties["point"]["items"], json!({"type": "number"}));
    assert_eq!(
        properties["pair"]["items"]["anyOf"],
        properties["pair"]["prefixItems"]
    );
    assert_eq!(
        properties["pair"]["prefixItems"][1],
        json!({"type": "string"})
    );
}

#[tokio::test]
async fn documented_variants_are_one_typed_enum() {
    let expected = json!({
        "type": "string",
        "enum": ["Low", "High"],
        "description": "How urgent it is.\n- \"High\": Today.",
    });
    assert_eq!(
        listed().await["inputSchema"]["properties"]["urgency"],
        expected
    );
}

#[tokio::test]
async fn a_pattern_that_apis_refuse_is_told_and_enforced() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Names {
        /// Who.
        #[schemars(regex(pattern = r"^\p{L}+$"))]
        name: Option<String>,
        #[schemars(inner(regex(pattern = "^(?!admin)")))]
        logins: Vec<String>,
        #[schemars(regex(pattern = "^[a-z]+$"))]
        plain: Option<String>,
    }
    let client =
        client(McpRouter::new().tool(Tool::new("t", "Return it.", async |all: Json<Names>| all)));
    let tool = client.request("tools/list", json!({})).await.result()["tools"][0].clone();
    assert!(portability::check(&tool).is_empty(), "{tool}");
    let fields = &tool["inputSchema"]["properties"];
    let told = "Who.\nMust match the regular expression `^\\p{L}+$`.";
    assert_eq!(
        fields["name"],
        json!({"type": "string", "description": told})
    );
    assert_eq!(fields["plain"]["pattern"], "^[a-z]+$");
    client
        .call("t", json!({"name": "Zoë", "logins": ["ada"]}))
        .await
        .structured();
    let refusal = client
        .call("t", json!({"name": "R2", "logins": ["admin"]}))
        .await
        .tool_error();
    assert!(
        refusal.contains("`name`") && refusal.contains("`logins.0`"),
        "{refusal}"
    );
}

#[tokio::test]
async fn each_tool_has_a_title_and_its_hints_written_out() {
    let tool = |name| Tool::new(name, "Do it.", async || ());
    let router = McpRouter::new()
        .tool(
            tool("add_note")
                .title("Write")
                .destructive(false)
                .open_world(false),
        )
        .tool(tool("getNote").read_only())
        .tool(tool("purge_notes"));
    let reply = client(router).request("tools/list", json!({})).await;
    let told = |tool: &Value| {
        let hints = &tool["annotations"];
        json!([
            tool["title"],
            hints["readOnlyHint"],
            hints["destructiveHint"],
            hints["openWorldHint"]
        ])
    };
    let told: Value = reply.result()["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(told)
        .collect();
    let expected = json!([
        ["Write", false, false, false],
        ["Get note", true, false, true],
        ["Purge notes", false, true, true]
    ]);
    assert_eq!(told, expected);
}
