//! Requests pay for their work, and what they make the server keep is bounded.

use axum::body::Body;
use mcp_axum::Limits;
use mcp_axum::store::{Admission, Demand, SharedQuotas, StoreError, StoreFuture};
use serde_json::{Value, json};

use crate::support::*;

fn to_notes(count: usize, length: usize) -> Call {
    let uri = |id| format!("test://notes/{id}{}", "x".repeat(length));
    let uris: Vec<_> = (0..count).map(uri).collect();
    rpc(
        "subscriptions/listen",
        json!({"notifications": {"resourceSubscriptions": uris}}),
    )
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_never_served_costs_a_token() {
    let call = echo("a").by("ann");
    let notification = call.text().replacen(r#""id":"#, r#""no":"#, 1);
    for (call, body) in [
        (call.clone(), "{".to_owned()),
        (call.clone(), notification),
        (call.clone().header("mcp-name", "another"), call.text()),
        (
            call.clone().header("content-type", "text/plain"),
            call.text(),
        ),
        (
            rpc("no/such", json!({})).by("ann"),
            rpc("no/such", json!({})).text(),
        ),
        (
            tool("none", json!({})).by("ann"),
            tool("none", json!({})).text(),
        ),
    ] {
        let server = Server::protected(Limits::default().call_burst(3));
        let send = async || {
            server
                .send(call.request_with(Body::from(body.clone())))
                .await
        };
        for _ in 0..3 {
            assert_ne!(send().await.status, 429, "{body}");
        }
        send().await.finish().await.assert_limit(429, "call_rate");
        server
            .ask(echo("a").by("ann"))
            .await
            .assert_limit(429, "call_rate");
        server.ask(echo("a").by("bob")).await.assert_result();
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_body_is_not_parsed_for_a_caller_who_is_over_a_quota() {
    let limits = Limits::default().calls_per_principal(1).call_burst(505);
    let server = Server::protected(limits);
    let garbage = async |who: &str| {
        let request = echo("a")
            .by(who)
            .request_with(Body::from("{".repeat(100 * KIB)));
        server.send(request).await.finish().await
    };
    let _running = server.open(report_then_sleep(secs(60)).by("ann")).await;
    garbage("ann")
        .await
        .assert_limit(429, "calls_per_principal");

    // Each costs 101 tokens.
    for _ in 0..5 {
        assert_eq!(garbage("bob").await.status, 400);
    }
    garbage("bob").await.assert_limit(429, "call_rate");
}

#[tokio::test(start_paused = true)]
async fn a_subscription_pays_for_each_uri() {
    let server = Server::protected(Limits::default());
    let _open = server.fill(1, to_notes(1024, 0).by("ann")).await;
    server
        .ask(to_notes(1, 0).by("ann"))
        .await
        .assert_limit(429, "call_rate");

    tokio::time::advance(secs(1)).await;
    for _ in 0..176 {
        server.ask(echo("a").by("ann")).await.assert_result();
    }
    server
        .ask(echo("a").by("ann"))
        .await
        .assert_limit(429, "call_rate");
}

#[tokio::test(start_paused = true)]
async fn what_is_kept_or_repeated_is_bounded_in_bytes() {
    let server = Server::new();
    server.fill(1, to_notes(1024, 235)).await;
    for long in [to_notes(1024, 250), to_notes(1, 256 * KIB)] {
        server
            .ask(long)
            .await
            .assert_limit(400, "subscription_size");
    }

    let with_token = |length| echo("a").meta("progressToken", "t".repeat(length));
    server.ask(with_token(1000)).await.assert_result();
    server
        .ask(with_token(1100))
        .await
        .assert_limit(400, "progress_token_size");
}

#[tokio::test(start_paused = true)]
async fn heavy_json_is_refused_wherever_it_is_and_real_data_passes() {
    let server = Server::new();
    let beside = |extra: Vec<Value>| echo("a").meta("extra", extra);
    let row = json!({"id": 7, "name": "Ann", "city": "Oslo", "paid": true, "sum": 9.5, "tag": "a"});
    for real in [
        vec![json!(1); 900_000],
        vec![row; 28_000],
        vec![json!("{[".repeat(MIB))],
    ] {
        server.ask(beside(real)).await.assert_result();
    }

    let nested = vec![json!({"": {"": {"": 0}}}); 20_000];
    for heavy in [
        beside(nested.clone()),
        tool("echo", json!({"text": nested})),
        beside(vec![json!([0]); 250_000]),
    ] {
        server.ask(heavy).await.assert_limit(413, "json_memory");
    }
    let larger = Server::limited(Limits::default().body_size(8 * MIB));
    larger.ask(beside(nested)).await.assert_result();
}

struct Broken;

impl SharedQuotas for Broken {
    fn admit<'a>(&'a self, _: &'a Demand) -> StoreFuture<'a, Admission> {
        Box::pin(async { Err(StoreError::new("it is down")) })
    }
}

#[tokio::test(start_paused = true)]
async fn when_shared_quotas_fail_the_instance_counts_alone() {
    let limits = Limits::default().call_burst(1);
    let server = Server::with(builder().auth(Keys).limits(limits).shared_quotas(Broken));
    server.ask(echo("a").by("ann")).await.assert_result();
    server
        .ask(echo("a").by("ann"))
        .await
        .assert_limit(429, "call_rate");
}
