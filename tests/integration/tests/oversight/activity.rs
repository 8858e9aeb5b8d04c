//! What the activity log says of each kind of call.

use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::operations::{ActivityLog, CallOutcome, EntryKind, LogEntry, LogFilter, Span};
use mcp_axum::route::{App, Route};
use mcp_axum::store::MemoryStore;
use mcp_axum::task::Checkpoint;
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, Resource, Tool};
use mcp_axum_sqlx::{SqliteStore, Tx};
use serde_json::json;
use sqlx::Sqlite;

use crate::support::*;

/// The oldest first.
async fn log(mcp: &Mcp) -> Vec<LogEntry> {
    let page = mcp
        .operations()
        .activity(&LogFilter::default())
        .await
        .unwrap();
    page.entries.into_iter().rev().collect()
}

/// The tool, the outcome, and whatever else is set.
fn told(entry: &LogEntry) -> String {
    let flags = [
        (entry.is_step, "step"),
        (entry.is_replay, "replay"),
        (entry.is_preview, "preview"),
        (entry.is_approved, "approved"),
    ];
    let flags = flags
        .into_iter()
        .filter(|(is_set, _)| *is_set)
        .map(|(_, name)| name);
    let words = [
        entry.tool.as_deref(),
        Some(entry.outcome.as_str()),
        entry.reason.as_deref(),
    ];
    words
        .into_iter()
        .flatten()
        .chain(flags)
        .collect::<Vec<_>>()
        .join(" ")
}

async fn all_told(mcp: &Mcp) -> Vec<String> {
    log(mcp).await.iter().map(told).collect()
}

#[tokio::test]
async fn it_has_each_call_and_refusal_once() {
    let secret = Tool::new("secret", "", async || ()).scope("admin");
    let bank = Bank::operated([depositing("pay").with_preview(), reading("look"), secret]).await;
    bank.client(ADA)
        .request("tools/list", json!({}))
        .await
        .result();
    bank.call("look", json!({})).await.result();
    bank.call("pay", of(5, "a")).await.result();
    bank.call("pay", of(5, "a")).await.result();
    bank.call("pay", json!({"amount": 1, "preview": true}))
        .await
        .result();
    bank.call("pay", of(-9, "b")).await.tool_error();
    bank.call("pay", json!({"amount": "hunter2", "idempotency_key": "c"}))
        .await
        .tool_error();
    bank.call("secret", json!({})).await.error();
    bank.call("nothing", json!({})).await.error();
    bank.client("no-tenant")
        .call("look", json!({}))
        .await
        .error();
    assert_eq!(
        all_told(&bank.mcp).await,
        [
            "look ok",
            "pay ok",
            "pay ok replay",
            "pay ok preview",
            "pay tool_error",
            "pay refused invalid_arguments",
            "secret refused insufficient_scope",
            "nothing refused unknown",
            "refused invalid_token",
        ]
    );
    let text = json!(log(&bank.mcp).await).to_string();
    assert!(
        text.contains("`amount`") && !text.contains("hunter2"),
        "{text}"
    );

    let summary = bank.mcp.operations().summary(Span::Hour).await.unwrap();
    let total = &summary.total;
    assert_eq!((total.calls, total.errors, total.refusals), (9, 1, 4));
    assert_eq!(
        summary.points.iter().map(|it| it.counts.calls).sum::<u64>(),
        9
    );
    assert!(total.latency(0.5).unwrap() <= total.latency(1.0).unwrap());
    let tools: Vec<_> = summary
        .tools
        .iter()
        .map(|it| (&*it.tool, it.counts.calls))
        .collect();
    assert_eq!(tools, [("pay", 5), ("look", 1), ("secret", 1)]);
    assert_eq!(
        (&*summary.callers[0].subject, summary.callers[0].calls),
        ("ada", 8)
    );
    let [fault] = &summary.argument_errors[..] else {
        panic!("{summary:?}")
    };
    assert!(fault.tool == "pay" && fault.message.contains("`amount`"));
    for span in [Span::Day, Span::Week, Span::Month] {
        assert_eq!(
            bank.mcp
                .operations()
                .summary(span)
                .await
                .unwrap()
                .total
                .calls,
            9
        );
    }
}

