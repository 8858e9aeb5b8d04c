//! The refresh grant.

use serde_json::Value;

use super::issue;
use crate::clients::Credentials;
use crate::params::Params;
use crate::refusal::Refusal;
use crate::server::Server;
use crate::state::{ATTEMPTS, Grant, RefreshToken, Stored, Turn, contended};
use crate::{Unavailable, audit, clock};

fn unknown() -> Refusal {
    Refusal::grant("The refresh token is unknown, has expired, or was revoked.")
}

pub(super) async fn refresh(
    server: &Server,
    caller: &Credentials<'_>,
    params: &Params,
) -> Result<Value, Refusal> {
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
        let Stored {
            value: mut grant,
            version,
        } = stored;
        let next = match grant.chain.turn(&token, server.times.grace) {
            Turn::Repeated(current) => Some(current),
            Turn::Rotated(next) => {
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
            Turn::Reused => {
                server
                    .end_grant(id, &grant, "a refresh token was used twice")
                    .await?;
                return Err(Refusal::grant(
                    "The refresh token was used before, so its grant has ended.",
                ));
            }
        };
        if let Some(next) = next {
            return Ok(issue::tokens(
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
    server: &Server,
    token: &RefreshToken<'_>,
) -> Result<Option<Stored<Grant>>, Unavailable> {
    let stored = server.grants.get(token.grant).await?;
    Ok(stored.filter(|stored| stored.value.chain.issued(token)))
}
