//! A task is read, answered and cancelled only through the layers of its tool.

use axum::Json;
use mcp_axum::operation::{Next, Operation, Outcome, from_fn};
use mcp_axum::store::MemoryStore;
use mcp_axum::task::{HandedOff, Task};
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Input, Mcp, McpRouter, TaskSupport, Tool, ToolResult};
use serde_json::{Value, json};
use tower::limit::ConcurrencyLimitLayer;

use crate::support::{OWNER, accepted, builder, client_as, drain, get_task, task_id, wait};

const HOLDER: &str = "u1/acme/a1";

async fn pay(input: Input, _: Json<Value>) -> Result<&'static str, Error> {
    input.confirm("sure", "Sure?").await?;
    Ok("the secret")
}

fn holds(operation: &Operation, scope: &str) -> bool {
    operation.principal().unwrap().has_scope(scope)
}

async fn by_account(operation: Operation, next: Next) -> Result<Outcome, Error> {
    if operation.name() == Some("pay") {
        if holds(&operation, "answered") {
            return Ok(ToolResult::error("not you").into());
        }
        if !holds(
            &operation,
            operation.arguments()["account"].as_str().unwrap(),
        ) {
            return Err(Error::invalid("not your account"));
        }
    }
    next.run(operation).await
}

/// Adds a line for the holder, and hides the result from others.
async fn sign_or_redact(operation: Operation, next: Next) -> Result<Outcome, Error> {
    let is_holder = holds(&operation, "a1");
    let mut outcome = next.run(operation).await?;
    if let Some(result) = outcome.tool_result_mut() {
        let text = json!(result)["content"][0]["text"].take();
        *result = ToolResult::text(match is_holder {
            true => format!("{}, signed", text.as_str().unwrap()),
            false => "redacted".to_owned(),
        });
    }
    Ok(outcome)
}

fn router(tool: Tool) -> McpRouter {
    McpRouter::new()
        .tool(tool.task(TaskSupport::Required))
        .tool(Tool::task_status("status"))
        .tool(Tool::task_cancel("cancel"))
}

fn endpoint(router: McpRouter) -> Mcp {
    builder().store(MemoryStore::new()).build(router).unwrap()
}

fn as_user(mcp: &Mcp, token: &str) -> TestClient {
    client_as(mcp, token).with_tasks()
}

fn confirming(id: &str) -> Value {
    json!({"taskId": id, "inputResponses": {"sure": accepted(json!({"ok": true}))}})
}

fn following(id: &str) -> Value {
    json!({"notifications": {"taskIds": [id]}})
}

