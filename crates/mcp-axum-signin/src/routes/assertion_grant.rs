//! The grant by an identity assertion (ID-JAG), with which a company's provider consents in place
//! of its user.

use std::time::Duration;

use serde_json::Value;

use super::direct_grant::DirectGrant;
use crate::Unavailable;
use crate::binding::Binding;
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::AuthServer;
use crate::state::spend_once;
use crate::upstream::Companies;
use crate::user::UserResult;

/// How long a grant gives tokens. It bounds the webhooks of someone whom the provider has removed.
const GRANT_TIME: Duration = Duration::from_secs(3600);

pub(super) async fn issue(
    server: &AuthServer,
    companies: &Companies,
    caller: &PresentedCredentials<'_>,
    binding: &Binding,
    params: &OAuthParams,
) -> Result<Value, OAuthError> {
    let client_id = caller.named()?;
    if caller
        .profile
        .as_ref()
        .is_some_and(|client| !client.may_bring_assertions())
    {
        return Err(OAuthError::new(
            "unauthorized_client",
            "This grant is for the app's own confidential clients, and those with a metadata document.",
        ));
    }
    let assertion = companies
        .verify(&server.site, params.required("assertion")?, client_id)
        .await?;
    let nobody = || OAuthError::grant("That account has no access here.");
    let user = match companies.user_of(assertion.account).await {
        UserResult::User(user) => user,
        UserResult::Nobody => return Err(nobody()),
        UserResult::Failed(reply) => {
            let status = reply.status();
            return Err(Unavailable::new(format_args!("`companies` failed with {status}")).into());
        }
    };
    // Nothing is stored before the app knows the user, since a provider can make up any number.
    let client = caller.prove_itself(&user.person, &server.records).await?;
    binding
        .spend(server, &user.person, assertion.bound_to.as_deref())
        .await?;
    let current = server
        .on_refresh
        .ask(&user.person)
        .await?
        .ok_or_else(nobody)?;
    let is_asserted = |name: &String| match &assertion.scope {
        Some(scope) => scope.split_whitespace().any(|word| word == name),
        None => server.scopes.defaults.contains(name),
    };
    let grant = DirectGrant {
        allowed: server
            .scopes
            .only(|name| is_asserted(name) && user.may_grant(name) && current.may_grant(name)),
        person: user.person,
        client: client.label,
        lifetime: server.times.grant.min(server.times.token + GRANT_TIME),
        cause: "the company's provider allowed it",
    };
    let access = grant.narrow(server, params.get("scope")?)?;
    // The specification lets a client bring it again, to replace a token that is running out.
    let blocked_for = assertion.lifetime.min(server.times.token / 2);
    if !spend_once(&server.records, &grant.person, &assertion.id, blocked_for).await? {
        return Err(OAuthError::grant("The assertion was used before."));
    }
    let mut reply = grant.tokens(server, binding, &access).await?;
    reply["resource"] = Value::from(&*server.site.resource);
    Ok(reply)
}
