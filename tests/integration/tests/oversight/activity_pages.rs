//! Filters, pages, and what a tenant's admin can read.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use mcp_axum::operations::{ActivityLog, CallOutcome, LogEntry, LogFilter, Operations, Span};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Limits, Mcp, Principal};
use serde_json::json;

use crate::support::*;

fn instance(store: &MemoryStore, log: ActivityLog) -> Mcp {
    let builder = builder().limits(Limits::default().without_quotas());
    let tools = router(["a", "b", "c"].map(reading));
    builder
        .store(store.clone())
        .activity(log)
        .build(tools)
        .unwrap()
}

async fn read_all(operations: &Operations, mut filter: LogFilter) -> Vec<LogEntry> {
    let mut entries = Vec::new();
    loop {
        let page = operations.activity(&filter).await.unwrap();
        entries.extend(page.entries);
        match page.next_cursor {
            Some(cursor) => filter = filter.after(cursor),
            None => return entries,
        }
    }
}

#[tokio::test]
async fn the_first_read_has_all_that_short_lived_instances_left() {
    const INSTANCES: usize = 2100;
    let store = MemoryStore::new();
    for number in 0..INSTANCES {
        let mcp = instance(&store, ActivityLog::default());
        TestClient::new(&mcp)
            .token(&format!("u{number}/acme"))
            .call("a", json!({}))
            .await
            .result();
        mcp.shutdown().await;
    }
    let reader = instance(&store, ActivityLog::default());
    let all = read_all(&reader.operations(), LogFilter::default().limit(1000)).await;
    let subjects: HashSet<_> = all.iter().map(|it| &it.subject).collect();
    assert_eq!((all.len(), subjects.len()), (INSTANCES, INSTANCES));
}

#[tokio::test]
async fn any_filter_gives_each_of_its_entries_once_and_in_order_from_all_instances() {
    let store = MemoryStore::new();
    let instances = [(); 3].map(|()| instance(&store, ActivityLog::default()));
    let mut seed = 7_u64;
    let mut below = |bound: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % bound
    };
    let mut sent = Vec::new();
    for _ in 0..1500 {
        let mcp = &instances[below(3) as usize];
        let (subject, tenant) = (
            format!("u{}", below(40) * below(2)),
            format!("t{}", below(3)),
        );
        let (client, tool) = (
            format!("c{}", below(2)),
            ["a", "a", "b", "c", "x"][below(5) as usize],
        );
        let token = format!("{subject}/{tenant}#{client}");
        TestClient::new(mcp)
            .token(&token)
            .call(tool, json!({}))
            .await;
        sent.push([subject, tenant, client, tool.to_owned()]);
        // Cuts the log into chunks of many sizes, which overlap in time.
        if below(30) == 0 {
            mcp.operations()
                .activity(&LogFilter::default())
                .await
                .unwrap();
        }
    }
    for mcp in &instances {
        mcp.shutdown().await;
    }
    let (operations, any) = (instances[0].operations(), LogFilter::default);
    let all = read_all(&operations, any().limit(1000)).await;
    let fields = |it: &LogEntry| {
        [&it.subject, &it.tenant, &it.client, &it.tool].map(|it| it.clone().unwrap())
    };
    assert_eq!(all.iter().rev().map(fields).collect::<Vec<_>>(), sent);

    let (early, late) = (all[1100].at, all[300].at);
    let is = |field: &Option<String>, value: &str| field.as_deref() == Some(value);
    let person = Principal::builder("tests", "u0").tenant("t1").build();
    type Wanted<'a> = &'a dyn Fn(&LogEntry) -> bool;
    let cases: [(LogFilter, Wanted<'_>); 8] = [
        (any(), &|_| true),
        (any().subject("u7"), &|it| is(&it.subject, "u7")),
        (any().tenant("t2").tool("b"), &|it| {
            is(&it.tenant, "t2") && is(&it.tool, "b")
        }),
        (any().subject("u9").client("c1").tool("a"), &|it| {
            is(&it.subject, "u9") && is(&it.client, "c1") && is(&it.tool, "a")
        }),
        (any().principal(&person), &|it| {
            is(&it.subject, "u0") && is(&it.tenant, "t1")
        }),
        (any().outcome(CallOutcome::Refused), &|it| is(&it.tool, "x")),
        (any().since(early).until(late), &|it| {
            (early..late).contains(&it.at)
        }),
        (any().tool("c").until(late), &|it| {
            is(&it.tool, "c") && it.at < late
        }),
    ];
    for (filter, is_wanted) in cases {
        let wanted: Vec<_> = all
            .iter()
            .filter(|it| is_wanted(it))
            .map(|it| &it.id)
            .collect();
        assert!(!wanted.is_empty(), "{filter:?}");
        for limit in [7, 100] {
            let found = read_all(&operations, filter.clone().limit(limit)).await;
            assert_eq!(
                found.iter().map(|it| &it.id).collect::<Vec<_>>(),
                wanted,
                "{filter:?}"
            );
        }
    }
    let future = any().since(SystemTime::now() + Duration::from_secs(1));
    assert!(read_all(&operations, future).await.is_empty());
    assert!(operations.activity(&any().after("x")).await.is_err());
}

#[tokio::test]
async fn a_tenants_admin_reads_only_that_tenant() {
    let mcp = instance(&MemoryStore::new(), ActivityLog::default());
    for (issuer, tenant) in [("tests", "acme"), ("tests", "globex"), ("other", "acme")] {
        let who = Principal::builder(issuer, format!("{issuer} {tenant}")).tenant(tenant);
        TestClient::new(&mcp)
            .principal(who.build())
            .call("a", json!({}))
            .await
            .result();
    }
    let acme = mcp.operations().for_tenant_of(["tests"], "acme");
    let entries = read_all(&acme, LogFilter::default()).await;
    let subjects: Vec<_> = entries.into_iter().filter_map(|it| it.subject).collect();
    assert_eq!(subjects, ["tests acme"]);
    let summary = acme.summary(Span::Day).await.unwrap();
    assert_eq!((summary.total.calls, summary.callers.len()), (1, 1));
    assert!(
        read_all(&acme, LogFilter::default().tenant("globex"))
            .await
            .is_empty()
    );
    for wider in [
        acme.clone().for_tenant("globex").unwrap(),
        acme.for_tenant_of(["other"], "acme"),
    ] {
        assert!(read_all(&wider, LogFilter::default()).await.is_empty());
        assert_eq!(wider.summary(Span::Day).await.unwrap().total.calls, 0);
    }
}

#[tokio::test]
async fn a_flood_makes_a_gap_for_its_own_caller_alone() {
    let mcp = instance(
        &MemoryStore::new(),
        ActivityLog::default().calls_per_hour(10),
    );
    for at in 0..500 {
        let token = if at % 100 == 99 { "bob/globex" } else { ADA };
        TestClient::new(&mcp)
            .token(token)
            .call("a", json!({}))
            .await
            .result();
    }
    let of = async |tenant| read_all(&mcp.operations(), LogFilter::default().tenant(tenant)).await;
    let gaps: Vec<_> = of("globex").await.iter().map(|it| it.gap).collect();
    assert_eq!(gaps, [None; 5]);
    let flood = of("acme").await;
    assert!(flood.len() < 100, "{}", flood.len());
    assert_eq!(flood.iter().map(|it| it.gap.unwrap_or(1)).sum::<u64>(), 495);
    assert_eq!(
        mcp.operations()
            .summary(Span::Day)
            .await
            .unwrap()
            .total
            .calls,
        500
    );
}
