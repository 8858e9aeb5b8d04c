//! The token endpoint.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use http::HeaderMap;
use serde_json::Value;

use super::{ServerState, assertion_grant, code_grant, machine_grant, refresh_grant};
use crate::binding::Binding;
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::AuthServer;

const CODE: &str = "authorization_code";
const REFRESH: &str = "refresh_token";
const MACHINE: &str = "client_credentials";
const ASSERTION: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
/// What a client may call that grant when its assertion is bound to a key.
const BOUND_ASSERTION: &str = "urn:ietf:params:oauth:grant-type:jwt-dpop";

/// The grants that are on.
pub(super) fn grant_types(server: &AuthServer) -> Vec<&'static str> {
    let mut types = if server.serves_people() {
        vec![CODE, REFRESH]
    } else {
        Vec::new()
    };
    types.extend(server.clients.has_machines().then_some(MACHINE));
    types.extend(server.companies.as_ref().map(|_| ASSERTION));
    types
}

pub(super) async fn token(
    State(server): ServerState,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, OAuthError> {
    let params = OAuthParams::from_form(body).await?;
    let grant_type = match params.required("grant_type")? {
        BOUND_ASSERTION if server.dpop.is_some() && headers.contains_key("dpop") => ASSERTION,
        named => named,
    };
    let served = grant_types(&server);
    if !served.contains(&grant_type) {
        let description = format!("The grant_type must be {}.", served.join(" or "));
        return Err(OAuthError::new("unsupported_grant_type", description));
    }
    let caller =
        PresentedCredentials::read(&server.clients, &server.site, &headers, &params).await?;
    server.site.check_resource(&params)?;
    let binding = Binding::read(&server, &headers)?;
    Ok(Json(match (grant_type, &server.companies) {
        (REFRESH, _) => refresh_grant::refresh(&server, &caller, &binding, &params).await?,
        (MACHINE, _) => machine_grant::issue(&server, &caller, &binding, &params).await?,
        (ASSERTION, Some(companies)) => {
            assertion_grant::issue(&server, companies, &caller, &binding, &params).await?
        }
        _ => code_grant::redeem(&server, &caller, &binding, &params).await?,
    }))
}
