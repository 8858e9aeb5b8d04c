//! Where a single-page app proves its user, with a credential that no navigation would carry.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use serde_json::json;

use super::ServerState;
use super::browser::with_cookie;
use super::login::{ask_app, proof_cookie};
use super::page::{Page, VISIT};
use crate::oauth_error::OAuthError;
use crate::params::OAuthParams;
use crate::server::LoginMethod;
use crate::state::ARRIVAL_TIME;

pub(super) async fn start(
    State(server): ServerState,
    parts: Parts,
    body: Body,
) -> Result<Response, OAuthError> {
    let site = &server.site;
    server
        .pages
        .guard
        .refuse_agent(&parts)
        .map_err(OAuthError::denied)?;
    let form = OAuthParams::from_form(body).await?;
    let name = match &server.login {
        LoginMethod::Own {
            return_parameter, ..
        } => return_parameter,
        LoginMethod::Upstream => "next",
    };
    let page = Page::parse(site, form.required(name)?).ok_or_else(|| {
        OAuthError::request(format!(
            "The {name} must be the one that the login page was given."
        ))
    })?;
    let user = match ask_app(&server, &parts).await {
        Ok(Some(user)) => user,
        // With no Basic challenge, for which a browser would ask for a password.
        Ok(None) => {
            let error =
                json!({"error": "login_required", "error_description": "Nobody is logged in."});
            return Ok((
                StatusCode::UNAUTHORIZED,
                [("www-authenticate", "Bearer")],
                Json(error),
            )
                .into_response());
        }
        Err(reply) => return Ok(*reply),
    };
    let visit = server.visits.open(user, &page.id(), None).await?;
    let location = format!("{}{}", site.issuer, page.path_with(site, VISIT, &visit));
    let cookie = proof_cookie(&server, &visit).write("1", ARRIVAL_TIME);
    Ok(with_cookie(
        cookie,
        Json(json!({"location": location})).into_response(),
    ))
}
