//! The token endpoint.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use http::HeaderMap;
use serde_json::Value;

use super::{ServerState, code_grant, refresh_grant};
use crate::clients::PresentedCredentials;
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;

pub(super) async fn token(
    State(server): ServerState,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, OAuthError> {
    let params = OAuthParams::from_form(body).await?;
    let is_refresh = match params.required("grant_type")? {
        "authorization_code" => false,
        "refresh_token" => true,
        _ => {
            let description = "The grant_type must be authorization_code or refresh_token.";
            return Err(OAuthError::new("unsupported_grant_type", description));
        }
    };
    let caller =
        PresentedCredentials::read(&server.clients, &server.site, &headers, &params).await?;
    server.site.check_resource(&params)?;
    Ok(Json(if is_refresh {
        refresh_grant::refresh(&server, &caller, &params).await?
    } else {
        code_grant::redeem(&server, &caller, &params).await?
    }))
}
