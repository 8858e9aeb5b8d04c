//! A step of a plan behaves as a call of its own would.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use axum::Json;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::{Error, Handle, Handles, IdempotencyKey, Tool, ToolResult};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tower::limit::ConcurrencyLimitLayer;

use crate::support::*;

fn plan(steps: &Value) -> Value {
    json!({"steps": steps, "idempotency_key": "k"})
}

#[tokio::test]
async fn a_layer_cannot_hide_that_a_step_left_half_of_its_writes() {
    let forgive = from_fn(async |operation: Operation, next: Next| {
        let _ = next.run(operation).await;
        Ok(ToolResult::text("fine").into())
    });
    let bank = Bank::new([
        Tool::plan("plan"),
        depositing("t").in_plans().layer(forgive),
    ])
    .await;
    let steps = json!([{"tool": "t", "arguments": {"amount": -9}}]);
    let reply = bank.call("plan", plan(&steps)).await;
    assert!(reply.tool_error().contains("did not finish"));
    assert_eq!(bank.amounts().await, [0; 0]);
}

#[tokio::test]
async fn a_stored_plan_passes_the_layers_of_its_steps_again() {
    let mode = Arc::new(AtomicU8::new(0));
    let seen = mode.clone();
    let judge = from_fn(move |operation: Operation, next: Next| {
        let mode = seen.load(Ordering::Relaxed);
        async move {
            assert_eq!(operation.arguments()["amount"], 5);
            let outcome = next.run(operation).await;
            match mode {
                0 => outcome,
                1 => Ok(ToolResult::text("censored").into()),
                _ => Err(Error::invalid("Not any more.")),
            }
        }
    });
    let tools = [
        Tool::plan("plan"),
        Tool::idempotency_status("status"),
        depositing("t").in_plans().layer(judge),
    ];
    let bank = Bank::new(tools).await;
    let steps = plan(&json!([{"tool": "t", "arguments": {"amount": "5"}}]));
    bank.call("plan", steps.clone()).await;
    for (now, expected) in [(0, "balance"), (1, "censored"), (2, "has been used")] {
        mode.store(now, Ordering::Relaxed);
        let status = bank
            .call("status", json!({"tool": "plan", "idempotency_key": "k"}))
            .await;
        for reply in [bank.call("plan", steps.clone()).await, status] {
            let said = reply.message().to_string();
            assert!(
                said.contains(expected) && said.contains("balance") == (now == 0),
                "{said}"
            );
        }
    }
    assert_eq!(bank.amounts().await, [5]);
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Ticket(String);

impl Handle for Ticket {
    const PURPOSE: &'static str = "ticket";
    const LIFETIME: Duration = Duration::from_secs(60);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Given {
    handle: String,
}

#[tokio::test]
async fn steps_have_their_own_keys_and_see_each_others_handles() {
    let make = async |key: IdempotencyKey, handles: Handles| {
        Ok::<_, Error>(Json(
            json!({"handle": handles.store(&Ticket(key.as_str().to_owned())).await?}),
        ))
    };
    let take = async |key: IdempotencyKey, handles: Handles, Json(given): Json<Given>| {
        let Ticket(first) = handles.take(&given.handle).await?;
        Ok::<_, Error>(Json(json!({"same_key": first == key.as_str()})))
    };
    let tools = [Tool::new("make", "", make), Tool::new("take", "", take)]
        .map(|it| it.idempotent().in_plans());
    let bank = Bank::new(tools.into_iter().chain([Tool::plan("plan")])).await;
    let take = json!({"tool": "take", "arguments": {"handle": {"$result": "/0/handle"}}});
    let twice = bank
        .call("plan", plan(&json!([{"tool": "make"}, take, take])))
        .await;
    assert!(twice.tool_error().contains("index 2"));
    for preview in [true, false] {
        let mut once = plan(&json!([{"tool": "make"}, take]));
        once["preview"] = preview.into();
        assert_eq!(
            bank.call("plan", once).await.structured()["results"][1]["same_key"],
            false
        );
    }
}

#[tokio::test]
async fn a_step_gives_up_on_a_full_concurrency_limit() {
    let entered = Arc::new(Notify::new());
    let tell = entered.clone();
    let hangs = move || {
        tell.notify_one();
        std::future::pending::<()>()
    };
    let limited = Tool::new("t", "", hangs)
        .in_plans()
        .layer(ConcurrencyLimitLayer::new(1));
    let bank = Bank::new([Tool::plan("plan"), limited]).await;
    let planned = async {
        entered.notified().await;
        bank.call("plan", plan(&json!([{"tool": "t"}]))).await
    };
    tokio::select! {
        _ = bank.call("t", json!({})) => unreachable!(),
        reply = planned => assert!(reply.message().to_string().contains("concurrency limit")),
    }
}
