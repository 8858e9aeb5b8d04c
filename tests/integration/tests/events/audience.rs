//! Whom an event reaches.

use axum::body::Body;
use axum::routing::post;
use axum::{Extension, Json, Router};
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, McpBuilder, McpRouter, Principal, Tool};
use mcp_axum_events::{Emitter, Event, EventType, Events};
use tower::ServiceExt;

use crate::receiver::Receiver;
use crate::support::*;

/// Alice, her colleague, her namesakes in another tenant and at another issuer, and two users who
/// have no tenant.
const CALLERS: [&str; 6] = [
    ALICE,
    "bob/acme",
    "alice/globex",
    "alice@partner/acme",
    "carol",
    "dave",
];

async fn add(emitter: Emitter, Json(note): Json<Note>) -> Result<(), Error> {
    emitter.emit(&note).await
}

fn with_tool(builder: McpBuilder, events: Events) -> Mcp {
    let router = McpRouter::new().tool(Tool::new("add", "", add));
    builder.events(events).build(router).unwrap()
}

fn personal() -> Events {
    let events = Events::new().event(EventType::<Note>::new(""));
    events.allow_loopback_webhooks()
}

/// Each caller emits its own index. Checks what each one gets by poll, stream and webhook.
async fn check_reach(builder: McpBuilder, events: Events, expected: [&[u64]; 6]) {
    let (mcp, mut subscribers) = (with_tool(builder, events), Vec::new());
    for token in CALLERS {
        let (caller, receiver) = (client(&mcp, token), Receiver::start().await);
        receiver.subscribe(&caller, json!({})).await;
        let (stream, active) = stream(&caller, json!({})).await;
        subscribers.push((caller, active["cursor"].clone(), stream, receiver));
    }
    for (n, (caller, ..)) in (0..).zip(&subscribers) {
        caller.call("add", json!(note(n))).await.result();
    }
    for ((caller, cursor, stream, receiver), expected) in subscribers.iter_mut().zip(expected) {
        assert_eq!(since(caller, cursor).await, expected);
        for n in expected {
            assert_eq!(next(stream, "event").await["data"]["n"], *n);
        }
        assert_eq!(receiver.accepted(expected.len()).await, expected);
    }
}

#[tokio::test]
async fn by_default_an_event_reaches_only_the_principal_it_is_about() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        check_reach(builder, personal(), [&[0], &[1], &[2], &[3], &[4], &[5]]).await;
    }
}

#[tokio::test]
async fn a_tenant_is_one_issuers_and_callers_with_none_share_nothing() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let expected: [&[u64]; 6] = [&[0, 1], &[0, 1], &[2], &[3], &[4], &[5]];
        check_reach(builder, events(notes()), expected).await;
    }
}

#[tokio::test]
async fn an_emit_with_no_audience_is_an_error() {
    for events in [personal(), events(notes())] {
        let mcp = with_tool(builder(), events);
        let error = Emitter::new(&mcp).emit(&note(1)).await.unwrap_err();
        assert!(format!("{error:?}").contains("about("), "{error:?}");

        let website = Router::new().route("/", post(add)).layer(Extension(mcp));
        let request = http::Request::post("/").header("content-type", "application/json");
        let request = request.body(Body::from(json!(note(1)).to_string()));
        assert_eq!(
            website.oneshot(request.unwrap()).await.unwrap().status(),
            500
        );
    }
}

#[tokio::test]
async fn on_an_endpoint_with_no_authentication_the_anonymous_caller_is_the_audience() {
    let mcp = with_tool(Mcp::builder("open", "1"), personal());
    let nobody = TestClient::new(&mcp);
    let start = now(&nobody).await;
    nobody.call("add", json!(note(1))).await.result();
    Emitter::new(&mcp).emit(&note(2)).await.unwrap();
    assert_eq!(since(&nobody, &start).await, [1, 2]);
}

#[tokio::test]
async fn one_users_events_neither_push_out_anothers_nor_show_as_a_gap() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = with_tool(builder, personal().limits(limits().backlog(3)));
        let (alice, bob) = (client(&mcp, ALICE), client(&mcp, "bob/acme"));
        let (hers, his) = (now(&alice).await, now(&bob).await);
        bob.call("add", json!(note(100))).await.result();
        for n in 0..10 {
            alice.call("add", json!(note(n))).await.result();
        }
        until(async || since(&alice, &hers).await == [7, 8, 9]).await;
        let polled = poll(&bob, json!({"cursor": his})).await;
        assert_eq!(
            (numbers(&polled), &polled["truncated"]),
            (vec![100], &json!(false))
        );
        let (mut stream, active) = stream(&bob, json!({"cursor": his})).await;
        assert_eq!(active["truncated"], false);
        assert_eq!(next(&mut stream, "event").await["data"]["n"], 100);
    }
}

#[tokio::test]
async fn a_type_for_everyone_reaches_every_tenant_and_issuer() {
    let events = events(notes().to_everyone());
    check_reach(builder(), events, [&[0, 1, 2, 3, 4, 5]; 6]).await;
}

