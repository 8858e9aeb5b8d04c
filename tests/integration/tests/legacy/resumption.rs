use mcp_axum::store::{MemoryStore, Store};
use mcp_axum_legacy::{Legacy, SessionLimits};
use serde_json::json;

use crate::support::*;

/// Reads one message of a call, disconnects, and gives the id to resume from.
async fn broken(session: &Client, message: serde_json::Value) -> String {
    let mut reply = session.post(message).await;
    reply.next().await;
    reply.last_id
}

#[tokio::test(start_paused = true)]
async fn a_stream_resumes_on_any_instance_while_it_runs_and_after() {
    let (a, b) = Server::pair();
    for (revision, pause) in [(NOVEMBER, 0), (JUNE, 2), (MARCH, 60)] {
        let session = a.session(revision).await;
        let last = broken(&session, count(1, 4)).await;
        drop(session.post(call(2, "chatter", json!({"n": 3}))).await);
        wait(pause).await;
        let messages = session.to(&b).resume(&last).await.rest().await;
        assert_eq!((progress(&messages), messages.len()), (vec![2, 3, 4], 4));
        assert_eq!(text(&messages[3]), "counted");
    }
}

#[tokio::test(start_paused = true)]
async fn only_november_gets_an_empty_priming_event() {
    let server = Server::new();
    for revision in [NOVEMBER, JUNE, MARCH] {
        let session = server.session(revision).await;
        for mut reply in [session.post(count(1, 1)).await, session.get().await] {
            let first = reply.event().await.unwrap();
            let priming = format!("id: {}\nretry: 1000\ndata: ", reply.last_id);
            assert_eq!(
                first,
                if revision == NOVEMBER {
                    &priming
                } else {
                    ": keep-alive"
                }
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_other_session_or_principal_can_resume() {
    let server = Server::new();
    let (session, other) = (
        server.session(NOVEMBER).await,
        server.session(NOVEMBER).await,
    );
    let (mut counting, mut listening) = (session.post(count(1, 2)).await, session.get().await);
    for reply in [&mut counting, &mut listening] {
        reply.event().await;
        assert_eq!(other.resume(&reply.last_id).await.status, 400);
        assert_eq!(
            session.named("bob").resume(&reply.last_id).await.status,
            404
        );
    }
    for id in [
        "1",
        "abc-1",
        "-",
        "a:b-1",
        &format!("{}-1", "a".repeat(300)),
    ] {
        assert_eq!(session.resume(id).await.status, 400, "{id}");
    }
    assert_eq!(text(&counting.last().await), "counted");
}

#[tokio::test(start_paused = true)]
async fn the_newest_connection_takes_the_stream_over() {
    let (a, b) = Server::pair();
    let session = a.session(JUNE).await;
    let mut first = session.post(count(1, 5)).await;
    first.next().await;
    let mut second = session.to(&b).resume(&first.last_id).await;
    assert!(first.rest().await.is_empty());
    second.next().await;
    let mut third = session.resume(&second.last_id).await;
    assert!(second.rest().await.is_empty());
    assert_eq!(progress(&third.rest().await), [3, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_question_that_was_missed_is_replayed_however_long_it_has_waited() {
    let session = Server::new().session(NOVEMBER).await;
    let mut first = session.post(call(1, "confirm", json!({}))).await;
    first.event().await;
    wait(14 * 60).await;
    let mut second = session.resume(&first.last_id).await;
    session.post(answer(&second.next().await, yes())).await;
    assert_eq!(text(&second.last().await), "confirmed");
}

#[tokio::test(start_paused = true)]
async fn the_log_keeps_the_latest_events_and_the_response_for_a_while() {
    let session = Server::limited(SessionLimits::default().replay_size(1000))
        .session(JUNE)
        .await;
    let chatter = || call(1, "chatter", json!({"n": 5000}));
    assert_eq!(session.post(chatter()).await.rest().await.len(), 5001);

    let last = broken(&session, chatter()).await;
    wait(1).await;
    let messages = session.resume(&last).await.rest().await;
    assert!((2..20).contains(&messages.len()));
    assert_eq!(messages[messages.len() - 2]["params"]["data"], 4999);
    assert_eq!(text(messages.last().unwrap()), "said");
    wait(301).await;
    assert_eq!(session.resume(&last).await.status, 400);
}

#[tokio::test(start_paused = true)]
async fn logs_that_were_delivered_make_room_first() {
    let store = MemoryStore::new();
    let legacy = Legacy::v2025().limits(SessionLimits::default().replay_budget(5000));
    let server = Server::serving(legacy, |builder| builder.store(store.clone()));
    let session = server.session(JUNE).await;
    let last = broken(&session, count(1, 1)).await;
    for id in 2..50 {
        session.post(count(id, 1)).await.rest().await;
    }
    assert!(store.count("replay:").await.unwrap() < 10);
    assert_eq!(text(&session.resume(&last).await.last().await), "counted");
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_loses_the_store_streams_on_and_is_reported_lost() {
    let store = MemoryStore::new();
    let link = Severable::new(store.clone());
    let (a, b) = (Server::on(link.clone()), Server::on(store));
    let session = a.session(JUNE).await;
    let (mut kept, last) = (
        session.post(count(1, 3)).await,
        broken(&session, count(2, 200)).await,
    );
    link.sever(true);
    assert_eq!(progress(&kept.rest().await), [1, 2, 3]);

    let response = session.to(&b).resume(&last).await.last().await;
    assert_eq!(
        (&response["id"], &response["error"]["code"]),
        (&json!(2), &json!(-32603))
    );
}
