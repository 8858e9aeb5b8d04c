//! Tools that answer at once.

use axum::Json;
use axum::extract::State;
use mcp_axum::{Error, Input, McpRouter, Principal, Tool, ToolResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::floor::Shared;

pub(crate) fn router() -> McpRouter {
    later()
        .tool(Tool::new("echo", "Return the text.", echo).read_only())
        .tool(Tool::new("keep", "Return the text, once for each key.", echo).idempotent())
        .tool(Tool::new("panic", "Panic.", panic))
        .tool(Tool::new("numbers", "Return a list.", async || {
            Json(vec![1, 2, 3])
        }))
        .tool(Tool::new(
            "shapes",
            "Take arguments of many shapes.",
            shapes,
        ))
        .tool(Tool::new("whoami", "Name the caller.", whoami).read_only())
        .tool(Tool::new("confirm", "Ask for a confirmation.", confirm))
}

/// As most real handlers do, `echo_later` takes extractors and waits.
pub(crate) fn later() -> McpRouter {
    let later = async |_: State<Shared>, _: Option<Principal>, text: Json<Text>| {
        tokio::task::yield_now().await;
        echo(text).await
    };
    McpRouter::new()
        .tool(Tool::new("echo_later", "Return the text, after a yield.", later).read_only())
        .with_state(Shared::default())
}

const ADMIN: &str = "Do what only an administrator may.";

pub(crate) fn protected() -> McpRouter {
    McpRouter::new()
        .tool(Tool::new("admin", ADMIN, async || "You are an administrator.").scope("admin"))
}

/// A scope with no authentication is a build error, so here the tool refuses by itself. It does
/// so with a tool error, since a challenge would send the client after a token that nobody issues.
pub(crate) fn unreachable_without_oauth() -> McpRouter {
    McpRouter::new().tool(Tool::new("admin", ADMIN, async || {
        ToolResult::error("This needs the scope `admin`, and the server has no issuer.")
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Text {
    text: String,
}

pub(crate) async fn echo(Json(Text { text }): Json<Text>) -> String {
    text
}

async fn panic() -> String {
    panic!("the secret text of a panic")
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Shapes {
    address: Option<Address>,
    count: Option<u64>,
    colour: Option<Colour>,
    extra: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Address {
    street: Option<String>,
    city: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Colour {
    Red,
    Green,
    Blue,
}

async fn shapes(Json(shapes): Json<Shapes>) -> Result<String, Error> {
    serde_json::to_string(&shapes).map_err(Error::internal)
}

#[derive(Serialize, JsonSchema)]
struct Identity {
    subject: Option<String>,
    tenant: Option<String>,
}

async fn whoami(who: Option<Principal>) -> Json<Identity> {
    let who = who.as_ref();
    Json(Identity {
        subject: who.map(|who| who.subject().to_owned()),
        tenant: who.and_then(Principal::tenant).map(str::to_owned),
    })
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    item: String,
}

async fn confirm(input: Input, Json(Item { item }): Json<Item>) -> Result<String, Error> {
    input
        .confirm("confirm", &format!("Go ahead with {item}?"))
        .await?;
    Ok(format!("Confirmed {item}."))
}
