//! With `TESTBED_OPENAPI`: a document's operations as tools, and the mirror that they call.

use std::collections::BTreeMap;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use data_encoding::BASE64;
use mcp_axum::McpRouter;
use mcp_axum::route::App;
use mcp_axum_openapi::Routes;
use serde_json::json;

use crate::Failure;
use crate::api_keys::HEADER;

pub(crate) fn tools(path: &str) -> Result<McpRouter, Failure> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("TESTBED_OPENAPI: {path}: {error}"))?;
    let mirror = Router::new()
        .fallback(mirror)
        .layer(middleware::from_fn(guard));
    let app = App::new(mirror).pass_header(HEADER);
    Ok(Routes::new(app, text)?.all().build()?)
}

async fn guard(request: Request, next: Next) -> Response {
    let is_admin = request.uri().path().split('/').nth(1) == Some("admin");
    let is_root = request
        .headers()
        .get(HEADER)
        .is_some_and(|key| key == "root");
    if is_admin && !is_root {
        return (StatusCode::FORBIDDEN, "Only root may do this.").into_response();
    }
    next.run(request).await
}

async fn mirror(request: Request) -> Result<Response, StatusCode> {
    let (head, body) = request.into_parts();
    let asked = head.uri.path().rsplit_once("/status/");
    match asked.and_then(|(_, code)| code.parse::<StatusCode>().ok()) {
        Some(status @ StatusCode::NO_CONTENT) => return Ok(status.into_response()),
        Some(status) => return Ok((status, format!("status {}", status.as_str())).into_response()),
        None => {}
    }
    let body = to_bytes(body, usize::MAX).await;
    let body = body.map_err(|_| StatusCode::BAD_REQUEST)?;
    if head.uri.path().ends_with("/reply") {
        let asked = serde_json::from_slice(&body).ok().and_then(Reply::response);
        return asked.ok_or(StatusCode::BAD_REQUEST);
    }
    let line = |name| {
        let values = head.headers.get_all(name).iter();
        let texts = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
        texts.collect::<Vec<_>>().join(", ")
    };
    let names = head.headers.keys();
    let headers: BTreeMap<_, _> = names.map(|name| (name.as_str(), line(name))).collect();
    let seen = json!({
        "method": head.method.as_str(),
        "uri": head.uri.path_and_query().map(|target| target.as_str()),
        "headers": headers,
        "body": String::from_utf8_lossy(&body),
    });
    Ok(Json(seen).into_response())
}

/// The response that a request to `/reply` asks for.
#[derive(serde::Deserialize)]
struct Reply {
    base64: String,
    r#type: Option<String>,
    status: Option<u16>,
    headers: Option<BTreeMap<String, String>>,
}

impl Reply {
    fn response(self) -> Option<Response> {
        let mut response = Response::builder().status(self.status.unwrap_or(200));
        let media_type = self.r#type.unwrap_or_else(|| "application/json".to_owned());
        response = response.header(CONTENT_TYPE, media_type);
        for (name, value) in self.headers.unwrap_or_default() {
            response = response.header(name, value);
        }
        let bytes = BASE64.decode(self.base64.as_bytes()).ok()?;
        response.body(bytes.into()).ok()
    }
}
