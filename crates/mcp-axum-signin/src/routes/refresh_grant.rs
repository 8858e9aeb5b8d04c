//! The refresh grant.

use serde_json::Value;

use super::token_response;
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::AuthServer;
use crate::state::{ATTEMPTS, Grant, RefreshOutcome, RefreshToken, Versioned, contended};
use crate::{Unavailable, audit, clock};

fn unknown() -> OAuthError {
    OAuthError::grant("The refresh token is unknown, has expired, or was revoked.")
}

pub(super) async fn refresh(
    server: &AuthServer,
    caller: &PresentedCredentials<'_>,
    params: &OAuthParams,
) -> Result<Value, OAuthError> {
    let token = RefreshToken::parse(params.required("refresh_token")?).ok_or_else(unknown)?;
    let id = token.grant;
    let mut stored = grant_of(server, &token).await?.ok_or_else(unknown)?;
    let grant = &stored.value;
    let client_keys = caller.prove_for_grant(grant, &server.records).await?;
    let mut access = server.scopes.narrow(&grant.access, params.get("scope")?)?;
    let Some(user) = server.on_refresh.ask(&grant.person).await? else {
        server.end_grant(id, grant, audit::USER_IS_GONE).await?;
        return Err(unknown());
    };
    access.limit_to(&user);
    let signer = server.keys.signer().await?;

    for _ in 0..ATTEMPTS {
        let Versioned {
            value: mut grant,
            version,
        } = stored;
        let next = match grant.chain.spend(&token, server.times.grace) {
            RefreshOutcome::Repeated(current) => Some(current),
            RefreshOutcome::Rotated(next) => {
                grant.used_at = clock::now();
                if grant.is_signed {
                    grant.client_keys.clone_from(&client_keys);
                }
                server
                    .grants
                    .save(id, Some(version), &grant)
                    .await?
                    .then_some(next)
            }
            RefreshOutcome::Reused => {
                server
                    .end_grant(id, &grant, "a refresh token was used twice")
                    .await?;
                return Err(OAuthError::grant(
                    "The refresh token was used before, so its grant has ended.",
                ));
            }
        };
        if let Some(next) = next {
            return Ok(token_response::tokens(
                server,
                &signer,
                (id, &grant),
                &access,
                &next,
            )?);
        }
        stored = grant_of(server, &token).await?.ok_or_else(unknown)?;
    }
    Err(contended().into())
}

/// The grant that issued this token, whether or not the token is spent.
pub(super) async fn grant_of(
    server: &AuthServer,
    token: &RefreshToken<'_>,
) -> Result<Option<Versioned<Grant>>, Unavailable> {
    let stored = server.grants.get(token.grant).await?;
    Ok(stored.filter(|stored| stored.value.chain.issued(token)))
}
