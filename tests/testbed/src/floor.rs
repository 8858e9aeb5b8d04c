//! The benchmark's floor: a bare handler that answers an `echo` call as `/mcp` does.

use std::borrow::Cow;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, HeaderValue};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, post};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Arguments<'a>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

const END: &[u8] = br#"}],"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"testbed","version":"1.0.0"}}}}"#;

/// Stands for what an app shares between its handlers.
pub(crate) type Shared = Arc<()>;

/// The floor for `echo_later`: it takes state, and waits once.
pub(crate) fn later() -> MethodRouter {
    let later = async |State(_shared): State<Shared>, body: Bytes| {
        tokio::task::yield_now().await;
        echo(body).await
    };
    post(later).with_state(Shared::default())
}

pub(crate) async fn echo(body: Bytes) -> Result<impl IntoResponse, StatusCode> {
    let request: Request<'_> =
        serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let mut reply = Vec::with_capacity(body.len() + END.len());
    reply.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
    reply.extend_from_slice(request.id.get().as_bytes());
    reply.extend_from_slice(br#","result":{"content":[{"type":"text","text":"#);
    serde_json::to_writer(&mut reply, &request.params.arguments.text)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    reply.extend_from_slice(END);
    Ok((
        [(CONTENT_TYPE, HeaderValue::from_static("application/json"))],
        reply,
    ))
}
