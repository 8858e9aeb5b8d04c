use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::route::{App, Route};
use mcp_axum::{
    Error, Handle, Handles, Limits, McpRouter, Notifier, Preview, Resource, TaskSupport, Tool,
};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn it_gives_the_true_result_and_leaves_nothing() {
    let app = App::new(Router::new().route("/", post(deposit)));
    let route =
        |name, route: Route| Tool::route(name, "", &app, route.json::<Deposit>()).idempotent();
    let tools = [
        depositing("plain"),
        depositing("task").task(TaskSupport::Required),
        route("route", Route::post("/")),
        route("declared", Route::post("/").transactional()),
    ];
    let bank = Bank::new(tools.map(Tool::with_preview)).await;
    bank.call("declared", of(10, "first")).await;
    let before = bank.records("idempotency:").await;
    for tool in ["plain", "task", "route", "declared"] {
        for asked in [
            json!({"preview": true}),
            json!({"Preview": " True", "idempotency_key": "k"}),
        ] {
            let mut arguments = asked.clone();
            arguments["amount"] = 5.into();
            let reply = bank.call(tool, arguments).await;
            assert!(
                reply.text().contains(r#""balance":15"#),
                "{tool} {asked}: {reply:?}"
            );
            assert!(reply.text().contains("Generated ids may differ"));
            assert_eq!(reply.result()["_meta"]["mcp-axum/preview"], true);
        }
    }
    assert_eq!(bank.amounts().await, [10]);
    assert_eq!(
        (
            bank.records("idempotency:").await,
            bank.records("task").await
        ),
        (before, 0)
    );
    assert!(!bank.call("plain", of(5, "k")).await.is_replay());
    assert_eq!(bank.amounts().await, [10, 5]);
}

#[tokio::test]
async fn it_fails_where_the_call_would() {
    let bank = Bank::new([
        depositing("t").with_preview().scope("write"),
        depositing("none"),
    ])
    .await;
    let broken = bank
        .call("t", json!({"amount": 1, "after": 99, "preview": true}))
        .await;
    assert!(broken.tool_error().contains("break a rule of the database"));
    let overdrawn = bank.call("t", json!({"amount": -1, "preview": true})).await;
    assert!(overdrawn.tool_error().contains("overdrawn"));
    let unscoped = bank
        .client("ada/acme")
        .call("t", json!({"amount": 1, "preview": true}))
        .await;
    assert_eq!(unscoped.status(), 403);
    for (tool, preview) in [("t", json!("maybe")), ("none", json!(true))] {
        let reply = bank
            .call(
                tool,
                json!({"amount": 1, "preview": preview, "idempotency_key": "k"}),
            )
            .await;
        assert!(reply.tool_error().contains("preview"), "{reply:?}");
    }
    assert_eq!(bank.amounts().await, [0; 0]);
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Voucher;

impl Handle for Voucher {
    const PURPOSE: &'static str = "voucher";
    const LIFETIME: Duration = Duration::from_secs(60);
}

#[tokio::test]
async fn its_handles_and_updates_go_nowhere_even_with_no_tx() {
    let issue = async |Preview(is_preview): Preview, handles: Handles, notifier: Notifier| {
        notifier.resource_updated("bank://ledger")?;
        Ok::<_, Error>(Json(
            json!({"is_preview": is_preview, "sealed": handles.seal(&Voucher)?, "stored": handles.store(&Voucher).await?}),
        ))
    };
    let redeem = async |handles: Handles, Json(given): Json<serde_json::Map<String, Value>>| {
        let text = |name: &str| given[name].as_str().unwrap();
        format!(
            "{} {}",
            handles.open::<Voucher>(text("sealed")).is_ok(),
            handles.get::<Voucher>(text("stored")).await.is_ok()
        )
    };
    let bank = Bank::new([
        Tool::new("issue", "", issue).with_preview(),
        Tool::new("redeem", "", redeem),
    ])
    .await;
    let ledger = Resource::new("bank://ledger", "ledger", async || "");
    bank.mcp
        .catalogue()
        .add(McpRouter::new().resource(ledger))
        .unwrap();
    let wanted = json!({"notifications": {"resourceSubscriptions": ["bank://ledger"]}});
    let mut updates = bank.client(ADA).open("subscriptions/listen", wanted).await;
    updates.next().await.unwrap();
    for (preview, works) in [(true, "false false"), (false, "true true")] {
        let issued = bank
            .call("issue", json!({"preview": preview}))
            .await
            .structured()
            .clone();
        assert_eq!(issued["is_preview"], preview);
        assert_eq!(bank.call("redeem", issued).await.text(), works);
        let update = tokio::time::timeout(
            Duration::from_millis(if preview { 200 } else { 20_000 }),
            updates.next(),
        );
        assert_eq!(update.await.is_err(), preview);
    }
}

#[tokio::test]
async fn no_part_of_a_long_one_reads_as_a_change() {
    let long = |name: &str, lines: usize| {
        Tool::new(name, "", move || async move { "line\n".repeat(lines) })
            .with_preview()
            .reply_budget(4000)
    };
    let tools = McpRouter::new()
        .tool(long("stored", 2000))
        .tool(long("too_long", 250_000));
    let bank = Bank::with(None, Limits::default().stored_bytes(1 << 20), tools).await;
    let first = bank.call("stored", json!({"preview": true})).await;
    let next = first.result()["_meta"]["mcp-axum/more"]["arguments"].clone();
    let second = bank.call("read_more", next).await;
    assert!(second.text().contains("This was a preview"), "{second:?}");
    assert_eq!(second.result()["_meta"]["mcp-axum/preview"], true);

    let cut = bank.call("too_long", json!({"preview": true})).await;
    assert!(cut.text().contains("could not be stored"));
    assert!(!cut.text().contains("The call succeeded"));
}
