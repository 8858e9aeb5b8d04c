//! From a route's response to a tool's result.

use std::borrow::Cow;

use axum::body::{Body, HttpBody};
use axum::response::Response;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, StatusCode};
use http_body_util::BodyExt;
use mcp_axum_protocol::{Content, ResourceContents, ToolResult};

use super::body::{essence, is_json};
use crate::call::Call;
use crate::error::Error;
use crate::wire::{Outcome, frame};

/// More of a failure's text than a message can hold.
const FAILURE_BYTES: usize = 16 * 1024;

pub(super) async fn outcome(
    response: &mut Response,
    redirects_when_done: bool,
    call: &Call,
) -> Result<Outcome, Error> {
    if !response.status().is_success() {
        let ended = Box::pin(unsuccessful(response, redirects_when_done, call));
        return ended.await.map(Outcome::from);
    }
    let bytes = read_past(response.body_mut(), call.limits.result_size).await?;
    frame::check_size(bytes.len(), call.limits.result_size)?;
    let headers = response.headers();
    let media_type = essence(header(headers, CONTENT_TYPE).unwrap_or_default());
    Ok(content(headers, media_type, bytes, call).into())
}

async fn unsuccessful(
    response: &mut Response,
    redirects_when_done: bool,
    call: &Call,
) -> Result<ToolResult, Error> {
    let (head, mut body) = std::mem::take(response).into_parts();
    let mut text = read_past(&mut body, FAILURE_BYTES)
        .await
        .unwrap_or_default();
    text.truncate(FAILURE_BYTES);
    if !head.status.is_redirection() {
        return Err(Error::from_response(Response::from_parts(
            head,
            Body::from(text),
        )));
    }
    let target = header(&head.headers, LOCATION).map(|target| format!(" to {target}"));
    let (status, text) = (head.status, String::from_utf8_lossy(&text));
    let report = format!(
        "The app answered {status}, a redirect{} that was not followed. {text}",
        target.unwrap_or_default()
    );
    // A form says so that it has done its work, and login middleware that it has refused.
    let took_transaction = call.unit.get().is_some_and(|unit| unit.is_transactional());
    match status == StatusCode::SEE_OTHER && (redirects_when_done || took_transaction) {
        true => Ok(ToolResult::text(report.trim_end())),
        false => Err(Error::readable(status, report.trim_end())),
    }
}

/// Reads to the end, or until it has more than `limit` bytes.
async fn read_past(body: &mut Body, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(frame) = body.frame().await
    {
        if let Ok(data) = frame.map_err(Error::internal)?.into_data() {
            if bytes.is_empty() && body.is_end_stream() && data.len() <= limit {
                return Ok(data.into());
            }
            let room = limit.saturating_add(1) - bytes.len();
            bytes.extend_from_slice(&data[..data.len().min(room)]);
        }
        // A body that is always ready must not keep the call's deadline from firing.
        tokio::task::coop::consume_budget().await;
    }
    Ok(bytes)
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

#[inline(never)]
fn content(
    headers: &HeaderMap,
    media_type: Cow<'_, str>,
    bytes: Vec<u8>,
    call: &Call,
) -> ToolResult {
    if bytes.is_empty() {
        return ToolResult::text(match header(headers, LOCATION) {
            Some(location) => format!("Done. It is at {location}"),
            None => "Done.".to_owned(),
        });
    }
    let is_json = is_json(&media_type);
    let is_text = is_json
        || media_type.is_empty()
        || media_type.starts_with("text/")
        || ["json", "jsonl", "/xml", "+xml", "yaml", "urlencoded"]
            .iter()
            .any(|ending| media_type.ends_with(ending));
    let bytes = match is_text {
        true => match String::from_utf8(bytes) {
            Ok(text) if is_json => {
                let json = serde_json::from_str(&text).ok();
                let mut result = ToolResult::text(text);
                result.structured_content = json;
                return result;
            }
            Ok(text) => return ToolResult::text(text),
            Err(error) => error.into_bytes(),
        },
        false => bytes,
    };
    let tool = call.envelope.name().unwrap_or_default();
    ToolResult::new([match media_type.split('/').next() {
        Some("image") => Content::image(bytes, media_type),
        Some("audio") => Content::audio(bytes, media_type),
        Some("") => Content::resource(format!("reply:///{tool}"), ResourceContents::blob(bytes)),
        _ => Content::resource(
            format!("reply:///{tool}"),
            ResourceContents::blob(bytes).mime_type(media_type),
        ),
    }])
}
