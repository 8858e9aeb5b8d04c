//! Arguments as models write them.

use axum::Json;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Limits, McpBuilder, McpRouter, Prompt, Tool};
use mcp_axum_protocol::code;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Server, builder, call, tools};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Typed {
    n: Option<i64>,
    ratio: Option<f64>,
    flag: Option<bool>,
    user_id: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default = "ten")]
    #[schemars(range(max = 100))]
    limit: u32,
    point: Option<(f64, f64)>,
    shape: Option<Shape>,
    state: Option<State>,
    address: Option<std::net::Ipv4Addr>,
    #[serde(default)]
    inner: Vec<Typed>,
}

fn ten() -> u32 {
    10
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Circle { radius: f64 },
    Square { side: f64, line_width: Option<u8> },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum State {
    /// Being worked on.
    InProgress,
    None,
}

fn typed() -> Tool {
    Tool::new("t", "Return the arguments.", async |all: Json<Typed>| all)
}

fn with(builder: McpBuilder, tool: Tool) -> TestClient {
    TestClient::new(&builder.build(McpRouter::new().tool(tool)).unwrap())
}

#[tokio::test]
async fn what_has_one_meaning_gives_the_result_of_the_clean_form() {
    let client = with(builder(), typed().read_only());
    let square = json!({"shape": {"kind": "square", "side": 2, "line_width": 1}});
    let mut cases = vec![
        (
            json!({"n": "5", "flag": "true"}),
            json!({"n": 5, "flag": true}),
        ),
        (
            json!({"n": " -5.0 ", "flag": "False"}),
            json!({"n": -5, "flag": false}),
        ),
        (json!({"n": i64::MAX.to_string()}), json!({"n": i64::MAX})),
        (json!({"ratio": "1e-1"}), json!({"ratio": 0.1})),
        (json!({"tags": r#"["a"]"#}), json!({"tags": ["a"]})),
        (json!({"point": r#"["1", 2]"#}), json!({"point": [1, 2]})),
        (json!({"userId": "u"}), json!({"user_id": "u"})),
        (json!({"userId": 12345}), json!({"user_id": "12345"})),
        (
            json!({"user_id": 1 - (1i64 << 53)}),
            json!({"user_id": "-9007199254740991"}),
        ),
        (json!({"tags": "urgent"}), json!({"tags": ["urgent"]})),
        (json!({"tags": 7}), json!({"tags": ["7"]})),
        (json!({"tags": [7, "b"]}), json!({"tags": ["7", "b"]})),
        (
            json!({"inner": {"Tags": "a b", "userId": 0}}),
            json!({"inner": [{"tags": ["a b"], "user_id": "0"}]}),
        ),
        (
            json!({"inner": r#"{"n": "1"}"#}),
            json!({"inner": [{"n": 1}]}),
        ),
        (
            json!({"USER-ID": "u", "Limit": "3"}),
            json!({"user_id": "u", "limit": 3}),
        ),
        (
            json!({"state": "In Progress"}),
            json!({"state": "in_progress"}),
        ),
        (json!({"state": "None"}), json!({"state": "none"})),
        (
            json!({"shape": {"Kind": "SQUARE", "side": "2", "lineWidth": "1"}}),
            square.clone(),
        ),
        (json!({"shape": square["shape"].to_string()}), square),
        (
            json!({"inner": [r#"{"userId": "u", "inner": [{"limit": null}]}"#]}),
            json!({"inner": [{"user_id": "u", "inner": [{}]}]}),
        ),
    ];
    for void in [
        json!(null),
        json!(""),
        json!("null"),
        json!("undefined"),
        json!({}),
        json!([]),
    ] {
        for field in ["n", "flag", "tags", "limit", "shape", "state", "address"] {
            cases.push((json!({field: void}), json!({})));
        }
    }
    for (sent, clean) in cases {
        let (repaired, clean) = (
            client.call("t", sent.clone()).await,
            client.call("t", clean).await,
        );
        assert_eq!(
            repaired.message()["result"]["structuredContent"],
            *clean.structured(),
            "{sent}"
        );
    }
}

#[tokio::test]
async fn on_a_tool_that_writes_only_null_means_absent() {
    let client = with(builder(), typed());
    let clean = client.call("t", json!({})).await;
    let words = ["", " ", "null", "NULL", "nil", "undefined", "n/a"].map(Value::from);
    for field in ["n", "flag", "limit", "shape", "state", "address", "point"] {
        let null = client.call("t", json!({field: null})).await;
        assert_eq!(null.structured(), clean.structured());
        for void in words.iter().chain(&[json!([]), json!({}), json!("[]")]) {
            for sent in [json!({field: void}), json!({"inner": [{field: void}]})] {
                let text = client.call("t", sent).await.tool_error();
                assert!(text.contains(field), "{void}: {text}");
            }
        }
    }
    let repaired = client.call("t", json!({"N": "5", "state": "None"})).await;
    let repaired = repaired.structured();
    assert_eq!(
        json!([repaired["n"], repaired["state"]]),
        json!([5, "none"])
    );
}

#[tokio::test]
async fn a_lone_item_is_a_list_only_where_that_has_one_meaning() {
    let list = |items| json!({"type": "array", "items": items});
    let properties = json!({
        "ids": list(json!({"type": "integer"})),
        "rows": list(list(json!({"type": "integer"}))),
        "sorts": list(json!({"enum": ["name,asc", "1", "true"]})),
        "either": {"anyOf": [{"type": "string"}, list(json!({"type": "string"}))]},
    });
    let tool = Tool::new("t", "Return it.", async |all: Json<Value>| all);
    let client = with(
        builder(),
        tool.input_schema(json!({"type": "object", "properties": properties})),
    );
    for (name, sent, meant) in [
        ("ids", json!("5"), json!([5])),
        ("sorts", json!("name,asc"), json!(["name,asc"])),
        ("sorts", json!([1, true]), json!(["1", "true"])),
        ("either", json!(5), json!("5")),
    ] {
        assert_eq!(
            client.call("t", json!({name: sent})).await.structured()[name],
            meant
        );
    }
    for rows in [json!(1), json!([1, 2])] {
        assert!(
            client
                .call("t", json!({"rows": rows}))
                .await
                .tool_error()
                .contains("array")
        );
    }
}

#[tokio::test]
async fn a_string_argument_is_never_decoded() {
    let client = with(builder(), typed());
    for text in ["5", r#"["a"]"#, "null", "", " a "] {
        let sent = json!({"user_id": text, "tags": [text], "n": "1"});
        let reply = client.call("t", sent).await;
        assert_eq!(reply.structured()["user_id"], text);
        assert_eq!(reply.structured()["tags"][0], text);
    }
}

#[tokio::test]
async fn what_has_none_or_two_is_an_error_that_says_what_to_do() {
    let client = with(builder(), typed());
    for (sent, said, unsaid) in [
        (json!({"n": "5.5"}), &["`n`", "integer"][..], ";"),
        (json!({"n": "five"}), &["`n`", "integer"], ";"),
        (json!({"ratio": "NaN"}), &["`ratio`", "number"], ";"),
        (json!({"limit": "101"}), &["`limit`", "maximum of 100"], ";"),
        (json!({"tags": "a, b"}), &["`tags`", "array"], ";"),
        (json!({"tags": "['a']"}), &["`tags`", "array"], ";"),
        (json!({"tags": ""}), &["`tags`", "array"], ";"),
        (json!({"point": 1}), &["`point`", "array"], ";"),
        (json!({"user_id": 1.5}), &["`user_id`", "string"], ";"),
        (json!({"user_id": 2.0}), &["`user_id`", "string"], ";"),
        (
            json!({"user_id": 1u64 << 53}),
            &["`user_id`", "string"],
            ";",
        ),
        (json!({"user_id": true}), &["`user_id`", "string"], ";"),
        (
            json!({"userId": "a", "user_id": "b"}),
            &["userId", "`user_id`"],
            "unknown",
        ),
        (
            json!({"userId": "a", "UserId": "b"}),
            &["`user_id`"],
            "unknown",
        ),
        (
            json!({"shape": {"kind": "square"}}),
            &["`shape.side` is required"],
            "radius",
        ),
        (
            json!({"shape": {"kind": "square", "radius": 1}}),
            &["`shape.side`"],
            "circle",
        ),
        (
            json!({"shape": {"kind": "oval"}}),
            &["`shape.kind`", r#"["circle","square"]"#],
            ";",
        ),
        (
            json!({"shape": {"side": 1}}),
            &["`shape.kind`", r#"["circle","square"]"#],
            ";",
        ),
        (
            json!({"state": "done"}),
            &["`state`", "in_progress", "none"],
            ";",
        ),
        (
            json!({"n": "x", "flag": 2, "shape": {"kind": "square", "line_width": -1}}),
            &["`n`", "`flag`", "`shape.side`", "`shape.line_width`"],
            "radius",
        ),
        (
            json!({"user_id": "x".repeat(99_999), "n": "x", "flag": 2}),
            &["`n`", "`flag`"],
            "xx",
        ),
        (
            json!({"tags": vec![1.5; 500]}),
            &["`tags.19`", "and more"],
            "`tags.20`",
        ),
    ] {
        let text = client.call("t", sent).await.tool_error();
        let is_right = said.iter().all(|word| text.contains(word)) && !text.contains(unsaid);
        assert!(is_right, "{said:?} in {text}");
    }
}

#[tokio::test]
async fn json_in_a_string_is_held_to_the_rules_of_the_body() {
    let client = with(builder().limits(Limits::default().json_depth(12)), typed());
    let nested = |depth| (0..depth).fold(json!([]), |inner, _| json!([{"inner": inner}]));
    let sent = |depth| json!({"inner": nested(depth).to_string()});
    client.call("t", sent(4)).await.structured();
    for refused in [sent(5), json!({"inner": r#"[{"n": 1, "n": 2}]"#})] {
        assert!(
            client
                .call("t", refused)
                .await
                .tool_error()
                .contains("`inner`")
        );
    }
}

#[tokio::test]
async fn json_in_strings_shares_one_bound_on_memory() {
    let client = with(
        builder().limits(Limits::default().json_memory(80_000)),
        typed(),
    );
    let heavy = json!({"inner": json!(vec![json!({"n": 1}); 10]).to_string()});
    client
        .call("t", json!({"inner": [heavy]}))
        .await
        .structured();
    let refused = client.call("t", json!({"inner": [heavy, heavy]})).await;
    assert!(refused.tool_error().contains("inner"));
}

#[tokio::test]
async fn strict_arguments_are_refused_where_they_would_be_repaired() {
    let client = with(builder().strict_arguments(), typed());
    for (sent, word) in [
        (json!({"n": "5"}), "integer"),
        (json!({"limit": null}), "`limit`"),
        (json!({"user_id": 5}), "string"),
        (json!({"tags": "a"}), "array"),
        (json!({"userId": "u"}), "did you mean `user_id`?"),
    ] {
        assert!(client.call("t", sent).await.tool_error().contains(word));
    }
}

#[tokio::test]
async fn unknown_arguments_are_refused_with_the_nearest_name() {
    let client = with(builder(), typed());
    let sent = json!({"limt": 1, "zzz": 1, "shape": {"kind": "circle", "radius": 1, "radios": 1}});
    let text = client.call("t", sent).await.tool_error();
    for words in [
        "'limt' (did you mean `limit`?)",
        "'zzz'",
        "'shape.radios' (did you mean `radius`?)",
    ] {
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(
        client.call("t", json!({"userId": "u"})).await.structured()["user_id"],
        "u"
    );

    let bare = Tool::new("t", "Take nothing.", async || ());
    let client = with(builder(), bare);
    assert!(
        client
            .call("t", json!({"a": 1}))
            .await
            .tool_error()
            .contains("'a'")
    );
}

#[tokio::test]
async fn layers_and_the_idempotency_key_see_the_repaired_value() {
    let check = async |operation: Operation, next: Next| {
        assert_eq!(*operation.arguments(), json!({"n": 5, "user_id": "u"}));
        next.run(operation).await
    };
    let client = with(
        builder().store(MemoryStore::new()),
        typed().idempotent().layer(from_fn(check)),
    );
    let sloppy = json!({"idempotencyKey": "k", "n": "5", "userId": "u", "limit": null});
    assert!(!client.call("t", sloppy).await.is_replay());
    let clean = json!({"idempotency_key": "k", "n": 5, "user_id": "u"});
    assert!(client.call("t", clean).await.is_replay());

    let text = client.call("t", json!({"n": "x"})).await.tool_error();
    assert!(
        text.contains("`n`") && text.contains("`idempotency_key`"),
        "{text}"
    );
}

#[tokio::test]
async fn a_record_that_was_made_before_repair_still_replays() {
    let store = MemoryStore::new();
    // With no schema to repair by, the fingerprint is of the call as sent.
    let before = Tool::new("t", "Take anything.", async |all: Json<Value>| all);
    let sent = json!({"idempotency_key": "k", "userId": "u"});
    let first = with(builder().store(store.clone()), before.idempotent());
    first.call("t", sent.clone()).await.structured();
    let now = with(builder().store(store), typed().idempotent());
    assert!(now.call("t", sent).await.is_replay());
}

#[tokio::test]
async fn a_repair_cannot_dodge_a_mirrored_header() {
    let server = Server::of(builder(), tools()).await;
    for ask in [
        call("routed", json!({"Region": "eu"})),
        call("routed", json!({"Region": "eu"})).header("mcp-param-region", "us"),
        call("routed", json!({"shard": "007"})).header("mcp-param-shard", "007"),
        call("routed", json!({"dry_run": "null"})).header("mcp-param-dry-run", "null"),
    ] {
        let reply = server.send(ask).await;
        reply.assert_error(400, code::HEADER_MISMATCH, &["mcp-param-"]);
    }
    let agreeing = call("routed", json!({"shard": "7"})).header("mcp-param-shard", "7");
    assert_eq!(server.send(agreeing).await.text(), "None Some(7) None");
}

#[tokio::test]
async fn a_prompts_arguments_are_repaired_too() {
    let show = async |Json(all): Json<Typed>| json!([all.user_id, all.state]).to_string();
    let router = McpRouter::new().prompt(Prompt::new("p", "Show them.", show));
    let params = json!({"name": "p", "arguments": {"userId": "u", "state": "IN-PROGRESS"}});
    let reply = crate::support::client(router)
        .request("prompts/get", params)
        .await;
    assert_eq!(
        reply.result()["messages"][0]["content"]["text"],
        r#"["u","in_progress"]"#
    );
}
