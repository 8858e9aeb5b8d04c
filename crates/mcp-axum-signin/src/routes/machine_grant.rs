//! The client credentials grant.

use serde_json::Value;

use super::direct_grant::DirectGrant;
use crate::binding::Binding;
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::AuthServer;

pub(super) async fn issue(
    server: &AuthServer,
    caller: &PresentedCredentials<'_>,
    binding: &Binding,
    params: &OAuthParams,
) -> Result<Value, OAuthError> {
    caller.named()?;
    let Some(machine) = caller.profile.as_ref().and_then(|it| it.machine.as_ref()) else {
        return Err(OAuthError::new(
            "unauthorized_client",
            "Only a client that the app has named as a machine may use this grant.",
        ));
    };
    let client = caller
        .prove_itself(&machine.person, &server.records)
        .await?;
    binding.spend(server, &machine.person, None).await?;
    let grant = DirectGrant {
        person: machine.person.clone(),
        client: client.label,
        allowed: server.scopes.only(|name| machine.may_grant(name)),
        lifetime: server.times.grant,
        cause: "the machine gave its credentials",
    };
    let access = grant.narrow(server, params.get("scope")?)?;
    Ok(grant.tokens(server, binding, &access).await?)
}
