//! The target for long replies, and for the cursors and fields of `read_more`.

use mcp_axum::testing::TestReply;
use mcp_axum::{McpRouter, Tool};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::checks::json::respelled;
use crate::support::client;
use crate::{assert_no_fault, block_on, edited, lines};

const BUDGET: usize = 2000;

/// Adds a part of which `depth` values, one inside the other, go on from `whole`.
fn join(whole: &mut Value, part: Value, depth: u64) {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.push_str(&part),
        (Value::Array(whole), Value::Array(part)) => {
            let mut items = part.into_iter();
            if depth > 1 {
                join(whole.last_mut().unwrap(), items.next().unwrap(), depth - 1);
            }
            whole.extend(items);
        }
        (Value::Object(whole), Value::Object(part)) => {
            for (name, value) in part {
                match whole.get_mut(&name) {
                    Some(begun) => join(begun, value, depth.checked_sub(1).unwrap()),
                    None => drop(whole.insert(name, value)),
                }
            }
        }
        (whole, part) => panic!("{part} does not go on from {whole}"),
    }
}

fn meta<'a>(reply: &'a TestReply, name: &str) -> &'a Value {
    &reply.result()["_meta"][name]
}

fn text_of(reply: &TestReply) -> &str {
    reply.result()["content"][0]["text"].as_str().unwrap()
}

fn check_whole(parts: &[TestReply], text: &str) {
    let form = meta(&parts[0], "mcp-axum/part")["form"].as_str();
    if form.is_none_or(|form| form == "text") {
        return assert_eq!(parts.iter().map(text_of).collect::<String>(), text);
    }
    for part in parts {
        serde_json::from_str::<IgnoredAny>(text_of(part)).unwrap();
    }
    // Some JSON is no `Value`, such as 1e999.
    let Ok(expected) = text.parse::<Value>() else {
        return;
    };
    let mut whole: Value = text_of(&parts[0]).parse().unwrap();
    for part in &parts[1..] {
        let depth = meta(part, "mcp-axum/part")["depth"].as_u64().unwrap();
        join(&mut whole, text_of(part).parse().unwrap(), depth);
    }
    if form == Some("quoted") {
        whole = whole.as_str().unwrap().parse().unwrap();
    }
    assert_eq!(whole, expected);
}

/// How to spell JSON, an edit to a cursor, `fields`, and a reply in which `~` and `^` stand for a
/// long text and for many items.
pub fn parts(input: &[u8]) {
    let [spelling, at, removed, rest @ ..] = input else {
        return;
    };
    let [inserted, fields, text] = lines(rest);
    let text = text.replacen('~', &r#"é \"😀\n"#.repeat(30), 30);
    let text = text.replacen('^', &r#"{"id":1,"a":[2]},"#.repeat(20), 30);
    // This also drops a name that comes twice, which no join could tell from one that goes on.
    let text = match (text.parse::<Value>(), spelling % 3) {
        (Ok(value), 0) => value.to_string(),
        (Ok(value), 1) => format!("{value:#}"),
        (Ok(value), _) => respelled(&value),
        (Err(_), _) => text,
    };
    let reply = text.clone();
    let tool = Tool::new("long", "Give a text.", move || {
        std::future::ready(reply.clone())
    });
    let client = client(McpRouter::new().tool(tool.reply_budget(BUDGET)));
    let read_more = |arguments| block_on(client.call("read_more", arguments));

    let mut parts = vec![block_on(client.call("long", json!({})))];
    while let Some(next) = meta(&parts[parts.len() - 1], "mcp-axum/more").get("arguments") {
        parts.push(read_more(next.clone()));
    }
    for part in &parts {
        assert!(part.message().to_string().len() <= BUDGET, "{part:?}");
    }
    check_whole(&parts, &text);

    let Some(real) = meta(&parts[0], "mcp-axum/more")["arguments"]["cursor"].as_str() else {
        return;
    };
    let cursor = edited(real, *at, *removed, &inserted);
    let reply = read_more(json!({"cursor": cursor}));
    assert_no_fault(&reply);
    if reply.result()["isError"] != true {
        let (handle, _) = real.split_once('.').unwrap();
        assert!(cursor.to_ascii_lowercase().contains(handle));
        assert!(parts.iter().any(|part| text_of(part) == text_of(&reply)));
    }
    let narrowed = read_more(json!({"cursor": real, "fields": [fields]}));
    if meta(&narrowed, "mcp-axum/part")["form"] == "json" {
        serde_json::from_str::<IgnoredAny>(text_of(&narrowed)).unwrap();
    }
    assert!(
        narrowed.result()["isError"] != true
            || text.parse::<Value>().is_err()
            || fields.len() > 100
    );
}