#[tokio::test]
async fn an_entry_has_its_caller_its_trace_and_only_the_named_arguments() {
    let note = Resource::new("notes://{id}", "note", async || "text");
    let tools = router([depositing("pay").log_arguments(["memo"])]).resource(note);
    let bank = Bank::built(builder().activity(ActivityLog::default()), None, tools).await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let client = bank
        .client("ada/acme#editor")
        .header("traceparent", &format!("00-{trace}-b7ad6b7169203331-01"));
    let arguments = json!({"amount": 5, "memo": "é".repeat(500), "idempotency_key": "k"});
    client.call("pay", arguments).await.result();
    client.read("notes://private").await.result();
    let entries = json!(log(&bank.mcp).await);
    for (field, value) in [
        ("issuer", "tests"),
        ("subject", "ada"),
        ("tenant", "acme"),
        ("client", "editor"),
        ("traceId", trace),
    ] {
        assert_eq!(entries[0][field], value);
    }
    assert_eq!(
        entries[0]["arguments"],
        json!({"memo": "é".repeat(128) + "…"})
    );
    assert!(entries[0]["durationMs"].as_f64().unwrap() > 0.0);
    assert_eq!(entries[1]["tool"], "notes://{id}");

    let misspelt = router([depositing("pay").log_arguments(["memos"])]).any_signed_in_caller();
    let error = builder()
        .store(MemoryStore::new())
        .build(misspelt)
        .unwrap_err();
    assert!(error.to_string().contains("`memos`"), "{error}");
    let error = builder()
        .activity(ActivityLog::default())
        .build(router([]))
        .unwrap_err();
    assert!(error.to_string().contains("store"), "{error}");
}

#[tokio::test]
async fn the_entry_of_a_write_is_stored_before_its_reply() {
    let app = App::new(Router::new().route("/", post(deposit)));
    let route = Tool::route("route", "", &app, Route::post("/").json::<Deposit>()).idempotent();
    let bank = Bank::operated([
        depositing("keyed"),
        route,
        Tool::new("keyless", "", deposit),
    ])
    .await;
    // It knows nothing that the first instance holds in memory.
    let store = SqliteStore::new(bank.pool.clone()).await.unwrap();
    let other = builder()
        .store(store)
        .activity(ActivityLog::default())
        .build(router([]))
        .unwrap();
    bank.call("keyed", of(1, "a")).await.result();
    bank.call("route", of(1, "a")).await.result();
    bank.call("keyless", json!({"amount": 1})).await.result();
    assert_eq!(bank.records("activity:new:").await, 3);
    let expected = ["keyed ok", "route ok", "keyless ok"];
    assert_eq!(all_told(&other).await, expected);
    assert_eq!(all_told(&bank.mcp).await, expected);
    assert_eq!(bank.records("activity:new:").await, 0);
}

#[tokio::test]
async fn it_tells_approvals_and_the_steps_of_a_plan_that_failed() {
    let bank = Bank::operated([
        depositing("pay").in_plans(),
        depositing("big").needs_approval(),
        Tool::plan("plan"),
    ])
    .await;
    let plan = |amounts: [i64; 2], key| {
        let steps = amounts.map(|amount| json!({"tool": "pay", "arguments": {"amount": amount}}));
        json!({"steps": steps, "idempotency_key": key})
    };
    bank.call("plan", plan([1, 2], "a")).await.result();
    bank.call("plan", plan([1, -9], "b")).await.tool_error();
    let url = link(&bank.call("big", of(5, "c")).await);
    bank.answer(&url, ADA, "allow").await;
    bank.call("big", of(5, "c")).await.result();
    assert_eq!(
        all_told(&bank.mcp).await,
        [
            "plan ok",
            "pay ok step",
            "pay ok step",
            "plan tool_error",
            "pay rolled_back step",
            "pay tool_error step",
            "big refused not_approved",
            "big ok approved",
        ]
    );
}

