use std::time::Duration;

use mcp_axum::testing::TestClient;
use mcp_axum_events::{Emitter, Event, EventType, Events};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::support::*;

#[tokio::test]
async fn the_extension_and_its_types_are_advertised() {
    let alice = client(&endpoint(), ALICE);
    let found = alice.request("server/discover", json!({})).await;
    let capabilities = &found.result()["capabilities"];
    assert_eq!(
        capabilities["extensions"]["io.modelcontextprotocol/events"],
        json!({})
    );
    assert_eq!(capabilities["events"], json!({}));

    let listed = alice.request("events/list", json!({})).await;
    assert_eq!(listed.result()["resultType"], "complete");
    let note = &listed.result()["events"][0];
    assert_eq!(note["delivery"], json!(["poll", "push", "webhook"]));
    assert_eq!(note["inputSchema"]["properties"]["text"]["type"], "string");
    assert_eq!(note["payloadSchema"]["required"], json!(["n", "text"]));
}

#[tokio::test]
async fn an_endpoint_without_events_knows_none_of_the_methods() {
    let alice = client(&builder().build(Default::default()).unwrap(), ALICE);
    for method in ["list", "poll", "stream", "subscribe", "unsubscribe"] {
        let reply = alice.request(&format!("events/{method}"), json!({})).await;
        assert_eq!(reply.error()["code"], -32601);
    }
    let found = alice.request("server/discover", json!({})).await;
    assert!(!found.result().to_string().contains("events\":"));
}

#[tokio::test]
async fn must_take_an_absent_cursor_as_null_and_start_from_now() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = serve(builder, events(notes()));
        let alice = client(&mcp, ALICE);
        emit(&mcp, [1]).await;
        let absent = poll(&alice, json!({})).await;
        let null = json!({"cursor": null, "arguments": null, "maxAgeMs": 60_000});
        assert_eq!(absent, poll(&alice, null).await);
        assert_eq!(
            (numbers(&absent), &absent["truncated"]),
            (vec![], &json!(false))
        );
        emit(&mcp, [2]).await;
        assert_eq!(since(&alice, &absent["cursor"]).await, [2]);
    }
}

#[tokio::test]
async fn pages_hold_each_matching_event_once_and_in_order() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = serve(builder, events(notes()));
        let alice = client(&mcp, ALICE);
        let start = now(&alice).await;
        emit(&mcp, 0..230).await;
        for (most, least) in [(7, 0), (1000, 0), (1, 226)] {
            let (mut seen, mut page) = (Vec::new(), json!({"cursor": start, "hasMore": true}));
            while page["hasMore"] == true {
                let arguments = json!({"text": "even", "least": least});
                let params =
                    json!({"cursor": page["cursor"], "maxEvents": most, "arguments": arguments});
                page = poll(&alice, params).await;
                assert!(numbers(&page).len() <= most && page["truncated"] == false);
                seen.extend(numbers(&page));
            }
            assert_eq!(seen, Vec::from_iter((least..230).step_by(2)));
            assert_eq!(since(&alice, &page["cursor"]).await, [0; 0]);
        }
    }
}

#[tokio::test]
async fn must_signal_events_that_retention_has_dropped() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let short = limits().retention(Duration::from_millis(50));
        let mcp = serve(builder, events(notes()).limits(short));
        let (alice, other) = (client(&mcp, ALICE), client(&mcp, "bob/globex"));
        let (start, quiet) = (now(&alice).await, now(&other).await);
        emit(&mcp, 0..3).await;
        until(async || since(&alice, &start).await.is_empty()).await;
        let gap = poll(&alice, json!({"cursor": start})).await;
        assert_eq!(gap["truncated"], true);
        assert_eq!(
            poll(&alice, json!({"cursor": gap["cursor"]})).await["truncated"],
            false
        );
        assert_eq!(
            poll(&other, json!({"cursor": quiet})).await["truncated"],
            false
        );
        assert_eq!(
            stream(&alice, json!({"cursor": start})).await.1["truncated"],
            true
        );

        // Positions go on from where they were, though the log is empty.
        emit(&mcp, [3]).await;
        let later = poll(&alice, json!({"cursor": gap["cursor"]})).await;
        assert!(
            numbers(&later) == [3] || later["truncated"] == true,
            "{later}"
        );
    }
}

#[tokio::test]
async fn must_signal_the_ceiling_on_a_backlog_which_is_each_tenants_own() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = serve(builder, events(notes()).limits(limits().backlog(3)));
        let (alice, other) = (client(&mcp, ALICE), client(&mcp, "bob/globex"));
        let (start, quiet) = (now(&alice).await, now(&other).await);
        emit_to(&mcp, "globex", [100]).await;
        emit(&mcp, 0..10).await;
        until(async || since(&alice, &start).await == [7, 8, 9]).await;
        emit(&mcp, [10]).await;
        until(async || since(&alice, &start).await == [8, 9, 10]).await;
        assert_eq!(
            poll(&alice, json!({"cursor": start})).await["truncated"],
            true
        );
        let theirs = poll(&other, json!({"cursor": quiet})).await;
        assert_eq!(
            (numbers(&theirs), &theirs["truncated"]),
            (vec![100], &json!(false))
        );
    }
}

