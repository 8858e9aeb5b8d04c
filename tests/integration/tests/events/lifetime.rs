use std::time::Duration;

use jiff::Timestamp;
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::{Principal, auth::GrantCheck, testing::TestClient};
use mcp_axum_events::{Event, EventType, Events};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::receiver::Receiver;
use crate::support::*;

#[tokio::test]
async fn must_grant_a_finite_lifetime_and_a_long_one_only_if_a_restart_keeps_it() {
    let (database, receiver) = (Database::new().await, Receiver::start().await);
    let durable = serve(database.builder().await, events(notes()));
    let unkeyed = serve(keyless().store(database.store().await), events(notes()));
    for (mcp, params, seconds) in [
        (&durable, json!({}), 3600),
        (&durable, json!({"ttlMs": 90_000}), 90),
        (&durable, json!({"ttlMs": null}), 86_400),
        (&durable, json!({"ttlMs": 1e30}), 86_400),
        (&durable, json!({"ttlMs": 0}), 1),
        (&unkeyed, json!({"ttlMs": null}), 300),
        (&endpoint(), json!({}), 300),
    ] {
        let before = Timestamp::now().as_second();
        let granted = receiver.subscribe(&client(mcp, ALICE), params).await;
        let until: Timestamp = granted["refreshBefore"].as_str().unwrap().parse().unwrap();
        let expected = before + seconds..=Timestamp::now().as_second() + seconds;
        assert!(expected.contains(&until.as_second()), "{granted}");
    }
}

#[tokio::test]
async fn one_that_has_lapsed_delivers_nothing_until_it_is_made_again_from_a_cursor() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let mcp = serve(builder().store(store.clone()), events(notes()));
    let alice = client(&mcp, ALICE);
    let first = receiver.subscribe(&alice, json!({"ttlMs": 1})).await;
    until(async || store.count("webhook:").await.unwrap() == 0).await;
    emit(&mcp, [1]).await;
    let again = receiver
        .subscribe(&alice, json!({"cursor": first["cursor"]}))
        .await;
    assert!(again["id"] == first["id"] && again["deliveryStatus"].is_null());
    receiver.accepted(1).await;
    // On a live subscription an old cursor replays nothing.
    receiver
        .subscribe(&alice, json!({"cursor": first["cursor"]}))
        .await;
    emit(&mcp, [2]).await;
    assert_eq!(receiver.accepted(2).await, [1, 2]);
}

#[tokio::test]
async fn must_keep_a_subscription_and_its_verification_across_a_restart_and_an_added_field() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Newer {
        n: u32,
        text: String,
        colour: Option<String>,
    }
    impl Event for Newer {
        const NAME: &'static str = Note::NAME;
    }
    let (database, receiver) = (Database::new().await, Receiver::start().await);
    let old = serve(database.builder().await, events(notes()));
    receiver.subscribe(&client(&old, ALICE), json!({})).await;
    emit(&old, [1]).await;
    receiver.accepted(1).await;
    old.shutdown().await;
    emit(&old, [2]).await;

    let newer = EventType::filtered("", |_: &Which, _: &Newer| true).to_tenant();
    let events = Events::new().event(newer).allow_loopback_webhooks();
    let _new = serve(database.builder().await, events);
    until(async || receiver.accepted(1).await.contains(&2)).await;
    assert_eq!(receiver.seen("verification").len(), 1);
    assert!(receiver.seen("terminated").is_empty());
}

#[tokio::test]
async fn must_check_the_address_again_at_each_delivery() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let lenient = serve(builder().store(store.clone()), events(notes()));
    receiver
        .subscribe(&client(&lenient, ALICE), json!({}))
        .await;
    lenient.shutdown().await;
    let strict = serve(builder().store(store.clone()), Events::new().event(notes()));
    emit(&strict, [1]).await;
    until(async || stored(&store).await.contains("Connection")).await;
    assert!(receiver.seen("event").is_empty());
}

