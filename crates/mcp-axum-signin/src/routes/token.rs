//! The token endpoint.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use http::HeaderMap;
use serde_json::Value;

use super::{Shared, redeem, refresh};
use crate::clients::Credentials;
use crate::params::Params;
use crate::refusal::Refusal;

pub(super) async fn token(
    State(server): Shared,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let params = Params::from_form(body).await?;
    let is_refresh = match params.required("grant_type")? {
        "authorization_code" => false,
        "refresh_token" => true,
        _ => {
            let description = "The grant_type must be authorization_code or refresh_token.";
            return Err(Refusal::new("unsupported_grant_type", description));
        }
    };
    let caller = Credentials::read(&server.clients, &server.site, &headers, &params).await?;
    server.site.check_resource(&params)?;
    Ok(Json(if is_refresh {
        refresh::refresh(&server, &caller, &params).await?
    } else {
        redeem::redeem(&server, &caller, &params).await?
    }))
}
