//! A small endpoint, and a client that sends exactly what a test says.

mod request;
mod server;

use std::time::Duration;

use axum::Json;
use mcp_axum::auth::{ProtectedResource, Verifier, VerifyError};
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Input, Mcp, McpBuilder, McpRouter, Principal, Progress, Resource, Tool};
pub(crate) use request::{Ask, REVISION, call, rpc};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
pub(crate) use server::{BOTH, Http, Reply, Server};

pub(crate) fn builder() -> McpBuilder {
    Mcp::builder("wire", "1.0.0")
}

/// A client with no socket, for what the transport has no part in.
pub(crate) fn client(router: McpRouter) -> TestClient {
    TestClient::new(&builder().build(router).unwrap())
}

/// A template that gives its variables as JSON text.
pub(crate) fn mirror(template: &str) -> McpRouter {
    McpRouter::new().resource(Resource::new(
        template,
        "variables",
        async |all: Json<Value>| all,
    ))
}

/// Fails the test, where waiting would hang it.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(Duration::from_secs(30), future).await;
    outcome.expect("it happens within 30 s")
}

pub(crate) const TOKEN: &str = "the-token-of-ada";

/// Accepts [`TOKEN`] for the resource at this URL.
pub(crate) struct OneToken(pub(crate) &'static str);

impl Verifier for OneToken {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        (token == TOKEN)
            .then(|| Principal::builder("tests", "ada").build())
            .ok_or_else(|| VerifyError::invalid("unknown token"))
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        let resource = ProtectedResource::new(self.0).unwrap();
        Some(resource.authorization_server("https://issuer.example"))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: Option<String>,
    #[schemars(extend("x-mcp-header" = "Shard"))]
    shard: Option<i64>,
    #[schemars(extend("x-mcp-header" = "Dry-Run"))]
    dry_run: Option<bool>,
}

pub(crate) fn tools() -> McpRouter {
    async fn echo(Json(Text { text }): Json<Text>) -> String {
        text.unwrap_or_else(|| "nothing".to_owned())
    }
    async fn routed(Json(to): Json<Routed>) -> String {
        format!("{:?} {:?} {:?}", to.region, to.shard, to.dry_run)
    }
    async fn count(progress: Progress) -> &'static str {
        for done in [1.0, 2.0] {
            progress.report(done, Some(2.0)).await;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        "counted"
    }
    async fn confirm(input: Input) -> Result<&'static str, Error> {
        input.confirm("sure", "Are you sure?").await?;
        Ok("confirmed")
    }
    async fn whoami(who: Principal) -> String {
        who.subject().to_owned()
    }
    McpRouter::new()
        .tool(Tool::new("echo", "Return the text.", echo))
        .tool(Tool::new("routed", "Take mirrored arguments.", routed).read_only())
        .tool(Tool::new("count", "Report progress twice.", count))
        .tool(Tool::new("confirm", "Ask first.", confirm))
        .tool(Tool::new("whoami", "Name the caller.", whoami))
}
