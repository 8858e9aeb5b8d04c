//! A hand-off is acknowledged only once it is stored.

use mcp_axum::store::MemoryStore;
use mcp_axum::task::{HandedOff, Task};
use mcp_axum::{Cancellation, Limits, McpRouter, TaskSupport, Tool};
use serde_json::json;

use crate::support::*;

async fn slow_hand_off(task: Task) -> HandedOff {
    wait(2.0).await;
    task.hand_off()
}

#[tokio::test(start_paused = true)]
async fn it_survives_a_crash_right_after_the_reply_and_no_retry_is_told_earlier() {
    let store = MemoryStore::new();
    let [(a, link), (b, _)] = [(); 2].map(|()| {
        let tool = Tool::new("t", "", slow_hand_off)
            .task(TaskSupport::Required)
            .idempotent();
        let link = Connection::to(&store);
        (
            builder()
                .store(link.clone())
                .build(McpRouter::new().tool(tool))
                .unwrap(),
            link,
        )
    });
    let call = async |mcp| {
        client(mcp)
            .with_tasks()
            .call("t", json!({"idempotency_key": "k"}))
            .await
    };
    let early = async {
        wait(1.0).await;
        call(&b).await
    };
    let first = async {
        let reply = call(&a).await;
        link.cut();
        reply
    };
    let (first, early) = tokio::join!(first, early);
    assert!(early.tool_error().contains("still running"));
    wait(60.0).await;
    assert_eq!(task_id(&call(&b).await), task_id(&first));
    assert!(b.tasks().finish(&task_id(&first), "ready").await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn finishing_a_task_stops_its_handler_and_a_large_result_can_be_fetched() {
    let (tokens, mut received) = tokio::sync::mpsc::unbounded_channel();
    let endless = async move |cancellation: Cancellation| {
        tokens.send(cancellation).unwrap();
        std::future::pending::<()>().await
    };
    let tool = Tool::new("t", "", endless)
        .task(TaskSupport::Required)
        .result_size(100_000);
    let mcp = builder()
        .limits(Limits::default().result_size(1000))
        .build(McpRouter::new().tool(tool))
        .unwrap();
    let client = client(&mcp).with_tasks();
    let (id, text) = (
        task_id(&client.call("t", json!({})).await),
        "x".repeat(50_000),
    );
    let cancellation = received.recv().await.unwrap();
    assert!(mcp.tasks().finish(&id, text.clone()).await.unwrap());
    wait(1.0).await;
    assert!(cancellation.is_cancelled());
    assert_eq!(
        get_task(&client, &id).await["result"]["content"][0]["text"],
        text
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_type_that_hides_its_hand_off_fails_its_task() {
    use mcp_axum::{Error, IntoReply, ToolResult};

    struct Wrapped(HandedOff);

    impl IntoReply<ToolResult> for Wrapped {
        fn into_reply(self) -> Result<ToolResult, Error> {
            self.0.into_reply()
        }
    }

    let tool = Tool::new("job", "", async |task: Task| Wrapped(task.hand_off()));
    let router = McpRouter::new().tool(tool.task(TaskSupport::Required));
    let client = client(&builder().build(router).unwrap()).with_tasks();
    let id = task_id(&client.call("job", json!({})).await);
    wait(1.0).await;
    assert_eq!(get_task(&client, &id).await["status"], "failed");
}
