use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use mcp_axum::store::MemoryStore;
use mcp_axum::task::Task;
use mcp_axum::testing::TestClient;
use mcp_axum::{
    Cancellation, Error, Limits, Mcp, McpBuilder, McpRouter, Progress, TaskSupport, Tool,
};
use serde_json::{Value, json};

use crate::support::{
    Connection, Counter, STRANGERS, builder, client, client_as, drain, get_task, task_id, wait,
};

async fn work(
    State(cancelled): State<Counter>,
    progress: Progress,
    cancellation: Cancellation,
    Json(arguments): Json<Value>,
) -> Result<String, Error> {
    tokio::spawn(async move {
        cancellation.cancelled().await;
        cancelled.add();
    });
    progress.report_with(1.0, None, "Under way").await;
    wait(arguments["seconds"].as_f64().unwrap_or_default()).await;
    match arguments["then"].as_str() {
        Some("refuse") => Err(Error::invalid("refused")),
        Some("panic") => panic!("secret"),
        Some("overflow") => Ok("x".repeat(2000)),
        _ => Ok("worked".to_owned()),
    }
}

fn instance_of(builder: McpBuilder, cancelled: &Counter) -> Mcp {
    let queued =
        || Tool::new("queued", "", async |task: Task| task.hand_off()).task(TaskSupport::Required);
    let router = McpRouter::new()
        .tool(
            Tool::new("work", "", work)
                .task(TaskSupport::Optional)
                .result_size(1000),
        )
        .tool(
            Tool::new("guarded", "", work)
                .task(TaskSupport::Required)
                .scope("admin"),
        )
        .tool(queued())
        .nest(
            "brief",
            McpRouter::new().tool(queued().task_time(Duration::from_millis(1))),
        );
    builder
        .build(router.any_signed_in_caller().with_state(cancelled.clone()))
        .unwrap()
}

fn instance(store: Connection) -> Mcp {
    instance_of(builder().store(store), &Counter::default())
}

fn tasker(mcp: &Mcp) -> TestClient {
    client(mcp).with_tasks()
}

#[tokio::test(start_paused = true)]
async fn a_task_runs_past_the_call_time_and_any_instance_reports_it() {
    let store = MemoryStore::new();
    let (one, other) = (
        tasker(&instance(Connection::to(&store))),
        tasker(&instance(Connection::to(&store))),
    );
    let created = one.call("work", json!({"seconds": 1000})).await;
    let id = task_id(&created);
    assert_eq!(
        (&created.result()["ttlMs"], created.notifications().len()),
        (&json!(7_200_000), 0)
    );
    assert_eq!(get_task(&other, &id).await["status"], "working");
    wait(999.0).await;
    assert_eq!(get_task(&other, &id).await["statusMessage"], "Under way");
    wait(2.0).await;
    let task = get_task(&other, &id).await;
    assert_eq!(
        (&task["status"], &task["result"]["content"][0]["text"]),
        (&json!("completed"), &json!("worked"))
    );

    other
        .request("tasks/cancel", json!({"taskId": id}))
        .await
        .result();
    assert_eq!(get_task(&other, &id).await, task);
    wait(7200.0).await;
    assert_eq!(
        other
            .request("tasks/get", json!({"taskId": id}))
            .await
            .error()["code"],
        -32602
    );
}