#[tokio::test]
async fn a_worker_names_the_principal_and_cannot_widen_the_types_audience() {
    let mcp = with_tool(builder(), personal());
    let (alice, bob) = (client(&mcp, ALICE), client(&mcp, "bob/acme"));
    let (hers, his, worker) = (now(&alice).await, now(&bob).await, Emitter::new(&mcp));
    worker
        .about(&principal(ALICE))
        .emit(&note(1))
        .await
        .unwrap();
    for wider in [
        worker.for_tenant("acme"),
        worker.for_tenant_of("tests", "acme"),
    ] {
        assert!(format!("{:?}", wider.emit(&note(2)).await).contains("to_tenant()"));
    }
    assert_eq!(since(&alice, &hers).await, [1]);
    assert_eq!(since(&bob, &his).await, [0; 0]);
    let stolen = poll(&bob, json!({"cursor": hers})).await;
    assert_eq!(
        (numbers(&stolen), &stolen["truncated"]),
        (vec![], &json!(true))
    );
}

#[tokio::test]
async fn every_way_to_name_a_tenant_gives_one_ordered_log() {
    let database = Database::new().await;
    for builder in database.and_memory().await {
        let mcp = serve(builder, events(notes()));
        let (alice, worker) = (client(&mcp, ALICE), Emitter::new(&mcp));
        let (mut stream, active) = stream(&alice, json!({})).await;
        let ways = [
            worker.for_tenant("acme"),
            worker.for_tenant_of("tests", "acme"),
            worker.about(&principal("bob/acme")),
        ];
        for (n, emitter) in (0..120).zip(ways.iter().cycle()) {
            emitter.emit(&note(n)).await.unwrap();
        }
        for n in 0..120 {
            assert_eq!(next(&mut stream, "event").await["data"]["n"], n);
        }
        let first = poll(&alice, json!({"cursor": active["cursor"]})).await;
        let all = [numbers(&first), since(&alice, &first["cursor"]).await].concat();
        assert_eq!(all, Vec::from_iter(0..120));
    }
}

#[tokio::test]
async fn with_two_issuers_a_tenants_name_alone_is_refused() {
    let login = async || None::<Principal>;
    let declared = serve(builder().login(login), events(notes()));
    let seen = endpoint();
    let (ours, theirs) = (client(&seen, ALICE), client(&seen, "alice@partner/acme"));
    let (our_start, their_start) = (now(&ours).await, now(&theirs).await);
    for mcp in [&declared, &seen] {
        let worker = Emitter::new(mcp);
        let refused = worker.for_tenant("acme").emit(&note(1)).await;
        assert!(format!("{refused:?}").contains("for_tenant_of"));
        worker
            .for_tenant_of("partner", "acme")
            .emit(&note(2))
            .await
            .unwrap();
    }
    assert_eq!(since(&ours, &our_start).await, [0; 0]);
    assert_eq!(since(&theirs, &their_start).await, [2]);
}

#[tokio::test]
async fn stored_events_keep_their_audience_when_their_type_now_has_the_default() {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Deposit {
        amount: i64,
    }
    impl Event for Deposit {
        const NAME: &'static str = "deposit.made";
    }
    let frozen = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../formats/0.1.1/testbed/sqlite"
    );
    let held = std::fs::read(format!("{frozen}.json")).unwrap();
    let held: Value = serde_json::from_slice(&held).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("db");
    std::fs::copy(format!("{frozen}.db"), &copy).unwrap();
    let url = format!("sqlite://{}", copy.display());
    let pool = sqlx::SqlitePool::connect(&url).await.unwrap();
    let store = mcp_axum_sqlx::SqliteStore::new(pool).await.unwrap();
    let events = Events::new().event(EventType::<Deposit>::new(""));
    let mcp = serve(builder().store(store), events.without_webhooks());

    let worker = Emitter::new(&mcp).about(&principal("ada/acme"));
    worker.emit(&Deposit { amount: 6 }).await.unwrap();
    for (token, expected) in [
        ("ada/acme", json!([3, 4, 5, 6])),
        ("bob/acme", json!([3, 4, 5])),
        ("ada/globex", json!([])),
        ("ada", json!([])),
    ] {
        let params = json!({"name": Deposit::NAME, "cursor": held["cursor"]});
        let polled = poll(&client(&mcp, token), params).await;
        let events = polled["events"].as_array().unwrap().iter();
        let amounts = Value::from_iter(events.map(|it| it["data"]["amount"].clone()));
        assert_eq!(amounts, expected, "{token}");
    }
}

#[tokio::test]
async fn a_user_who_has_a_cookie_and_no_principal_is_no_audience() {
    let touch = async |notifier: mcp_axum::Notifier| notifier.resource_updated("note://1");
    let open = || Mcp::builder("open", "1");
    for (builder, is_refused) in [(open(), true), (open().anonymous(), false)] {
        let router = McpRouter::new().tool(Tool::new("add", "", add));
        let router = router.tool(Tool::new("touch", "", touch));
        let mcp = builder.events(personal()).build(router).unwrap();
        let user = TestClient::new(&mcp).header("cookie", "session=alice");
        for (tool, arguments) in [("add", json!(note(1))), ("touch", json!({}))] {
            let reply = user.call(tool, arguments).await;
            assert_eq!(reply.message()["error"]["code"] == -32603, is_refused);
        }
    }
}
