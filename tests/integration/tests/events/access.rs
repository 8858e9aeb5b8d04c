use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp};
use mcp_axum_events::Emitter;
use mcp_axum_legacy::Legacy;
use tower::ServiceExt;

use crate::receiver::Receiver;
use crate::support::*;

const WAYS_IN: [&str; 4] = [
    "events/poll",
    "events/stream",
    "events/subscribe",
    "events/unsubscribe",
];

async fn listed(client: &TestClient) -> Value {
    client.request("events/list", json!({})).await.result()["events"].clone()
}

#[tokio::test]
async fn must_check_scopes_and_visibility_on_every_way_in() {
    let receiver = Receiver::start().await;
    let guarded = notes()
        .scope("read")
        .visible_if(|who| who.subject() != "eve");
    let mcp = serve(builder(), events(guarded));
    let (alice, eve) = (client(&mcp, ALICE), client(&mcp, "eve/acme/read"));
    for method in WAYS_IN {
        let reply = alice.request(method, receiver.params(json!({}))).await;
        assert_eq!(
            (reply.status().as_u16(), &reply.error()["code"]),
            (403, &json!(FORBIDDEN))
        );
        assert!(
            reply.headers()["www-authenticate"]
                .to_str()
                .unwrap()
                .contains("read")
        );
        let hidden = eve.request(method, receiver.params(json!({}))).await;
        assert_eq!(hidden.error()["code"], NOT_FOUND);
    }
    assert_eq!(listed(&alice).await[0]["name"], "note.added");
    assert_eq!(listed(&eve).await, json!([]));
    assert!(now(&client(&mcp, "alice/acme/read")).await.is_string());
    assert!(receiver.seen("verification").is_empty());
}

#[tokio::test]
async fn must_ask_the_app_about_the_arguments_and_end_what_it_no_longer_allows() {
    let (receiver, allowed) = (Receiver::start().await, Arc::new(AtomicBool::new(true)));
    let flag = allowed.clone();
    let guarded = notes().allow_subscriber(move |_, which| {
        std::future::ready(Ok(flag.load(SeqCst) && which.text.is_some()))
    });
    let often = limits().recheck_time(Duration::from_millis(50));
    let alice = client(&serve(builder(), events(guarded).limits(often)), ALICE);
    for method in &WAYS_IN[..3] {
        let reply = alice.request(method, receiver.params(json!({}))).await;
        assert_eq!(reply.error()["code"], FORBIDDEN);
    }
    let params = json!({"arguments": {"text": "odd"}});
    let (mut stream, _) = stream(&alice, params.clone()).await;
    receiver.subscribe(&alice, params.clone()).await;
    allowed.store(false, SeqCst);
    assert_eq!(
        next(&mut stream, "terminated").await["error"]["code"],
        FORBIDDEN
    );
    assert_eq!(stream.finish().await.result()["resultType"], "complete");
    assert_eq!(
        receiver.wait("terminated", 1).await[0].body["error"]["code"],
        FORBIDDEN
    );
    assert_eq!(
        receiver.unsubscribe(&alice, params).await.error()["code"],
        NOT_FOUND
    );
}

