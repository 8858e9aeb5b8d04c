//! API keys in place of OAuth, through the `Verifier` trait.
//!
//! `cargo run -p api-keys` prints two keys. A client sends one as `Authorization: Bearer KEY`.

use std::collections::HashMap;

use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::{BuildError, Mcp, McpRouter, Principal, Tool};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

/// Holds only digests, so neither a leak of it nor the timing of a lookup gives away a key. With
/// the keys in a database, answer a failed query with `VerifyError::unavailable`.
#[derive(Default)]
struct ApiKeys(HashMap<[u8; 32], Principal>);

/// A fast hash is enough for a random key. It would not be for a password.
fn digest(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

impl ApiKeys {
    /// Makes a key, which cannot be shown again.
    fn issue(&mut self, account: &str, scopes: &[&str]) -> Result<String, getrandom::Error> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let key = format!("key_{}", hex::encode(secret));
        // Quotas and stored state belong to the subject, so it names the account and not the key.
        let owner = Principal::builder("api-keys", account).scopes(scopes.iter().copied());
        self.0.insert(digest(&key), owner.build());
        Ok(key)
    }
}

impl Verifier for ApiKeys {
    async fn verify(&self, key: &str) -> Result<Principal, VerifyError> {
        let owner = self.0.get(&digest(key)).cloned();
        owner.ok_or_else(|| VerifyError::invalid("the API key is not known"))
    }
}

async fn whoami(who: Principal) -> String {
    who.subject().to_owned()
}

async fn process_id() -> String {
    std::process::id().to_string()
}

fn endpoint(keys: ApiKeys) -> Result<Mcp, BuildError> {
    let tools = McpRouter::new()
        .tool(Tool::new("whoami", "Name the key's account.", whoami).read_only())
        .tool(
            Tool::new("process_id", "Identify the server.", process_id)
                .read_only()
                .scope("admin"),
        );
    Mcp::builder("api-keys", "1.0.0")
        .auth(keys)
        // A key cannot step up, so its holder has no use for a tool beyond its scopes.
        .hide_unauthorized()
        .build(tools)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    let mut keys = ApiKeys::default();
    println!("URL: http://{}/mcp", listener.local_addr()?);
    println!("Key: {}", keys.issue("reports", &[])?);
    println!("Admin key: {}", keys.issue("operations", &["admin"])?);

    let mcp = endpoint(keys)?;
    mcp_axum::serve(listener, mcp.router(), &mcp).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use mcp_axum::testing::TestClient;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_key_gives_its_account_and_its_scopes() {
        let mut keys = ApiKeys::default();
        let plain = keys.issue("reports", &[]).unwrap();
        let admin = keys.issue("operations", &["admin"]).unwrap();
        let mcp = endpoint(keys).unwrap();
        let call = async |key, tool| TestClient::new(&mcp).token(key).call(tool, json!({})).await;

        assert_eq!(call(&plain, "whoami").await.text(), "reports");
        assert_eq!(call(&plain, "process_id").await.error()["code"], -32602);
        assert_eq!(call(&admin, "process_id").await.text(), process_id().await);
        assert_eq!(call(&admin[1..], "whoami").await.status(), 401);
    }
}
