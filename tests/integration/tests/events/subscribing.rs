use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_axum_events::Events;

use crate::receiver::{Receiver, secret};
use crate::support::*;

#[tokio::test]
async fn must_refuse_a_secret_that_is_not_24_to_64_bytes_after_whsec() {
    let (receiver, alice) = (Receiver::start().await, client(&endpoint(), ALICE));
    let of = |size| STANDARD.encode(vec![1; size]);
    let with = |secret| receiver.try_subscribe(&alice, json!({"delivery": {"secret": secret}}));
    let sized = |size| json!(format!("whsec_{}", of(size)));
    for bad in [
        sized(23),
        sized(65),
        json!(of(32)),
        json!("whsec_!"),
        json!(null),
        json!(1),
    ] {
        assert_eq!(with(bad).await.error()["code"], INVALID);
    }
    for good in [sized(24), sized(64)] {
        assert!(with(good).await.result()["id"].is_string());
    }
}

#[tokio::test]
async fn must_refuse_a_url_that_is_not_https_or_not_public() {
    let receiver = Receiver::start().await;
    let alice = client(&serve(builder(), Events::new().event(notes())), ALICE);
    let secure = receiver.url.replace("http:", "https:");
    let with = |url: &str| receiver.try_subscribe(&alice, json!({"delivery": {"url": url}}));
    let long = format!("{secure}/{}", "a".repeat(3000));
    for (url, cause) in [
        (&*receiver.url, "https"),
        (&secure, "not public"),
        ("/", "URL"),
        (&long, "longer"),
    ] {
        let reply = with(url).await;
        assert_eq!(reply.error()["code"], INVALID);
        assert!(
            reply.error()["message"].to_string().contains(cause),
            "{reply:?}"
        );
    }
    // A name is checked as the connection is made. Reaching the receiver would be a `tls_error`.
    let reply = with(&secure.replace("127.0.0.1", "localhost")).await;
    assert_eq!(
        reply.error()["data"],
        json!({"reason": "connection_refused"})
    );
    assert!(receiver.seen("verification").is_empty());
}

#[tokio::test]
async fn must_deliver_nothing_to_an_endpoint_that_has_not_echoed_the_challenge() {
    let (receiver, mcp) = (Receiver::start().await, endpoint());
    let (alice, url) = (client(&mcp, ALICE), &receiver.url);
    // Bound and not listening, so that no other test can get its port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (url, reason) in [
        (format!("{url}/deaf"), "challenge_failed"),
        (format!("{url}/moved"), "challenge_failed"),
        (url.replace("http:", "https:"), "tls_error"),
        (
            format!("http://{}", closed.local_addr().unwrap()),
            "connection_refused",
        ),
    ] {
        let reply = receiver
            .try_subscribe(&alice, json!({"delivery": {"url": url}}))
            .await;
        assert_eq!(
            (&reply.error()["code"], &reply.error()["data"]["reason"]),
            (&json!(CALLBACK), &json!(reason))
        );
        assert!(!reply.error().to_string().contains("endpoint said"));
    }
    let granted = receiver.subscribe(&alice, json!({})).await;
    emit(&mcp, [1]).await;
    assert_eq!(receiver.wait("event", 1).await[0].path, "/");
    let asked = receiver.seen("verification");
    assert_eq!(
        Vec::from_iter(asked.iter().map(|it| &*it.path)),
        ["/deaf", "/moved", "/"]
    );
    assert!(asked[2].is_signed_by(1) && asked[1].body != asked[2].body);
    assert_eq!(asked[2].header("x-mcp-subscription-id"), granted["id"]);
    assert!(
        asked[2]
            .header("webhook-id")
            .starts_with("msg_verification_")
    );
}

