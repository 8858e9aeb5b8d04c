//! The shape of derived schemas, and the words in which arguments are refused.

use axum::Json;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Tool};
use mcp_axum_protocol::code;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Server, builder, call, client, rpc};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Order {
    /// Where it goes.
    address: Address,
    note: Option<String>,
    serial: Option<u64>,
    offset: Option<i32>,
    weight: Option<f64>,
    #[schemars(range(max = 10))]
    quantity: Option<u8>,
    colour: Option<Colour>,
    extra: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Address {
    city: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Colour {
    Red,
    Green,
}

async fn orders() -> Server {
    let router = McpRouter::new()
        .tool(Tool::new(
            "order",
            "Return the order.",
            async |order: Json<Order>| order,
        ))
        .tool(Tool::new("plain", "Return a list.", async || Json([1, 2])));
    Server::of(builder(), router).await
}

#[tokio::test]
async fn a_derived_schema_is_inline_and_plain() {
    let list = orders().await.send(rpc("tools/list", json!({}))).await;
    let expected = json!({
        "type": "object",
        "properties": {
            "address": {
                "description": "Where it goes.",
                "type": "object",
                "properties": {"city": {"type": "string"}},
                "required": ["city"],
            },
            "note": {"type": "string"},
            "serial": {"type": "integer", "minimum": 0},
            "offset": {"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX},
            "weight": {"type": "number"},
            "quantity": {"type": "integer", "minimum": 0, "maximum": 10},
            "colour": {"type": "string", "enum": ["red", "green"]},
            "extra": {},
        },
        "required": ["address"],
    });
    let tools = &list.result()["tools"];
    assert_eq!(tools[0]["inputSchema"], expected);
    assert_eq!(
        tools[1]["inputSchema"],
        json!({"type": "object", "properties": {}})
    );
}

#[tokio::test]
async fn structured_output_fits_its_schema_and_is_repeated_as_text() {
    let server = orders().await;
    let list = server.send(rpc("tools/list", json!({}))).await;
    let arguments = json!({"address": {"city": "Oslo"}, "note": null, "colour": null});
    let reply = server.send(call("order", arguments)).await;
    let structured = &reply.result()["structuredContent"];
    assert_eq!(structured["address"]["city"], "Oslo");
    assert_eq!(*structured, reply.text().parse::<Value>().unwrap());
    let schema = &list.result()["tools"][0]["outputSchema"];
    assert!(jsonschema::is_valid(schema, structured), "{schema}");
    assert!(!jsonschema::is_valid(schema, &json!({})));

    // Older clients accept an output schema for an object only.
    assert_eq!(list.result()["tools"][1].get("outputSchema"), None);
    let reply = server.send(call("plain", json!({}))).await;
    assert_eq!(reply.result()["structuredContent"], json!([1, 2]));
}

#[tokio::test]
async fn a_bad_argument_is_a_tool_error_that_says_how_to_fix_it() {
    let server = orders().await;
    for (field, value, words) in [
        (
            "quantity",
            json!(999),
            [
                "Invalid arguments: `quantity`",
                "is greater than the maximum of 10",
            ],
        ),
        ("serial", json!(-1), ["`serial`", "minimum of 0"]),
        ("offset", json!("three"), ["`offset`", "integer"]),
        ("offset", json!(1.5), ["`offset`", "integer"]),
        ("colour", json!("Pink"), ["`colour`", r#""red","green""#]),
        ("address", json!({}), ["`address.city`", "required"]),
        (
            "address",
            json!({"city": 1.5}),
            ["`address.city`", "string"],
        ),
        ("address", json!(["Oslo"]), ["`address`", "object"]),
    ] {
        let mut arguments = json!({"address": {"city": "Oslo"}});
        arguments[field] = value;
        let reply = server.send(call("order", arguments)).await;
        let text = reply.result()["content"][0]["text"].as_str().unwrap();
        assert_eq!(reply.result()["isError"], true);
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }
}

fn defined_at_run_time(input: &Value, output: &Value) -> TestClient {
    let tool = Tool::new(
        "same",
        "Return the arguments.",
        async |same: Json<Value>| same,
    );
    client(
        McpRouter::new().tool(
            tool.input_schema(input.clone())
                .output_schema(output.clone()),
        ),
    )
}

#[tokio::test]
async fn schemas_given_at_run_time_are_listed_as_given_and_enforced() {
    let input = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"n": {"$ref": "#/definitions/small"}},
        "definitions": {"small": {"type": ["integer", "null"], "maximum": 10}},
        "additionalProperties": false,
    });
    let output = json!({"type": "object", "required": ["n"]});
    let client = defined_at_run_time(&input, &output);
    let list = client.request("tools/list", json!({})).await;
    let tool = &list.result()["tools"][0];
    assert_eq!(
        (&tool["inputSchema"], &tool["outputSchema"]),
        (&input, &output)
    );

    assert_eq!(
        client.call("same", json!({"n": 10})).await.structured()["n"],
        10
    );
    let faults = client
        .call("same", json!({"n": 11, "m": 1}))
        .await
        .tool_error();
    assert!(faults.contains("`n`") && faults.contains("'m'"), "{faults}");
    assert_eq!(
        client.call("same", json!({})).await.error()["code"],
        code::INTERNAL_ERROR
    );
}

#[tokio::test]
async fn a_key_that_serde_json_gives_a_meaning_is_refused() {
    let any = json!({"type": "object"});
    let client = defined_at_run_time(&any, &any);
    for key in [
        "$serde_json::private::RawValue",
        "$serde_json::private::Number",
    ] {
        assert_eq!(
            client
                .call("same", json!({"n": {key: "999"}}))
                .await
                .status(),
            400
        );
        let as_text = client.call("same", json!({"n": key})).await;
        assert_eq!(as_text.structured()["n"], key);
    }
}

#[tokio::test]
async fn deny_unknown_fields_keeps_an_alias_from_passing_a_bound() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Limited {
        #[serde(alias = "count")]
        #[schemars(range(max = 10))]
        n: Option<u32>,
    }
    let client =
        client(McpRouter::new().tool(Tool::new("t", "Return it.", async |all: Json<Limited>| all)));
    assert!(
        client
            .call("t", json!({"count": 999}))
            .await
            .tool_error()
            .contains("count")
    );
}
