//! Tasks that outlive their instance.

use std::sync::{Arc, Mutex};

use axum::{Extension, Json};
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::task::Checkpoint;
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Input, Limits, Mcp, McpRouter, Principal, Progress, Tool};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

/// Instances on one store, and each step that any of them has taken.
#[derive(Default)]
pub(crate) struct Site {
    pub(crate) store: MemoryStore,
    taken: Arc<Mutex<Vec<u64>>>,
    runs: Counter,
}

impl Site {
    pub(crate) fn instance(&self) -> (Mcp, Connection) {
        let (taken, runs) = (self.taken.clone(), self.runs.clone());
        let steps = async move |mut done: Checkpoint<u64>,
                                who: Principal,
                                progress: Progress,
                                Json(input): Json<Value>| {
            let start = done.last().copied().unwrap_or(0);
            for step in start + 1..=input["n"].as_u64().unwrap() {
                wait(1.0).await;
                done.save(step).await?;
                taken.lock().unwrap().push(step);
                progress.report(step as f64, None).await;
            }
            Ok::<_, Error>(format!(
                "{} {} from {start}",
                who.subject(),
                who.scopes().collect::<String>()
            ))
        };
        let fails = async move |mut done: Checkpoint<u8>, Json(input): Json<Value>| {
            done.save(1).await?;
            match (runs.add() as u64, input["times"].as_u64()) {
                (_, None) => Err(Error::invalid("no")),
                (run, Some(times)) if run <= times => Err(Error::internal("broken")),
                (run, _) => Ok(format!("run {run}")),
            }
        };
        let asks = async |input: Input| {
            input.confirm("first", "One?").await?;
            input.confirm("second", "Two?").await
        };
        let router = McpRouter::new()
            .tool(Tool::new("steps", "", steps.clone()).resumable())
            .tool(Tool::new("keyed", "", steps).resumable().idempotent())
            .tool(Tool::new("fails", "", fails).resumable())
            .tool(Tool::new("asks", "", asks).resumable())
            .tool(Tool::idempotency_status("key_status"))
            .tool(Tool::task_status("status"))
            .tool(Tool::task_cancel("cancel"));
        let link = Connection::to(&self.store);
        let builder = builder()
            .store(link.clone())
            .limits(Limits::default().task_attempts(4));
        (builder.build(router).unwrap(), link)
    }

    pub(crate) fn taken(&self) -> Vec<u64> {
        self.taken.lock().unwrap().clone()
    }

    async fn job_records(&self) -> u64 {
        self.store.count("job").await.unwrap() + self.store.count("lease:job").await.unwrap()
    }
}

fn tasks(mcp: &Mcp) -> TestClient {
    client_as(mcp, "u1/acme/read").with_tasks()
}

async fn text(mcp: &Mcp, id: &str) -> Value {
    get_task(&tasks(mcp), id).await["result"]["content"][0]["text"].clone()
}

#[tokio::test(start_paused = true)]
async fn another_instance_goes_on_and_the_first_can_neither_write_nor_finish() {
    let site = Site::default();
    let ((a, link), (b, _)) = (site.instance(), site.instance());
    let id = task_id(&tasks(&a).call("steps", json!({"n": 10})).await);
    wait(3.5).await;
    link.cut();
    wait(18.0).await;
    assert!(site.taken().len() > 3);
    assert_eq!(get_task(&tasks(&b), &id).await["status"], "working");
    link.restore();
    wait(10.0).await;
    assert_eq!(site.taken(), Vec::from_iter(1..=10));
    assert_eq!(text(&b, &id).await, "u1 read from 3");
    assert_eq!(site.job_records().await, 0);
}

