//! Tasks for clients that do not know the extension.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use crate::resuming::Site;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_call_waits_with_progress_wherever_the_task_runs() {
    let site = Site::default();
    let ((a, _), (_b, _)) = (site.instance(), site.instance());
    let drain = async {
        wait(2.5).await;
        a.shutdown().await;
    };
    let client = client(&a);
    let (reply, ()) = tokio::join!(client.call("steps", json!({"n": 5})), drain);
    assert_eq!(reply.text(), "u1  from 2");
    let progress = reply
        .notifications()
        .iter()
        .map(|note| note["params"]["progress"].as_u64().unwrap());
    assert_eq!(progress.take(4).collect::<Vec<_>>(), [1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn the_work_goes_on_when_the_call_breaks_off_and_its_key_attaches_again() {
    let site = Site::default();
    let ((a, _), (b, _)) = (site.instance(), site.instance());
    let arguments = json!({"n": 8, "idempotency_key": "k"});
    assert!(
        timeout(
            Duration::from_millis(2500),
            client(&a).call("keyed", arguments.clone())
        )
        .await
        .is_err()
    );
    let reply = client(&b).call("keyed", arguments).await;
    assert_eq!(
        (reply.text().as_str(), reply.is_replay()),
        ("u1  from 0", true)
    );
    assert!(!reply.notifications().is_empty());
    assert_eq!(site.taken(), Vec::from_iter(1..=8));
}

#[tokio::test(start_paused = true)]
async fn its_questions_come_as_rounds_of_the_call() {
    let mcp = Site::default().instance().0;
    let yes = || json!({"ok": true});
    let client = client(&mcp).accept("first", yes()).accept("second", yes());
    assert_eq!(client.call("asks", json!({})).await.text(), "Done.");
    assert_eq!(
        mcp.tasks()
            .list(&Default::default())
            .await
            .unwrap()
            .tasks
            .len(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn tools_find_read_and_cancel_only_the_callers_own_tasks() {
    let site = Site::default();
    let mcp = site.instance().0;
    let client = client(&mcp);
    let cut_short = client.call("steps", json!({"n": 400})).await.tool_error();
    let listed = client.call("status", json!({})).await;
    let id = listed.structured()["tasks"][0]["taskId"].as_str().unwrap();
    assert!(cut_short.contains(id), "{cut_short}");
    let named = json!({"task_id": id});
    for stranger in STRANGERS.map(|token| client_as(&mcp, token)) {
        assert_eq!(
            stranger.call("status", json!({})).await.structured()["tasks"],
            json!([])
        );
        for tool in ["status", "cancel"] {
            assert_eq!(
                stranger.call(tool, named.clone()).await.tool_error(),
                "task not found"
            );
        }
    }
    wait(101.0).await;
    let done = client.call("status", named).await;
    assert_eq!(
        done.structured()["result"]["content"][0]["text"],
        "u1  from 0"
    );

    let id = task_id(
        &client
            .clone()
            .with_tasks()
            .call("steps", json!({"n": 9}))
            .await,
    );
    assert_eq!(
        client.call("cancel", json!({"task_id": id})).await.text(),
        "Cancelled."
    );
    wait(10.0).await;
    assert_eq!(site.taken().len(), 400);
}