#[tokio::test]
async fn each_event_is_authorized_for_each_subscriber_and_a_failed_check_loses_nothing() {
    let (receiver, down) = (Receiver::start().await, Arc::new(AtomicBool::new(true)));
    let flag = down.clone();
    let guarded = notes().allow_event(move |who, note| {
        assert!(
            note.n != 3 || !flag.load(SeqCst),
            "the app's check is broken"
        );
        std::future::ready(Ok::<_, Error>(
            who.subject() == "root" || note.text == "odd",
        ))
    });
    let mcp = serve(builder(), events(guarded));
    let alice = client(&mcp, ALICE);
    let (mut stream, active) = stream(&alice, json!({})).await;
    receiver.subscribe(&alice, json!({})).await;
    emit(&mcp, 1..=5).await;
    assert_eq!(next(&mut stream, "event").await["data"]["n"], 1);
    assert_eq!(next(&mut stream, "error").await["error"]["code"], -32603);
    let before = poll(&alice, json!({"cursor": active["cursor"]})).await;
    assert_eq!(
        (numbers(&before), &before["hasMore"]),
        (vec![1], &json!(true))
    );
    let held = try_poll(&alice, json!({"cursor": before["cursor"]})).await;
    assert_eq!(held.error()["code"], -32603);

    down.store(false, SeqCst);
    let mut rest = Vec::new();
    while rest.len() < 2 {
        rest.extend(soon(stream.next()).await.unwrap()["params"]["data"]["n"].as_u64());
    }
    assert_eq!(rest, [3, 5]);
    assert_eq!(receiver.accepted(3).await, [1, 3, 5]);
    assert_eq!(since(&alice, &active["cursor"]).await, [1, 3, 5]);
    let root = client(&mcp, "root/acme");
    assert_eq!(since(&root, &active["cursor"]).await, [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_revoked_principals_subscriptions_end_and_no_others() {
    let revocable = builder().revocable().store(MemoryStore::new());
    let mcp = serve(revocable, events(notes()));
    let (hers, his) = (Receiver::start().await, Receiver::start().await);
    let alice = client(&mcp, ALICE);
    let (mut stream, _) = stream(&alice, json!({})).await;
    hers.subscribe(&alice, json!({})).await;
    his.subscribe(&client(&mcp, "bob/acme"), json!({})).await;
    mcp.revoke(&principal(ALICE)).await.unwrap();
    emit(&mcp, [1]).await;
    assert_eq!(
        next(&mut stream, "terminated").await["error"]["code"],
        FORBIDDEN
    );
    let ended = &hers.wait("terminated", 1).await[0];
    assert!(ended.is_signed_by(1) && ended.header("webhook-id").starts_with("msg_terminated_"));
    assert_eq!(his.accepted(1).await, [1]);

    hers.subscribe(&alice, json!({})).await;
    emit(&mcp, [2]).await;
    assert_eq!(hers.accepted(1).await, [2]);
}

#[tokio::test]
async fn must_refuse_a_webhook_without_a_principal() {
    let receiver = Receiver::start().await;
    let open = serve(Mcp::builder("open", "1"), events(notes()));
    let mixed = serve(
        builder().anonymous(),
        events(notes().to_everyone().public()),
    );
    for (mcp, has_tenants) in [(open, true), (mixed, false)] {
        let nobody = TestClient::new(&mcp);
        assert_eq!(
            listed(&nobody).await[0]["delivery"],
            json!(["poll", "push"])
        );
        for method in &WAYS_IN[2..] {
            let reply = nobody.request(method, receiver.params(json!({}))).await;
            assert_eq!(reply.error()["code"], FORBIDDEN);
        }
        let start = now(&nobody).await;
        for tenant in ["acme", ""] {
            let emitter = Emitter::new(&mcp).for_tenant(tenant);
            assert_eq!(emitter.emit(&note(1)).await.is_ok(), has_tenants);
        }
        Emitter::new(&mcp).emit(&note(3)).await.unwrap();
        assert_eq!(since(&nobody, &start).await, [3]);
    }
    let private = serve(builder().anonymous(), events(notes()));
    assert_eq!(
        try_poll(&TestClient::new(&private), json!({}))
            .await
            .status(),
        401
    );
}

#[tokio::test]
async fn a_client_of_2025_can_poll_and_have_webhooks() {
    let receiver = Receiver::start().await;
    let mcp = serve(
        builder().legacy(Legacy::v2025().sessionless()),
        events(notes()),
    );
    let ask = async |method: &str, params: Value| -> Value {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = http::Request::post("/mcp")
            .header("host", "localhost")
            .header("authorization", format!("Bearer {ALICE}"))
            .header("content-type", "application/json")
            .header("accept", "application/json")
            .header("mcp-protocol-version", "2025-11-25")
            .body(Body::from(body.to_string()));
        let reply = mcp.router().oneshot(request.unwrap()).await.unwrap();
        serde_json::from_slice(&to_bytes(reply.into_body(), 1 << 20).await.unwrap()).unwrap()
    };
    let hello = ask("initialize", json!({"protocolVersion": "2025-11-25"})).await;
    assert_eq!(hello["result"]["capabilities"]["events"], json!({}));
    let list = ask("events/list", json!({})).await;
    assert_eq!(
        list["result"]["events"][0]["delivery"],
        json!(["poll", "webhook"])
    );
    let granted = ask("events/subscribe", receiver.params(json!({}))).await;
    emit(&mcp, [1]).await;
    assert_eq!(receiver.accepted(1).await, [1]);
    let polled = ask(
        "events/poll",
        named(json!({"cursor": granted["result"]["cursor"]})),
    )
    .await;
    assert_eq!(numbers(&polled["result"]), [1]);
    assert!(ask("events/stream", named(json!({}))).await["error"].is_object());
}

#[tokio::test]
async fn a_caller_that_has_lost_a_scope_can_still_unsubscribe() {
    let (receiver, mcp) = (
        Receiver::start().await,
        serve(builder(), events(notes().scope("read"))),
    );
    receiver
        .subscribe(&client(&mcp, "alice/acme/read"), json!({}))
        .await;
    let alice = client(&mcp, ALICE);
    receiver.unsubscribe(&alice, json!({})).await.result();
    assert_eq!(
        receiver.unsubscribe(&alice, json!({})).await.error()["code"],
        FORBIDDEN
    );
}