async fn stored(store: &MemoryStore) -> String {
    let keys = store.keys("webhook:", "", 1).await.unwrap();
    String::from_utf8(store.get(&keys[0]).await.unwrap().unwrap().value).unwrap()
}

#[tokio::test]
async fn the_store_holds_the_secret_and_the_url_only_sealed() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let mcp = serve(builder().store(store.clone()), events(notes()));
    receiver.subscribe(&client(&mcp, ALICE), json!({})).await;
    let record = stored(&store).await;
    for plain in ["AQEBAQEB", "1,1,1,1", "127.0.0.1", "alice"] {
        assert!(!record.contains(plain), "{record}");
    }
}

#[tokio::test]
async fn one_instance_at_a_time_delivers_and_another_takes_over() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let [a, b] = [(); 2].map(|()| serve(builder().store(store.clone()), events(notes())));
    for mcp in [&a, &b] {
        receiver.subscribe(&client(mcp, ALICE), json!({})).await;
        emit(mcp, 0..10).await;
    }
    receiver.accepted(20).await;
    a.shutdown().await;
    emit(&b, [10]).await;
    until(async || receiver.accepted(1).await.contains(&10)).await;
    assert_eq!(receiver.seen("event").len(), 21);
}

#[tokio::test]
async fn a_subscription_ends_when_its_type_is_gone_or_its_arguments_no_longer_fit() {
    #[derive(Deserialize, JsonSchema)]
    struct Stricter {
        least: u32,
    }
    let stricter =
        EventType::filtered("", |it: &Stricter, note: &Note| it.least < note.n).to_tenant();
    for (after, code) in [
        (Events::new().event(stricter), UNSUPPORTED),
        (Events::new(), NOT_FOUND),
    ] {
        let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
        let old = serve(builder().store(store.clone()), events(notes()));
        receiver.subscribe(&client(&old, ALICE), json!({})).await;
        old.shutdown().await;
        let _new = serve(
            builder().store(store.clone()),
            after.allow_loopback_webhooks(),
        );
        until(async || {
            skip(Duration::from_secs(5)).await;
            store.count("webhook:").await.unwrap() == 0
        })
        .await;
        assert_eq!(
            receiver.wait("terminated", 1).await[0].body["error"]["code"],
            code
        );
    }
}

#[tokio::test]
async fn an_older_release_leaves_arguments_that_it_cannot_read_to_a_newer_one() {
    #[derive(Deserialize, JsonSchema)]
    struct Older {
        least: Option<u8>,
    }
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let newer = || serve(builder().store(store.clone()), events(notes()));
    let (first, params) = (newer(), json!({"arguments": {"least": 300}}));
    receiver.subscribe(&client(&first, ALICE), params).await;
    first.shutdown().await;
    let older = EventType::filtered("", |it: &Older, _: &Note| it.least.is_some()).to_tenant();
    let older = Events::new().event(older).allow_loopback_webhooks();
    let _old = serve(builder().store(store.clone()), older);
    for _ in 0..5 {
        skip(Duration::from_secs(2)).await;
    }
    assert_eq!(store.count("webhook:").await.unwrap(), 1);
    let second = newer();
    emit(&second, [300]).await;
    assert_eq!(receiver.accepted(1).await, [300]);
}

#[tokio::test]
async fn a_grant_that_cannot_be_checked_later_gets_a_short_lifetime() {
    let (database, receiver) = (Database::new().await, Receiver::start().await);
    let mcp = serve(database.builder().await, events(notes()));
    let grant = GrantCheck::new("one", || async { Ok(true) });
    let who = Principal::builder("tests", "ann")
        .scopes(["read"])
        .build()
        .with_grant(grant);
    let granted = receiver
        .subscribe(&TestClient::new(&mcp).principal(who), json!({}))
        .await;
    let until: Timestamp = granted["refreshBefore"].as_str().unwrap().parse().unwrap();
    let left = until.as_second() - Timestamp::now().as_second();
    assert!((240..=300).contains(&left), "{granted}");
}
