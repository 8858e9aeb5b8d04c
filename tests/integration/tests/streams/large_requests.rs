//! A caller pays for bytes, and a large request leaves its worker to small ones.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use axum::body::Body;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use mcp_axum::testing::TestClient;
use mcp_axum::{Limits, McpRouter, Tool};
use serde_json::json;

use crate::support::*;

/// Sends `call` padded to `size`, as it comes from a socket: in pieces, and with its length.
async fn upload(server: &Server, call: Call, size: usize) -> Reply {
    let mut body = call.text().into_bytes();
    body.resize(size, b' ');
    let rest = body.split_off(1);
    let body = Body::from_stream(stream::iter([body, rest]).map(Ok::<_, Infallible>));
    let call = call.header("content-length", &size.to_string());
    server.send(call.request_with(body)).await.finish().await
}

#[tokio::test(start_paused = true)]
async fn each_64_kib_of_a_body_a_result_or_a_stream_costs_a_token() {
    for large in [
        echo("a").meta("padding", "x".repeat(640 * KIB)),
        tool("work", json!({"result_bytes": 640 * KIB})),
        tool("work", json!({"logs": 10, "log_bytes": 64 * KIB})),
    ] {
        let server = Server::protected(Limits::default().call_burst(12));
        server.ask(large.by("ann")).await.assert_result();
        server.ask(echo("a").by("ann")).await.assert_result();
        server
            .ask(echo("a").by("ann"))
            .await
            .assert_limit(429, "call_rate");
        server.ask(echo("a").by("bob")).await.assert_result();
    }
}