#[tokio::test]
async fn a_task_logs_its_call_each_commit_and_its_end() {
    let work = async |mut done: Checkpoint<u8>| {
        for at in 1..=2 {
            done.step::<Tx<Sqlite>>().await?.commit(at).await?;
        }
        drop(done.step::<Tx<Sqlite>>().await?);
        Ok::<_, Error>("done")
    };
    let bank = Bank::operated([Tool::new("work", "", work).resumable()]).await;
    bank.client(ADA)
        .with_tasks()
        .call("work", json!({}))
        .await
        .result();
    let kinds = async || {
        log(&bank.mcp)
            .await
            .iter()
            .map(|it| (it.kind, it.outcome))
            .collect::<Vec<_>>()
    };
    eventually(async || kinds().await.len() >= 4).await;
    let write = (EntryKind::TaskWrite, CallOutcome::Ok);
    assert_eq!(
        kinds().await,
        [
            (EntryKind::Tool, CallOutcome::Task),
            write,
            write,
            (EntryKind::TaskEnd, CallOutcome::Ok)
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn entries_are_written_unasked_and_at_a_shutdown_and_then_expire() {
    let store = MemoryStore::new();
    let instance = || {
        let log = ActivityLog::default().retention(Duration::from_secs(600));
        let quick = Tool::new("look", "", async |_: Json<serde_json::Value>| ()).read_only();
        builder()
            .store(store.clone())
            .activity(log)
            .build(router([quick]))
            .unwrap()
    };
    let (first, second) = (instance(), instance());
    let look = async || {
        TestClient::new(&first)
            .token(ADA)
            .call("look", json!({}))
            .await
            .status()
    };
    look().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(log(&second).await.len(), 1);
    look().await;
    first.shutdown().await;
    assert_eq!(log(&second).await.len(), 2);
    assert_eq!(
        second
            .operations()
            .summary(Span::Hour)
            .await
            .unwrap()
            .total
            .calls,
        2
    );
    tokio::time::sleep(Duration::from_secs(601)).await;
    assert_eq!(
        mcp_axum::store::Store::count(&store, "activity:")
            .await
            .unwrap(),
        0
    );
}

#[tokio::test]
async fn a_fault_is_logged_without_the_keys_and_indexes_in_its_path() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Shares {
        shares: Vec<std::collections::BTreeMap<String, u8>>,
    }
    let split = Tool::new("split", "", async |Json(it): Json<Shares>| {
        it.shares.len().to_string()
    });
    let pair = |name: &str| json!({"type": "object", "required": [name], "properties": {name: {}}});
    let schema = json!({"type": "object", "properties": {
        "prices": {"type": "object", "propertyNames": {"maxLength": 3}},
        "pairs": {"type": "object", "additionalProperties": {"anyOf": [pair("a"), pair("b")]}},
    }});
    let quote = Tool::new("quote", "", async |_: Json<serde_json::Value>| ()).input_schema(schema);
    let bank = Bank::operated([split, quote]).await;
    bank.call("split", json!({"shares": [{}, {"ada@example.com": "x"}]}))
        .await
        .tool_error();
    bank.call(
        "split",
        json!({"shares": [], "SECRET": 1, "bob@example.com": 1}),
    )
    .await
    .tool_error();
    for arguments in [
        json!({"shares": [{"a`SECRET": 300}]}),
        json!({"shares": [], "x' SECRET": 1}),
    ] {
        bank.call("split", arguments).await.tool_error();
    }
    for arguments in [
        json!({"prices": {"SECRET": 1}}),
        json!({"pairs": {"SECRET": {}}}),
    ] {
        let told = bank.call("quote", arguments).await.tool_error();
        assert!(told.contains(".SECRET"), "{told}");
    }
    assert!(!json!(log(&bank.mcp).await).to_string().contains("SECRET"));
    let faults: Vec<_> = log(&bank.mcp)
        .await
        .into_iter()
        .filter_map(|it| it.detail)
        .collect();
    assert!(faults[0].starts_with("`shares.*.*.*` is not"), "{faults:?}");
    assert!(
        faults[1].starts_with("unknown argument '*'") && !faults[1].contains("bob"),
        "{faults:?}"
    );
    assert_eq!(
        faults[4..],
        [
            "the name of `prices.*` is longer than 3 characters",
            "`pairs.*.a` is required, or `pairs.*.b` is required",
        ]
    );
}

#[tokio::test]
async fn it_cannot_fill_a_store_in_memory() {
    let builder = builder()
        .store(MemoryStore::with_capacity(100_000))
        .switches();
    let mcp = builder
        .activity(ActivityLog::default())
        .build(router([reading("look")]))
        .unwrap();
    for user in 0..200 {
        TestClient::new(&mcp)
            .token(&format!("u{user}/acme"))
            .call("look", json!({}))
            .await
            .result();
        assert_eq!(
            log(&mcp).await.last().unwrap().subject,
            Some(format!("u{user}"))
        );
    }
    mcp.operations()
        .turn_off(mcp_axum::operations::Switch::writes(), "")
        .await
        .unwrap();
}
