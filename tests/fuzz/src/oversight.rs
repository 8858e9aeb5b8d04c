//! The targets for a plan's references, and for the activity log.

#[path = "../../../crates/mcp-axum/src/dispatch/oversight/references.rs"]
mod references;

use std::collections::BTreeMap;

use axum::Json;
use mcp_axum::operations::{ActivityLog, LogFilter, LogPage};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Tool};
use serde_json::{Value, json};

use crate::support::builder;
use crate::{SECRET, block_on, lines, object};

/// A step's index, the room for what is filled in, its arguments, and a list of results.
pub fn plans(input: &[u8]) {
    let [index, room, rest @ ..] = input else {
        return;
    };
    let (index, room, [arguments, results]) =
        (usize::from(index % 4), usize::from(*room), lines(rest));
    let (Some(written), Ok(Value::Array(all))) = (object(&arguments), results.parse()) else {
        return;
    };
    let fill = |results: &[Value]| {
        let mut filled = written.clone();
        references::fill(&mut filled, &results.into(), room).map(|()| filled)
    };
    let mut checked = written.clone();
    let Ok(has_references) = references::check(&mut checked, index) else {
        return assert!(written.to_string().contains("$result"));
    };
    assert_eq!(checked, written);
    let earlier = &all[..index.min(all.len())];
    assert_eq!(fill(earlier), fill(&all), "it looks at a later step");
    // Arguments with no reference are validated, and shown for approval, as they are written.
    assert!(has_references || fill(earlier).as_ref() == Ok(&written));
    if let Ok(filled) = fill(earlier) {
        assert!(filled.to_string().len() <= written.to_string().len() + room);
        let pointer = written["a"]["$result"]
            .as_str()
            .filter(|it| it.trim() == *it);
        if let Some(meant) = pointer.and_then(|it| Value::from(earlier).pointer(it).cloned()) {
            assert_eq!(filled["a"], meant);
        }
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it is only checked")]
struct Order {
    count: Option<u8>,
    #[schemars(length(max = 3), regex(pattern = "^[a-z]*$"))]
    code: Option<String>,
    kind: Option<Kind>,
    address: Option<std::net::Ipv4Addr>,
    prices: Option<BTreeMap<String, u8>>,
    by_number: Option<BTreeMap<u8, Kind>>,
    parts: Option<Vec<Order>>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
enum Kind {
    Small,
    Large,
}

fn ids(page: &LogPage) -> Vec<String> {
    page.entries.iter().map(|it| it.id.clone()).collect()
}

/// A cursor, an outcome, a tool's name, and arguments in which `@` stands for a private value.
pub fn activity(input: &[u8]) {
    let [cursor, outcome, name, arguments] = lines(input);
    let arguments = object(&arguments.replace('@', SECRET)).unwrap_or(json!({}));
    block_on(async {
        let tools = McpRouter::new().tool(Tool::new("order", "Order.", async |_: Json<Order>| ()));
        let mcp = builder()
            .store(MemoryStore::new())
            .activity(ActivityLog::default())
            .build(tools)
            .unwrap();
        let (client, log) = (TestClient::new(&mcp), mcp.operations());
        for (tool, arguments) in [
            ("order", json!({})),
            ("order", arguments),
            (&name, json!({})),
        ] {
            client.call(tool, arguments).await;
        }
        let read = async |filter: LogFilter| log.activity(&filter).await;
        let all = read(LogFilter::default()).await.unwrap();
        assert!(all.entries.len() >= 2);
        for detail in all.entries.iter().filter_map(|it| it.detail.as_ref()) {
            assert!(!detail.contains(SECRET), "{detail}");
        }

        let mut page = read(LogFilter::default().limit(1)).await.unwrap();
        let mut paged = ids(&page);
        while let Some(next) = page.next_cursor {
            page = read(LogFilter::default().limit(1).after(next))
                .await
                .unwrap();
            paged.extend(ids(&page));
        }
        assert_eq!(paged, ids(&all));
        match read(LogFilter::default().after(cursor)).await {
            Ok(page) => assert!(paged.ends_with(&ids(&page))),
            Err(error) => assert!(error.to_string().contains("cursor"), "{error}"),
        }

        let outcome = outcome.parse().ok();
        let filter = outcome
            .into_iter()
            .fold(LogFilter::default().tool(&name), LogFilter::outcome);
        let mut wanted = all;
        wanted.entries.retain(|it| {
            it.tool.as_deref().unwrap_or_default() == name
                && outcome.is_none_or(|outcome| it.outcome == outcome)
        });
        assert_eq!(ids(&read(filter).await.unwrap()), ids(&wanted));
    });
}
