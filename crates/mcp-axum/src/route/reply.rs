//! From a route's response to a tool's result.

use axum::body::{Body, HttpBody};
use axum::response::Response;
use http::header::{CONTENT_TYPE, LOCATION};
use http::response::Parts;
use http::{HeaderName, StatusCode};
use http_body_util::BodyExt;
use mcp_axum_protocol::{Content, ResourceContents, ToolResult};
use serde_json::value::RawValue;

use super::body::{essence, is_json};
use crate::call::Call;
use crate::error::Error;
use crate::wire::frame;

/// More of a failure's text than a message can hold.
const FAILURE_BYTES: usize = 16 * 1024;

pub(super) async fn result(
    response: Response,
    redirects_when_done: bool,
    call: &Call,
) -> Result<ToolResult, Error> {
    let (head, body) = response.into_parts();
    if head.status.is_success() {
        let bytes = read_past(body, call.limits.result_size).await?;
        frame::check_size(bytes.len(), call.limits.result_size)?;
        return Ok(content(
            &head,
            bytes,
            call.envelope.name().unwrap_or_default(),
        ));
    }
    let mut text = read_past(body, FAILURE_BYTES).await.unwrap_or_default();
    text.truncate(FAILURE_BYTES);
    if !head.status.is_redirection() {
        return Err(Error::from_response(Response::from_parts(
            head,
            Body::from(text),
        )));
    }
    let target = header(&head, LOCATION).map(|target| format!(" to {target}"));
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
async fn read_past(mut body: Body, limit: usize) -> Result<Vec<u8>, Error> {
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

fn header(head: &Parts, name: HeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}

fn content(head: &Parts, bytes: Vec<u8>, tool: &str) -> ToolResult {
    if bytes.is_empty() {
        return ToolResult::text(match header(head, LOCATION) {
            Some(location) => format!("Done. It is at {location}"),
            None => "Done.".to_owned(),
        });
    }
    let media_type = essence(header(head, CONTENT_TYPE).unwrap_or_default());
    let is_json = is_json(&media_type);
    let is_text = is_json
        || media_type.is_empty()
        || media_type.starts_with("text/")
        || ["json", "jsonl", "/xml", "+xml", "yaml", "urlencoded"]
            .iter()
            .any(|ending| media_type.ends_with(ending));
    let bytes = match is_text {
        true => match String::from_utf8(bytes) {
            Ok(text) => return textual(text, is_json),
            Err(error) => error.into_bytes(),
        },
        false => bytes,
    };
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

fn textual(text: String, is_json: bool) -> ToolResult {
    let json = is_json.then(|| serde_json::from_str::<Box<RawValue>>(&text).ok());
    let mut result = ToolResult::text(text);
    result.structured_content = json.flatten();
    result
}
