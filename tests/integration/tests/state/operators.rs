//! Listing and stopping work, and revoking a principal.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::store::MemoryStore;
use mcp_axum::task::{Task, TaskFilter, TaskStatus};
use mcp_axum::{Mcp, McpRouter, Principal, TaskSupport, Tool};
use serde_json::json;

use crate::support::*;

fn router() -> McpRouter {
    let endless = Tool::new("endless", "", std::future::pending::<()>);
    let quick = Tool::new("quick", "", async || "ok");
    McpRouter::new()
        .tool(endless.task(TaskSupport::Required))
        .tool(quick.task(TaskSupport::Required))
}

fn member(subject: &str) -> Principal {
    Principal::builder("tests", subject).tenant("acme").build()
}

#[tokio::test(start_paused = true)]
async fn tasks_are_listed_in_pages_by_any_filter() {
    let mcp = in_memory().build(router()).unwrap();
    for token in [OWNER, STRANGERS[0], STRANGERS[1]] {
        for tool in ["quick", "endless", "quick"] {
            client_as(&mcp, token)
                .with_tasks()
                .call(tool, json!({}))
                .await
                .result();
        }
    }
    wait(1.0).await;
    let (tasks, all) = (mcp.tasks(), || TaskFilter::default().limit(2));
    let count = async |mut filter: TaskFilter| {
        let mut ids = BTreeSet::new();
        loop {
            let page = tasks.list(&filter).await.unwrap();
            assert!(
                page.tasks.len() <= 2
                    && page
                        .tasks
                        .iter()
                        .all(|task| ids.insert(task.task_id.clone()))
            );
            let Some(cursor) = page.next_cursor else {
                return ids.len();
            };
            filter = filter.after(cursor);
        }
    };
    assert_eq!(count(all()).await, 9);
    assert_eq!(count(all().tenant("acme")).await, 6);
    assert_eq!(count(all().tenant("acme").tool("quick")).await, 4);
    assert_eq!(count(all().tool("endless")).await, 3);
    assert_eq!(
        count(all().principal(&member("u2")).status(TaskStatus::Completed)).await,
        2
    );
    assert_eq!(
        count(all().principal(&member("u2")).tenant("globex")).await,
        0
    );
    assert!(tasks.list(&all().after("x:")).await.is_err());

    let working = all().tenant("globex").status(TaskStatus::Working);
    let task = &tasks.list(&working).await.unwrap().tasks[0];
    assert_eq!(
        (task.subject.as_deref(), task.tool.as_deref()),
        (Some("u1"), Some("endless"))
    );
    assert!(
        tasks.cancel(&task.task_id).await.unwrap() && !tasks.cancel(&task.task_id).await.unwrap()
    );
    assert_eq!(
        (
            count(working).await,
            count(all().status(TaskStatus::Cancelled)).await
        ),
        (0, 1)
    );
    let done = &tasks.list(&all().tool("quick")).await.unwrap().tasks[0];
    let result = tasks
        .get(&done.task_id)
        .await
        .unwrap()
        .unwrap()
        .result
        .unwrap();
    assert_eq!(result["content"][0]["text"], "ok");
}

/// A token is `subject/second of issue`.
struct Dated;

impl Verifier for Dated {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        let (subject, issued) = token.split_once('/').unwrap();
        let claims = [("iat".to_owned(), issued.parse().unwrap())]
            .into_iter()
            .collect();
        Ok(Principal::builder("tests", subject)
            .tenant("acme")
            .claims(claims)
            .build())
    }
}

