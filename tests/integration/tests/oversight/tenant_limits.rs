//! Limits that a tenant's callers share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::operations::TenantLimits;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Error, Mcp, McpBuilder, Tool};
use serde_json::json;
use tokio::time::sleep;

use crate::support::*;

fn endpoint(builder: McpBuilder) -> Mcp {
    let slow = Tool::new("slow", "", async || sleep(Duration::from_secs(1)).await).read_only();
    let keep = Tool::new("keep", "", async || "x".repeat(10_000)).idempotent();
    builder
        .build(router([reading("look"), slow, keep]).any_signed_in_caller())
        .unwrap()
}

async fn call(mcp: &Mcp, tool: &str, user: usize, tenant: &str) -> TestReply {
    let arguments = if tool == "keep" {
        json!({"idempotency_key": "k"})
    } else {
        json!({})
    };
    TestClient::new(mcp)
        .token(&format!("u{user}/{tenant}"))
        .call(tool, arguments)
        .await
}

/// How many of ten users are served, if all others are told of `limit`.
fn served(replies: &[TestReply], limit: &str) -> usize {
    let (served, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|it| it.status() == 200);
    for reply in refused {
        assert_eq!(
            (reply.status().as_u16(), &reply.error()["data"]["limit"]),
            (429, &json!(limit))
        );
        assert!(reply.headers().contains_key("retry-after"));
    }
    served.len()
}

#[tokio::test(start_paused = true)]
async fn rate_and_calls_in_flight_count_over_all_users() {
    let limits = TenantLimits::default();
    for (limits, name) in [
        (limits.call_rate(1, 3), "tenant_call_rate"),
        (limits.calls(3), "tenant_calls"),
    ] {
        let mcp = endpoint(builder().store(MemoryStore::new()).tenant_limits(limits));
        for _ in 0..2 {
            let crowd = |tenant| {
                join_all(
                    (0..10)
                        .map(|user| call(&mcp, "slow", user, tenant))
                        .collect::<Vec<_>>(),
                )
            };
            let (acme, globex) = tokio::join!(crowd("acme"), crowd("globex"));
            assert_eq!((served(&acme, name), served(&globex, name)), (3, 3));
            sleep(Duration::from_secs(5)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_share_of_the_store_counts_over_all_users_and_instances() {
    let store = MemoryStore::new();
    let instance = || {
        endpoint(
            builder()
                .store(store.clone())
                .tenant_limits(TenantLimits::default().stored_bytes(35_000)),
        )
    };
    let (first, mut replies) = (instance(), Vec::new());
    for user in 0..10 {
        replies.push(call(&first, "keep", user, "acme").await);
    }
    assert_eq!(served(&replies, "tenant_stored_bytes"), 4);
    assert!(call(&first, "keep", 0, "acme").await.is_replay());
    sleep(Duration::from_secs(3)).await;
    let second = instance();
    assert_eq!(
        served(
            &[call(&second, "keep", 20, "acme").await],
            "tenant_stored_bytes"
        ),
        0
    );
    assert_eq!(call(&second, "keep", 20, "globex").await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_looked_up_once_then_followed_and_kept_through_a_failure() {
    let (plan, lookups) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
    let shared = (plan.clone(), lookups.clone());
    let mcp = endpoint(
        builder()
            .store(MemoryStore::new())
            .tenant_limits_by(move |tenant| {
                let (plan, lookups) = shared.clone();
                async move {
                    assert_eq!((&*tenant.issuer, &*tenant.name), ("tests", "acme"));
                    lookups.fetch_add(1, SeqCst);
                    sleep(Duration::from_millis(50)).await;
                    match plan.load(SeqCst) {
                        0 => Err(Error::internal("the database is down")),
                        burst => Ok(TenantLimits::default().call_rate(1, burst)),
                    }
                }
            }),
    );
    let crowd = async || join_all((0..10).map(|user| call(&mcp, "look", user, "acme"))).await;
    assert!(crowd().await.iter().all(|reply| reply.status() == 503));
    assert_eq!(lookups.load(SeqCst), 1);
    for (burst, expected) in [(2, 2), (5, 2), (0, 5), (0, 5)] {
        plan.store(burst, SeqCst);
        sleep(Duration::from_secs(31)).await;
        assert_eq!(served(&crowd().await, "tenant_call_rate"), expected);
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(lookups.load(SeqCst), 5);
}

#[tokio::test]
async fn a_plan_takes_one_place_and_a_limit_of_zero_does_not_build() {
    let builder_with = |calls| builder().tenant_limits(TenantLimits::default().calls(calls));
    let bank = Bank::built(
        builder_with(1),
        None,
        router([depositing("pay").in_plans(), Tool::plan("plan")]),
    )
    .await;
    let steps = [json!({"tool": "pay", "arguments": {"amount": 1}})];
    bank.call("plan", json!({"steps": steps, "idempotency_key": "k"}))
        .await
        .structured();
    assert_eq!(bank.amounts().await, [1]);
    let error = builder_with(0).build(router([])).unwrap_err();
    assert!(error.to_string().contains("at least 1"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn the_results_of_tasks_count_too() {
    let report =
        Tool::new("report", "", async || "x".repeat(50_000)).task(mcp_axum::TaskSupport::Required);
    let limits = TenantLimits::default().stored_bytes(35_000);
    let builder = builder().store(MemoryStore::new()).tenant_limits(limits);
    let (mcp, mut replies) = (
        builder
            .build(router([report]).any_signed_in_caller())
            .unwrap(),
        Vec::new(),
    );
    for token in ["ada/acme", "bob/acme"] {
        replies.push(
            TestClient::new(&mcp)
                .token(token)
                .with_tasks()
                .call("report", json!({}))
                .await,
        );
        sleep(Duration::from_secs(1)).await;
    }
    assert_eq!(served(&replies, "tenant_stored_bytes"), 1);
}
