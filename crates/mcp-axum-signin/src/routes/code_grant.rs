//! The code grant. A grant's id is a digest of its code, so a replayed code finds the grant to end.

use std::sync::Arc;

use mcp_axum::host::detach_on_drop;
use serde_json::Value;

use super::token_response;
use crate::binding::Binding;
use crate::clients::{PresentedCredentials, redirect};
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::AuthServer;
use crate::state::{Approval, FoundTicket, Grant};
use crate::{Unavailable, secret};

const REPLAYED: &str = "its code was used twice";

pub(super) async fn redeem(
    server: &Arc<AuthServer>,
    caller: &PresentedCredentials<'_>,
    binding: &Binding,
    params: &OAuthParams,
) -> Result<Value, OAuthError> {
    let spent = || OAuthError::grant("The code is unknown, has expired, or was used before.");
    let (code, verifier) = (params.required("code")?, params.required("code_verifier")?);
    caller.named()?;
    let id = secret::short_digest(&["grant", code]);

    let Some(found) = server.tickets.by_code(code).await? else {
        // Only a request that would have been good ends the grant (OAuth 2.1, section 4.1.3).
        let grant = server.grants.get(&id).await?.ok_or_else(spent)?;
        check_verifier(verifier, &grant.challenge)?;
        caller.prove_for_grant(&grant, &server.records).await?;
        server.end_grant(&id, &grant, REPLAYED).await?;
        return Err(spent());
    };
    let approval = found.ticket.approval.clone();
    check_verifier(verifier, &approval.challenge)?;
    if params
        .get("redirect_uri")?
        .is_some_and(|uri| uri != approval.reply_to.uri)
    {
        return Err(OAuthError::grant(
            "The redirect_uri is not the one that the code was sent to.",
        ));
    }
    let client_keys = caller.prove_for_code(&approval, &server.records).await?;
    binding
        .spend(server, &approval.person, approval.dpop_key.as_deref())
        .await?;
    let Some(user) = server.on_refresh.ask(&approval.person).await? else {
        server.tickets.close(&found).await?;
        return Err(spent());
    };
    let mut access = approval.access.clone();
    access.limit_to(&user);

    let signer = server.keys.signer().await?;

    let Approval { person, client, .. } = approval;
    let (mut grant, refresh_token) =
        Grant::new(&id, person, client, approval.access, server.times.grant);
    grant.destination = redirect::destination(&approval.reply_to.uri);
    grant.challenge = approval.challenge;
    grant.is_signed = client_keys.is_some();
    grant.client_keys = client_keys;
    grant.dpop_key = binding.key();
    let tokens = token_response::tokens(
        server,
        &signer,
        (&id, &grant),
        &access,
        Some(&refresh_token),
    )?;
    let is_first = detach_on_drop(exchange(server.clone(), found, id, grant)).await?;
    is_first.then_some(tokens).ok_or_else(spent)
}

/// Turns a ticket into its grant, and says whether this call was the one that did. The grant comes
/// first, so that a concurrent replay or disconnect finds one or the other.
async fn exchange(
    server: Arc<AuthServer>,
    found: FoundTicket,
    id: String,
    grant: Grant,
) -> Result<bool, Unavailable> {
    server
        .begin_grant(&id, &grant, "the user allowed it")
        .await?;
    let closed = server.tickets.redeem(&found).await;
    match closed {
        Ok(true) => {}
        Ok(false) => server.end_grant(&id, &grant, REPLAYED).await?,
        Err(_) => server.end_grant(&id, &grant, "the store failed").await?,
    }
    closed
}

fn check_verifier(verifier: &str, challenge: &str) -> Result<(), OAuthError> {
    if !(43..=128).contains(&verifier.len()) {
        return Err(OAuthError::grant(
            "The code_verifier must have 43 to 128 characters.",
        ));
    }
    if !secret::same(&secret::digest(verifier), challenge) {
        return Err(OAuthError::grant(
            "The code_verifier does not match the code_challenge.",
        ));
    }
    Ok(())
}
