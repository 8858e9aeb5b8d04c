use std::time::Duration;

use mcp_axum::Limits;
use mcp_axum::store::MemoryStore;
use mcp_axum_events::Emitter;

use crate::support::*;

#[tokio::test]
async fn a_stream_replays_and_then_follows_and_each_cursor_resumes_it() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = serve(builder, events(notes()));
        let alice = client(&mcp, ALICE);
        let start = now(&alice).await;
        emit(&mcp, 0..120).await;
        let params = json!({"cursor": start, "arguments": {"text": "odd"}});
        let (mut stream, active) = stream(&alice, params).await;
        assert_eq!(
            (&active["cursor"], &active["truncated"]),
            (&start, &json!(false))
        );
        emit_to(&mcp, "globex", [1001]).await;
        emit(&mcp, 120..130).await;
        let mut event = Value::Null;
        for n in (1..128).step_by(2) {
            event = next(&mut stream, "event").await;
            assert_eq!(event["data"]["n"], n);
        }
        assert_eq!(event["_meta"]["io.modelcontextprotocol/subscriptionId"], 1);
        assert_eq!(since(&alice, &event["cursor"]).await, [128, 129]);
    }
}

#[tokio::test(start_paused = true)]
async fn must_send_heartbeats_whose_cursor_has_passed_what_does_not_match() {
    let mcp = endpoint();
    let alice = client(&mcp, ALICE);
    for (asked, granted) in [
        (json!(null), 15_000),
        (json!(1), 100),
        (json!(1e12), 15_000),
        (json!(500), 500),
    ] {
        let params = json!({"heartbeatMs": asked, "arguments": {"text": "odd"}});
        let (mut stream, active) = stream(&alice, params).await;
        assert_eq!(active["heartbeatMs"], granted);
        emit(&mcp, [2]).await;
        let started = tokio::time::Instant::now();
        next(&mut stream, "heartbeat").await;
        assert_eq!(started.elapsed(), Duration::from_millis(granted));
        let beat = next(&mut stream, "heartbeat").await;
        assert_eq!(since(&alice, &active["cursor"]).await, [2]);
        assert_eq!(since(&alice, &beat["cursor"]).await, [0; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn must_exempt_streams_from_the_limits_of_calls() {
    let limits = Limits::default()
        .calls_per_principal(1)
        .call_time(Duration::from_secs(1));
    let mcp = serve(builder().limits(limits), events(notes()));
    let alice = client(&mcp, ALICE);
    let mut streams = [
        stream(&alice, json!({})).await,
        stream(&alice, json!({})).await,
    ];
    tokio::time::sleep(Duration::from_secs(600)).await;
    assert!(now(&alice).await.is_string());
    emit(&mcp, [1]).await;
    for (stream, _) in &mut streams {
        assert_eq!(next(stream, "event").await["data"]["n"], 1);
    }
}

#[tokio::test(start_paused = true)]
async fn must_release_a_stream_that_is_cancelled() {
    let limits = Limits::default().subscriptions_per_principal(1);
    let mcp = serve(builder().limits(limits), events(notes()));
    let alice = client(&mcp, ALICE);
    let tasks = async || {
        tokio::time::sleep(Duration::from_secs(5)).await;
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks()
    };
    let first = stream(&alice, json!({})).await;
    let with_one = tasks().await;
    assert_eq!(
        alice
            .request("events/stream", named(json!({})))
            .await
            .status(),
        429
    );
    drop(first);
    assert_eq!(tasks().await, with_one - 1);
    stream(&alice, json!({})).await;
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_falls_behind_gets_everything_or_word_of_the_gap() {
    for (backlog, gap) in [(1000, false), (5, true)] {
        let mcp = serve(builder(), events(notes()).limits(limits().backlog(backlog)));
        let alice = client(&mcp, ALICE);
        let (mut slow, _) = stream(&alice, json!({})).await;
        let (mut quick, _) = stream(&alice, json!({})).await;
        let emitter = Emitter::new(&mcp).for_tenant("acme");
        for n in 0..40 {
            let text = "x".repeat(30_000);
            emitter.emit(&Note { n, text }).await.unwrap();
            assert_eq!(next(&mut quick, "event").await["data"]["n"], n);
        }
        tokio::time::sleep(Duration::from_secs(120)).await;
        let (mut seen, mut gaps) = (Vec::new(), 0);
        while seen.last() != Some(&39) {
            let params = slow.next().await.unwrap()["params"].take();
            gaps += usize::from(params["truncated"] == true);
            seen.extend(params["data"]["n"].as_u64());
        }
        assert!(seen.is_sorted());
        assert_eq!((seen.len() < 40, gaps), (gap, usize::from(gap)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_follows_another_instance_and_ends_with_its_result_at_a_shutdown() {
    let store = MemoryStore::new();
    let [near, far] = [(); 2].map(|()| serve(builder().store(store.clone()), events(notes())));
    let (mut stream, _) = stream(&client(&near, ALICE), json!({})).await;
    emit(&far, [1]).await;
    assert_eq!(next(&mut stream, "event").await["data"]["n"], 1);
    let ((), reply) = tokio::join!(near.shutdown(), stream.finish());
    assert_eq!(reply.result()["resultType"], "complete");
    assert_eq!(
        reply.result()["_meta"]["io.modelcontextprotocol/subscriptionId"],
        1
    );
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_is_dropped_leaves_no_task_behind() {
    let mcp = endpoint();
    drop(stream(&client(&mcp, ALICE), json!({})).await);
    drop(mcp);
    tokio::time::sleep(Duration::from_secs(30)).await;
    assert_eq!(
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks(),
        0
    );
}
