//! The headers that mirror the body.

use mcp_axum_protocol::code::HEADER_MISMATCH;
use serde_json::json;

use crate::support::{REVISION, Server, builder, call, rpc, tools};

#[tokio::test]
async fn a_header_that_contradicts_the_body_is_named_with_both_values() {
    let server = Server::of(builder(), tools()).await;
    for (name, sent, in_body) in [
        ("MCP-Protocol-Version", "2025-11-25", REVISION),
        ("Mcp-Method", "tools/list", "tools/call"),
        ("Mcp-Method", "TOOLS/CALL", "tools/call"),
        ("Mcp-Name", "count", "echo"),
        ("Mcp-Name", "echo, echo", "`echo`"),
    ] {
        let reply = server
            .send(call("echo", json!({})).header(name, sent))
            .await;
        reply.assert_error(400, HEADER_MISMATCH, &[name, sent, in_body]);
        assert_eq!(reply.last()["id"], 7);
    }
}

#[tokio::test]
async fn each_header_must_appear_exactly_once() {
    let server = Server::of(builder(), tools()).await;
    let correct = call("routed", json!({"region": "eu"})).header("mcp-param-region", "eu");
    assert_eq!(server.send(correct.clone()).await.status, 200);
    for (name, value) in [
        ("MCP-Protocol-Version", REVISION),
        ("Mcp-Method", "tools/call"),
        ("Mcp-Name", "routed"),
        ("mcp-param-region", "eu"),
    ] {
        let reply = server.send(correct.clone().without(name)).await;
        reply.assert_error(400, HEADER_MISMATCH, &[name, "missing"]);
        // The revision alone may be repeated, if it is the same.
        let value = value.replace(REVISION, "2025-11-25");
        let reply = server.send(correct.clone().also(name, &value)).await;
        reply.assert_error(400, HEADER_MISMATCH, &[name, "more than once"]);
    }
}

#[tokio::test]
async fn prompts_and_resources_mirror_their_names_too() {
    let server = Server::of(builder(), tools()).await;
    for ask in [
        rpc("prompts/get", json!({"name": "review"})),
        rpc(
            "resources/read",
            json!({"uri": "notes://1", "name": "other"}),
        ),
    ] {
        let reply = server.send(ask.header("mcp-name", "other")).await;
        reply.assert_error(400, HEADER_MISMATCH, &["Mcp-Name"]);
    }
}

#[tokio::test]
async fn a_name_is_compared_by_what_it_means() {
    let server = Server::of(builder(), tools()).await;
    let echo = || call("echo", json!({}));
    for ask in [
        echo().header("mcp-name", "=?base64?ZWNobw==?="),
        echo().replace(r#""echo""#, r#""\u0065cho""#),
        echo().replace("tools/call", r"tools\/call"),
    ] {
        assert_eq!(server.send(ask).await.text(), "nothing");
    }
}

#[tokio::test]
async fn a_marked_argument_is_served_with_its_header() {
    let server = Server::of(builder(), tools()).await;
    for (arguments, name, value, seen) in [
        (
            json!({"region": "eu"}),
            "Mcp-Param-Region",
            "eu",
            r#"Some("eu") None None"#,
        ),
        (
            json!({"region": ""}),
            "mcp-param-region",
            "",
            r#"Some("") None None"#,
        ),
        (
            json!({"region": " é"}),
            "mcp-param-region",
            "=?base64?IMOp?=",
            r#"Some(" é") None None"#,
        ),
        (
            json!({"shard": -42}),
            "mcp-param-shard",
            "-42",
            "None Some(-42) None",
        ),
        (
            json!({"shard": 42.0}),
            "mcp-param-shard",
            "42",
            "None Some(42) None",
        ),
        (
            json!({"dry_run": false}),
            "mcp-param-dry-run",
            "false",
            "None None Some(false)",
        ),
        (
            json!({"region": null}),
            "mcp-param-unknown",
            "x",
            "None None None",
        ),
        (json!({}), "mcp-param-unknown", "x", "None None None"),
    ] {
        let reply = server
            .send(call("routed", arguments).header(name, value))
            .await;
        assert_eq!(reply.text(), seen);
    }
}

#[tokio::test]
async fn a_marked_argument_is_refused_with_any_other_header() {
    let server = Server::of(builder(), tools()).await;
    for (arguments, name, value) in [
        (json!({"region": "eu"}), "mcp-param-region", "EU"),
        (json!({"region": "é"}), "mcp-param-region", "é"),
        (
            json!({"region": "eu"}),
            "mcp-param-region",
            "=?base64?ZXU?=",
        ),
        (json!({"region": null}), "mcp-param-region", "null"),
        (json!({}), "mcp-param-region", "eu"),
        (json!({"shard": 42}), "mcp-param-shard", "42.5"),
        (
            json!({"shard": 9007199254740993_i64}),
            "mcp-param-shard",
            "9007199254740992",
        ),
        (json!({"dry_run": true}), "mcp-param-dry-run", "True"),
    ] {
        let reply = server
            .send(call("routed", arguments).header(name, value))
            .await;
        reply.assert_error(400, HEADER_MISMATCH, &[name]);
    }
}
