//! No request makes policy see one operation while another is dispatched.

use std::cell::Cell;

use mcp_axum_protocol::header;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use super::checks::dispatch::Watched;
use super::checks::json::{escaped, respelled};
use super::checks::legacy::Session;
use super::checks::send;
use super::json::text;
use super::{Reach, for_all};
use crate::support::{Ask, call, rpc};

#[derive(Debug, Clone)]
pub(super) enum Change {
    /// Sets a header, or adds another of its name.
    Header(&'static str, &'static str, bool),
    NoHeader(&'static str),
    /// Puts a member just inside one of the body's braces, with its key escaped or not.
    Member(Index, &'static str, &'static str, bool),
    Respell,
    Byte(Index, u8),
    Cut(Index),
}

const HEADERS: [(&str, &str); 9] = [
    ("mcp-method", "tools/call"),
    ("mcp-method", "prompts/get"),
    ("mcp-method", "tools/list"),
    ("mcp-name", "read"),
    ("mcp-name", "wipe"),
    ("mcp-name", "=?base64?d2lwZQ==?="),
    ("mcp-param-region", "eu"),
    ("mcp-param-region", "us"),
    ("mcp-protocol-version", "2025-11-25"),
];

const MEMBERS: [(&str, &str); 9] = [
    ("method", r#""tools/call""#),
    ("method", r#""prompts/get""#),
    ("name", r#""wipe""#),
    ("uri", r#""wipe""#),
    ("region", r#""us""#),
    ("region", "null"),
    ("arguments", r#"{"region":"us"}"#),
    ("params", r#"{"name":"wipe"}"#),
    ("id", "8"),
];

pub(super) fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        3 => (select(&HEADERS[..]), any::<bool>()).prop_map(|((name, value), add)| Change::Header(name, value, add)),
        1 => select(&HEADERS[..]).prop_map(|(name, _)| Change::NoHeader(name)),
        6 => (any::<Index>(), select(&MEMBERS[..]), any::<bool>())
            .prop_map(|(at, (key, value), escape)| Change::Member(at, key, value, escape)),
        1 => Just(Change::Respell),
        2 => any::<(Index, u8)>().prop_map(|(at, byte)| Change::Byte(at, byte)),
        1 => any::<Index>().prop_map(Change::Cut),
    ]
}

pub(super) fn apply(ask: Ask, change: &Change) -> Ask {
    let mut body = ask.body.to_vec();
    match *change {
        Change::Header(name, value, true) => return ask.also(name, value),
        Change::Header(name, value, false) => return ask.header(name, value),
        Change::NoHeader(name) => return ask.without(name),
        Change::Member(at, key, value, escape) => {
            let braces: Vec<_> = (0..body.len())
                .filter(|at| b"{}".contains(&body[*at]))
                .collect();
            let key = if escape {
                escaped(key)
            } else {
                format!("{key:?}")
            };
            if let Some(&at) = braces.get(at.index(braces.len().max(1))) {
                let (at, member) = match body[at] {
                    b'{' => (at + 1, format!("{key}:{value},")),
                    _ => (at, format!(",{key}:{value}")),
                };
                body.splice(at..at, member.bytes());
            }
        }
        Change::Respell => {
            body = serde_json::from_slice(&body).map_or(body, |value| respelled(&value).into());
        }
        Change::Byte(at, byte) => body.insert(at.index(body.len() + 1), byte),
        Change::Cut(at) => body.truncate(at.index(body.len() + 1)),
    }
    ask.body(body)
}

/// A request of a 2025 revision: no `_meta`, and mirrored headers only if a change adds them.
fn older(ask: Ask) -> Ask {
    let ask = ask.edit(|message| message["params"]["_meta"] = json!({}));
    HEADERS.iter().fold(ask, |ask, (name, _)| ask.without(name))
}

fn request(start: fn(Ask) -> Ask) -> impl Strategy<Value = Ask> {
    let methods = select(&["tools/call", "prompts/get"][..]);
    let regions = proptest::option::of(select(&["eu", "us"][..]));
    (
        methods,
        select(&["read", "wipe"][..]),
        regions,
        vec(change(), 0..4),
    )
        .prop_map(move |(method, name, region, changes)| {
            let ask = rpc(
                method,
                json!({"name": name, "arguments": {"region": region}}),
            );
            let ask = region
                .iter()
                .fold(ask, |ask, region| ask.header("mcp-param-region", region));
            changes.iter().fold(start(ask), apply)
        })
}

#[test]
fn every_reader_of_a_request_sees_what_the_handler_runs() {
    let (watched, ran, refused) = (Watched::core(), Cell::new(0), Cell::new(0));
    let reach = Reach::default();
    for_all(vec(request(|ask| ask), 8), async |requests| {
        for ask in requests {
            let has_run = watched.check(&ask).await;
            reach.note(has_run);
            let tally = if has_run { &ran } else { &refused };
            tally.set(tally.get() + 1);
        }
    });
    assert!(ran.get() > 0 && refused.get() > 0);
    reach.assert_both_ways();
}

#[test]
fn every_reader_of_an_older_request_or_batch_sees_what_the_handlers_run() {
    let (most, reach) = (Cell::new(0), Reach::default());
    for_all(vec(request(older), 4), async |requests| {
        let session = Session::start().await;
        let mut entries = Vec::new();
        for (id, ask) in requests.iter().enumerate() {
            reach.note(session.check(ask.clone()).await > 0);
            let entry = String::from_utf8_lossy(&ask.body);
            entries.push(entry.replace(r#""id":7"#, &format!(r#""id":{id}"#)));
        }
        let batch = requests[0].clone().body(format!("[{}]", entries.join(",")));
        most.set(most.get().max(session.check(batch).await));
    });
    assert!(most.get() > 1);
    reach.assert_both_ways();
}

#[tokio::test(start_paused = true)]
async fn a_respelled_argument_runs_only_with_the_header_of_its_repair() {
    let (watched, session) = (Watched::core(), Session::start().await);
    let ask = call("read", json!({"regiOn": "eu"}));
    assert!(!watched.check(&ask).await);
    assert_eq!(session.check(older(ask.clone())).await, 1);
    for (sent, runs) in [("eu", true), ("us", false)] {
        let with_header = |ask: Ask| ask.header("mcp-param-region", sent);
        assert_eq!(watched.check(&with_header(ask.clone())).await, runs);
        let handlers = session.check(with_header(older(ask.clone()))).await;
        assert_eq!(handlers, usize::from(runs));
    }
}

#[test]
fn any_text_can_be_mirrored_and_matches_only_itself() {
    let app = Watched::core().app;
    for_all((text(), text()), async |(region, other)| {
        let with = |sent| {
            call("read", json!({"region": region}))
                .header("mcp-param-region", &header::encode(sent))
        };
        assert_eq!(send(&app, &with(&region)).await.text(), "ran");
        assert_eq!(
            send(&app, &with(&other)).await.status == 200,
            region == other
        );
    });
}
