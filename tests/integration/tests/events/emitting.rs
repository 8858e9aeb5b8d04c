use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::task::Checkpoint;
use mcp_axum::{Error, Mcp, McpRouter, Tool};
use mcp_axum_events::{Emitter, Event, EventType, Events};
use mcp_axum_sqlx::Tx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Sqlite;
use tower::ServiceExt;

use crate::support::*;

/// It takes the emitter first, and so before there is a transaction.
async fn add(emitter: Emitter, _: Tx<Sqlite>, Json(note): Json<Note>) -> Result<(), Error> {
    emitter.emit(&note).await?;
    match note.text.as_str() {
        "fail" => Err(Error::invalid("failed")),
        "panic" => panic!("as asked"),
        _ => Ok(()),
    }
}

async fn with_tool(database: &Database, tool: Tool) -> Mcp {
    let builder = database.builder().await.events(events(notes()));
    builder.build(McpRouter::new().tool(tool)).unwrap()
}

#[tokio::test]
async fn an_event_exists_if_and_only_if_its_call_commits() {
    let database = Database::new().await;
    let mcp = with_tool(&database, Tool::new("add", "", add).idempotent()).await;
    let alice = client(&mcp, ALICE);
    let start = now(&alice).await;
    let long = "x".repeat(70_000);
    for (n, text) in [
        (1, "ok"),
        (1, "ok"),
        (2, "fail"),
        (3, "panic"),
        (4, &long),
        (5, "ok"),
    ] {
        let arguments = json!({"n": n, "text": text, "idempotency_key": n.to_string()});
        let reply = alice.call("add", arguments).await;
        assert!(n != 4 || reply.tool_error().contains("payload_size"));
    }
    assert_eq!(since(&alice, &start).await, [1, 5]);
}

#[tokio::test]
async fn committed_events_fill_their_callers_share_and_nobody_elses() {
    let database = Database::new().await;
    let limits = mcp_axum::Limits::default().stored_bytes(25_000);
    let builder = database.builder().await.limits(limits);
    let router = McpRouter::new().tool(Tool::new("add", "", add));
    let mcp = builder.events(events(notes())).build(router).unwrap();
    let add = async |who, text: &str| {
        client(&mcp, who)
            .call("add", json!({"n": 1, "text": text}))
            .await
    };
    for _ in 0..200 {
        assert_eq!(add(ALICE, "fail").await.tool_error(), "failed");
    }
    let long = "x".repeat(10_000);
    for _ in 0..3 {
        assert_eq!(add(ALICE, &long).await.text(), "Done.");
    }
    assert_eq!(
        add(ALICE, "ok").await.error()["data"]["limit"],
        "stored_bytes"
    );
    assert_eq!(add("bob/acme", &long).await.text(), "Done.");
    emit(&mcp, 0..200).await;
}

#[tokio::test]
async fn an_event_that_cannot_be_stored_takes_the_write_with_it() {
    let database = Database::new().await;
    let mcp = with_tool(&database, Tool::new("add", "", add).idempotent()).await;
    let alice = client(&mcp, ALICE);
    let start = now(&alice).await;
    let sql = async |sql: &'static str| sqlx::raw_sql(sql).execute(&database.pool).await.unwrap();
    sql(
        "CREATE TRIGGER stop BEFORE INSERT ON mcp_axum_events BEGIN SELECT raise(ABORT, 'no'); END",
    )
    .await;
    let arguments = json!({"n": 1, "text": "ok", "idempotency_key": "k"});
    assert_eq!(alice.call("add", arguments.clone()).await.status(), 503);
    sql("DROP TRIGGER stop").await;
    assert!(!alice.call("add", arguments).await.is_replay());
    assert_eq!(since(&alice, &start).await, [1]);
}

#[tokio::test]
async fn a_rest_route_emits_with_its_transaction() {
    let database = Database::new().await;
    let mcp = serve(database.builder().await, events(notes()));
    let route = post(add).layer(mcp.idempotency_layer().transactional());
    let app = Router::new()
        .route("/", route)
        .route_layer(mcp.bearer_layer());
    let start = now(&client(&mcp, ALICE)).await;
    for (n, text, status) in [(1, "ok", 200), (1, "ok", 200), (2, "fail", 422)] {
        let request = http::Request::post("/")
            .header("authorization", format!("Bearer {ALICE}"))
            .header("content-type", "application/json")
            .header("idempotency-key", n);
        let request = request.body(Body::from(json!({"n": n, "text": text}).to_string()));
        assert_eq!(
            app.clone()
                .oneshot(request.unwrap())
                .await
                .unwrap()
                .status(),
            status
        );
    }
    assert_eq!(since(&client(&mcp, ALICE), &start).await, [1]);
}

