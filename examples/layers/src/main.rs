//! The five HTTP layers stacked by hand, with one of the app's own among them.
//!
//! `API_KEY=choose-one cargo run -p layers` serves `http://127.0.0.1:3000/mcp`.

#[cfg(test)]
mod tests;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::layer::{BodyLimitLayer, CancelLayer, OriginLayer};
use mcp_axum::{BuildError, Envelope, Limits, Mcp, McpRouter, Principal, Tool};
use sha2::{Digest, Sha256};
use tower::ServiceBuilder;

/// Holds a hash, so that the time a comparison takes says nothing about the key.
struct OneKey([u8; 32]);

impl Verifier for OneKey {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        if Sha256::digest(token) != self.0 {
            return Err(VerifyError::invalid("unknown key"));
        }
        Ok(Principal::builder("api-key", "owner").build())
    }
}

/// Its place behind `VersionLayer` lets it read who asks for what, without touching the body.
async fn audit(who: Principal, envelope: Envelope, request: Request, next: Next) -> Response {
    println!("{} sent {envelope:?}", who.subject());
    next.run(request).await
}

async fn whoami(who: Principal) -> String {
    who.subject().to_owned()
}

fn app(key: &str) -> Result<Router, BuildError> {
    let limits = Limits::default().body_size(64 * 1024);
    let tools = McpRouter::new().tool(Tool::new("whoami", "Name the caller.", whoami));
    let mcp = Mcp::builder("layers", "1.0.0")
        .auth(OneKey(Sha256::digest(key).into()))
        .build(tools)?;

    let endpoint = ServiceBuilder::new()
        // First, so that a preflight needs no token and a 401 has CORS headers.
        .layer(OriginLayer::new().allow_origin("http://localhost:5173")?)
        // Before the body, so that no memory is spent on a stranger.
        .layer(mcp.bearer_layer())
        .layer(BodyLimitLayer::new(&limits))
        .layer(mcp.version_layer())
        .layer(from_fn(audit))
        .layer(CancelLayer::new())
        .service(mcp.service());
    Ok(Router::new().route("/mcp", axum::routing::any_service(endpoint)))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let key =
        std::env::var("API_KEY").map_err(|_| "set API_KEY to the key that callers must send")?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, app(&key)?).await?)
}
