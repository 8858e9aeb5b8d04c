//! For many Rust types: what the advertised schema accepts reaches the handler, and what it
//! forbids does not, with repair off and unknown names ignored. The exceptions are `null` for an optional field, and a number
//! that its type cannot hold.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::num::{NonZeroI32, NonZeroU8};
use std::path::PathBuf;
use std::time::Duration;

use axum::Json;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{builder, client};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Field<T> {
    v: T,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Point {
    x: i8,
    y: Option<i8>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Strict {
    x: i8,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Flattened {
    #[serde(flatten)]
    point: Point,
    #[serde(default, rename = "kind")]
    label: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Tree {
    x: i8,
    left: Option<Box<Tree>>,
    #[serde(default)]
    rest: Vec<Tree>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Bounded(#[schemars(range(min = -5, max = 1000))] u8);

#[derive(Serialize, Deserialize, JsonSchema)]
struct Code(#[schemars(length(max = 3), regex(pattern = "^[a-z]+$"))] String);

#[derive(Serialize, Deserialize, JsonSchema)]
enum Plain {
    A,
    B,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Documented {
    /// The first.
    A,
    B,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum External {
    A,
    B(Point),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Internal {
    A,
    B(Point),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "x")]
enum Adjacent {
    A,
    B(u8),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
    Text(String),
    Point(Point),
}

const SAMPLES: &str = r#"[
    true, 0, 1, -1, 1.0, 1.5, 1e2, 127, 128, 255, 256, -129, 2147483648, 4294967296, 1e300,
    9223372036854775807, 9223372036854775808, 18446744073709551615, 1e20,
    -9223372036854775808, -1e19,
    "", "1", "a", "é", "abcd", "A", "B", "C", "10.0.0.1",
    [], [1], [1, 1], [1, 2], [1, "a"], [1, null], [300], ["A"], [{"x": 1}], [[1]],
    {}, {"A": null}, {"B": {"x": 1}}, {"B": {}}, {"x": 1}, {"x": 1.0}, {"x": 300}, {"x": "1"},
    {"x": 1, "y": 2}, {"x": 1, "z": 2}, {"1": 1}, {"kind": "A"}, {"kind": "B"},
    {"kind": "B", "x": 1}, {"kind": "C", "x": 1}, {"kind": 1, "x": 1}, {"secs": 1, "nanos": 0},
    {"x": 1, "left": {"x": 2}}, {"x": 1, "left": {"x": 300}}, {"x": 1, "rest": [{"x": 2}, {}]}
]"#;

/// Also what the older revisions require: every property's schema is an object.
fn assert_plain(schema: &Value, recursive: bool) {
    assert_eq!(schema["type"], "object");
    let properties = schema["properties"].as_object().unwrap();
    assert!(properties.values().all(Value::is_object), "{schema}");
    let text = schema.to_string();
    for unwanted in [
        r#""type":["#,
        "nullable",
        r#""format":"int"#,
        r#""format":"uint"#,
        "$schema",
    ] {
        assert!(!text.contains(unwanted), "{text}");
    }
    assert_eq!(text.contains("$ref"), recursive, "{text}");
}

/// Calls a tool that takes `A` with each sample as `place` puts it, and gives the tool's schema.
async fn check<A>(place: fn(Value) -> Value) -> Value
where
    A: Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    let router = McpRouter::new().tool(Tool::new("t", "Take it.", async |_: Json<A>| "reached"));
    let builder = builder().strict_arguments().ignore_unknown_arguments();
    let client = TestClient::new(&builder.build(router).unwrap());
    let schema =
        client.request("tools/list", json!({})).await.result()["tools"][0]["inputSchema"].clone();
    let name = std::any::type_name::<A>();
    assert_plain(&schema, name.contains("::Tree"));
    let advertised = jsonschema::options()
        .should_validate_formats(true)
        .build(&schema)
        .unwrap();
    let mut reached = 0;
    for sample in serde_json::from_str::<Vec<Value>>(SAMPLES).unwrap() {
        let arguments = place(sample);
        let reply = client.call("t", arguments.clone()).await;
        let ran = reply.message()["result"]["content"][0]["text"] == "reached";
        // A bound of 64 bits is enforced, and not advertised.
        let refusal = reply.message()["result"]["content"][0]["text"].to_string();
        let is_out_of_range = [
            u64::MAX.to_string(),
            i64::MAX.to_string(),
            i64::MIN.to_string(),
        ]
        .iter()
        .any(|bound| refusal.contains(&format!("imum of {bound}")));
        assert_eq!(
            ran,
            advertised.is_valid(&arguments) && !is_out_of_range,
            "{name} {arguments} {schema} {}",
            reply.message()
        );
        reached += usize::from(ran);
    }
    assert!(reached > 0, "no sample suits {name}");
    schema
}

macro_rules! fields {
    ($($test:ident: $($type:ty),+;)+) => {$(
        #[tokio::test]
        async fn $test() {$(
            let in_field = |v| json!({"v": v});
            Box::pin(check::<Field<$type>>(in_field)).await;
            let optional = Box::pin(check::<Field<Option<$type>>>(in_field)).await;
            assert_eq!(optional.get("required"), None);
        )+}
    )+};
}

fields! {
    integers: u8, i32, u64, i64, u128, NonZeroU8, NonZeroI32, Bounded;
    other_scalars: bool, f64, String, char, PathBuf, Ipv4Addr, Code, Value;
    collections: Vec<Option<u8>>, BTreeSet<u8>, [u8; 2], (u8, String), Vec<Point>;
    maps: BTreeMap<String, u8>, BTreeMap<u32, u8>;
    structs: Point, Strict, Flattened, Tree, Duration;
    enums: Plain, Documented, External, Internal, Adjacent, Untagged;
}

#[tokio::test]
async fn structs_and_maps_at_the_root() {
    let same = std::convert::identity;
    check::<Strict>(same).await;
    check::<Flattened>(same).await;
    check::<Tree>(same).await;
    check::<BTreeMap<String, u8>>(same).await;
    check::<Value>(same).await;
}

#[tokio::test]
async fn an_enum_with_documented_variants_is_still_a_string() {
    let schema = check::<Field<Option<Documented>>>(|v| json!({"v": v})).await;
    assert_eq!(schema["properties"]["v"]["type"], "string");
}

#[tokio::test]
async fn null_is_accepted_for_every_kind_of_optional_field() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Optional {
        code: Option<Code>,
        point: Option<Point>,
        tree: Option<Tree>,
        plain: Option<Plain>,
        documented: Option<Documented>,
        tagged: Option<Internal>,
    }
    let client = client(McpRouter::new().tool(Tool::new(
        "t",
        "Return it.",
        async |all: Json<Optional>| all,
    )));
    let nulls = client.call("t", json!({})).await.structured().clone();
    assert_eq!(nulls.as_object().unwrap().len(), 6);
    assert_eq!(*client.call("t", nulls.clone()).await.structured(), nulls);
    let list = client.request("tools/list", json!({})).await;
    let tool = &list.result()["tools"][0];
    assert!(!tool["inputSchema"].to_string().contains("null"), "{tool}");
    assert!(
        jsonschema::is_valid(&tool["outputSchema"], &nulls),
        "{tool}"
    );
}
