//! The revocation endpoint (RFC 7009). Either kind of token ends its whole grant.

use axum::body::Body;
use axum::extract::State;
use http::request::Parts;

use super::ServerState;
use super::refresh_grant::grant_of;
use crate::Unavailable;
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::rate_limit::Traffic;
use crate::server::AuthServer;
use crate::state::{Grant, RefreshToken};

pub(super) async fn revoke(
    State(server): ServerState,
    parts: Parts,
    body: Body,
) -> Result<(), OAuthError> {
    let params = OAuthParams::from_form(body).await?;
    let caller =
        PresentedCredentials::read(&server.clients, &server.site, &parts.headers, &params).await?;
    let Some((id, grant)) = find(&server, params.required("token")?).await? else {
        // An unknown token gets 200, and still counts as a failure.
        return server.rate_limits.admit(Traffic::Failure, &parts);
    };
    caller.prove_for_grant(&grant, &server.records).await?;
    Ok(server
        .end_grant(&id, &grant, "the client revoked it")
        .await?)
}

async fn find(server: &AuthServer, token: &str) -> Result<Option<(String, Grant)>, Unavailable> {
    if let Some(token) = RefreshToken::parse(token) {
        let stored = grant_of(server, &token).await?;
        return Ok(stored.map(|grant| (token.grant.to_owned(), grant)));
    }
    match server.verifier.check_signature(token).await {
        Ok(verified) => {
            let stored = server.grants.get(&verified.grant).await?;
            Ok(stored.map(|grant| (verified.grant, grant)))
        }
        Err(cause) if cause.is_unavailable() => Err(Unavailable::new(cause)),
        Err(_) => Ok(None),
    }
}
