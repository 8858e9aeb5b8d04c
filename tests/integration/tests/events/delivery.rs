use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use mcp_axum::Mcp;
use mcp_axum::testing::TestClient;

use crate::receiver::{HANG, Receiver};
use crate::support::*;

async fn subscribed(mcp: Mcp) -> (Mcp, TestClient, Receiver) {
    let (alice, receiver) = (client(&mcp, ALICE), Receiver::start().await);
    receiver.subscribe(&alice, json!({})).await;
    (mcp, alice, receiver)
}

/// Refreshes until the result passes `check`, and gives that one.
async fn refresh_until(
    receiver: &Receiver,
    client: &TestClient,
    check: impl Fn(&Value) -> bool,
) -> Value {
    let mut result = Value::Null;
    until(async || {
        result = receiver.subscribe(client, json!({})).await;
        check(&result)
    })
    .await;
    result
}

#[tokio::test]
async fn must_sign_and_name_each_message_and_not_after_its_event() {
    let (mcp, alice, receiver) = subscribed(endpoint()).await;
    let other = receiver
        .subscribe(&alice, json!({"arguments": {"text": "odd"}}))
        .await;
    emit_to(&mcp, "globex", [3]).await;
    emit(&mcp, [1]).await;
    assert_eq!(receiver.accepted(2).await, [1, 1]);
    let posts = receiver.seen("event");
    assert_eq!(posts[0].body["eventId"], posts[1].body["eventId"]);
    assert_ne!(posts[0].header("webhook-id"), posts[1].header("webhook-id"));
    assert!(
        posts
            .iter()
            .any(|it| it.header("x-mcp-subscription-id") == other["id"])
    );
    for post in posts {
        assert!(post.is_signed_by(1));
        assert_eq!(post.header("content-type"), "application/json");
        assert!(
            post.header("webhook-id")
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_')
        );
        assert!(
            post.body["timestamp"]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .is_ok()
        );
        assert_eq!(post.body["name"], "note.added");
    }
}

#[tokio::test]
async fn must_keep_the_id_and_sign_afresh_on_a_retry() {
    let slow = limits().retry_time(Duration::from_secs(660));
    let (mcp, _, receiver) = subscribed(serve(builder(), events(notes()).limits(slow))).await;
    receiver.answer(|_| 503);
    emit(&mcp, [1]).await;
    let posts = receiver.wait("event", 2).await;
    assert_eq!(posts[0].header("webhook-id"), posts[1].header("webhook-id"));
    assert!(posts[0].header("webhook-timestamp") < posts[1].header("webhook-timestamp"));
    assert!(posts[1].is_signed_by(1));
}

#[tokio::test]
async fn must_not_retry_after_410_or_413_nor_follow_a_redirect() {
    let (mcp, _, receiver) = subscribed(endpoint()).await;
    receiver.answer(|body| body["data"]["n"].as_u64().map_or(200, |n| n as u16));
    emit(&mcp, [410, 413, 307]).await;
    let gap = &receiver.wait("gap", 1).await[0];
    assert!(gap.is_signed_by(1) && gap.header("webhook-id").starts_with("msg_gap_"));
    emit(&mcp, [200]).await;
    receiver.accepted(1).await;
    let posts = receiver.seen("event");
    let attempts = |n| posts.iter().filter(|it| it.n() == n).count();
    assert_eq!([410, 413, 307, 200].map(attempts), [1, 1, 6, 1]);
    assert!(posts.iter().all(|it| it.path == "/"));
    assert_eq!(receiver.seen("gap").len(), 1);
}

#[tokio::test]
async fn no_cursor_passes_an_event_that_is_not_yet_accepted() {
    let slow = limits().retry_time(Duration::from_secs(600));
    let (mcp, alice, receiver) = subscribed(serve(builder(), events(notes()).limits(slow))).await;
    receiver.answer(|body| if body["data"]["n"] == 2 { 500 } else { 200 });
    emit(&mcp, 1..=4).await;
    assert_eq!(receiver.accepted(3).await, [1, 3, 4]);
    let refreshed = receiver.subscribe(&alice, json!({})).await;
    let accepted = receiver
        .seen("event")
        .into_iter()
        .filter(|it| it.status == 200);
    for result in accepted.map(|it| it.body).chain([refreshed]) {
        assert!(since(&alice, &result["cursor"]).await.contains(&2));
    }
    receiver.answer(|_| 200);
    let head = now(&alice).await;
    let status =
        &refresh_until(&receiver, &alice, |it| it["cursor"] == head).await["deliveryStatus"];
    assert_eq!(
        (&status["active"], &status["lastError"]),
        (&json!(true), &Value::Null)
    );
    assert!(status["lastDeliveryAt"].is_string());
}

#[tokio::test]
async fn must_report_a_failure_only_by_its_category() {
    let limits = limits()
        .retry_time(Duration::from_secs(600))
        .delivery_time(Duration::from_secs(3));
    for (status, category) in [(404, "http_4xx"), (500, "http_5xx"), (HANG, "timeout")] {
        let mcp = serve(builder(), events(notes()).limits(limits.clone()));
        let (mcp, alice, receiver) = subscribed(mcp).await;
        receiver.answer(move |_| status);
        emit(&mcp, [1]).await;
        let has_failed = |it: &Value| it["deliveryStatus"]["failedSince"].is_string();
        let result = refresh_until(&receiver, &alice, has_failed).await;
        assert_eq!(result["deliveryStatus"]["lastError"], category);
        assert!(!result.to_string().contains("endpoint said"));
    }
}

