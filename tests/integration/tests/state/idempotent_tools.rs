//! Idempotent tools whose effects lie outside the store's database.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, IdempotencyKey, Input, Mcp, McpRouter, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Connection, Counter, STRANGERS, builder, client, client_as, in_memory, wait};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Send {
    to: String,
    seconds: Option<u32>,
}

async fn send(
    State(sent): State<Counter>,
    input: Input,
    Json(Send { to, seconds }): Json<Send>,
) -> Result<String, Error> {
    if to == "ask" {
        input.confirm("sure", "Send?").await?;
    }
    let count = sent.add();
    wait(seconds.unwrap_or_default().into()).await;
    match &*to {
        "nobody" => Err(Error::invalid("no such address")),
        "busy" if count == 1 => Err(Error::rate_limited(
            "The mail service",
            Some(Duration::from_secs(3)),
        )),
        "silent" => Err(Error::timed_out("The mail service")),
        "broken" => Err(Error::internal("broken")),
        "panic" => panic!("in the handler"),
        "large" => Ok("x".repeat(2000)),
        _ => Ok(format!("sent {count}")),
    }
}

fn instance(sent: &Counter, store: Connection) -> Mcp {
    let tool = |name| {
        Tool::new(name, "", send)
            .idempotent()
            .call_time(Duration::from_secs(100))
            .result_size(1000)
    };
    let router = McpRouter::new()
        .tool(tool("send"))
        .tool(tool("fax").scope("fax"))
        .tool(
            Tool::new("key", "", async |key: IdempotencyKey| {
                key.as_str().to_owned()
            })
            .idempotent(),
        )
        .tool(Tool::new("plain", "", async || "plain"))
        .tool(Tool::idempotency_status("status"));
    builder()
        .store(store)
        .build(router.any_signed_in_caller().with_state(sent.clone()))
        .unwrap()
}

fn endpoint() -> (Mcp, Counter) {
    let sent = Counter::default();
    (instance(&sent, Connection::to(&MemoryStore::new())), sent)
}

fn to(address: &str, seconds: u32) -> Value {
    json!({"to": address, "seconds": seconds, "idempotency_key": "k"})
}

async fn status(client: &TestClient) -> Value {
    client
        .call("status", json!({"tool": "send", "idempotency_key": "k"}))
        .await
        .structured()
        .clone()
}