#[tokio::test]
async fn a_full_log_in_memory_drops_from_its_largest_stream() {
    let store = mcp_axum::store::MemoryStore::with_capacity(16_000);
    let mcp = serve(builder().store(store), events(notes()));
    let (alice, other) = (client(&mcp, ALICE), client(&mcp, "bob/globex"));
    let (start, quiet) = (now(&alice).await, now(&other).await);
    emit_to(&mcp, "globex", [100]).await;
    emit(&mcp, 0..50).await;
    assert_eq!(
        poll(&alice, json!({"cursor": start})).await["truncated"],
        true
    );
    assert_eq!(since(&other, &quiet).await, [100]);
}

#[tokio::test]
async fn max_age_passes_over_older_events_and_says_so() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = serve(builder, events(notes()));
        let alice = client(&mcp, ALICE);
        let start = now(&alice).await;
        emit(&mcp, [1]).await;
        sleep(Duration::from_millis(20)).await;
        let all = poll(&alice, json!({"cursor": start, "maxAgeMs": 3_600_000})).await;
        assert_eq!((numbers(&all), &all["truncated"]), (vec![1], &json!(false)));
        let none = poll(&alice, json!({"cursor": start, "maxAgeMs": 5})).await;
        assert_eq!((numbers(&none), &none["truncated"]), (vec![], &json!(true)));
        emit(&mcp, [2]).await;
        assert_eq!(since(&alice, &none["cursor"]).await, [2]);
    }
}

#[tokio::test]
async fn a_cursor_holds_after_a_restart_and_only_for_its_own_log_and_tenant() {
    let database = Database::new().await;
    let before = serve(keyless().store(database.store().await), events(notes()));
    let start = now(&client(&before, ALICE)).await;
    emit(&before, [1]).await;
    emit_to(&before, "globex", [2]).await;
    let after = serve(keyless().store(database.store().await), events(notes()));
    assert_eq!(since(&client(&after, ALICE), &start).await, [1]);

    for stranger in [client(&after, "alice/globex"), client(&endpoint(), ALICE)] {
        let result = poll(&stranger, json!({"cursor": start})).await;
        assert_eq!(
            (numbers(&result), &result["truncated"]),
            (vec![], &json!(true))
        );
    }
}

#[tokio::test]
async fn bad_params_name_their_cause() {
    let alice = client(&endpoint(), ALICE);
    for (params, code, cause) in [
        (json!({"name": "nothing"}), NOT_FOUND, "nothing"),
        (json!({"name": 1}), INVALID, "name"),
        (json!({"cursor": "made up"}), INVALID, "cursor"),
        (json!({"cursor": 5}), INVALID, "cursor"),
        (json!({"maxEvents": 0}), INVALID, "maxEvents"),
        (json!({"maxAgeMs": -1}), INVALID, "maxAgeMs"),
        (json!({"arguments": []}), INVALID, "arguments"),
        (json!({"arguments": {"least": "many"}}), INVALID, "least"),
        (
            json!({"arguments": {"text": "x".repeat(5000)}}),
            EXHAUSTED,
            "arguments_size",
        ),
    ] {
        let reply = try_poll(&alice, params).await;
        assert_eq!(reply.error()["code"], code, "{reply:?}");
        assert!(
            reply.error()["message"].to_string().contains(cause),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn must_refuse_headers_that_contradict_the_body() {
    #[derive(Deserialize, JsonSchema)]
    struct Routed {
        #[schemars(extend("x-mcp-header" = "Text"))]
        text: String,
    }
    let routed = EventType::filtered("", |it: &Routed, note: &Note| it.text == note.text);
    let mcp = serve(builder(), Events::new().event(routed));
    let (alice, params) = (client(&mcp, ALICE), json!({"arguments": {"text": "odd"}}));
    let with = |name, value| TestClient::header(client(&mcp, ALICE), name, value);
    for method in ["poll", "stream", "subscribe", "unsubscribe"] {
        let twice = with("mcp-param-text", "odd").header("mcp-name", "other");
        for client in [&alice, &with("mcp-param-text", "even"), &twice] {
            let reply = client
                .request(&format!("events/{method}"), named(params.clone()))
                .await;
            assert_eq!(
                (reply.status().as_u16(), &reply.error()["code"]),
                (400, &json!(-32020))
            );
        }
    }
    assert!(poll(&with("mcp-param-text", "odd"), params).await["cursor"].is_string());
}

#[tokio::test]
async fn an_event_that_no_longer_fits_its_type_is_a_gap() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Older {
        n: String,
    }
    impl Event for Older {
        const NAME: &'static str = Note::NAME;
    }
    let store = mcp_axum::store::MemoryStore::new();
    let old = Events::new().event(EventType::<Older>::new("").to_tenant());
    let old = serve(builder().store(store.clone()), old);
    let new = serve(builder().store(store), events(notes()));
    let start = now(&client(&new, ALICE)).await;
    let emitter = Emitter::new(&old).for_tenant("acme");
    emitter.emit(&Older { n: "one".into() }).await.unwrap();
    emit(&new, [2]).await;
    let result = poll(&client(&new, ALICE), json!({"cursor": start})).await;
    assert_eq!(
        (numbers(&result), &result["truncated"]),
        (vec![2], &json!(true))
    );
}