#[tokio::test(start_paused = true)]
async fn drains_pass_work_on_at_once_and_use_up_no_attempts() {
    let site = Site::default();
    let mut mcp = site.instance().0;
    let id = task_id(&tasks(&mcp).call("steps", json!({"n": 1})).await);
    for _ in 0..10 {
        let (next, started) = (site.instance().0, Instant::now());
        wait(0.25).await;
        std::mem::replace(&mut mcp, next).shutdown().await;
        assert!(started.elapsed().as_secs_f64() < 0.5);
    }
    wait(1.5).await;
    assert_eq!(text(&mcp, &id).await, "u1 read from 0");
    assert_eq!(site.taken(), [1]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_pauses_it() {
    let site = Site::default();
    let ((a, one), (b, other)) = (site.instance(), site.instance());
    let id = task_id(&tasks(&a).call("steps", json!({"n": 20})).await);
    wait(2.5).await;
    one.cut();
    other.cut();
    wait(120.0).await;
    one.restore();
    other.restore();
    wait(25.0).await;
    assert_eq!(text(&b, &id).await, "u1 read from 0");
    assert_eq!(site.taken(), Vec::from_iter(1..=20));
}

#[tokio::test(start_paused = true)]
async fn only_a_fault_of_the_server_is_tried_again_and_only_so_often() {
    for (times, runs, status) in [
        (json!(null), 1, "completed"),
        (json!(3), 4, "completed"),
        (json!(99), 4, "failed"),
    ] {
        let site = Site::default();
        let mcp = site.instance().0;
        let id = task_id(&tasks(&mcp).call("fails", json!({"times": times})).await);
        wait(0.4).await;
        assert_eq!(site.runs.get(), runs.min(2));
        wait(60.0).await;
        assert_eq!(
            (
                site.runs.get(),
                &get_task(&tasks(&mcp), &id).await["status"]
            ),
            (runs, &json!(status))
        );
        assert_eq!(site.job_records().await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_while_it_waits_to_retry_uses_no_attempt() {
    let site = Site::default();
    let (a, link) = site.instance();
    let id = task_id(&tasks(&a).call("fails", json!({"times": 99})).await);
    wait(0.4).await;
    assert_eq!(site.runs.get(), 2);
    link.cut();
    let b = site.instance().0;
    wait(60.0).await;
    let error = &get_task(&tasks(&b), &id).await["error"];
    assert_eq!(site.runs.get(), 4);
    assert_eq!(error["data"]["limit"], "task_attempts");
    assert_eq!(
        error["message"],
        "passed the task_attempts limit of 4 runs in a row; the last ended with: internal error"
    );
}

#[tokio::test(start_paused = true)]
async fn answers_and_open_questions_carry_over() {
    let site = Site::default();
    let ((a, link), (b, _)) = (site.instance(), site.instance());
    let id = task_id(&tasks(&a).call("asks", json!({})).await);
    let answer = async |key: &str| {
        wait(1.0).await;
        let open = get_task(&tasks(&b), &id).await["inputRequests"].clone();
        assert_eq!(Vec::from_iter(open.as_object().unwrap().keys()), [key]);
        let answers = json!({key: accepted(json!({"ok": true}))});
        tasks(&b)
            .request(
                "tasks/update",
                json!({"taskId": id, "inputResponses": answers}),
            )
            .await;
        wait(1.0).await;
    };
    answer("first").await;
    link.cut();
    wait(20.0).await;
    answer("second").await;
    assert_eq!(text(&b, &id).await, "Done.");
}

#[tokio::test(start_paused = true)]
async fn one_that_is_cancelled_while_nobody_runs_it_stays_so() {
    let site = Site::default();
    let ((a, link), (b, _)) = (site.instance(), site.instance());
    let id = task_id(&tasks(&a).call("steps", json!({"n": 10})).await);
    wait(1.5).await;
    link.cut();
    tasks(&b)
        .request("tasks/cancel", json!({"taskId": id}))
        .await;
    wait(30.0).await;
    assert_eq!(get_task(&tasks(&b), &id).await["status"], "cancelled");
    assert_eq!((site.taken(), site.job_records().await), (vec![1], 0));
}

#[tokio::test(start_paused = true)]
async fn its_key_is_running_through_a_crash_and_then_holds_the_result() {
    let site = Site::default();
    let ((a, link), (b, _)) = (site.instance(), site.instance());
    let arguments = json!({"n": 5, "idempotency_key": "k"});
    let first = tasks(&a);
    let created =
        futures_util::future::join_all((0..4).map(|_| first.call("keyed", arguments.clone())))
            .await;
    let id = task_id(&created[0]);
    assert!(created.iter().all(|reply| task_id(reply) == id));
    wait(1.5).await;
    link.cut();
    let status = async || {
        let reply = tasks(&b)
            .call(
                "key_status",
                json!({"tool": "keyed", "idempotency_key": "k"}),
            )
            .await;
        reply.structured()["status"].clone()
    };
    wait(15.0).await;
    assert_eq!(status().await, "running");
    assert_eq!(
        task_id(&tasks(&b).call("keyed", arguments.clone()).await),
        id
    );
    wait(3.0 * 3600.0).await;
    assert_eq!(status().await, "done");
    assert_eq!(
        tasks(&b).call("keyed", arguments).await.text(),
        "u1 read from 1"
    );
    assert_eq!(site.taken(), Vec::from_iter(1..=5));
}

#[tokio::test(start_paused = true)]
async fn no_token_is_stored() {
    let site = Site::default();
    let mcp = site.instance().0;
    tasks(&mcp)
        .header("cookie", "hunter2")
        .call("steps", json!({"n": 5}))
        .await
        .result();
    let keys = site.store.keys("", "", 100).await.unwrap();
    assert!(keys.iter().any(|key| key.starts_with("job:")));
    for key in keys {
        let value = site.store.get(&key).await.unwrap().unwrap().value;
        let value = String::from_utf8_lossy(&value);
        assert!(
            !value.contains("u1/acme") && !value.contains("hunter2"),
            "{value}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_later_run_would_lack_fails_before_any_task() {
    let build = |tool: Tool| in_memory().build(McpRouter::new().tool(tool.resumable()));
    let error = build(Tool::new("t", "", async |_: http::HeaderMap| ())).unwrap_err();
    assert!(error.to_string().contains("`HeaderMap`"), "{error}");
    let mcp = build(Tool::new("t", "", async |_: Extension<u8>| ())).unwrap();
    let reply = tasks(&mcp).extension(7_u8).call("t", json!({})).await;
    assert_eq!(reply.error()["message"], "internal error");
    assert_eq!(
        mcp.tasks()
            .list(&Default::default())
            .await
            .unwrap()
            .tasks
            .len(),
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_layer_sees_the_first_runs_headers_and_its_outage_fails_no_later_run() {
    let (runs, passes) = (Counter::default(), Counter::default());
    let handler = async move || match runs.add() {
        1 => Err(Error::internal("broken")),
        _ => Ok("done"),
    };
    let layer = from_fn(move |operation: Operation, next: Next| {
        let is_barred = operation.headers().contains_key("x-barred");
        let is_down = !is_barred && passes.add() == 2;
        async move {
            match (is_barred, is_down) {
                (true, _) => Err(Error::invalid("barred")),
                (_, true) => Err(Error::internal("its database is down")),
                _ => next.run(operation).await,
            }
        }
    });
    let tool = Tool::new("t", "", handler).resumable().layer(layer);
    let mcp = in_memory().build(McpRouter::new().tool(tool)).unwrap();
    let barred = client(&mcp)
        .header("x-barred", "1")
        .call("t", json!({}))
        .await;
    assert_eq!(barred.tool_error(), "barred");
    assert_eq!(client(&mcp).call("t", json!({})).await.text(), "done");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_only_finishes_a_stored_result_waits_out_no_back_off() {
    let (store, runs) = (MemoryStore::new(), Counter::default());
    let instance = |layer_time: f64| {
        let runs = runs.clone();
        let handler = async move || match runs.add() {
            ..6 => Err(Error::internal("broken")),
            _ => Ok("done"),
        };
        let layer = from_fn(move |operation: Operation, next: Next| async move {
            let outcome = next.run(operation).await?;
            wait(layer_time).await;
            Ok(outcome)
        });
        let router = McpRouter::new().tool(Tool::new("t", "", handler).resumable().layer(layer));
        builder()
            .store(Connection::to(&store))
            .build(router)
            .unwrap()
    };
    let a = instance(600.0);
    let id = task_id(&tasks(&a).call("t", json!({})).await);
    wait(60.0).await;
    let b = instance(0.0);
    a.shutdown().await;
    wait(2.0).await;
    assert_eq!((text(&b, &id).await, runs.get()), (json!("done"), 6));
}
