//! The HTTP endpoints: pages for a browser, and JSON for a client.

mod approvals;
mod apps;
mod assertion_grant;
mod authorize;
mod browser;
mod choice;
mod code_grant;
mod consent;
mod direct_grant;
mod early_answer;
mod login;
mod machine_grant;
mod metadata;
mod own_pages;
mod page;
mod refresh_grant;
mod request;
mod revoke;
mod session;
mod token;
pub(crate) mod token_response;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::Value;
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

pub(crate) use self::direct_grant::FirstTokens;
pub(crate) use self::login::ask_app;
pub(crate) use self::own_pages::require_login;
use crate::clients::registered;
use crate::oauth_error::OAuthError;
use crate::params::read_body;
use crate::rate_limit::Traffic;
use crate::server::AuthServer;

type ServerState = State<Arc<AuthServer>>;

pub(crate) fn router<S>(server: Arc<AuthServer>) -> Router<S> {
    let path = |endpoint| server.site.path(endpoint);
    let mut pages = Router::new()
        .route(&path("authorize"), get(authorize::authorize))
        .route(&path("consent"), post(consent::decide))
        .route(&path("apps"), get(apps::list).post(apps::disconnect))
        .route(&path("continue"), get(own_pages::go_on))
        .route(&path("approvals"), get(approvals::serve))
        .route(
            &path("approvals/{id}"),
            get(approvals::serve).post(approvals::serve),
        );
    if !server.providers.is_empty() {
        let callback = get(upstream::callback).post(upstream::callback);
        pages = pages
            .route(&path("upstream"), post(upstream::start_login))
            .route(&path("callback"), callback.clone())
            .route(&path("callback/{*provider}"), callback);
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
    if server.pages.settings.is_single_page_app {
        api = api.route(&path("session"), post(session::start));
    }
    // Any page may call these, since a browser shows it no reply to a request that had cookies.
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .max_age(Duration::from_secs(3600));
    let limit = |refuse: Refuse| from_fn_with_state((server.clone(), refuse), limit_failures);
    pages
        .route_layer(limit(|server, refusal| {
            browser::into_page(server, Err(refusal.into()))
        }))
        .merge(
            api.route_layer(limit(|_, refusal| refusal.into_response()))
                .route_layer(cors),
        )
        .route_layer(map_response(mcp_axum_pages::protect))
        .with_state(server)
}

async fn register(
    State(server): ServerState,
    parts: Parts,
    body: Body,
) -> Result<(StatusCode, Json<Value>), OAuthError> {
    server.rate_limits.admit(Traffic::Registration, &parts)?;
    let client = registered::register(&server.site, &read_body(body).await?)?;
    Ok((StatusCode::CREATED, Json(client)))
}

type Refuse = fn(&AuthServer, OAuthError) -> Response;

/// Only its outcome tells a good request from a bad one, so each is served before it is counted.
async fn limit_failures(
    State((server, refuse)): State<(Arc<AuthServer>, Refuse)>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let source = server.rate_limits.source(&parts);
    let response = next.run(Request::from_parts(parts, body)).await;
    let status = response.status();
    if status.is_client_error()
        && status != StatusCode::TOO_MANY_REQUESTS
        && let Err(refusal) = server.rate_limits.charge(Traffic::Failure, source)
    {
        return refuse(&server, refusal);
    }
    response
}
