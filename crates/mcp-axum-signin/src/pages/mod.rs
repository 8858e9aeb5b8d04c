//! What a person sees. The templates escape every value.

mod consent;

use std::sync::LazyLock;

use askama::Template;
use aws_lc_rs::digest::{SHA256, digest};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub use consent::Consent;
pub(crate) use consent::ConsentPage;
use http::StatusCode;
use http::header::CONTENT_SECURITY_POLICY;

use crate::oauth_error::OAuthError;

const STYLE: &str = include_str!("../../templates/style.css");

/// No `form-action`: browsers apply it to the redirects that follow, which go to the client.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    // A checkout on Windows has CRLF, which a browser turns into LF before it takes the digest.
    let style = STANDARD.encode(digest(&SHA256, STYLE.replace('\r', "").as_bytes()));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; frame-ancestors 'none'"
    )
});

fn render(page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => ([(CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(html)).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// A link that takes an error to the client, for the user to follow or not.
pub(crate) struct ReturnLink {
    pub(crate) url: String,
    pub(crate) destination: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem<'a> {
    app_name: &'a str,
    refusal: &'a OAuthError,
    way_back: Option<ReturnLink>,
}

pub(crate) fn problem(
    app_name: &str,
    refusal: &OAuthError,
    way_back: Option<ReturnLink>,
) -> Response {
    tracing::debug!(refusal.code, %refusal.description, "refused a browser");
    // A 401 would have to offer the browser a way to authenticate.
    let status = match refusal.status {
        StatusCode::UNAUTHORIZED => StatusCode::BAD_REQUEST,
        other => other,
    };
    (
        status,
        render(&Problem {
            app_name,
            refusal,
            way_back,
        }),
    )
        .into_response()
}

#[derive(Template)]
#[template(path = "forward.html")]
struct Forward<'a> {
    app_name: &'a str,
    url: &'a str,
}

/// A page that sends the browser on at once, with no script.
pub(crate) fn forward(app_name: &str, url: &str) -> Response {
    render(&Forward { app_name, url })
}