#[tokio::test(start_paused = true)]
async fn large_bodies_take_turns_and_hold_nobody_else_up() {
    let server = Server::protected(Limits::default());
    let flood = join_all((0..128).map(|_| upload(&server, echo("a").by("ann"), MIB)));
    let others = async {
        tokio::time::sleep(secs(1)).await;
        [
            upload(&server, echo("a").by("bob"), MIB).await,
            server.ask(echo("a").by("ann")).await,
        ]
    };
    let (flood, others) = tokio::join!(flood, others);

    for reply in others {
        reply.assert_result();
        assert_eq!(reply.frames[0].0, secs(0));
    }
    let (served, refused): (Vec<_>, Vec<_>) = flood.iter().partition(|it| it.status == 200);
    assert_eq!(served.iter().filter(|it| it.ended_at() < 4).count(), 41);
    assert!(!refused.is_empty());
    for reply in refused {
        reply.assert_limit(429, "call_rate");
        assert!((5..=15).contains(&reply.ended_at()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_sends_one_large_body_after_another_is_slowed_and_never_refused() {
    let server = Server::protected(Limits::default());
    let echoing = tool("work", json!({"result_bytes": MIB - KIB})).by("ann");
    for _ in 0..40 {
        upload(&server, echoing.clone(), MIB).await.assert_result();
    }
}

#[tokio::test(start_paused = true)]
async fn the_bodies_of_running_calls_stay_in_their_principals_share() {
    let server = Server::protected(Limits::default().body_size(MIB).upload_budget(8 * MIB));
    let slow = |who| upload(&server, sleep(secs(3)).by(who), MIB);
    let replies = join_all(["ann", "ann", "ann"].map(slow)).await;
    assert_eq!([replies[0].status, replies[1].status], [200; 2]);
    replies[2].assert_limit(429, "upload_budget");

    let everyone = ["ann", "bob", "cy", "di", "ed"].repeat(2);
    let replies = join_all(everyone.into_iter().map(slow)).await;
    replies.iter().for_each(Reply::assert_result);
}

#[tokio::test(start_paused = true)]
async fn a_caller_who_ignores_its_429s_has_to_wait_for_them() {
    let notification = rpc("notifications/initialized", json!({})).without_id();
    for (call, prompt) in [
        (echo("a"), 201),
        (notification, 201),
        (echo("a").header("mcp-name", "other"), 201),
        (echo(&"x".repeat(9 * KIB)), 21),
        (echo(&"x".repeat(64 * KIB)), 4),
    ] {
        let server = Server::protected(Limits::default().call_burst(1));
        for who in ["ann", "bob"] {
            server.ask(echo("a").by(who)).await.assert_result();
        }
        let timed = async |call: Call| {
            let started = tokio::time::Instant::now();
            server.ask(call).await.assert_limit(429, "call_rate");
            started.elapsed()
        };
        for _ in 0..prompt {
            assert_eq!(timed(call.clone().by("ann")).await, secs(0));
        }
        assert_eq!(timed(call.clone().by("bob")).await, secs(0));
        assert!((millis(500)..=millis(1500)).contains(&timed(call.by("ann")).await));
    }
}

/// The predicate runs while a request is admitted, and stands for a check that takes long.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_small_call_is_served_while_the_only_worker_began_a_large_one() {
    let ((entered, mut has_entered), (release, released)) =
        (tokio::sync::mpsc::unbounded_channel(), mpsc::channel());
    let released = Arc::new(Mutex::new(released));
    let blocks = move |_: &_| {
        entered.send(()).unwrap();
        released.lock().unwrap().recv_timeout(secs(20)).is_ok()
    };
    let router = McpRouter::new()
        .tool(
            Tool::new("large", "", async || "large")
                .read_only()
                .visible_if(blocks),
        )
        .tool(Tool::new("small", "", async || "small").read_only());
    let mcp = builder().auth(Keys).build(router).unwrap();
    let call = |name: &'static str, padding| {
        let client = TestClient::new(&mcp).token("key-ann");
        let params = json!({"name": name, "_meta": {"padding": "0,".repeat(padding / 2)}});
        tokio::spawn(async move { client.request("tools/call", params).await })
    };

    let large = call("large", 64 * KIB);
    has_entered.recv().await;
    assert_eq!(call("small", 0).await.unwrap().text(), "small");
    release.send(()).unwrap();
    assert_eq!(large.await.unwrap().text(), "large");
}

/// A repair tries the handler's type on a name that the schema lacks, which here takes long.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_small_call_is_served_while_a_long_text_is_repaired() {
    static GATE: std::sync::Barrier = std::sync::Barrier::new(2);
    static IS_CLOSED: AtomicBool = AtomicBool::new(false);

    fn slowly<'de, D: serde::Deserializer<'de>>(text: D) -> Result<String, D::Error> {
        if IS_CLOSED.swap(false, Ordering::SeqCst) {
            GATE.wait();
            GATE.wait();
        }
        serde::Deserialize::deserialize(text)
    }

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Note {
        #[serde(alias = "body", deserialize_with = "slowly")]
        text: String,
    }

    let measure = async |axum::Json(note): axum::Json<Note>| note.text.len().to_string();
    let router = McpRouter::new().tool(Tool::new("measure", "", measure).read_only());
    let mcp = builder().auth(Keys).build(router).unwrap();
    let call = |arguments| {
        let client = TestClient::new(&mcp).token("key-ann");
        tokio::spawn(async move { client.call("measure", arguments).await.text() })
    };

    IS_CLOSED.store(true, Ordering::SeqCst);
    let large = call(json!({"body": "x".repeat(100_000)}));
    GATE.wait();
    let small = call(json!({"text": "x"}));
    // With the worker stuck no timer would fire, so this thread keeps the time.
    let started = std::time::Instant::now();
    while !small.is_finished() && started.elapsed() < secs(20) {
        std::thread::sleep(millis(5));
    }
    let was_served = small.is_finished();
    GATE.wait();
    assert!(was_served);
    assert_eq!(large.await.unwrap(), "100000");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_principals_large_requests_are_worked_on_one_at_a_time() {
    let alone = Arc::new(Mutex::new(()));
    let is_alone = move |_: &_| {
        let held = alone.try_lock();
        std::thread::sleep(millis(20));
        held.is_ok()
    };
    let tool = Tool::new("large", "", async || "large").read_only();
    let router = McpRouter::new().tool(tool.visible_if(is_alone));
    let mcp = builder().auth(Keys).build(router).unwrap();
    let calls = (0..4).map(|_| {
        let client = TestClient::new(&mcp).token("key-ann");
        let params = json!({"name": "large", "_meta": {"padding": "x".repeat(64 * KIB)}});
        tokio::spawn(async move { client.request("tools/call", params).await })
    });
    for reply in join_all(calls).await {
        assert_eq!(reply.unwrap().text(), "large");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_large_call_is_served_in_a_local_set() {
    let (server, tasks) = (Server::new(), tokio::task::LocalSet::new());
    let reply = tasks.run_until(server.ask(echo(&"x".repeat(MIB))));
    reply.await.assert_result();
}
