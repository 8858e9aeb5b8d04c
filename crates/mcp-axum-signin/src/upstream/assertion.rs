//! Identity assertions: the Identity Assertion JWT Authorization Grant, or ID-JAG.

use std::time::Duration;

use mcp_axum::Principal;
use mcp_axum::auth::Verifier;
use mcp_axum_oauth::{Issuer, OAuth};
use serde::Deserialize;
use serde_json::Value;

use super::settings::ProviderLocation;
use super::{Account, Companies, Company, CompanyQuery};
use crate::clients::{CLOCK_MARGIN, MAX_LIFETIME, strings};
use crate::oauth_error::OAuthError;
use crate::site::PublicSite;
use crate::{clock, secret};

const TYPE: &str = "oauth-id-jag+jwt";
/// The least time between fetches of one provider's keys.
const COOLDOWN: Duration = Duration::from_secs(1);

/// An assertion that a tenant's provider signed, for this server and for the client that brought it.
pub(crate) struct IdentityAssertion {
    pub(crate) account: Account,
    /// The scopes that the provider allows, if it says.
    pub(crate) scope: Option<String>,
    /// The thumbprint of the key whose DPoP proof must come with it.
    pub(crate) bound_to: Option<String>,
    /// The name under which to remember it as used, and how long it could be used.
    pub(crate) id: String,
    pub(crate) lifetime: Duration,
}

#[derive(Deserialize)]
struct IssuerClaim {
    iss: String,
}

fn refused(problem: impl std::fmt::Display) -> OAuthError {
    OAuthError::new(
        "invalid_grant",
        format!("The assertion is refused: {problem}."),
    )
}

impl Companies {
    pub(crate) async fn verify(
        &self,
        site: &PublicSite,
        text: &str,
        client_id: &str,
    ) -> Result<IdentityAssertion, OAuthError> {
        let IssuerClaim { iss } = jsonwebtoken::dangerous::insecure_decode_claims(text)
            .map_err(|_| refused("it is not a JWT with an iss"))?;
        let is_its = |company: &Company| matches!(&company.provider.location, ProviderLocation::Issuer(issuer) if *issuer == iss);
        let company = self
            .find(CompanyQuery::Issuer(iss.clone()))
            .await?
            .filter(is_its);
        let company = company.ok_or_else(|| refused("its issuer is not trusted"))?;
        let outage = |cause: &dyn std::fmt::Display| {
            mcp_axum::host::warn_repeated(
                "could not check an assertion",
                &(&company.tenant, cause.to_string()),
            );
            OAuthError::temporary("The identity provider cannot be reached. Try again in a moment.")
        };
        let verifier = self
            .verifiers
            .try_get_with((iss.clone(), company.is_private), || {
                let issuer = Issuer::new(&iss)
                    .through(self.http(&company))
                    .refresh_cooldown(COOLDOWN)
                    .wait_out_cooldown()
                    .require_type(TYPE)
                    .client_claims(["client_id"]);
                OAuth::builder(&site.issuer)
                    .issuer(issuer)
                    .cache_size(0)
                    .build_lazy()
            });
        let verifier = verifier.map_err(|problem| outage(&problem))?;
        match verifier.verify_bound(text).await {
            Ok(who) if who.client() != Some(client_id) => {
                Err(refused("its client_id is not this client"))
            }
            Ok(who) => read(site, &who, company.tenant),
            Err(cause) if cause.is_unavailable() => Err(outage(&cause)),
            Err(problem) => Err(refused(problem)),
        }
    }
}

/// Applies the rules that an assertion has beyond those of any JWT.
fn read(
    site: &PublicSite,
    who: &Principal,
    tenant: String,
) -> Result<IdentityAssertion, OAuthError> {
    let claims: Value = who.claims().map_err(refused)?;
    let jti = claims["jti"].as_str().filter(|jti| !jti.is_empty());
    let jti = jti.ok_or_else(|| refused("it has no jti"))?;
    let latest = clock::after(clock::now(), CLOCK_MARGIN) as f64 / 1000.0;
    if !claims["iat"]
        .as_f64()
        .is_some_and(|issued| issued <= latest)
    {
        return Err(refused("it needs an iat that is not in the future"));
    }
    let lifetime = clock::time_left(who).filter(|left| *left <= MAX_LIFETIME);
    let lifetime = lifetime.ok_or_else(|| refused("it needs an exp within an hour"))?;
    if claims["aud"].as_array().is_some_and(|all| all.len() > 1) {
        return Err(refused("it has more than one audience"));
    }
    if !claims["resource"].is_null() && !strings(&claims["resource"]).any(|it| site.is_resource(it))
    {
        return Err(refused(format_args!(
            "its resource is not {}",
            site.resource
        )));
    }
    // A provider that decides by `authorization_details` has allowed no scope.
    let says_what = !claims["scope"].is_null() || !claims["authorization_details"].is_null();
    Ok(IdentityAssertion {
        scope: says_what.then(|| strings(&claims["scope"]).collect::<Vec<_>>().join(" ")),
        bound_to: claims["cnf"]["jkt"].as_str().map(str::to_owned),
        id: secret::short_digest(&[TYPE, who.issuer(), jti]),
        lifetime: lifetime + CLOCK_MARGIN,
        account: Account {
            subject: who.subject().to_owned(),
            tenant: Some(tenant),
            claims: who.claims().map_err(refused)?,
            access_token: String::new(),
        },
    })
}
