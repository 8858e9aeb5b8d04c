//! A stored result is refused wherever its call would now be.

use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::testing::TestReply;
use mcp_axum::{Error, McpRouter, Principal, TaskSupport, Tool, ToolResult};
use serde_json::{Value, json};
use tower::limit::ConcurrencyLimitLayer;

use crate::idempotent_routes;
use crate::support::{OWNER, client, client_as, drain, get_task, in_memory, task_id, wait};

const ADMIN: &str = "u1/acme/admin";

async fn secret(who: Principal) -> Result<&'static str, Error> {
    wait(1.0).await;
    who.require_scope("admin")?;
    wait(1.0).await;
    Ok("the secret")
}

fn status_of(tool: &str) -> Value {
    json!({"tool": tool, "idempotency_key": "k"})
}

fn assert_needs_admin(reply: &TestReply) {
    assert_eq!(reply.status(), 403, "{reply:?}");
    let challenge = reply.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains("admin"), "{challenge}");
}

#[tokio::test(start_paused = true)]
async fn a_replay_and_the_status_tool_take_a_scope_that_the_handler_required() {
    let router = McpRouter::new()
        .tool(Tool::new("secret", "", secret).idempotent())
        .tool(Tool::new("plain", "", async || "plain").idempotent())
        .tool(Tool::idempotency_status("status"));
    let mcp = in_memory().build(router).unwrap();
    let (admin, demoted) = (client_as(&mcp, ADMIN), client(&mcp));
    let key = json!({"idempotency_key": "k"});
    admin.call("secret", key.clone()).await;
    admin.call("plain", key.clone()).await;

    assert_needs_admin(&demoted.call("secret", key.clone()).await);
    assert_needs_admin(&demoted.call("status", status_of("secret")).await);
    assert!(demoted.call("plain", key.clone()).await.is_replay());
    assert!(admin.call("secret", key).await.is_replay());
    let status = admin.call("status", status_of("secret")).await;
    assert_eq!(status.structured()["status"], "done");
}

#[tokio::test(start_paused = true)]
async fn a_rest_replay_takes_a_scope_that_the_handler_required() {
    let mcp = in_memory().build(McpRouter::new()).unwrap();
    let app = Router::new()
        .route("/", post(secret).layer(mcp.idempotency_layer()))
        .route_layer(mcp.bearer_layer());
    for (token, status) in [(ADMIN, 200), (OWNER, 403), (ADMIN, 200)] {
        let reply = idempotent_routes::post(&app, token, "/", Some("k"), "").await;
        assert_eq!(reply.0, status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_takes_a_scope_that_its_handler_required() {
    let tool = Tool::new("secret", "", secret).task(TaskSupport::Required);
    let mcp = in_memory().build(McpRouter::new().tool(tool.idempotent()));
    let mcp = mcp.unwrap();
    let (admin, demoted) = (
        client_as(&mcp, ADMIN).with_tasks(),
        client(&mcp).with_tasks(),
    );
    let key = json!({"idempotency_key": "k"});
    let id = task_id(&admin.call("secret", key.clone()).await);
    let filter = json!({"notifications": {"taskIds": [id]}});
    let mut early = demoted.open("subscriptions/listen", filter).await;
    assert_eq!(drain(&mut early).await[1]["params"]["status"], "working");
    wait(5.0).await;

    assert_needs_admin(&demoted.request("tasks/get", json!({"taskId": id})).await);
    assert_needs_admin(&demoted.call("secret", key).await);
    assert_eq!(drain(&mut early).await, [] as [Value; 0]);
    assert_eq!(get_task(&admin, &id).await["status"], "completed");
}

#[tokio::test(start_paused = true)]
async fn a_task_follows_its_tools_access_as_it_is_now() {
    let tool = || Tool::new("job", "", async || wait(60.0).await).task(TaskSupport::Required);
    let mcp = in_memory().build(McpRouter::new().tool(tool())).unwrap();
    let client = client(&mcp).with_tasks();
    let task = json!({"taskId": task_id(&client.call("job", json!({})).await)});
    let replace = |tool: Tool| {
        mcp.catalogue().remove_tool("job");
        mcp.catalogue().add(McpRouter::new().tool(tool)).unwrap();
    };

    replace(tool().scope("admin"));
    assert_needs_admin(&client.request("tasks/get", task.clone()).await);
    replace(tool().visible_if(|who| who.has_scope("admin")));
    let hidden = client.request("tasks/get", task.clone()).await;
    assert_eq!(hidden.error()["code"], -32602);

    client.request("tasks/cancel", task.clone()).await.result();
    replace(tool());
    let cancelled = client.request("tasks/get", task).await;
    assert_eq!(cancelled.result()["status"], "cancelled");
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Which {
    account: String,
}

#[tokio::test(start_paused = true)]
async fn the_status_tool_passes_the_layers_of_the_tool_with_its_arguments() {
    let by_account = async |operation: Operation, next: Next| {
        let holds = |scope| operation.principal().unwrap().has_scope(scope);
        if operation.name() == Some("pay") {
            if holds("answered") {
                return Ok(ToolResult::error("not you").into());
            }
            if !holds(operation.arguments()["account"].as_str().unwrap()) {
                return Err(Error::invalid("not your account"));
            }
        }
        next.run(operation).await
    };
    let redact = async |operation: Operation, next: Next| {
        next.run(operation).await?;
        Ok::<_, Error>(ToolResult::text("redacted").into())
    };
    let pay = async |Json(which): Json<Which>| which.account;
    let router = McpRouter::new()
        .tool(
            Tool::new("pay", "", pay)
                .idempotent()
                .layer(from_fn(redact)),
        )
        .tool(Tool::idempotency_status("status"))
        .layer(from_fn(by_account))
        .layer(ConcurrencyLimitLayer::new(1));
    let mcp = in_memory().build(router).unwrap();
    let holder = client_as(&mcp, "u1/acme/a1");
    holder
        .call("pay", json!({"account": "a1", "idempotency_key": "k"}))
        .await;

    let allowed = holder.call("status", status_of("pay")).await;
    assert_eq!(
        allowed.structured()["result"]["content"][0]["text"],
        "redacted"
    );
    for (token, refusal) in [
        (OWNER, "not your account"),
        ("u1/acme/answered", "withheld"),
    ] {
        let refused = client_as(&mcp, token)
            .call("status", status_of("pay"))
            .await;
        assert!(refused.tool_error().contains(refusal), "{refused:?}");
    }
}