#[tokio::test(start_paused = true)]
async fn a_revocation_reaches_every_instance_even_one_that_starts_later() {
    let store = MemoryStore::new();
    let instance = |link: &Connection| {
        Mcp::builder("state", "1")
            .auth(Dated)
            .sealing_key([7; 32])
            .revocable()
            .store(link.clone())
            .build(router())
            .unwrap()
    };
    let link = Connection::to(&store);
    let (a, b) = (instance(&Connection::to(&store)), instance(&link));
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let as_of = |mcp: &Mcp, subject: &str, issued: u64| {
        client_as(mcp, &format!("{subject}/{issued}")).with_tasks()
    };
    let listen = async |subject| {
        let wanted = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = as_of(&b, subject, now)
            .open("subscriptions/listen", wanted)
            .await;
        stream.next().await.unwrap();
        (
            stream,
            task_id(&as_of(&b, subject, now).call("endless", json!({})).await),
        )
    };
    let ((mut revoked, ended), (mut other, running)) = (listen("u1").await, listen("u2").await);

    // It misses the word on the bus.
    link.cut();
    a.revoke(&member("u1")).await.unwrap();
    link.restore();
    wait(3.5).await;
    assert!(
        drain(&mut revoked).await.last().unwrap()["error"]["message"]
            .as_str()
            .unwrap()
            .contains("revoked")
    );
    assert!(
        drain(&mut other)
            .await
            .iter()
            .all(|message| message.get("error").is_none())
    );
    for mcp in [a, b.clone(), instance(&link)] {
        assert_eq!(
            as_of(&mcp, "u1", now)
                .request("tools/list", json!({}))
                .await
                .status(),
            401
        );
        assert_eq!(
            get_task(&as_of(&mcp, "u1", now + 600), &ended).await["status"],
            "cancelled"
        );
        assert_eq!(
            get_task(&as_of(&mcp, "u2", now), &running).await["status"],
            "working"
        );
    }
    assert!(
        in_memory()
            .build(router())
            .unwrap()
            .revoke(&member("u1"))
            .await
            .is_err()
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_let_in_before_a_revocation_starts_no_task_after_it() {
    let late = async |task: Task| {
        wait(3.0).await;
        task.start().await;
        std::future::pending::<()>().await
    };
    let tool = Tool::new("late", "", late).task(TaskSupport::Required);
    let router = McpRouter::new().tool(tool.task_starts_in_handler());
    let mcp = Mcp::builder("state", "1")
        .auth(Dated)
        .store(MemoryStore::new())
        .revocable()
        .build(router)
        .unwrap();
    let client = client_as(&mcp, "u1/1")
        .with_tasks()
        .header("accept", "application/json");
    let (reply, ()) = tokio::join!(client.call("late", json!({})), async {
        wait(0.5).await;
        mcp.revoke(&member("u1")).await.unwrap();
    });
    assert!(
        reply.error()["message"]
            .as_str()
            .unwrap()
            .contains("revoked")
    );
    wait(1.0).await;
    let working = TaskFilter::default().status(TaskStatus::Working);
    assert!(mcp.tasks().list(&working).await.unwrap().tasks.is_empty());
}

#[tokio::test(start_paused = true)]
async fn revoking_under_an_issuer_that_the_endpoint_does_not_know_is_an_error() {
    let of = |issuer: &str| Principal::builder(issuer, "u1").build();
    let dev = mcp_axum_oauth::DevIssuer::new("http://localhost/mcp").unwrap();
    let mcp = Mcp::builder("state", "1")
        .auth(dev.oauth())
        .store(MemoryStore::new())
        .revocable();
    let mcp = mcp.build(McpRouter::new()).unwrap();
    mcp.revoke(&of("https://dev-issuer.invalid")).await.unwrap();
    let error = mcp.revoke(&of("https://dev-issuer.invalid/")).await;
    assert!(format!("{error:?}").contains("does not know the issuer"));

    // A login declares no issuer, so the instances go by the callers that any of them has had.
    let store = MemoryStore::new();
    let instance = || {
        let builder = builder().login(async || Principal::builder("keys", "u2").build());
        let builder = builder.revocable().store(Connection::to(&store));
        builder.build(McpRouter::new()).unwrap()
    };
    let client = mcp_axum::testing::TestClient::new(&instance());
    client.request("tools/list", json!({})).await.result();
    wait(0.1).await;
    instance().revoke(&of("keys")).await.unwrap();
    assert!(instance().revoke(&of("key")).await.is_err());
}