#[tokio::test]
async fn the_apps_own_transaction_decides_too() {
    let database = Database::new().await;
    let mcp = serve(database.builder().await, events(notes()));
    let (mut stream, _) = stream(&client(&mcp, ALICE), json!({})).await;
    let emitter = Emitter::new(&mcp).for_tenant("acme");
    for n in 1..=4 {
        let mut transaction = database.pool.begin().await.unwrap();
        emitter.emit_in(&mut *transaction, &note(n)).await.unwrap();
        match n % 2 {
            0 => transaction.commit().await.unwrap(),
            _ => transaction.rollback().await.unwrap(),
        }
    }
    for n in [2, 4] {
        assert_eq!(next(&mut stream, "event").await["data"]["n"], n);
    }
}

#[tokio::test]
async fn the_first_emit_does_not_wait_for_tables_that_wait_for_it() {
    let database = Database::new().await;
    let builder = database.builder().await;
    let mut transaction = database.pool.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let mcp = serve(builder, events(notes()));
    Emitter::new(&mcp)
        .for_tenant("acme")
        .emit_in(&mut *transaction, &note(1))
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    assert!(now(&client(&mcp, ALICE)).await.is_string());
}

#[tokio::test]
async fn an_emit_after_its_transaction_has_ended_is_refused() {
    let (database, kept) = (Database::new().await, Arc::new(Mutex::new(None)));
    let slot = kept.clone();
    let keep = move |emitter: Emitter, _: Tx<Sqlite>| async move {
        *slot.lock().unwrap() = Some(emitter);
        Err::<(), _>(Error::invalid("rolled back"))
    };
    let mcp = with_tool(&database, Tool::new("keep", "", keep)).await;
    client(&mcp, ALICE).call("keep", json!({})).await;
    let late = kept.lock().unwrap().take().unwrap();
    assert!(format!("{:?}", late.emit(&note(1)).await).contains("already ended"));
}

#[tokio::test]
async fn an_events_own_id_and_text_arrive_as_they_are() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Upstream {
        id: String,
        text: String,
    }
    impl Event for Upstream {
        const NAME: &'static str = "upstream";

        fn id(&self) -> Option<String> {
            Some(self.id.clone())
        }
    }
    let database = Database::new().await;
    let events = Events::new().event(EventType::<Upstream>::new("").to_tenant());
    let mcp = serve(database.builder().await, events);
    let (mut stream, _) = stream(&client(&mcp, ALICE), json!({"name": "upstream"})).await;
    let (emitter, text) = (
        Emitter::new(&mcp).for_tenant("acme"),
        "\0'\n\ndata: {}\u{2028}",
    );
    for (id, is_taken) in [("", false), ("a\0", false), ("é 1", true)] {
        let event = Upstream {
            id: id.into(),
            text: text.into(),
        };
        assert_eq!(emitter.emit(&event).await.is_ok(), is_taken);
    }
    let event = next(&mut stream, "event").await;
    assert_eq!(
        (&event["eventId"], &event["data"]["text"]),
        (&json!("é 1"), &json!(text))
    );
    assert!(format!("{:?}", emitter.emit(&note(1)).await).contains("no event type"));
}

#[tokio::test]
async fn the_tables_are_made_only_when_used_and_leave_the_stores_version_alone() {
    let database = Database::new().await;
    let number = async |sql: &'static str| -> i64 {
        sqlx::query_scalar(sql)
            .fetch_one(&database.pool)
            .await
            .unwrap()
    };
    let tables = "SELECT count(*) FROM sqlite_schema WHERE name LIKE 'mcp_axum_event%'";
    let plain = database.builder().await.build(McpRouter::new()).unwrap();
    client(&plain, ALICE).request("tools/list", json!({})).await;
    assert_eq!(number(tables).await, 0);
    emit(&serve(database.builder().await, events(notes())), [1]).await;
    assert_eq!(number("SELECT version FROM mcp_axum_schema").await, 1);

    number("UPDATE mcp_axum_event_log SET version = 2 RETURNING 0").await;
    let older = serve(database.builder().await, events(notes()));
    assert_eq!(
        try_poll(&client(&older, ALICE), json!({})).await.status(),
        503
    );
}

#[tokio::test]
async fn a_step_of_a_task_emits_with_its_checkpoint() {
    async fn steps(mut done: Checkpoint<u32>) -> Result<(), Error> {
        for n in 1..=3 {
            let step = done.step::<(Tx<Sqlite>, Emitter)>().await?;
            step.1.emit(&note(n)).await?;
            if n != 2 {
                step.commit(n).await?;
            }
        }
        Ok(())
    }
    let database = Database::new().await;
    let mcp = with_tool(&database, Tool::new("steps", "", steps).resumable()).await;
    let alice = client(&mcp, ALICE).with_tasks();
    let start = now(&alice).await;
    alice.call("steps", json!({})).await;
    until(async || since(&alice, &start).await.contains(&3)).await;
    assert_eq!(since(&alice, &start).await, [1, 3]);
}
