//! The HTTP endpoints: pages for a browser, and JSON for a client.

mod authorize;
mod browser;
mod code_grant;
mod consent;
mod metadata;
mod refresh_grant;
mod request;
mod revoke;
mod token;
mod token_response;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, PRAGMA, REFERRER_POLICY};
use http::header::{X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use http::{HeaderValue, Method, StatusCode};
use serde_json::Value;
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

use crate::clients::registered;
use crate::oauth_error::OAuthError;
use crate::params::read_body;
use crate::server::{AuthServer, LoginMethod};

type ServerState = State<Arc<AuthServer>>;

pub(crate) fn router<S>(server: Arc<AuthServer>) -> Router<S> {
    let path = |endpoint| server.site.path(endpoint);
    let mut pages = Router::new()
        .route(&path("authorize"), get(authorize::authorize))
        .route(&path("consent"), post(consent::decide));
    if matches!(server.login, LoginMethod::Upstream { .. }) {
        pages = pages
            .route(&path("upstream"), post(upstream::start_login))
            .route(
                &path("callback"),
                get(upstream::callback).post(upstream::callback),
            );
    }
    let mut api = Router::new()
        .route(
            "/.well-known/oauth-authorization-server",
            get(metadata::metadata),
        )
        .route(&path("jwks"), get(metadata::key_set))
        .route(&path("token"), post(token::token))
        .route(&path("revoke"), post(revoke::revoke));
    if server.clients.registers {
        api = api.route(&path("register"), post(register));
    }
    // These read no cookie, so a client in any page may call them.
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .max_age(Duration::from_secs(3600));
    pages
        .merge(api.route_layer(cors))
        .route_layer(map_response(add_security_headers))
        .with_state(server)
}

async fn register(
    State(server): ServerState,
    body: Body,
) -> Result<(StatusCode, Json<Value>), OAuthError> {
    let client = registered::register(&server.site, &read_body(body).await?)?;
    Ok((StatusCode::CREATED, Json(client)))
}

/// For every reply, the app's own consent page too.
async fn add_security_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (PRAGMA, "no-cache"),
        // With `no-referrer`, a browser would not tell the origin of our own form.
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    const NO_FRAMES: &str = "frame-ancestors 'none'";
    let forbids_frames = |policy: &HeaderValue| policy.as_bytes().ends_with(NO_FRAMES.as_bytes());
    if !headers
        .get(CONTENT_SECURITY_POLICY)
        .is_some_and(forbids_frames)
    {
        headers.append(CONTENT_SECURITY_POLICY, HeaderValue::from_static(NO_FRAMES));
    }
    response
}
