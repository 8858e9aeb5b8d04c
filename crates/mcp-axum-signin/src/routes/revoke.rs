//! The revocation endpoint (RFC 7009). Either kind of token ends its whole grant.

use axum::body::Body;
use axum::extract::State;
use http::HeaderMap;

use super::Shared;
use super::refresh::grant_of;
use crate::Unavailable;
use crate::clients::Credentials;
use crate::params::Params;
use crate::refusal::Refusal;
use crate::server::Server;
use crate::state::{Grant, RefreshToken};

pub(super) async fn revoke(
    State(server): Shared,
    headers: HeaderMap,
    body: Body,
) -> Result<(), Refusal> {
    let params = Params::from_form(body).await?;
    let caller = Credentials::read(&server.clients, &server.site, &headers, &params).await?;
    if let Some((id, grant)) = find(&server, params.required("token")?).await? {
        caller.prove_for_grant(&grant, &server.records).await?;
        server
            .end_grant(&id, &grant, "the client revoked it")
            .await?;
    }
    Ok(())
}

async fn find(server: &Server, token: &str) -> Result<Option<(String, Grant)>, Unavailable> {
    if let Some(token) = RefreshToken::parse(token) {
        let stored = grant_of(server, &token).await?;
        return Ok(stored.map(|stored| (token.grant.to_owned(), stored.value)));
    }
    match server.verifier.check_signature(token).await {
        Ok(verified) => {
            let stored = server.grants.get(&verified.grant).await?;
            Ok(stored.map(|stored| (verified.grant, stored.value)))
        }
        Err(cause) if cause.is_unavailable() => Err(Unavailable::new(cause)),
        Err(_) => Ok(None),
    }
}