#[tokio::test]
async fn the_key_is_a_required_argument() {
    let (mcp, sent) = endpoint();
    let listed = client(&mcp).request("tools/list", json!({})).await;
    let tool = listed.result()["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "send")
        .unwrap();
    assert_eq!(
        tool["inputSchema"]["required"],
        json!(["to", "idempotency_key"])
    );
    assert_eq!(tool["annotations"]["idempotentHint"], true);
    for key in [json!(null), json!(5), json!(""), json!("é".repeat(256))] {
        assert!(
            client(&mcp)
                .call("send", json!({"to": "a", "idempotency_key": key}))
                .await
                .tool_error()
                .contains("`idempotency_key`")
        );
    }
    assert_eq!(sent.get(), 0);
    assert_eq!(
        client(&mcp)
            .call(
                "send",
                json!({"to": "a", "idempotency_key": "é".repeat(255)})
            )
            .await
            .text(),
        "sent 1"
    );
}

#[tokio::test(start_paused = true)]
async fn the_same_key_replays_for_a_day() {
    let (mcp, sent) = endpoint();
    let client = client(&mcp);
    assert_eq!(status(&client).await, json!({"status": "unused"}));
    let first = client
        .call("send", json!({"to": "a", "idempotency_key": "k"}))
        .await;
    wait(23.9 * 3600.0).await;
    let again = client
        .call(
            "send",
            json!({"idempotency_key": "k", "seconds": null, "to": "a"}),
        )
        .await;
    assert_eq!(
        (first.is_replay(), again.is_replay(), again.text()),
        (false, true, first.text())
    );
    assert!(
        client
            .call("send", to("b", 0))
            .await
            .tool_error()
            .contains("other arguments")
    );
    assert_eq!(
        status(&client).await,
        json!({"status": "done", "result": {"content": [{"type": "text", "text": "sent 1"}]}})
    );
    assert_eq!(sent.get(), 1);
    wait(0.2 * 3600.0).await;
    assert_eq!(client.call("send", to("b", 0)).await.text(), "sent 2");
}

#[tokio::test]
async fn a_key_belongs_to_its_principal_tenant_and_tool() {
    let (mcp, sent) = endpoint();
    let downstream_key = async |client: TestClient| {
        client
            .call("key", json!({"idempotency_key": "k"}))
            .await
            .text()
    };
    client(&mcp).call("send", to("a", 0)).await.text();
    for stranger in STRANGERS.map(|token| client_as(&mcp, token)) {
        assert_eq!(status(&stranger).await["status"], "unused");
        assert!(!stranger.call("send", to("a", 0)).await.is_replay());
        assert_ne!(
            downstream_key(stranger).await,
            downstream_key(client(&mcp)).await
        );
    }
    assert!(
        !client_as(&mcp, "u1/acme/fax")
            .call("fax", to("a", 0))
            .await
            .is_replay()
    );
    assert_eq!(sent.get(), 4);

    // A token that has lost the scope gets neither the replay nor the status.
    assert_eq!(
        client(&mcp).call("fax", to("a", 0)).await.status(),
        StatusCode::FORBIDDEN
    );
    assert_eq!(
        client(&mcp)
            .call("status", json!({"tool": "fax", "idempotency_key": "k"}))
            .await
            .status(),
        StatusCode::FORBIDDEN
    );
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_waits_briefly_and_is_then_told_to_retry() {
    let (mcp, sent) = endpoint();
    let client = client(&mcp);
    let replies =
        futures_util::future::join_all((0..10).map(|_| client.call("send", to("a", 1)))).await;
    assert!(replies.iter().all(|reply| reply.text() == "sent 1"));
    assert_eq!(replies.iter().filter(|reply| reply.is_replay()).count(), 9);

    let slow = json!({"to": "a", "seconds": 60, "idempotency_key": "slow"});
    let duplicate = async {
        // Past the life of a lease, which must have been renewed.
        wait(40.0).await;
        client.call("send", slow.clone()).await
    };
    let (first, duplicate) = tokio::join!(client.call("send", slow.clone()), duplicate);
    assert!(duplicate.tool_error().contains("still running"));
    assert_eq!(
        duplicate.result()["_meta"]["mcp-axum/retry"],
        json!({"safe": true, "afterMs": 1000})
    );
    assert_eq!((first.text(), sent.get()), ("sent 2".to_owned(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_started_call_is_recorded_after_its_client_has_left() {
    // Before the headers, and after them.
    for patience in [1, 7] {
        let (mcp, sent) = endpoint();
        let client = client(&mcp);
        assert!(
            tokio::time::timeout(
                Duration::from_secs(patience),
                client.call("send", to("a", 10))
            )
            .await
            .is_err()
        );
        assert_eq!(status(&client).await["status"], "running");
        wait(10.0).await;
        let retried = client.call("send", to("a", 10)).await;
        assert_eq!(
            (retried.text(), retried.is_replay(), sent.get()),
            ("sent 1".to_owned(), true, 1)
        );
    }
}

#[tokio::test]
async fn what_did_nothing_leaves_the_key_unused() {
    let (mcp, sent) = endpoint();
    let client = client(&mcp);
    client
        .call("send", json!({"to": 5.5, "idempotency_key": "k"}))
        .await
        .tool_error();
    assert_eq!(
        client.call("send", to("ask", 0)).await.result()["resultType"],
        "input_required"
    );
    client
        .clone()
        .accept("sure", json!({"ok": false}))
        .call("send", to("ask", 0))
        .await
        .tool_error();
    let limited = client.call("send", to("busy", 0)).await;
    assert_eq!(
        limited.tool_error(),
        "The mail service is rate limited. Retry in 3 s."
    );
    assert_eq!(
        limited.result()["_meta"]["mcp-axum/retry"],
        json!({"safe": true, "afterMs": 3000})
    );

    assert_eq!(
        client
            .clone()
            .accept("sure", json!({"ok": true}))
            .call("send", to("ask", 0))
            .await
            .text(),
        "sent 2"
    );
    assert!(client.call("send", to("ask", 0)).await.is_replay());
    assert_eq!(sent.get(), 2);
}

#[tokio::test]
async fn a_final_failure_is_replayed() {
    for (address, text) in [("nobody", "no such address"), ("large", "result_size")] {
        let (mcp, sent) = endpoint();
        assert!(
            client(&mcp)
                .call("send", to(address, 0))
                .await
                .message()
                .to_string()
                .contains(text)
        );
        let again = client(&mcp).call("send", to(address, 0)).await;
        assert!(again.is_replay() && again.tool_error().contains(text));
        assert_eq!(sent.get(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_call_is_unknown_and_never_runs_again() {
    for arguments in [
        to("silent", 0),
        to("broken", 0),
        to("panic", 0),
        to("a", 101),
    ] {
        let (mcp, sent) = endpoint();
        client(&mcp).call("send", arguments.clone()).await;
        let again = client(&mcp).call("send", arguments).await;
        assert!(again.tool_error().contains("unknown"));
        assert_eq!(
            again.result()["_meta"]["mcp-axum/retry"],
            json!({"safe": false, "outcome": "unknown"})
        );
        assert_eq!(
            (status(&client(&mcp)).await, sent.get()),
            (json!({"status": "unknown"}), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_outcome_that_the_store_missed_is_unknown_until_it_is_recorded() {
    let (store, sent) = (MemoryStore::new(), Counter::default());
    let connection = Connection::to(&store);
    let (cut_off, other) = (
        client(&instance(&sent, connection.clone())),
        client(&instance(&sent, Connection::to(&store))),
    );
    let outage = async {
        wait(1.0).await;
        connection.cut();
    };
    assert_eq!(
        tokio::join!(cut_off.call("send", to("a", 2)), outage)
            .0
            .text(),
        "sent 1"
    );
    wait(15.0).await;
    assert!(
        other
            .call("send", to("a", 2))
            .await
            .tool_error()
            .contains("unknown")
    );

    connection.restore();
    wait(2.0).await;
    assert_eq!(
        (other.call("send", to("a", 2)).await.text(), sent.get()),
        ("sent 1".to_owned(), 1)
    );
}

#[tokio::test]
async fn with_the_store_down_writes_fail_closed_and_other_calls_go_on() {
    let (connection, sent) = (Connection::to(&MemoryStore::new()), Counter::default());
    let client = client(&instance(&sent, connection.clone()));
    connection.cut();
    let refused = client.call("send", to("a", 0)).await;
    assert_eq!(
        (refused.status(), sent.get()),
        (StatusCode::SERVICE_UNAVAILABLE, 0)
    );
    assert_eq!(refused.headers()["retry-after"], "1");
    assert!(!refused.message().to_string().contains("secret"));
    assert_eq!(client.call("plain", json!({})).await.text(), "plain");
    connection.restore();
    assert_eq!(client.call("send", to("a", 0)).await.text(), "sent 1");
}

#[tokio::test]
async fn a_handler_that_lacks_a_scope_leaves_its_key_for_the_step_up() {
    let guarded = async |who: mcp_axum::Principal| who.require_scope("admin").map(|()| "done");
    let tool = Tool::new("t", "", guarded).idempotent();
    let mcp = in_memory().build(McpRouter::new().tool(tool)).unwrap();
    let call = async |token| {
        client_as(&mcp, token)
            .call("t", json!({"idempotency_key": "k"}))
            .await
    };
    assert_eq!(call("u1/acme").await.status(), 403);
    assert_eq!(call("u1/acme/admin").await.text(), "done");
}
