//! The list behind search, and calls by name.

use std::sync::{Arc, Mutex};

use axum::Json;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::search::Search;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Input, Limits, Mcp, McpRouter, Tool};
use mcp_axum_protocol::portability;
use serde_json::{Value, json};

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Payment {
    amount: u32,
}

fn tools() -> McpRouter {
    let region = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    let runs = Counter::default();
    let pay = async move |Json(Payment { amount })| format!("{amount} in run {}", runs.add());
    router([
        Tool::new("pay", "Pay a bill.", pay)
            .scope("pay")
            .idempotent(),
        Tool::new("ask", "", async |input: Input| {
            input.confirm("sure", "Sure?").await.map(|()| "done")
        }),
        saying("peek", "seen").read_only(),
        saying("help", "").pinned(),
        saying("near", "").input_schema(region),
        saying("secret", "").visible_if(|_| false),
    ])
}

fn endpoint(tools: McpRouter) -> Mcp {
    let own = for_acme(|| {
        router([saying("own", "own"), saying("own_pinned", "").pinned()]).any_signed_in_caller()
    });
    in_memory()
        .toolsets(own)
        .search(Search::new())
        .build(tools.any_signed_in_caller())
        .unwrap()
}

async fn write(client: &TestClient, name: &str, arguments: Value) -> TestReply {
    client
        .call(
            "call_write_tool",
            json!({"name": name, "arguments": arguments}),
        )
        .await
}

#[tokio::test]
async fn the_list_has_the_pinned_tools_and_three_with_true_hints() {
    let client = client(&endpoint(tools()));
    let reply = client.request("tools/list", json!({})).await;
    let expected = [
        "call_read_tool",
        "call_write_tool",
        "help",
        "near",
        "own_pinned",
        "search_tools",
    ];
    assert_eq!(names(reply.result()), expected);
    let tools = &reply.result()["tools"];
    assert_eq!(tools[0]["annotations"]["readOnlyHint"], true);
    assert_eq!(tools[1]["annotations"]["destructiveHint"], true);
    for place in [0, 1, 5] {
        assert!(
            portability::check(&tools[place]).is_empty(),
            "{}",
            tools[place]
        );
    }
    for (name, caller) in [
        ("pay", json!("call_write_tool")),
        ("peek", json!("call_read_tool")),
        ("near", Value::Null),
    ] {
        let reply = client.call("search_tools", json!({"query": name})).await;
        let best = &reply.structured()["tools"][0];
        assert_eq!((&best["name"], &best["callWith"]), (&json!(name), &caller));
        assert_eq!(best["inputSchema"]["type"], "object");
    }
}

#[tokio::test]
async fn a_call_by_name_is_a_call_of_its_target() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let mcp = endpoint(
        tools().layer(from_fn(move |operation: Operation, next: Next| {
            let (name, header) = (operation.name().unwrap(), &operation.headers()["mcp-name"]);
            log.lock()
                .unwrap()
                .push(format!("{name} {header:?} {}", operation.arguments()));
            next.run(operation)
        })),
    );
    let (payer, payment) = (
        client_as(&mcp, "u1/acme/pay"),
        json!({"amount": "5", "idempotency_key": "k"}),
    );
    let refused = write(&client(&mcp), "pay", payment.clone()).await;
    assert!(
        refused.headers()["www-authenticate"]
            .to_str()
            .unwrap()
            .contains(r#"scope="pay""#)
    );
    let faulty = write(&payer, "pay", json!({"amount": -1, "idempotency_key": "k"})).await;
    assert!(faulty.tool_error().contains("amount"));
    assert_eq!(
        write(&payer, "pay", payment.clone()).await.text(),
        "5 in run 1"
    );
    assert_eq!(*seen.lock().unwrap(), [r#"pay "pay" {"amount":5}"#]);
    assert!(payer.call("pay", payment.clone()).await.is_replay());
    // Models often send an object as its text.
    assert!(
        write(&payer, " pay ", payment.to_string().into())
            .await
            .is_replay()
    );
    assert_eq!(write(&payer, "own", Value::Null).await.text(), "own");
    let agreeing = payer.accept("sure", json!({"ok": true}));
    assert_eq!(write(&agreeing, "ask", json!({})).await.text(), "done");
}

#[tokio::test]
async fn each_calling_tool_takes_only_what_its_hints_are_true_of() {
    let client = client_as(&endpoint(tools()), "u1/globex/pay");
    assert_eq!(
        client
            .call("call_read_tool", json!({"name": "peek"}))
            .await
            .text(),
        "seen"
    );
    for (caller, arguments, expected) in [
        (
            "call_read_tool",
            json!({"name": "pay"}),
            "call it with `call_write_tool`",
        ),
        (
            "call_write_tool",
            json!({"name": "peek"}),
            "call it with `call_read_tool`",
        ),
        (
            "call_read_tool",
            json!({"name": "call_write_tool", "arguments": {"name": "pay"}}),
            "Call it directly",
        ),
        (
            "call_write_tool",
            json!({"name": "near"}),
            "Call it directly",
        ),
        (
            "call_write_tool",
            json!({"name": "secret"}),
            "unknown tool: secret.",
        ),
        (
            "call_write_tool",
            json!({"name": "own"}),
            "unknown tool: own.",
        ),
        ("call_write_tool", json!({"name": "a\nb é"}), "unknown tool"),
        (
            "call_write_tool",
            json!({"name": "pay", "amount": 5}),
            "amount",
        ),
        (
            "call_write_tool",
            json!({"name": "pay", "arguments": [5]}),
            "arguments",
        ),
        ("call_write_tool", json!({}), "`name`"),
    ] {
        let error = client.call(caller, arguments).await.tool_error();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_by_name_costs_one_token() {
    let builder = in_memory().limits(Limits::default().call_rate(Some(1)).call_burst(3));
    let own = for_acme(|| router([saying("own", "own")]));
    let client = client(
        &builder
            .toolsets(own)
            .search(Search::new())
            .build(McpRouter::new())
            .unwrap(),
    );
    for status in [200, 200, 200, 429] {
        assert_eq!(write(&client, "own", json!({})).await.status(), status);
    }
}

#[tokio::test]
async fn an_anonymous_caller_reaches_only_public_targets() {
    let tools = router([saying("open", "open").public(), saying("closed", "")]);
    let mcp = in_memory()
        .anonymous()
        .search(Search::new())
        .build(tools)
        .unwrap();
    let anonymous = TestClient::new(&mcp);
    assert_eq!(found(&anonymous, "open").await, ["open"]);
    assert_eq!(write(&anonymous, "open", json!({})).await.text(), "open");
    assert_eq!(write(&anonymous, "closed", json!({})).await.status(), 401);
}

#[test]
fn the_three_names_are_taken() {
    let error = in_memory()
        .search(Search::new())
        .build(router([saying("search_tools", "")]));
    assert!(error.unwrap_err().to_string().contains("rename yours"));
}
