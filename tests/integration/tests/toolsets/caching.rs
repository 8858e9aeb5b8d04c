//! When the resolver is asked, and who hears of a change.

use std::borrow::Cow;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::toolset::Resolver;
use mcp_axum::{Limits, Mcp, McpBuilder, McpRouter, Principal};
use serde_json::json;

use crate::support::*;

fn endpoint(builder: McpBuilder, database: &Database) -> Mcp {
    let builder = builder.toolsets(database.resolver());
    builder.build(router([saying("shared", "all")])).unwrap()
}

fn database() -> Database {
    let database = Database::default();
    database.save("acme", "own", "old");
    database
}

#[tokio::test(start_paused = true)]
async fn tenants_and_issuers_keep_their_own_tools_under_one_name() {
    let database = database();
    database.save("acme", "zap", "zap");
    database.save("globex", "own", "theirs");
    let mcp = endpoint(builder(), &database);
    let namesake = Principal::builder("elsewhere", "u1").tenant("acme").build();
    for stranger in [namesake, Principal::builder("tests", "acme").build()] {
        let stranger = TestClient::new(&mcp).principal(stranger);
        assert_eq!(listed(&stranger).await, ["shared"]);
        assert_unknown(&stranger, "own").await;
    }
    let globex = client_as(&mcp, "u1/globex");
    assert_eq!(listed(&client(&mcp)).await, ["own", "shared", "zap"]);
    assert_eq!(listed(&globex).await, ["own", "shared"]);
    assert_eq!(said(&client_as(&mcp, "u2/acme"), "own").await, "old");
    assert_eq!(said(&globex, "own").await, "theirs");
    assert_unknown(&globex, "zap").await;
    assert_eq!(database.reads.get(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_owner_can_be_any_part_of_the_principal() {
    let database = database();
    let resolver = database
        .resolver()
        .owner(|who| Some(Cow::from(who.subject())));
    let mcp = builder()
        .toolsets(resolver)
        .build(McpRouter::new())
        .unwrap();
    assert_eq!(said(&client_as(&mcp, "acme/globex"), "own").await, "old");
    assert_unknown(&client(&mcp), "own").await;
}

#[tokio::test(start_paused = true)]
async fn callers_share_one_load_even_if_the_first_leaves() {
    let database = database();
    let client = client(&endpoint(builder(), &database));
    let first = tokio::time::timeout(Duration::from_millis(100), said(&client, "own"));
    assert!(first.await.is_err());
    assert_eq!(
        join_all((0..20).map(|_| said(&client, "own"))).await,
        ["old"; 20]
    );
    assert_eq!(database.reads.get(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_change_during_a_load_is_not_lost() {
    let database = database();
    let mcp = endpoint(builder(), &database);
    let client = client(&mcp);
    let change = async {
        wait(0.5).await;
        database.save("acme", "own", "new");
        mcp.toolsets().invalidate(&owner("acme"));
        said(&client, "own").await
    };
    assert_eq!(
        tokio::join!(said(&client, "own"), change),
        ("old".into(), "new".into())
    );
    assert_eq!(said(&client, "own").await, "new");
    assert_eq!(database.reads.get(), 2);
}

#[tokio::test(start_paused = true)]
async fn calls_are_answered_while_a_toolset_never_stops_changing() {
    let mcp = endpoint(builder(), &database());
    let (client, toolsets) = (client(&mcp), mcp.toolsets());
    tokio::spawn(async move {
        for _ in 0..1000 {
            toolsets.invalidate(&owner("acme"));
            wait(0.1).await;
        }
    });
    for _ in 0..5 {
        let call = tokio::time::timeout(Duration::from_secs(3), said(&client, "own"));
        assert_eq!(call.await.unwrap(), "old");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_reaches_every_instance_and_only_its_tenant() {
    let (database, store) = (database(), MemoryStore::new());
    let [a, b] = [(); 2].map(|()| endpoint(builder().store(Connection::to(&store)), &database));
    let (mut colleague, mut stranger) = (
        listening(&b, "u2/acme").await,
        listening(&b, "u1/globex").await,
    );
    assert_eq!(said(&client(&b), "own").await, "old");
    database.save("acme", "own", "new");
    a.toolsets().invalidate(&owner("acme"));
    let heard = drain(&mut colleague).await;
    assert_eq!(
        (heard.len(), &heard[0]["method"]),
        (1, &json!("notifications/tools/list_changed"))
    );
    assert!(drain(&mut stranger).await.is_empty());
    assert_eq!(said(&client(&b), "own").await, "new");
}

#[tokio::test(start_paused = true)]
async fn a_gap_on_the_bus_and_old_age_each_end_a_toolset() {
    let (database, link) = (database(), Connection::to(&MemoryStore::new()));
    let client = client(&endpoint(builder().store(link.clone()), &database));
    assert_eq!(said(&client, "own").await, "old");
    database.save("acme", "own", "missed");
    link.cut();
    wait(1.0).await;
    link.restore();
    wait(1.0).await;
    assert_eq!(said(&client, "own").await, "missed");

    database.save("acme", "own", "untold");
    wait(290.0).await;
    assert_eq!(said(&client, "own").await, "missed");
    wait(10.0).await;
    assert_eq!(said(&client, "own").await, "untold");
}

#[tokio::test(start_paused = true)]
async fn a_failing_resolver_is_a_retryable_error_and_spares_the_catalogue() {
    let database = database();
    let client = client(&endpoint(builder(), &database));
    database.set_down(true);
    for reply in [
        client.call("own", json!({})).await,
        client.request("tools/list", json!({})).await,
    ] {
        assert_eq!(reply.status(), 503, "{reply:?}");
        assert!(reply.headers().contains_key("retry-after"));
        assert!(!reply.message().to_string().contains("secret"));
    }
    assert_eq!(said(&client, "shared").await, "all");
    assert_eq!(database.reads.get(), 1);
    database.set_down(false);
    wait(1.0).await;
    assert_eq!(said(&client, "own").await, "old");
}

#[tokio::test(start_paused = true)]
async fn a_resolver_that_hangs_or_panics_fails_only_its_owner_within_the_quotas() {
    let resolver = Resolver::new(async |owner| match owner.id() {
        "hangs" => std::future::pending().await,
        "panics" => panic!("on purpose"),
        _ => Ok(router([saying("own", "fine")])),
    });
    let builder = builder().limits(Limits::default().calls_per_principal(2));
    let mcp = builder.toolsets(resolver).build(McpRouter::new()).unwrap();
    let status = async |token| client_as(&mcp, token).call("own", json!({})).await.status();
    let tokens = ["u/hangs", "u/hangs", "u/hangs", "u/panics", "u/acme"];
    assert_eq!(
        join_all(tokens.map(status)).await,
        [503, 503, 429, 503, 200]
    );
}

#[tokio::test(start_paused = true)]
async fn the_cache_keeps_to_its_bounds_and_keeps_what_is_used() {
    for limits in [
        Limits::default().toolsets(8),
        Limits::default().toolset_memory(100_000),
    ] {
        let database = database();
        let mcp = endpoint(builder().limits(limits), &database);
        let visit = async |n| {
            database.save(&format!("t{n}"), "own", "visitor");
            assert_eq!(
                said(&client_as(&mcp, &format!("u/t{n}")), "own").await,
                "visitor"
            );
        };
        for n in 0..40 {
            visit(n).await;
            assert_eq!(said(&client(&mcp), "own").await, "old");
        }
        let reads = database.reads.get();
        assert!(reads <= 43, "{reads}");
        visit(25).await;
        assert_eq!(database.reads.get(), reads + 1);
    }
}

#[test]
fn toolsets_need_principals() {
    let builder = Mcp::builder("app", "1").toolsets(for_acme(McpRouter::new));
    let error = builder.build(McpRouter::new()).unwrap_err();
    assert!(error.to_string().contains("add `.auth(…)`"), "{error}");
}