#[tokio::test]
async fn a_client_without_the_extension_gets_a_call_or_an_error() {
    let client = client(&instance(Connection::to(&MemoryStore::new())));
    assert_eq!(client.call("work", json!({})).await.text(), "worked");
    for reply in [
        client.call("queued", json!({})).await,
        client.request("tasks/get", json!({"taskId": "1"})).await,
        client
            .request(
                "subscriptions/listen",
                json!({"notifications": {"taskIds": ["1"]}}),
            )
            .await,
    ] {
        assert_eq!(
            (reply.status(), &reply.error()["code"]),
            (StatusCode::BAD_REQUEST, &json!(-32021))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn each_way_to_end_has_its_status() {
    let client = tasker(&instance(Connection::to(&MemoryStore::new())));
    for (arguments, status, text) in [
        (json!({"then": "refuse"}), "completed", r#""isError":true"#),
        (json!({"then": "panic"}), "failed", "-32603"),
        (json!({"then": "overflow"}), "failed", "result_size"),
        (json!({"seconds": 3601}), "failed", "task_time"),
    ] {
        let id = task_id(&client.call("work", arguments).await);
        wait(3602.0).await;
        let task = get_task(&client, &id).await;
        assert_eq!(task["status"], status);
        assert!(
            task.to_string().contains(text) && !task.to_string().contains("secret"),
            "{task}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_on_another_instance_stops_the_handler() {
    let (store, cancelled) = (MemoryStore::new(), Counter::default());
    let (one, other) = (
        tasker(&instance_of(
            builder().store(Connection::to(&store)),
            &cancelled,
        )),
        tasker(&instance(Connection::to(&store))),
    );
    let id = task_id(&one.call("work", json!({"seconds": 100})).await);
    wait(1.0).await;
    assert_eq!(cancelled.get(), 0);
    other
        .request("tasks/cancel", json!({"taskId": id}))
        .await
        .result();
    wait(0.1).await;
    assert_eq!(cancelled.get(), 1);
    wait(200.0).await;
    assert_eq!(get_task(&one, &id).await["status"], "cancelled");
}

#[tokio::test(start_paused = true)]
async fn to_anyone_else_a_task_does_not_exist() {
    let mcp = instance(Connection::to(&MemoryStore::new()));
    let admin = client_as(&mcp, "u1/acme/admin").with_tasks();
    let id = task_id(&admin.call("guarded", json!({"seconds": 100})).await);
    let absent = admin
        .request("tasks/get", json!({"taskId": format!("{}é", &id[..32])}))
        .await;
    for stranger in STRANGERS.map(|token| client_as(&mcp, &format!("{token}/admin")).with_tasks()) {
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            assert_eq!(
                stranger
                    .request(method, json!({"taskId": id, "inputResponses": {}}))
                    .await
                    .message(),
                absent.message()
            );
        }
        let mut stream = stranger
            .open(
                "subscriptions/listen",
                json!({"notifications": {"taskIds": [id]}}),
            )
            .await;
        let messages = drain(&mut stream).await;
        assert_eq!(
            (
                messages.len(),
                &messages[0]["params"]["notifications"]["taskIds"]
            ),
            // The acknowledgement of nothing, and the end.
            (2, &json!([]))
        );
    }
    assert_eq!(
        tasker(&mcp)
            .request("tasks/get", json!({"taskId": id}))
            .await
            .status(),
        StatusCode::FORBIDDEN
    );
    assert_eq!(get_task(&admin, &id).await["status"], "working");
}

#[tokio::test(start_paused = true)]
async fn the_task_of_a_dead_instance_fails_within_fifteen_seconds_and_stays_failed() {
    let store = MemoryStore::new();
    let connection = Connection::to(&store);
    let other = tasker(&instance(Connection::to(&store)));
    let id = task_id(
        &tasker(&instance(connection.clone()))
            .call("work", json!({"seconds": 70}))
            .await,
    );
    wait(50.1).await;
    connection.cut();
    wait(15.0).await;
    let task = get_task(&other, &id).await;
    assert_eq!(task["status"], "failed");
    assert!(
        task["error"]["message"]
            .as_str()
            .unwrap()
            .contains("stopped before the task finished")
    );
    wait(10.0).await;
    connection.restore();
    wait(10.0).await;
    assert_eq!(get_task(&other, &id).await, task);
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_gets_each_state_even_when_the_instance_dies() {
    for (dies, last) in [(false, "completed"), (true, "failed")] {
        let store = MemoryStore::new();
        let connection = Connection::to(&store);
        let id = task_id(
            &tasker(&instance(connection.clone()))
                .call("work", json!({"seconds": 30}))
                .await,
        );
        wait(1.0).await;
        let mut stream = tasker(&instance(Connection::to(&store)))
            .open(
                "subscriptions/listen",
                json!({"notifications": {"taskIds": [id]}}),
            )
            .await;
        assert_eq!(
            stream.next().await.unwrap()["params"]["notifications"]["taskIds"],
            json!([id])
        );
        assert_eq!(stream.next().await.unwrap()["params"]["status"], "working");
        if dies {
            connection.cut();
        }
        let notice = stream.next().await.unwrap();
        assert_eq!(
            (&notice["method"], &notice["params"]["status"]),
            (&json!("notifications/tasks"), &json!(last))
        );
        assert_eq!(notice["params"].get("result").is_some(), !dies);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_drains_tasks_like_calls() {
    let store = MemoryStore::new();
    let (mcp, other) = (
        instance(Connection::to(&store)),
        tasker(&instance(Connection::to(&store))),
    );
    let quick = task_id(&tasker(&mcp).call("work", json!({"seconds": 9})).await);
    let slow = task_id(&tasker(&mcp).call("work", json!({"seconds": 100})).await);
    mcp.shutdown().await;
    assert_eq!(get_task(&other, &quick).await["status"], "completed");
    assert_eq!(
        get_task(&other, &slow).await["statusMessage"],
        "the server shut down before the work finished"
    );
}

#[tokio::test(start_paused = true)]
async fn running_and_stored_tasks_are_bounded_for_each_principal() {
    let mcp = instance_of(
        builder().limits(Limits::default().tasks_per_principal(1).stored_tasks(2)),
        &Counter::default(),
    );
    let start = async |client: TestClient| client.call("work", json!({"seconds": 5})).await;
    task_id(&start(tasker(&mcp)).await);
    assert_eq!(
        start(tasker(&mcp)).await.error()["data"]["limit"],
        "tasks_per_principal"
    );
    wait(6.0).await;
    task_id(&start(tasker(&mcp)).await);
    wait(6.0).await;
    let refused = start(tasker(&mcp)).await;
    assert_eq!(
        (refused.status(), &refused.error()["data"]["limit"]),
        (StatusCode::TOO_MANY_REQUESTS, &json!("stored_tasks"))
    );
    task_id(&start(client_as(&mcp, STRANGERS[0]).with_tasks()).await);
}

#[tokio::test(start_paused = true)]
async fn outside_work_ends_a_task_after_its_instance_has_gone() {
    let store = MemoryStore::new();
    let connection = Connection::to(&store);
    let (first, worker) = (
        tasker(&instance(connection.clone())),
        instance(Connection::to(&store)),
    );
    let (id, unwanted) = (
        task_id(&first.call("queued", json!({})).await),
        task_id(&first.call("queued", json!({})).await),
    );
    wait(1.0).await;
    connection.cut();
    wait(60.0).await;
    assert!(worker.tasks().report(&id, "Half way").await.unwrap());
    assert_eq!(
        get_task(&tasker(&worker), &id).await["statusMessage"],
        "Half way"
    );
    assert!(
        worker
            .tasks()
            .finish(&id, Json(json!({"rows": 3})))
            .await
            .unwrap()
    );
    assert!(!worker.tasks().finish(&id, "again").await.unwrap());
    assert_eq!(
        get_task(&tasker(&worker), &id).await["result"]["structuredContent"],
        json!({"rows": 3})
    );

    tasker(&worker)
        .request("tasks/cancel", json!({"taskId": unwanted}))
        .await
        .result();
    assert!(!worker.tasks().report(&unwanted, "Started").await.unwrap());
    assert!(
        !worker
            .tasks()
            .report("no such id", "Started")
            .await
            .unwrap()
    );
}

#[tokio::test(start_paused = true)]
async fn outside_work_that_never_answers_fails_at_the_task_time() {
    let client = tasker(&instance(Connection::to(&MemoryStore::new())));
    let id = task_id(&client.call("brief_queued", json!({})).await);
    wait(1.0).await;
    // The deadline is on the wall clock, which pausing does not move.
    std::thread::sleep(Duration::from_millis(5));
    assert_eq!(
        get_task(&client, &id).await["error"]["data"]["limit"],
        "task_time"
    );
}

#[tokio::test(start_paused = true)]
async fn an_instance_does_not_lose_its_own_tasks_to_an_outage() {
    let connection = Connection::to(&MemoryStore::new());
    let client = tasker(&instance(connection.clone()));
    let id = task_id(&client.call("work", json!({"seconds": 100})).await);
    connection.cut();
    wait(60.5).await;
    connection.restore();
    assert_eq!(get_task(&client, &id).await["status"], "working");
    wait(40.0).await;
    assert_eq!(get_task(&client, &id).await["status"], "completed");
}