#[tokio::test]
async fn an_outage_suspends_delivery_and_a_refresh_resumes_it_with_nothing_lost() {
    let (mcp, alice, receiver) = subscribed(endpoint()).await;
    receiver.answer(|_| 500);
    emit(&mcp, 0..150).await;
    let is_suspended = |it: &Value| it["deliveryStatus"]["active"] == false;
    refresh_until(&receiver, &alice, is_suspended).await;
    let tried: HashSet<_> = receiver.seen("event").iter().map(|it| it.n()).collect();
    assert!(tried.len() < 100, "only a window of the backlog is held");
    receiver.answer(|_| 200);
    let head = now(&alice).await;
    refresh_until(&receiver, &alice, |it| it["cursor"] == head).await;
    assert_eq!(receiver.accepted(150).await, Vec::from_iter(0..150));
}

#[tokio::test]
async fn a_gap_that_the_receiver_never_heard_of_is_in_the_next_refresh() {
    let (mcp, alice, receiver) = subscribed(endpoint()).await;
    receiver.answer(|_| 500);
    emit(&mcp, [1]).await;
    receiver.wait("gap", 6).await;
    refresh_until(&receiver, &alice, |it| it["truncated"] == true).await;
    assert_eq!(
        receiver.subscribe(&alice, json!({})).await["truncated"],
        false
    );
}

#[tokio::test]
async fn a_receiver_that_hangs_delays_no_other() {
    let patient = limits().delivery_time(Duration::from_secs(3600));
    let (mcp, alice, quick) = subscribed(serve(builder(), events(notes()).limits(patient))).await;
    let slow = Receiver::start().await;
    slow.answer(|_| HANG);
    for n in 0..5 {
        slow.subscribe(&alice, json!({"arguments": {"least": n}}))
            .await;
    }
    emit(&mcp, 0..100).await;
    assert_eq!(quick.accepted(100).await, Vec::from_iter(0..100));
    // One for each subscription, and the 32 that their principal has to spare.
    assert!((32..=37).contains(&slow.wait("event", 32).await.len()));
}

#[tokio::test]
async fn events_that_are_always_rejected_are_given_up_though_they_look_like_an_outage() {
    let (mcp, alice, receiver) = subscribed(endpoint()).await;
    receiver.answer(|body| match body["data"]["n"].as_u64() {
        Some(..40) => 400,
        _ => 200,
    });
    emit(&mcp, 0..=40).await;
    let head = now(&alice).await;
    refresh_until(&receiver, &alice, |it| it["cursor"] == head).await;
    assert_eq!(receiver.accepted(1).await, [40]);
    assert_eq!(receiver.seen("gap").len(), 40);
}

#[tokio::test]
async fn must_tell_a_webhook_that_its_cursor_is_past_the_backlog() {
    let mcp = serve(builder(), events(notes()).limits(limits().backlog(2)));
    let (alice, receiver) = (client(&mcp, ALICE), Receiver::start().await);
    let start = now(&alice).await;
    emit(&mcp, 0..5).await;
    until(async || since(&alice, &start).await == [3, 4]).await;
    let granted = receiver.subscribe(&alice, json!({"cursor": start})).await;
    assert_eq!(granted["truncated"], true);
    assert_eq!(receiver.accepted(2).await, [3, 4]);
}

/// A receiver that has refused event 1 with this status and `Retry-After`, and takes all else.
async fn refused_once(mcp: Mcp, status: u16, retry_after: &str) -> (Mcp, Receiver) {
    let (mcp, alice, receiver) = subscribed(mcp).await;
    let value = retry_after.parse().unwrap();
    receiver
        .headers
        .lock()
        .unwrap()
        .insert("retry-after", value);
    let is_first = AtomicBool::new(true);
    receiver.answer(move |_| match is_first.swap(false, SeqCst) {
        true => status,
        false => 200,
    });
    emit(&mcp, [1]).await;
    let has_answer = |it: &Value| {
        let status = &it["deliveryStatus"];
        status["lastError"].is_string() || status["lastDeliveryAt"].is_string()
    };
    refresh_until(&receiver, &alice, has_answer).await;
    (mcp, receiver)
}

#[tokio::test]
async fn retry_after_pauses_the_whole_subscription() {
    let later = jiff::Timestamp::now() + Duration::from_secs(4);
    let date = later.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let soonest = SystemTime::now() + Duration::from_secs(2);
    let cases = [(429, "2"), (503, "2.0"), (503, &date)];
    futures_util::future::join_all(cases.map(async |(status, value)| {
        let (mcp, receiver) = refused_once(endpoint(), status, value).await;
        emit(&mcp, [2]).await;
        assert_eq!(receiver.accepted(2).await, [1, 2]);
        let posts = receiver.seen("event");
        assert!(posts[1..].iter().all(|it| it.at >= soonest), "{value}");
    }))
    .await;
}

#[tokio::test]
async fn retry_after_is_ignored_when_it_is_malformed_past_or_on_another_status() {
    let past = "Sun, 06 Nov 1994 08:49:37 GMT";
    for (status, value) in [
        (429, "soon"),
        (429, "-5"),
        (429, "NaN"),
        (503, past),
        (500, "900"),
    ] {
        let (_mcp, receiver) = refused_once(endpoint(), status, value).await;
        assert_eq!(receiver.accepted(1).await, [1]);
    }
}

#[tokio::test]
async fn retry_after_is_heeded_for_an_hour_at_most() {
    let database = Database::new().await;
    let mcp = serve(database.builder().await, events(notes()));
    let (_mcp, receiver) = refused_once(mcp, 429, "99999999999999999999999").await;
    skip(Duration::from_mins(59)).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(receiver.seen("event").len(), 1);
    skip(Duration::from_mins(1)).await;
    assert_eq!(receiver.accepted(1).await, [1]);
}
