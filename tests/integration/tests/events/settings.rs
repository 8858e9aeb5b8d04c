use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::{Mcp, McpRouter};
use mcp_axum_events::{Event, EventType, Events};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Number(u32);

impl Event for Number {
    const NAME: &'static str = "number";
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Spaced {}

impl Event for Spaced {
    const NAME: &'static str = "two words";
}

struct Foreign(MemoryStore);

impl Store for Foreign {
    forward!(self => self.0; get, write, count, keys);
}

#[test]
fn a_mistake_is_an_error_that_names_its_fix() {
    let new = Events::new;
    for (builder, events, fix) in [
        (builder(), events(notes()).event(notes()), "twice"),
        (
            builder(),
            new().event(EventType::<Number>::new("")),
            "a struct",
        ),
        (
            builder(),
            new().event(EventType::<Spaced>::new("")),
            "its name",
        ),
        (builder(), events(notes().public()), ".anonymous()"),
        (
            builder().anonymous(),
            events(notes().public()),
            ".to_everyone()",
        ),
        (
            Mcp::builder("open", "1"),
            events(notes().scope("read")),
            ".auth(",
        ),
        (builder(), new().limits(limits().backlog(0)), "backlog"),
        (
            builder(),
            new().limits(limits().payload_size(1 << 20)),
            "254 KiB",
        ),
        (
            builder().store(Foreign(MemoryStore::new())),
            new(),
            "PgStore",
        ),
    ] {
        let error = builder.events(events).build(McpRouter::new()).unwrap_err();
        assert!(error.to_string().contains(fix), "{error}");
    }
}

#[test]
fn an_endpoint_can_be_built_before_there_is_a_runtime() {
    let mcp = serve(
        builder(),
        Events::new().event(EventType::<Note>::new("").to_tenant()),
    );
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let alice = client(&mcp, ALICE);
        let listed = alice.request("events/list", json!({})).await;
        assert_eq!(
            listed.result()["events"][0]["inputSchema"]["properties"],
            json!({})
        );
        let (mut stream, _) = stream(&alice, json!({})).await;
        emit(&mcp, [1]).await;
        assert_eq!(next(&mut stream, "event").await["data"]["n"], 1);
    });
}

#[test]
fn an_event_types_scope_is_one_that_the_endpoint_offers() {
    let write = mcp_axum::Tool::new("wipe", "", async || ());
    let builder = builder().events(events(notes().scope("read")));
    let error = builder.build(McpRouter::new().tool(write)).unwrap_err();
    assert!(
        error.to_string().contains("any_signed_in_caller"),
        "{error}"
    );
}
