//! What search finds, and what it keeps to itself.

use mcp_axum::search::{Query, Search};
use mcp_axum::{McpRouter, Tool};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::support::*;

fn tool(name: &str, description: &str) -> Tool {
    Tool::new(name, description, async || "")
}

#[tokio::test]
async fn a_request_finds_its_tool_by_name_description_or_argument() {
    let iban = json!({"type": "object", "properties": {"ibanNumber": {"type": "string"}}});
    let tools = router([
        tool("listOpenInvoices", "Gives what is unpaid."),
        tool("delete_invoice", "Voids one."),
        tool("create_invoice", "Bills a customer."),
        tool("turn_off", "Switches a lamp."),
        tool("turn_on", "Switches a lamp."),
        tool("pay", "Sends money.").input_schema(iban),
        tool("helpdesk", "Can help you with what you need."),
        tool("timesheets", "Hours worked."),
        tool("report", "Financial statements of GitHub sponsors."),
    ]);
    let client = client(&builder().search(Search::new()).build(tools).unwrap());
    for (request, expected) in [
        (
            "Can you please help me? I need to see an open invoice",
            "listOpenInvoices",
        ),
        ("billing customers", "create_invoice"),
        ("remove the invoice", "delete_invoice"),
        ("turn the lamp on", "turn_on"),
        ("IBAN", "pay"),
        ("my sheet", "timesheets"),
        ("finances", "report"),
        ("github", "report"),
        (" turn_off ", "turn_off"),
    ] {
        assert_eq!(found(&client, request).await[0], expected, "{request}");
    }
    for request in ["", "zebra", "the", "\0 💥 ßßßß", "search_tools"] {
        assert!(found(&client, request).await.is_empty(), "{request}");
    }
    let search = async |arguments| client.call("search_tools", arguments).await;
    assert_eq!(
        names(
            search(json!({"query": "invoice", "limit": 2}))
                .await
                .structured()
        )
        .len(),
        2
    );
    assert_eq!(
        names(
            search(json!({"query": "invoice", "limit": 999}))
                .await
                .structured()
        )
        .len(),
        3
    );
    assert!(
        search(json!({"query": "a".repeat(4001)}))
            .await
            .tool_error()
            .contains("query")
    );
}

#[tokio::test(start_paused = true)]
async fn search_follows_changes_and_stays_within_the_tenant() {
    let database = Database::default();
    let builder = builder()
        .toolsets(database.resolver())
        .search(Search::new());
    let mcp = builder.build(McpRouter::new()).unwrap();
    assert!(found(&client(&mcp), "zebra").await.is_empty());
    mcp.catalogue()
        .add(router([tool("feed_zebra", "")]))
        .unwrap();
    database.save("acme", "ride_zebra", "");
    mcp.toolsets().invalidate(&owner("acme"));
    assert_eq!(
        found(&client(&mcp), "ride a zebra").await,
        ["ride_zebra", "feed_zebra"]
    );
    assert_eq!(
        found(&client_as(&mcp, "u1/globex"), "ride_zebra").await,
        ["feed_zebra"]
    );
    database.set_down(true);
    mcp.toolsets().invalidate(&owner("acme"));
    assert_eq!(
        client(&mcp)
            .call("search_tools", json!({"query": "zebra"}))
            .await
            .status(),
        503
    );
}

#[test]
fn hidden_tools_change_nothing_in_the_results() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let text = || "((book|booking|bookshop|audiobook|pay|payment|list|show|map|é天) ){1,6}";
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(19),
        failure_persistence: None,
        ..Config::default()
    };
    let cases = (vec((text(), any::<bool>()), 1..24), text());
    let outcome = TestRunner::new(config).run(&cases, |(described, query)| {
        let [with, without] = [true, false].map(|has_hidden| {
            let tools = described
                .iter()
                .enumerate()
                .filter(|(_, (_, hidden))| has_hidden || !hidden);
            let tools = tools.map(|(n, (text, hidden))| {
                let is_visible = !hidden;
                tool(&format!("t{n}"), text).visible_if(move |_| is_visible)
            });
            let mcp = builder()
                .search(Search::new())
                .build(router(tools))
                .unwrap();
            runtime.block_on(found(&client(&mcp), &query))
        });
        prop_assert_eq!(with, without);
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn another_ranker_gets_and_gives_only_what_the_caller_sees() {
    let backwards = async |query: Query| {
        let seen: Vec<_> = query
            .tools()
            .iter()
            .map(|it| (it.name(), it.description()))
            .collect();
        assert_eq!(seen, [("a", "First."), ("b", "Own."), ("c", "Last.")]);
        assert_eq!((query.text(), query.limit()), ("any", 2));
        Ok(vec![9, 2, 2, 1, 0])
    };
    let tools = [
        tool("a", "First."),
        tool("c", "Last."),
        tool("d", "").visible_if(|_| false),
    ];
    let builder = builder().toolsets(for_acme(|| router([tool("b", "Own.")])));
    let mcp = builder
        .search(Search::new().ranker(backwards))
        .build(router(tools))
        .unwrap();
    let reply = client(&mcp)
        .call("search_tools", json!({"query": "any", "limit": 2}))
        .await;
    assert_eq!(names(reply.structured()), ["c", "b"]);
}
