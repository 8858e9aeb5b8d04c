//! Tokens for developers, which no route gives.

use std::time::Duration;

use crate::routes::token_response;
use crate::scopes::GrantedScopes;
use crate::state::{ClientLabel, Grant};
use crate::{SignIn, Unavailable, User, secret};

impl SignIn {
    /// An access token for this user, with no login and no consent, for `curl` and for tests.
    ///
    /// It has every scope that the user [may grant](User::with_scopes), and lasts one
    /// [`token_lifetime`](crate::SignInBuilder::token_lifetime). It is among the user's connected
    /// apps, and ends as they do. A separate program with the same origin, resource and store can
    /// mint tokens for a running server.
    ///
    /// ```
    /// # use mcp_axum::{Mcp, testing::TestClient};
    /// # use mcp_axum_signin::{SignIn, Unavailable, User};
    /// # async fn run(sign_in: SignIn, mcp: Mcp) -> Result<(), Unavailable> {
    /// let token = sign_in.mint_token(&User::new("ada").with_tenant("acme")).await?;
    /// let client = TestClient::new(&mcp).token(&token);
    /// # Ok(()) }
    /// ```
    pub async fn mint_token(&self, user: &User) -> Result<String, Unavailable> {
        let (server, id) = (&self.0, secret::short_digest(&[&secret::random()]));
        let client = ClientLabel {
            id: "mcp-axum:minted".to_owned(),
            name: "A developer's token".to_owned(),
            publisher: None,
        };
        let mut access = GrantedScopes {
            granted: server.scopes.names().cloned().collect(),
            withheld: Vec::new(),
            was_named: false,
        };
        access.limit_to(user);
        let signer = server.keys.signer().await?;
        // A token's expiry is rounded up.
        let lifetime = server.times.token + Duration::from_secs(2);
        let (grant, _) = Grant::new(&id, user.person.clone(), client, access, lifetime);
        let tokens = token_response::tokens(server, &signer, (&id, &grant), &grant.access, None)?;
        server
            .begin_grant(&id, &grant, "a developer minted it")
            .await?;
        Ok(tokens["access_token"]
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }
}