#[tokio::test]
async fn a_subscription_is_its_principal_url_name_and_arguments() {
    let (receiver, mcp) = (Receiver::start().await, endpoint());
    let (alice, bob) = (client(&mcp, ALICE), client(&mcp, "bob/acme"));
    let id = async |client, params| receiver.subscribe(client, params).await["id"].clone();
    let first = id(&alice, json!({})).await;
    assert_eq!(
        first,
        id(&alice, json!({"arguments": {"text": null}})).await
    );
    assert_ne!(
        first,
        id(&alice, json!({"arguments": {"text": "odd"}})).await
    );
    assert_eq!(receiver.seen("verification").len(), 1);

    let missing = receiver.unsubscribe(&bob, json!({})).await;
    assert_eq!(missing.error()["data"]["kind"], "subscription");
    assert_ne!(first, id(&bob, json!({})).await);
    assert_eq!(receiver.seen("verification").len(), 2);

    for client in [&alice, &bob] {
        assert_eq!(
            receiver.unsubscribe(client, json!({})).await.result()["resultType"],
            "complete"
        );
    }
    emit(&mcp, [2, 3]).await;
    assert_eq!(receiver.accepted(1).await, [3]);
}

#[tokio::test]
async fn a_principal_has_a_bound_on_subscriptions_and_on_challenges() {
    let receiver = Receiver::start().await;
    let mcp = serve(
        builder(),
        events(notes()).limits(limits().webhooks_per_principal(2)),
    );
    let (alice, bob) = (client(&mcp, ALICE), client(&mcp, "bob/acme"));
    let nth = |n: u32| json!({"arguments": {"least": n}});
    let all = (0..8).map(|n| receiver.try_subscribe(&alice, nth(n)));
    let replies = futures_util::future::join_all(all).await;
    let (kept, refused): (Vec<_>, Vec<_>) =
        (0..8).partition(|n| replies[*n].message()["error"].is_null());
    assert_eq!(kept.len(), 2);
    assert_eq!(
        replies[refused[0]].error()["data"],
        json!({"limit": "webhooks_per_principal", "max": 2})
    );
    assert!(receiver.subscribe(&alice, nth(kept[0] as u32)).await["deliveryStatus"].is_object());

    let deaf = json!({"delivery": {"url": format!("{}/deaf", receiver.url)}});
    for _ in 0..60 {
        assert_eq!(
            receiver.try_subscribe(&bob, deaf.clone()).await.error()["code"],
            CALLBACK
        );
    }
    let limited = receiver.try_subscribe(&bob, deaf).await;
    assert_eq!(
        (&limited.error()["code"], &limited.error()["data"]["limit"]),
        (&json!(EXHAUSTED), &json!("verification"))
    );
    receiver
        .subscribe(&client(&mcp, "carol/acme"), json!({}))
        .await;
}

#[tokio::test]
async fn a_replaced_secret_signs_beside_the_new_one() {
    let (receiver, mcp) = (Receiver::start().await, endpoint());
    for byte in [1, 2, 3, 3] {
        let params = json!({"delivery": {"secret": secret(byte)}});
        receiver.subscribe(&client(&mcp, ALICE), params).await;
    }
    emit(&mcp, [1]).await;
    let event = &receiver.wait("event", 1).await[0];
    assert_eq!(
        [1, 2, 3].map(|byte| event.is_signed_by(byte)),
        [false, true, true]
    );
}

#[tokio::test]
async fn a_mode_that_is_not_offered_is_unsupported() {
    let receiver = Receiver::start().await;
    let without = serve(builder(), events(notes()).without_webhooks());
    for (mcp, mode) in [(without, "webhook"), (endpoint(), "email")] {
        let params = json!({"delivery": {"mode": mode}});
        let reply = receiver.try_subscribe(&client(&mcp, ALICE), params).await;
        assert_eq!(reply.error()["code"], UNSUPPORTED);
        assert_eq!(
            reply.error()["data"],
            json!({"feature": "deliveryMode", "value": mode})
        );
    }
}

#[tokio::test]
async fn others_cannot_use_up_the_challenges_to_a_shared_host() {
    let (receiver, mcp) = (Receiver::start().await, endpoint());
    let deaf = json!({"delivery": {"url": format!("{}/deaf", receiver.url)}});
    for n in 0..360 {
        let other = client(&mcp, &format!("other{}/globex", n / 60));
        receiver.try_subscribe(&other, deaf.clone()).await;
    }
    assert_eq!(receiver.seen("verification").len(), 301);
    receiver.subscribe(&client(&mcp, ALICE), json!({})).await;
}
