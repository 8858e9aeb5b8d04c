//! The refresh grant.

use serde_json::Value;

use super::token_response;
use crate::binding::Binding;
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::AuthServer;
use crate::state::{Grant, RefreshOutcome, RefreshToken};
use crate::{Unavailable, audit, clock};

fn unknown() -> OAuthError {
    OAuthError::grant("The refresh token is unknown, has expired, or was revoked.")
}

pub(super) async fn refresh(
    server: &AuthServer,
    caller: &PresentedCredentials<'_>,
    binding: &Binding,
    params: &OAuthParams,
) -> Result<Value, OAuthError> {
    let token = RefreshToken::parse(params.required("refresh_token")?).ok_or_else(unknown)?;
    let id = token.grant;
    let grant = &grant_of(server, &token).await?.ok_or_else(unknown)?;
    let client_keys = caller.prove_for_grant(grant, &server.records).await?;
    binding.spend_for(server, grant).await?;
    let mut access = server.scopes.narrow(&grant.access, params.get("scope")?)?;
    let Some(user) = server.on_refresh.ask(&grant.person).await? else {
        server.end_grant(id, grant, audit::USER_IS_GONE).await?;
        return Err(unknown());
    };
    access.limit_to(&user);
    let signer = server.keys.signer().await?;

    let spend = |grant: &mut Grant| {
        let outcome = match binding.bind(grant) {
            true => grant.chain.spend(&token, server.times.grace),
            false => RefreshOutcome::Reused,
        };
        let now = clock::now();
        let saves = match outcome {
            RefreshOutcome::Rotated(_) => true,
            RefreshOutcome::Repeated(_) => clock::after(grant.used_at, server.times.grace) <= now,
            RefreshOutcome::Reused => false,
        };
        grant.used_at = now;
        if grant.is_signed {
            grant.client_keys.clone_from(&client_keys);
        }
        (saves, outcome)
    };
    match server.grants.update(id, spend).await?.ok_or_else(unknown)? {
        RefreshOutcome::Rotated(next) | RefreshOutcome::Repeated(next) => {
            let grant = &Grant {
                dpop_key: binding.key(),
                ..grant.clone()
            };
            Ok(token_response::tokens(
                server,
                &signer,
                (id, grant),
                &access,
                Some(&next),
            )?)
        }
        RefreshOutcome::Reused => {
            server
                .end_grant(id, grant, "a refresh token was used twice")
                .await?;
            Err(OAuthError::grant(
                "The refresh token was used before, so its grant has ended.",
            ))
        }
    }
}

/// The grant that issued this token, whether or not the token is spent.
pub(super) async fn grant_of(
    server: &AuthServer,
    token: &RefreshToken<'_>,
) -> Result<Option<Grant>, Unavailable> {
    let stored = server.grants.get(token.grant).await?;
    Ok(stored.filter(|grant| grant.chain.issued(token)))
}
