use axum::Router;
use axum::extract::FromRequestParts;
use axum::routing::post;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::route::{App, Route};
use mcp_axum::{Input, Limits, McpRouter, Tool};
use serde_json::json;

use crate::support::*;

fn asking(tool: Tool) -> Tool {
    tool.confirm(|new: Deposit| format!("Deposit {}?", new.amount))
}

#[tokio::test]
async fn any_tool_asks_with_its_arguments_and_runs_only_on_a_yes() {
    let app = App::new(Router::new().route("/", post(deposit)));
    let route = Tool::route("route", "", &app, Route::post("/").json::<Deposit>());
    let bank = Bank::new([depositing("plain"), route.idempotent()].map(asking)).await;
    let answering = |ok| bank.asking().accept("mcp-axum/confirm", json!({"ok": ok}));
    for tool in ["plain", "route"] {
        let client = bank.asking();
        let asked = client
            .call(tool, json!({"amount": "5", "idempotency_key": "k"}))
            .await;
        assert_eq!(
            asked.result()["inputRequests"]["mcp-axum/confirm"]["params"]["message"],
            "Deposit 5?"
        );
        let forged = json!({"mcp-axum/confirm": {"action": "accept", "content": {"ok": true}}});
        let forged = json!({"name": tool, "arguments": of(5, "k"), "inputResponses": forged});
        assert_eq!(
            client.request("tools/call", forged).await.result()["resultType"],
            "input_required"
        );
        assert!(
            answering(false)
                .call(tool, of(5, "k"))
                .await
                .tool_error()
                .contains("did not confirm")
        );
        assert!(!answering(true).call(tool, of(5, "k")).await.is_replay());
        assert!(
            client.call(tool, of(5, "k")).await.is_replay(),
            "a retry is not asked again"
        );
    }
    assert_eq!(bank.amounts().await, [5, 5]);
}

#[tokio::test]
async fn a_client_that_cannot_ask_is_sent_to_the_page_or_refused() {
    let tools = || McpRouter::new().tool(asking(depositing("t")));
    let bank = Bank::with(None, Limits::default(), tools()).await;
    assert_eq!(bank.call("t", of(5, "k")).await.error()["code"], -32021);
    assert_eq!(bank.amounts().await, [0; 0]);

    let bank = Bank::with(Some(page()), Limits::default(), tools()).await;
    bank.answer(&link(&bank.call("t", of(5, "k")).await), ADA, "allow")
        .await;
    bank.call("t", of(5, "k")).await;
    assert_eq!(bank.amounts().await, [5]);
}

#[tokio::test]
async fn a_layer_can_ask_before_the_handler_and_not_after_it() {
    let layer = |is_late: bool| {
        from_fn(move |operation: Operation, next: Next| async move {
            let (mut parts, ()) = http::Request::default().into_parts();
            parts.extensions = operation.extensions().clone();
            let input = Input::from_request_parts(&mut parts, &()).await?;
            if is_late {
                let outcome = next.run(operation).await;
                return input.confirm("sure", "Sure?").await.and(outcome);
            }
            input.confirm("sure", "Sure?").await?;
            next.run(operation).await
        })
    };
    let bank = Bank::new([
        depositing("early").layer(layer(false)),
        depositing("late").layer(layer(true)),
    ])
    .await;
    assert_eq!(bank.call("early", of(1, "k")).await.error()["code"], -32021);
    let client = bank.asking().accept("sure", json!({"ok": true}));
    assert_eq!(
        client.call("early", of(1, "k")).await.structured()["balance"],
        1
    );
    assert_eq!(
        client.call("late", of(2, "k")).await.error()["message"],
        "internal error"
    );
    assert_eq!(bank.amounts().await, [1, 2]);
}
