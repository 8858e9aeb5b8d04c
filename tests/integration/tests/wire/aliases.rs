//! Names that a type knows and its schema does not.

use std::collections::BTreeMap;

use axum::Json;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpBuilder, McpRouter, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::builder;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Limited {
    #[serde(alias = "count")]
    #[schemars(range(max = 10))]
    n: Option<u32>,
    m: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Everywhere {
    #[serde(flatten)]
    flat: Limited,
    #[serde(default, alias = "items")]
    list: Vec<Limited>,
    tagged: Option<Tagged>,
    untagged: Option<Untagged>,
    open: Option<Open>,
    user_id: Option<String>,
    #[serde(alias = "userId")]
    owner: Option<String>,
    #[schemars(skip)]
    hidden: Option<u8>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Tagged {
    A(Limited),
    B,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Text(String),
    Limited(Limited),
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Open {
    #[serde(alias = "count")]
    #[schemars(range(max = 10))]
    n: Option<u32>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

fn clients() -> [TestClient; 3] {
    let settings = [
        std::convert::identity,
        McpBuilder::strict_arguments,
        McpBuilder::ignore_unknown_arguments,
    ];
    settings.map(|set| {
        let tool = Tool::new("t", "Return it.", async |all: Json<Everywhere>| all);
        TestClient::new(&set(builder()).build(McpRouter::new().tool(tool)).unwrap())
    })
}

#[tokio::test]
async fn a_value_under_an_alias_arrives_and_keeps_its_bounds() {
    type Place = fn(u32) -> Value;
    let places: [(&str, Place); 6] = [
        ("/n", |n| json!({"count": n})),
        ("/list/1/n", |n| json!({"list": [{"n": 1}, {"count": n}]})),
        ("/list/0/n", |n| json!({"items": [{"count": n}]})),
        (
            "/tagged/n",
            |n| json!({"tagged": {"kind": "A", "count": n}}),
        ),
        ("/untagged/n", |n| json!({"untagged": {"count": n}})),
        ("/open/n", |n| json!({"open": {"a": 1, "count": n, "z": 1}})),
    ];
    for client in clients() {
        for (pointer, place) in places {
            let reply = client.call("t", place(10)).await;
            assert_eq!(reply.structured().pointer(pointer), Some(&json!(10)));
            let refused = client.call("t", place(11)).await.tool_error();
            assert!(refused.contains("maximum of 10"), "{refused}");
        }
    }
}

#[tokio::test]
async fn an_alias_is_found_among_many_unknown_keys_and_beside_a_repair() {
    let [.., client] = clients();
    let mut sent: Value = (0..5000).map(|n| (format!("{n:x}_"), json!(n))).collect();
    (sent["count"], sent["M"]) = (json!(11), json!("1"));
    assert!(
        client
            .call("t", sent)
            .await
            .tool_error()
            .contains("maximum of 10")
    );
    let sent = json!({"m": "1", "open": {"count": 11}});
    assert!(
        client
            .call("t", sent)
            .await
            .tool_error()
            .contains("maximum of 10")
    );
}

#[tokio::test]
async fn a_name_that_the_type_takes_is_not_respelled() {
    for client in clients() {
        let sent = json!({"userId": "u", "hidden": 1, "open": {"N": "5"}});
        let reply = client.call("t", sent).await;
        let all = reply.structured();
        assert_eq!(
            (&all["owner"], &all["user_id"]),
            (&json!("u"), &json!(null))
        );
        assert_eq!(
            (&all["hidden"], &all["open"]),
            (&json!(1), &json!({"n": null, "N": "5"}))
        );
    }
}
