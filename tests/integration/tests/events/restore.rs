//! A log that goes back to an earlier state. `tests/system/test_events.py` restores real backups.

use std::collections::HashSet;

use crate::receiver::Receiver;
use crate::support::*;

async fn lose_events_after(database: &Database, kept: i64) {
    let sql = "DELETE FROM mcp_axum_events WHERE data ->> 'n' > ?";
    sqlx::query(sql)
        .bind(kept)
        .execute(&database.pool)
        .await
        .unwrap();
}

#[tokio::test]
async fn after_a_restore_nobody_misses_a_new_event_and_no_webhook_id_is_used_again() {
    let (database, receiver) = (Database::new().await, Receiver::start().await);
    let mcp = serve(database.builder().await, events(notes()));
    let alice = client(&mcp, ALICE);
    receiver.subscribe(&alice, json!({})).await;
    emit(&mcp, 1..=12).await;
    receiver.accepted(12).await;
    let saved = now(&alice).await;

    lose_events_after(&database, 2).await;
    emit(&mcp, 13..=27).await;
    assert_eq!(since(&alice, &saved).await, Vec::from_iter(13..=27));
    assert_eq!(receiver.accepted(27).await, Vec::from_iter(1..=27));
    let posts = receiver.seen("event");
    let ids: HashSet<_> = posts.iter().map(|it| it.header("webhook-id")).collect();
    assert_eq!(ids.len(), 27);
}

#[tokio::test]
async fn those_who_are_connected_hear_of_a_restore_even_if_the_clock_has_gone_back() {
    let (database, receiver) = (Database::new().await, Receiver::start().await);
    let mcp = serve(database.builder().await, events(notes()));
    let alice = client(&mcp, ALICE);
    emit(&mcp, [1]).await;
    let hour_ahead = "UPDATE mcp_axum_events SET seq = seq + 3600000000, data = '{\"n\": 2}'";
    sqlx::raw_sql(hour_ahead)
        .execute(&database.pool)
        .await
        .unwrap();
    let (mut stream, _) = stream(&alice, json!({})).await;
    receiver.subscribe(&alice, json!({})).await;
    emit(&mcp, [3]).await;
    assert_eq!(next(&mut stream, "event").await["data"]["n"], 3);
    receiver.accepted(1).await;

    lose_events_after(&database, 1).await;
    assert_eq!(next(&mut stream, "active").await["truncated"], true);
    receiver.wait("gap", 1).await;
    emit(&mcp, [4]).await;
    assert_eq!(next(&mut stream, "event").await["data"]["n"], 4);
    assert_eq!(receiver.accepted(2).await, [3, 4]);
}
