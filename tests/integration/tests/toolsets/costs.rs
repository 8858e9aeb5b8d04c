//! What toolsets allocate.

use allocation_counter::measure;
use futures_util::FutureExt;
use mcp_axum::{Limits, McpRouter, Resource, Tool};
use serde_json::{Map, Value, json};

use crate::support::*;

#[test]
fn a_cached_tenants_call_never_waits_and_allocates_no_more_than_a_plain_one() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let tools = || router([saying("echo", "hi")]);
    let plain = builder().build(tools()).unwrap();
    let resolved = builder()
        .narrow_by_url()
        .toolsets(for_acme(tools))
        .build(McpRouter::new())
        .unwrap();
    let [plain, resolved] = [plain, resolved].map(|mcp| {
        let client = client(&mcp).through(mcp.router());
        runtime.block_on(said(&client, "echo"));
        measure(|| assert_eq!(said(&client, "echo").now_or_never().unwrap(), "hi")).count_total
    });
    assert_eq!(plain, resolved);
}

#[tokio::test]
async fn adding_a_tool_takes_as_little_in_a_large_catalogue_as_in_a_small_one() {
    let mcp = builder().page_size(5000).build(McpRouter::new()).unwrap();
    let name = |n: usize| format!("t{n:04}");
    let add = |n| {
        mcp.catalogue()
            .add(router([saying(&name(n), &name(n))]))
            .unwrap()
    };
    let bytes: Vec<_> = (0..10)
        .map(|part| measure(|| (part * 300..part * 300 + 300).for_each(add)).bytes_total)
        .collect();
    assert!(bytes[9] < bytes[0] * 5 / 4, "{bytes:?}");
    assert!(
        (0..3000)
            .step_by(2)
            .all(|n| mcp.catalogue().remove_tool(&name(n)))
    );
    assert_eq!(
        listed(&client(&mcp)).await,
        Vec::from_iter((1..3000).step_by(2).map(name))
    );
    assert_eq!(said(&client(&mcp), "t1777").await, "t1777");
    assert_unknown(&client(&mcp), "t1776").await;
}

#[test]
fn the_estimate_of_a_toolsets_memory_is_above_what_it_takes_and_not_far() {
    fn with(property: Value) -> McpRouter {
        let properties: Map<_, _> = (0..10)
            .map(|n| (format!("p{n}"), property.clone()))
            .collect();
        let schema = json!({"type": "object", "properties": properties});
        router(
            (0..20)
                .map(|n| Tool::new(format!("t{n}"), "", async || "").input_schema(schema.clone())),
        )
    }
    let template = |n| Resource::new(format!("a{n}://{{a}}/{{b}}{{?c}}"), "a", async || "");
    let toolsets: [&dyn Fn() -> McpRouter; 6] = [
        &|| router((0..50).map(|n| saying(&format!("t{n}"), ""))),
        &|| with(json!({"type": "string", "maxLength": 9, "description": "A word or two."})),
        &|| with(json!({"enum": Vec::from_iter(0..50)})),
        &|| {
            with(
                json!({"anyOf": [{"type": "null"}, {"items": {"properties": {"a": {"minimum": 1}}}}]}),
            )
        },
        &|| with(json!({"pattern": "^[a-z]{1,40}@\\w+$"})),
        &|| {
            (0..20)
                .map(template)
                .fold(McpRouter::new(), McpRouter::resource)
        },
    ];
    for (place, toolset) in toolsets.into_iter().enumerate() {
        let within = |size| {
            builder()
                .limits(Limits::default().toolset_size(size))
                .build(McpRouter::new())
                .unwrap()
                .toolsets()
        };
        let unlimited = within(usize::MAX);
        unlimited.check(toolset()).unwrap();
        let taken = measure(|| unlimited.check(toolset()).unwrap()).bytes_max as usize;
        let fits = [1, 10].map(|times| within(taken * times).check(toolset()).is_ok());
        assert_eq!(fits, [false, true], "toolset {place} takes {taken} bytes");
    }
}
