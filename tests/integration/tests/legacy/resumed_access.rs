//! Resuming a stream takes the access that its requests took.

use mcp_axum::{Error, McpRouter, Principal, Progress, Tool};
use serde_json::json;

use crate::support::*;

async fn report(progress: Progress) -> &'static str {
    progress.report(1.0, None).await;
    wait(2).await;
    "secret"
}

async fn ask_late(who: Principal, progress: Progress) -> Result<&'static str, Error> {
    report(progress).await;
    who.require_scope("admin")?;
    Ok("secret")
}

fn pair() -> (Server, Server) {
    let (a, b) = Server::pair();
    for server in [&a, &b] {
        let tool = |name| Tool::new(name, "Reports.", report).read_only();
        let tools = McpRouter::new()
            .tool(tool("scoped").scope("admin"))
            .tool(tool("hidden").visible_if(|who| who.has_scope("admin")))
            .tool(tool("open"))
            .tool(Tool::new("late", "Asks late.", ask_late).read_only());
        server.mcp.catalogue().add(tools).unwrap();
    }
    (a, b)
}

#[tokio::test(start_paused = true)]
async fn a_token_that_could_not_make_the_call_cannot_resume_it() {
    let (a, b) = pair();
    for revision in [NOVEMBER, JUNE, MARCH] {
        let session = a.session(revision).await;
        for (tool, status) in [("scoped", 403), ("late", 403), ("hidden", 400)] {
            let mut reply = session
                .named("alice+admin+other")
                .post(call(1, tool, json!({})))
                .await;
            reply.next().await;
            wait(3).await;
            let refused = session.to(&b).resume(&reply.last_id).await;
            assert_eq!(refused.status, status, "{tool}");
            let mut resumed = session
                .named("alice+admin")
                .to(&b)
                .resume(&reply.last_id)
                .await;
            assert_eq!(text(&resumed.last().await), "secret", "{tool}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_scope_that_is_required_while_the_stream_is_read_ends_it() {
    let session = pair().0.session(JUNE).await;
    let mut reply = session
        .named("alice+admin")
        .post(call(1, "late", json!({})))
        .await;
    reply.next().await;
    let mut resumed = session.resume(&reply.last_id).await;
    assert_eq!(resumed.status, 200);
    assert!(resumed.rest().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_batch_takes_the_access_of_each_entry_and_an_open_tool_takes_none() {
    let session = pair().0.session(MARCH).await;
    let wide = session.named("alice+admin");
    let mut batch = wide
        .post(json!([
            call(1, "open", json!({})),
            call(2, "admin", json!({}))
        ]))
        .await;
    batch.next().await;
    let mut alone = wide.post(call(3, "open", json!({}))).await;
    alone.next().await;
    wait(3).await;
    assert_eq!(session.resume(&batch.last_id).await.status, 403);
    assert_eq!(
        text(&session.resume(&alone.last_id).await.last().await),
        "secret"
    );
}