async fn assert_shut_out(mcp: &Mcp, id: &str) {
    for (token, refusal) in [(OWNER, "not your account"), ("u1/acme/answered", "refuse")] {
        let client = as_user(mcp, token);
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            let reply = client.request(method, confirming(id)).await;
            let message = reply.error()["message"].as_str().unwrap();
            assert!(message.contains(refusal), "{method}: {message}");
        }
        for tool in ["status", "cancel"] {
            let text = client.call(tool, json!({"task_id": id})).await.tool_error();
            assert!(text.contains(refusal), "{tool}: {text}");
        }
        let mut stream = client.open("subscriptions/listen", following(id)).await;
        let heard = json!(drain(&mut stream).await).to_string();
        assert!(!heard.contains(id), "{heard}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_refuses_the_call_refuses_every_way_to_its_task() {
    let tool = || Tool::new("pay", "", pay);
    for router in [
        router(tool().layer(from_fn(by_account))),
        router(tool().resumable().layer(from_fn(by_account))),
        router(tool()).layer(from_fn(by_account)),
    ] {
        let mcp = endpoint(router);
        let holder = as_user(&mcp, HOLDER);
        let arguments = json!({"account": "a1", "attachment": "x".repeat(100_000)});
        let id = task_id(&holder.call("pay", arguments).await);
        wait(1.0).await;

        assert_shut_out(&mcp, &id).await;
        assert_eq!(get_task(&holder, &id).await["status"], "input_required");
        let answer = holder.request("tasks/update", confirming(&id)).await;
        answer.result();
        wait(1.0).await;
        assert_shut_out(&mcp, &id).await;
        let task = get_task(&holder, &id).await;
        assert_eq!(task["result"]["content"][0]["text"], "the secret");
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_passes_a_layer_once_for_each_reader() {
    let work = async || {
        wait(5.0).await;
        "the secret"
    };
    let hand_off = async |task: Task| -> HandedOff { task.hand_off() };
    for (tool, is_handed_off) in [
        (Tool::new("job", "", work), false),
        (Tool::new("job", "", work).resumable(), false),
        (Tool::new("job", "", hand_off), true),
    ] {
        let mcp = endpoint(router(tool.layer(from_fn(sign_or_redact))));
        let id = task_id(&as_user(&mcp, HOLDER).call("job", json!({})).await);
        let demoted = as_user(&mcp, OWNER);
        let mut stream = demoted.open("subscriptions/listen", following(&id)).await;
        wait(10.0).await;
        if is_handed_off {
            assert!(mcp.tasks().finish(&id, "the secret").await.unwrap());
        }

        let heard = drain(&mut stream).await.pop().unwrap();
        assert_eq!(heard["params"]["result"]["content"][0]["text"], "redacted");
        for (token, text) in [(HOLDER, "the secret, signed"), (OWNER, "redacted")] {
            let client = as_user(&mcp, token);
            let task = get_task(&client, &id).await;
            assert_eq!(task["result"]["content"][0]["text"], text);
            assert_eq!(task["result"]["resultType"], "complete");
            let status = client.call("status", json!({"task_id": id})).await;
            assert_eq!(status.structured()["result"]["content"][0]["text"], text);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_does_not_wait_for_the_concurrency_limit_that_it_holds() {
    let tool = Tool::new("pay", "", pay).layer(ConcurrencyLimitLayer::new(1));
    let mcp = endpoint(router(tool.layer(from_fn(by_account))));
    let holder = as_user(&mcp, HOLDER);
    let id = task_id(&holder.call("pay", json!({"account": "a1"})).await);
    wait(1.0).await;

    assert_shut_out(&mcp, &id).await;
    assert_eq!(get_task(&holder, &id).await["status"], "input_required");
    let cancel = holder.request("tasks/cancel", json!({"taskId": id})).await;
    cancel.result();
    assert_eq!(get_task(&holder, &id).await["status"], "cancelled");
}

#[tokio::test(start_paused = true)]
async fn a_routers_concurrency_limit_does_not_wait_for_itself() {
    let tool = Tool::new("job", "", async || "done");
    let mcp = endpoint(router(tool).layer(ConcurrencyLimitLayer::new(1)));
    let client = as_user(&mcp, OWNER);
    let id = task_id(&client.call("job", json!({})).await);
    wait(1.0).await;

    assert_eq!(get_task(&client, &id).await["status"], "completed");
    let status = client.call("status", json!({"task_id": id})).await;
    assert_eq!(status.structured()["status"], "completed");
}

#[tokio::test(start_paused = true)]
async fn a_retry_gets_the_result_of_a_resumable_task_that_was_cancelled_after_its_work() {
    let linger = async |operation: Operation, next: Next| {
        let outcome = next.run(operation).await;
        wait(5.0).await;
        outcome
    };
    let tool = Tool::new("job", "", async || "done").resumable();
    let mcp = endpoint(router(tool.idempotent().layer(from_fn(linger))));
    let (client, key) = (as_user(&mcp, OWNER), json!({"idempotency_key": "k"}));
    let id = task_id(&client.call("job", key.clone()).await);
    wait(1.0).await;
    assert!(mcp.tasks().cancel(&id).await.unwrap());
    wait(1.0).await;

    assert!(client.call("job", key).await.is_replay());
}
